"""Turning the order of a file into what each item follows."""

import re
from collections.abc import Callable, Container, Hashable, Sequence
from itertools import groupby

from agent_queue.core.errors import QueueError
from agent_queue.core.tasklists.items import Item

MAX_LINKS = 250_000


def leaves(items: Sequence[Item]) -> list[int]:
    parents = {item.parent for item in items if not item.optional}
    return [index for index in range(len(items)) if index not in parents]


def in_stages(items: Sequence[Item], stages: Sequence[Sequence[int]]) -> None:
    """Each stage follows the one before it. Optional items wait their turn, and nothing waits for them."""
    before: tuple[int, ...] = ()
    links = 0
    for stage in stages:
        if (links := links + len(stage) * len(before)) > MAX_LINKS:
            raise QueueError(
                "too_large",
                f"The list's order makes over {MAX_LINKS:,} dependencies.",
                "split the file",
            )
        for index in stage:
            items[index].follows = before
        before = tuple(index for index in stage if not items[index].optional) or before


def _in_runs(items: Sequence[Item], together: Callable[[Item], Hashable]) -> None:
    """Neighbours with the same key, if it is not None, are one stage. A checkpoint always stands alone."""

    def key(index: int) -> Hashable:
        shared = None if items[index].is_checkpoint else together(items[index])
        return index if shared is None else (shared,)

    in_stages(items, [list(run) for _, run in groupby(leaves(items), key)])


def sequential(items: Sequence[Item]) -> str:
    _in_runs(items, lambda _: None)
    return "sequential"


def parallel(items: Sequence[Item]) -> str:
    _in_runs(items, lambda _: True)
    return "parallel"


def unless_stated(items: Sequence[Item], stated: Container[int]) -> str:
    """Items on these lines name their own dependencies. Each of the others waits for all that is above it."""
    above: list[int] = []
    for index in leaves(items):
        item = items[index]
        if item.line not in stated:
            item.follows = tuple(above)
        if not item.optional:
            if item.line not in stated:
                above.clear()
            above.append(index)
    return "by its dependencies" if any(item.line in stated for item in items) else "sequential"


def marked_together(items: Sequence[Item]) -> None:
    _in_runs(items, lambda item: (item.headers, item.parent) if item.parallel else None)


def labels_in(text: str, label: str, items: Sequence[Item]) -> tuple[str, ...]:
    """The labels that a text names, where a range such as T010-T014 stands for all between."""
    found: list[str] = []
    for first, last in re.findall(
        rf"({label})(?:\s*(?:[-–—~]|\.\.|to|through)\s*\D{{0,5}}?({label}))?", text
    ):
        known = [item.label for item in items if item.label] if last else []
        inside = (
            known[known.index(first) : known.index(last)]
            if first in known and last in known
            else [first]
        )
        found += [*inside, last] if last else [first]
    return tuple(dict.fromkeys(found))
