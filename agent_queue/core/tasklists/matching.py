"""Recognising tasks in a file that people have edited since it was read."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Hashable, Sequence
from difflib import SequenceMatcher

from agent_queue.core.model.source import Anchor, Source
from agent_queue.core.model.task import Task
from agent_queue.core.numbering import without_likely_number
from agent_queue.core.tasklists.items import Item
from agent_queue.core.text import digest

MAX_COMPARISONS = 50  # candidates tried for each reworded task
NOWHERE = ("",)  # the checklist of an item that has neither a box nor a status to write to


def set_anchors(items: Sequence[Item]) -> None:
    identities = [
        (
            item.title,
            digest(item.headers, item.parent is not None and items[item.parent].title),
            _detail(item),
        )
        for item in items
    ]
    namesakes, twins = Counter(item.title for item in items), Counter(identities)
    seen: Counter[tuple[str, str, str]] = Counter()
    for item, identity in zip(items, identities, strict=True):
        checklist = tuple(filter(None, item.boxes.values())) if item.boxes or item.slot else NOWHERE
        item.anchor = Anchor(
            *identity, item.key, namesakes[item.title], twins[identity], seen[identity], checklist
        )
        seen[identity] += 1


def _detail(item: Item) -> str:
    return digest(re.sub(r"\[.?\]", "", item.description))


class Finder:
    def __init__(self, items: Sequence[Item]) -> None:
        self._by_key: dict[str | None, list[Item]] = defaultdict(list)
        self._by_title: dict[str, list[Item]] = defaultdict(list)
        self._twins: dict[tuple[str, str, str], list[Item]] = defaultdict(list)
        for item in items:
            self._by_key[item.key].append(item)
            self._by_title[item.title].append(item)
            self._twins[item.title, item.anchor.context, item.anchor.detail].append(item)

    def locate(self, anchor: Anchor) -> Item | None:
        """The item that certainly is this one, or None."""
        if anchor.key and len(self._by_key[anchor.key]) == 1:
            return self._by_key[anchor.key][0]
        twins = self._twins[anchor.title, anchor.context, anchor.detail]
        if len(twins) == anchor.twins:
            return twins[anchor.ordinal]
        namesakes = self._by_title[anchor.title]
        if len(namesakes) != 1 or anchor.namesakes != 1:
            return None
        found = namesakes[0].anchor
        return (
            namesakes[0]
            if found.context == anchor.context or found.detail == anchor.detail
            else None
        )


def source_of(task: Task) -> Source:
    assert task.source is not None
    return task.source


def has_no_tick(anchor: Anchor) -> bool:
    """Only the queue knows that such a task is done."""
    return anchor.checklist == NOWHERE


def _by_id(anchor: Anchor, _: bool) -> Hashable:
    return anchor.key


def _by_everything(anchor: Anchor, is_done: bool) -> Hashable:
    return anchor.title, anchor.context, anchor.detail, anchor.twins, anchor.ordinal, is_done


def _by_text_and_section(anchor: Anchor, is_done: bool) -> Hashable:
    return anchor.title, anchor.context, anchor.detail, is_done


def _by_everything_but_the_tick(anchor: Anchor, _: bool) -> Hashable:
    return _by_everything(anchor, False)


def _by_title_and_section(anchor: Anchor, is_done: bool) -> Hashable:
    return anchor.title, anchor.context, is_done


def _by_title(anchor: Anchor, is_done: bool) -> Hashable:
    return anchor.title, is_done


def _by_unique_title(anchor: Anchor, _: bool) -> Hashable:
    return anchor.title if anchor.namesakes == 1 else None


def _by_title_without_its_number(anchor: Anchor, is_done: bool) -> Hashable:
    return without_likely_number(anchor.title), anchor.namesakes, is_done


# Each gives what a task and its item must have in common, or None. The surest comes first.
_IDENTITIES = (
    _by_id,
    _by_everything,
    _by_text_and_section,
    _by_everything_but_the_tick,
    _by_title_and_section,
    _by_title,
    _by_unique_title,
    _by_title_without_its_number,
)


def pair(
    tasks: Sequence[Task], items: Sequence[Item], rewordable: Container[int] | None = None
) -> dict[int, Task]:
    """The task that each item stands for, by the item's index. Surer evidence is used first."""
    pairs: dict[int, Task] = {}
    # A finished task whose line was removed has ended: the same words, written again, are new work.
    left = [task for task in tasks if not (source_of(task).gone and task.status == "completed")]
    left.sort(key=lambda task: (source_of(task).gone, source_of(task).line))

    def pair_by(identity: Callable[[Anchor, bool], Hashable]) -> None:
        free: dict[Hashable, list[int]] = defaultdict(list)
        for index in reversed(range(len(items))):
            if index not in pairs:
                free[identity(items[index].anchor, items[index].state == "done")].append(index)
        free.pop(None, None)
        unpaired = []
        for task in left:
            anchor, is_done = source_of(task).anchor, task.status == "completed"
            candidates = free.get(identity(anchor, is_done))
            if not candidates and _looks_open(task):
                candidates = free.get(identity(anchor, False))
            if candidates:
                pairs[candidates.pop()] = task
            else:
                unpaired.append(task)
        left[:] = unpaired

    for identity in _IDENTITIES:
        pair_by(identity)
    present = [
        task
        for task in left
        if not source_of(task).gone and (rewordable is None or task.id in rewordable)
    ]
    _pair_reworded(present, items, pairs)
    return pairs


def _looks_open(task: Task) -> bool:
    """Its box is not ticked yet, or it has none."""
    return bool(source_of(task).tick) or has_no_tick(source_of(task).anchor)


def _pair_reworded(left: list[Task], items: Sequence[Item], pairs: dict[int, Task]) -> None:
    free = [index for index in range(len(items)) if index not in pairs]
    scored = []
    for task in left:
        place = bisect_left(free, source_of(task).line, key=lambda index: items[index].line)
        start = max(0, place - MAX_COMPARISONS // 2)
        scored += [
            (_likeness(task, items[index]), task, index)
            for index in free[start : start + MAX_COMPARISONS]
        ]
    # The closest first, or a task whose box was removed would take the place of its reworded neighbour.
    taken = set()
    for score, task, index in sorted(scored, key=lambda each: -each[0]):
        if score and index not in pairs and task.id not in taken:
            pairs[index] = task
            taken.add(task.id)


def _likeness(task: Task, item: Item) -> float:
    source = source_of(task)
    ticked = task.status == "completed" and not _looks_open(task)
    if ticked != (item.state == "done") or (source.anchor.key and item.key):
        return 0
    old, new = source.anchor.title.lower()[:300], item.title.lower()[:300]
    ratio = SequenceMatcher(None, old, new).ratio()
    if task.status == "pending" and not task.work.branch:
        return ratio if ratio >= 0.6 or (item.line == source.line and ratio >= 0.4) else 0
    # Work has begun, so a wrong guess would tick a box for something that nobody did.
    old_words, new_words = set(re.findall(r"\w+", old)), set(re.findall(r"\w+", new))
    reworded = (old_words <= new_words or new_words <= old_words) and ratio >= 0.5
    corrected = ratio >= 0.9 and re.findall(r"\d+", old) == re.findall(r"\d+", new)
    return ratio if (reworded or corrected) and item.anchor.context == source.anchor.context else 0
