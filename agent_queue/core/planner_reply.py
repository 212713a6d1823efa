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

Words = Annotated[str, Meta(max_length=500)]


class Step(Struct):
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
    """The phases of the plan, each in an order that respects dependencies. Only a hierarchical plan has several."""
    steps = {str(step.id): step for step in _checked(_find(reply))}
    try:
        sorter = TopologicalSorter(
            {name: list(map(str, step.after)) for name, step in steps.items()}
        )
        depth: dict[str, int] = {}
        for name in sorter.static_order():
            depth[name] = 1 + max((depth[str(other)] for other in steps[name].after), default=0)
    except CycleError as error:
        raise BadPlan(
            f"these tasks wait for each other in a cycle: {' -> '.join(error.args[1])}"
        ) from error
    ordered = [steps[name] for name in sorted(steps, key=depth.__getitem__)]
    if strategy == "sequential":
        for index, step in enumerate(ordered):
            step.after = [ordered[index - 1].id] if index else []
    return _in_phases(list(steps.values()), depth) if strategy == "hierarchical" else [ordered]


def _find(reply: str) -> list[Step]:
    """The last object with a "tasks" key, whatever prose or fence is around it."""
    found = None
    for opening in list(re.finditer(r'\{\s*"', reply))[:5000]:
        with suppress(ValueError, RecursionError):
            if "tasks" in (
                candidate := json.JSONDecoder(strict=False).raw_decode(reply, opening.start())[0]
            ):
                found = candidate
    if found is None:
        raise BadPlan(
            'the reply holds no valid JSON object with a "tasks" list'
            if reply
            else "the reply is empty"
        )
    try:
        return msgspec.convert(found, Plan).tasks
    except msgspec.ValidationError as error:
        raise BadPlan(f"the plan has the wrong shape: {error}") from error


def _checked(steps: list[Step]) -> list[Step]:
    names = Counter(str(step.id) for step in steps)
    faults = [f"the id {name} is used twice" for name, count in names.items() if count > 1]
    for step in steps:
        faults += [] if one_line(step.title) else [f"{step.id} has no title"]
        faults += [
            f"{step.id} is after {other}, which is unknown"
            for other in step.after
            if str(other) not in names
        ]
        for path in step.files:
            try:
                normal_path(path)
            except QueueError as error:
                faults.append(f"{step.id}: {error.message.rstrip('.')}")
            if not re.fullmatch(r"(?:[^,`()\x00-\x1f]|\([^,`()\x00-\x1f]*\))+", path):
                faults.append(f"{step.id}: {path!r} is not one plain path")
    if faults:
        raise BadPlan(listing(faults, 20))
    return steps


def _in_phases(steps: list[Step], depth: dict[str, int]) -> list[list[Step]]:
    if any(step.phase is None for step in steps):
        steps.sort(key=lambda step: depth[str(step.id)])
        for step in steps:
            step.phase = depth[str(step.id)]
    names = list(dict.fromkeys(step.phase for step in steps))
    place = {str(step.id): names.index(step.phase) for step in steps}
    if late := [
        step.id
        for step in steps
        if any(place[str(other)] > place[str(step.id)] for other in step.after)
    ]:
        raise BadPlan(f"{listing(late)} must come after a task of a later phase")
    return [[step for step in steps if step.phase == name] for name in names]
