"""What the merge train's planner asks for, and what it is told. A branch is known by the id of its landing."""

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
    width: int = 1
    are_independent: bool = (
        False  # The user has said that checks side by side cannot affect each other.
    )
    batch: int = 32
    reruns: int = 1
    recent_failures: tuple[bool, ...] = ()  # as `batch_sizing` gives them
    known_flaky: frozenset[TestId] = frozenset()


class Branch(NamedTuple):
    is_doubtful: bool = False  # It has failed before, or its own tests failed at the gate.
    failed_before: Focus | None = None
    own_base: str | None = (
        None  # This is None where a clash with newer work would make no difference.
    )
    began_on_green: bool = False
    new_tests: frozenset[TestId] = frozenset()


class Job(NamedTuple):
    purpose: Purpose
    members: Stack = ()
    focus: Focus | None = None  # Without one, the whole check runs.
    check: Check | None = None  # another project's check, in a monorepo
    times_overdue: int = 0  # Each time, it is given longer.


class Run(NamedTuple):
    number: int
    job: Job
    base: str
    began: int  # how many runs had ended by then
    is_trusted: bool  # No other check can taint its result, so the target may move on it.


class Observation(NamedTuple):
    """What came of a run. A "useless_check" cannot fail, even on the bare target."""

    result: Result | Literal["overdue", "useless_check"]
    focus: Focus | None = None  # what failed, if the whole check ran
    parts: Parts = Parts()  # how the focus did, if only that ran
    check: Check | None = None  # the one that failed, if it is another project's
    was_slow: bool = False  # It would have been overdue on its first try.


class Start(NamedTuple):
    jobs: tuple[Job, ...]
    is_trusted: bool


class Publish(NamedTuple):
    run: Run
    flaky_branches: frozenset[int]
    flaky_tests: frozenset[TestId]


class Reject(NamedTuple):
    member: int
    culprit: Literal["branch", "clash", "flaky", "target", "check"]
    run: Run  # whose log shows the failure
    flaky_tests: frozenset[TestId] = frozenset()


Action = Start | Publish | Reject
