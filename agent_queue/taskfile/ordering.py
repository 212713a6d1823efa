"""Turns the order of a file into what each item follows."""

import re
from collections.abc import Callable, Container, Hashable, Sequence
from itertools import groupby

from agent_queue.core.errors import QueueError
from agent_queue.core.tasklists.items import Item

NOT_READ = "this order is not read: the tasks run from the top of the file down"
MAX_LINKS = 250_000


def leaves(items: Sequence[Item]) -> list[int]:
    """Return the indexes of the items that have no required children."""
    parents = {item.parent for item in items if not item.optional}
    return [index for index in range(len(items)) if index not in parents]


def in_stages(items: Sequence[Item], stages: Sequence[Sequence[int]]) -> None:
    """Have each stage, which is a list of indexes, follow the one before it.

    Optional items wait their turn, and nothing waits for them.
    """
    before: tuple[int, ...] = ()
    links = 0
    for stage in stages:
        links += len(stage) * len(before)
        if links > MAX_LINKS:
            raise QueueError(
                "too_large",
                f"The list's order makes over {MAX_LINKS:,} dependencies.",
                "split the file",
            )
        for index in stage:
            items[index].follows = before
        required = tuple(index for index in stage if not items[index].optional)
        if required:
            before = required


def _in_runs(items: Sequence[Item], together: Callable[[Item], Hashable]) -> None:
    """Order the items in stages, each made of neighbours with the same key.

    An item whose key is None stands alone, and so does a checkpoint.
    """

    def key(index: int) -> Hashable:
        if items[index].is_checkpoint:
            return index
        shared = together(items[index])
        if shared is None:
            return index
        return (shared,)  # A tuple equals no index.

    in_stages(items, [list(run) for _, run in groupby(leaves(items), key)])


def sequential(items: Sequence[Item]) -> str:
    """Have each item follow the one above it, and return the name of that order."""
    _in_runs(items, lambda _: None)
    return "sequential"


def parallel(items: Sequence[Item]) -> str:
    """Let all items between two checkpoints run together, and return the name of that order."""
    _in_runs(items, lambda _: True)
    return "parallel"


def unless_stated(items: Sequence[Item], stated: Container[int]) -> str:
    """Have each item wait for all that is above it, and return the name of that order.

    Items on the `stated` lines are exempt, since they name their own dependencies.
    """
    above: list[int] = []
    for index in leaves(items):
        item = items[index]
        if item.line not in stated:
            item.follows = tuple(above)
        if not item.optional:
            if item.line not in stated:
                above.clear()
            above.append(index)

    if any(item.line in stated for item in items):
        return "by its dependencies"
    return "sequential"


def marked_together(items: Sequence[Item]) -> None:
    """Order the items in sequence, but let marked neighbours of one section run together."""
    _in_runs(items, lambda item: (item.headers, item.parent) if item.parallel else None)


def labels_in(text: str, label: str, items: Sequence[Item]) -> tuple[str, ...]:
    """Return the labels that a text names, given the pattern of a label.

    A range such as T010-T014 stands for all the items between.
    """
    label_or_range = rf"({label})(?:\s*(?:[-–—~]|\.\.|to|through)\s*\D{{0,5}}?({label}))?"
    found: list[str] = []
    for first, last in re.findall(label_or_range, text):
        if not last:
            found.append(first)
            continue
        known = [item.label for item in items if item.label]
        if first in known and last in known:
            found += known[known.index(first) : known.index(last)]
        else:
            found.append(first)
        found.append(last)
    return tuple(dict.fromkeys(found))
