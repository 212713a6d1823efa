"""Defines what the merge train's planner asks for, and what it is told.

A branch is known by the id of its landing.
"""

from typing import Literal, NamedTuple

from agent_queue.core.checks.focus import Focus, Parts
from agent_queue.core.model.check import Check, Result
from agent_queue.core.model.report import TestId

Stack = tuple[int, ...]  # branches, in the order in which they stand on the target

Purpose = Literal[
    "candidate",  # These branches are meant to land.
    "screen",  # They are only being sorted into good and bad.
    "search",  # Only what failed runs on them.
    "suspect",  # One branch runs by itself on the target.
    "own_base",  # One branch runs as it is, on the commit that it was written for.
    "target",  # The bare target runs.
]


class Policy(NamedTuple):
    """These are the limits and the history by which the planner decides."""

    width: int = 1
    # The user has said that checks side by side cannot affect each other.
    are_independent: bool = False
    batch: int = 32
    reruns: int = 1
    recent_failures: tuple[bool, ...] = ()  # as `batch_sizing` gives them
    known_flaky: frozenset[TestId] = frozenset()


class Branch(NamedTuple):
    """This is what is known of a branch as it joins the train."""

    is_doubtful: bool = False  # It has failed before, or its own tests failed at the gate.
    failed_before: Focus | None = None
    # This is None where a clash with newer work would make no difference.
    own_base: str | None = None
    began_on_green: bool = False
    new_tests: frozenset[TestId] = frozenset()


class Job(NamedTuple):
    """This is a check that the planner wants, on these branches or else on the bare target."""

    purpose: Purpose
    members: Stack = ()
    focus: Focus | None = None  # Without one, the whole check runs.
    check: Check | None = None  # another project's check, in a monorepo
    times_overdue: int = 0  # Each time, it is given longer.


class Run(NamedTuple):
    """This is a job that has started on the tip `base`."""

    number: int
    job: Job
    base: str
    began: int  # how many runs had ended by then
    is_trusted: bool  # No other check can taint its result, so the target may move on it.


class Observation(NamedTuple):
    """This is what came of a run. A "useless_check" cannot fail, even on the bare target."""

    result: Result | Literal["overdue", "useless_check"]
    focus: Focus | None = None  # what failed, if the whole check ran
    parts: Parts = Parts()  # how the focus did, if only that ran
    check: Check | None = None  # the one that failed, if it is another project's
    was_slow: bool = False  # It would have been overdue on its first try.


class Start(NamedTuple):
    """The train is to start these jobs together."""

    jobs: tuple[Job, ...]
    is_trusted: bool


class Publish(NamedTuple):
    """The train is to move the target to the commit on which this run has passed."""

    run: Run
    flaky_branches: frozenset[int]
    flaky_tests: frozenset[TestId]


class Reject(NamedTuple):
    """The train is to refuse this branch, for a failure that is the culprit's."""

    member: int
    culprit: Literal["branch", "clash", "flaky", "target", "check"]
    run: Run  # whose log shows the failure
    flaky_tests: frozenset[TestId] = frozenset()


Action = Start | Publish | Reject
