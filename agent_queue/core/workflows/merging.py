"""Makes one ordered list of the checks that all the jobs gave."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain

from agent_queue.core.model.check import CHEAPEST_FIRST, LeftOut, Step
from agent_queue.core.model.record import replace
from agent_queue.core.workflows.names import slug
from agent_queue.core.workflows.picking import Pick

MAX_NAMES = 6  # in one entry of those left out
_SELF_BUILDING = re.compile(r"\b(go|cargo|uv|sphinx)\b")
_STRICTER = re.compile(r"-race\b|--cov-fail-under|--check-coverage")


def repeats(jobs: Sequence[Sequence[Pick]], steps: Sequence[Step]) -> list[LeftOut]:
    """Return the checks dropped as repeats, although their variables or flags are stricter."""
    dropped = []
    for pick in chain.from_iterable(jobs):
        alike = [step for step in steps if step.kind == pick.step.kind]
        if not any(_conditions(pick.step) <= _conditions(step) for step in alike):
            why = "it repeats a step with other variables or flags"
            dropped.append(LeftOut(pick.step.name, why))
    return dropped


def _conditions(step: Step) -> set[object]:
    """Return the variables and flags that may make a step stricter than another like it."""
    return {*step.env, *_STRICTER.findall(step.command)}


def merged(jobs: Sequence[Sequence[Pick]]) -> tuple[Step, ...]:
    """Return each check once, cheapest first, under a name of its own."""
    every = [pick for job in jobs for pick in job]
    kept: list[Pick] = []
    covered: set[str] = set()
    for pick in sorted(every, key=_preference):
        if not pick.identities <= covered:
            kept.append(pick)
            covered |= pick.identities

    kept_in_order = sorted(
        kept, key=lambda pick: (CHEAPEST_FIRST.index(pick.step.kind), every.index(pick))
    )
    ordered: list[Pick] = []
    for pick in kept_in_order:
        for each in (*_builds_before(pick, jobs, kept), pick):
            if each not in ordered:
                ordered.append(each)
    return _named([pick.step for pick in ordered])


def _preference(pick: Pick) -> tuple[int, int, int, bool, int]:
    """Return a sort key that puts first the step that checks the most, then the plainest."""
    strictness = len(_STRICTER.findall(pick.step.command))
    return (
        -len(pick.identities),
        -strictness,
        len(pick.besides),
        "cov" in pick.step.command,
        len(pick.step.env),
    )


def _builds_before(pick: Pick, jobs: Sequence[Sequence[Pick]], kept: Sequence[Pick]) -> list[Pick]:
    """Return the kept builds that come before a step in its job, as it may read their output.

    Go, Cargo and Python's tools build for themselves, so their builds do not count.
    """
    job = next(job for job in jobs if pick in job)
    wanted: set[str] = set()
    for earlier in job[: job.index(pick)]:
        if earlier.step.kind == "build":
            wanted.update(name for name in earlier.identities if not _SELF_BUILDING.search(name))
    return [each for each in kept if each.step.kind == "build" and each.identities & wanted]


def _named(steps: list[Step]) -> tuple[Step, ...]:
    """Return the steps under unique names, made of the folder, the name and maybe a number."""
    named: dict[str, Step] = {}
    for step in steps:
        stem = slug(f"{step.folder.rpartition('/')[2]} {step.name}")
        name = stem
        number = 1
        while name in named:
            number += 1
            name = f"{stem}-{number}"
        named[name] = replace(step, name=name)
    return tuple(named.values())


def grouped(left_out: Iterable[LeftOut]) -> tuple[LeftOut, ...]:
    """Return one entry for each reason, or more where the names would not fit on a line."""
    by_reason: dict[str, list[str]] = {}
    for entry in dict.fromkeys(left_out):
        by_reason.setdefault(entry.why, []).append(entry.name)
    return tuple(
        LeftOut(", ".join(names[start : start + MAX_NAMES]), why)
        for why, names in by_reason.items()
        for start in range(0, len(names), MAX_NAMES)
    )
