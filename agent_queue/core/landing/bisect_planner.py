"""The merge train's next step, from what is known so far of one stack of branches.

A prefix is the first so many of them. Green prefixes are published at once, and a binary search finds the first bad
branch. That one is refused only after the bare target has passed, and it has failed again.
"""

from typing import Literal, NamedTuple

from agent_queue.core.model.check import Result

TargetVerdict = Literal["green", "red", "cannot_fail"]


class Round(NamedTuple):
    size: int
    reruns: int
    results: tuple[tuple[int, Result], ...] = ()  # of the prefixes, in the order in which they were checked
    published: int = 0
    target: TargetVerdict | None = None  # of the base under the first bad branch
    behind: frozenset[int] = frozenset()  # prefixes that end in a task which began before other work landed
    began_on_green: frozenset[int] = frozenset()  # those of them whose own base is known to have passed
    alone: Result | None = None  # of the first bad branch, on its own base


class CheckAlone(NamedTuple):
    prefix: int


class Check(NamedTuple):
    prefix: int


class Publish(NamedTuple):
    prefix: int
    flaky: bool


class CheckTarget(NamedTuple):
    whether_it_can_fail: bool  # else whether it passes


class Refuse(NamedTuple):
    """The last branch of the prefix."""

    prefix: int
    culprit: Literal["branch", "clash", "target", "check"]


Step = Check | CheckAlone | Publish | CheckTarget | Refuse


def next_step(known: Round) -> Step | None:
    """None ends the round. What is neither published nor refused is stacked again."""
    green = max((prefix for prefix, result in known.results if result == "passed"), default=0)
    failed = [prefix for prefix, result in known.results if result != "passed"]
    if green > known.published:
        return Publish(green, flaky=green in failed)
    if green == known.size or green in failed:
        return None
    if not failed:
        return Check(known.size)
    if min(failed) - green > 1:
        return Check((green + min(failed)) // 2)
    return _blame(known, min(failed))


def _blame(known: Round, suspect: int) -> Step:
    results = [result for prefix, result in known.results if prefix == suspect]
    # A green that is remembered may be from before the test database went away, so the target is asked each time.
    if known.target is None:
        return CheckTarget(whether_it_can_fail=results[-1] == "cannot_fail")
    if known.target != "green":
        return Refuse(suspect, "target" if known.target == "red" else "check")
    if results[-1] not in ("failed", "setup_failed"):
        return Refuse(suspect, "branch")
    if suspect in known.behind and known.alone is None:
        return CheckAlone(suspect)
    # Failing alone serves as a rerun. That comes last, so that it also acquits a suspect that met an outage.
    failures = len(results) + (known.alone != "passed" and suspect in known.began_on_green)
    if failures <= known.reruns:
        return Check(suspect)
    return Refuse(suspect, "clash" if known.alone == "passed" else "branch")
