"""A planner's reply: finding it, checking it, and shaping it by the strategy."""

import json
import re
from collections import Counter
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from agent_queue.core.errors import QueueError
from agent_queue.core.tasks.paths import normal_path
from agent_queue.core.text import listing, one_line

Strategy = Literal["sequential", "parallel", "hierarchical"]
MAX_TASKS = 200
_MAX_OBJECTS_TRIED = 5000
# It has no comma, backtick, control character or unmatched parenthesis.
_PLAIN_PATH = re.compile(r"(?:[^,`()\x00-\x1f]|\([^,`()\x00-\x1f]*\))+")

Words = Annotated[str, Meta(max_length=500)]


class Step(Struct):
    """A step is one task as the planner proposes it."""

    id: Words | int
    title: Words
    description: Annotated[str, Meta(max_length=20_000)] = ""
    after: list[Words | int] = []
    files: Annotated[list[Words], Meta(max_length=30)] = []
    tags: Annotated[list[Words], Meta(max_length=10)] = []
    phase: Words | int | None = None


class Plan(Struct):
    tasks: Annotated[list[Step], Meta(min_length=1, max_length=MAX_TASKS)]


class BadPlan(Exception):
    """What is wrong with a reply, in words for the planner."""


def parse(reply: str, strategy: Strategy) -> list[list[Step]]:
    """Return the phases of the plan in a reply, or raise `BadPlan`.

    Only a hierarchical plan has several phases. In the others, each step comes after those that it
    depends on.
    """
    steps = {str(step.id): step for step in _checked(_find(reply))}
    depth = _depths(steps)
    if strategy == "hierarchical":
        return _in_phases(list(steps.values()), depth)

    ordered = [steps[name] for name in sorted(steps, key=depth.__getitem__)]
    if strategy == "sequential":
        previous: list[str | int] = []
        for step in ordered:
            step.after = previous
            previous = [step.id]
    return [ordered]


def _depths(steps: dict[str, Step]) -> dict[str, int]:
    """Return for each step the length of the longest chain of dependencies that ends with it."""
    waits = {name: list(map(str, step.after)) for name, step in steps.items()}
    depth: dict[str, int] = {}
    try:
        for name in TopologicalSorter(waits).static_order():
            depth[name] = 1 + max((depth[other] for other in waits[name]), default=0)
    except CycleError as error:
        cycle = " -> ".join(error.args[1])
        raise BadPlan(f"these tasks wait for each other in a cycle: {cycle}") from error
    return depth


def _find(reply: str) -> list[Step]:
    """Return the steps in the last JSON object with a "tasks" key, whatever prose is around it."""
    if not reply:
        raise BadPlan("the reply is empty")

    decoder = json.JSONDecoder(strict=False)
    found = None
    for opening in list(re.finditer(r'\{\s*"', reply))[:_MAX_OBJECTS_TRIED]:
        with suppress(ValueError, RecursionError):
            candidate, _ = decoder.raw_decode(reply, opening.start())
            if "tasks" in candidate:
                found = candidate
    if found is None:
        raise BadPlan('the reply holds no valid JSON object with a "tasks" list')

    try:
        return msgspec.convert(found, Plan).tasks
    except msgspec.ValidationError as error:
        raise BadPlan(f"the plan has the wrong shape: {error}") from error


def _checked(steps: list[Step]) -> list[Step]:
    """Return the steps, or raise `BadPlan` for any faulty ids, titles, links and paths."""
    names = Counter(str(step.id) for step in steps)
    faults = [f"the id {name} is used twice" for name, count in names.items() if count > 1]
    for step in steps:
        if not one_line(step.title):
            faults.append(f"{step.id} has no title")
        for other in step.after:
            if str(other) not in names:
                faults.append(f"{step.id} is after {other}, which is unknown")
        for path in step.files:
            try:
                normal_path(path)
            except QueueError as error:
                faults.append(f"{step.id}: {error.message.rstrip('.')}")
            if not _PLAIN_PATH.fullmatch(path):
                faults.append(f"{step.id}: {path!r} is not one plain path")
    if faults:
        raise BadPlan(listing(faults, 20))
    return steps


def _in_phases(steps: list[Step], depth: dict[str, int]) -> list[list[Step]]:
    """Group the steps by their phases, or by their depth unless every step names a phase."""
    if any(step.phase is None for step in steps):
        steps.sort(key=lambda step: depth[str(step.id)])
        for step in steps:
            step.phase = depth[str(step.id)]

    names = list(dict.fromkeys(step.phase for step in steps))
    place = {str(step.id): names.index(step.phase) for step in steps}
    too_early = []
    for step in steps:
        if any(place[str(other)] > place[str(step.id)] for other in step.after):
            too_early.append(step.id)
    if too_early:
        raise BadPlan(f"{listing(too_early)} must come after a task of a later phase")

    phases: list[list[Step]] = [[] for _ in names]
    for step in sorted(steps, key=lambda step: depth[str(step.id)]):
        phases[place[str(step.id)]].append(step)
    return phases
