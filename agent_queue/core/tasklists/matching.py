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
_COMPARED_LENGTH = 300  # of each title
# How alike two titles must be, before work on the task has begun...
_ALIKE = 0.6
_ALIKE_ON_THE_SAME_LINE = 0.4
# ...and after.
_ALIKE_WITH_WORDS_ADDED_OR_REMOVED = 0.5
_ALIKE_BUT_FOR_A_TYPO = 0.9
NOWHERE = ("",)  # the checklist of an item that has neither a box nor a status to write to


def set_anchors(items: Sequence[Item]) -> None:
    """Give each item the anchor by which it is recognised after the file has been edited."""
    identities = []
    for item in items:
        # False stands for no parent in the digests that are stored.
        parent_title = item.parent is not None and items[item.parent].title
        identities.append((item.title, digest(item.headers, parent_title), _detail(item)))

    namesakes = Counter(item.title for item in items)
    twins = Counter(identities)
    seen: Counter[tuple[str, str, str]] = Counter()
    for item, identity in zip(items, identities, strict=True):
        checklist: tuple[str, ...] = NOWHERE
        if item.boxes or item.slot:
            checklist = tuple(filter(None, item.boxes.values()))
        item.anchor = Anchor(
            *identity, item.key, namesakes[item.title], twins[identity], seen[identity], checklist
        )
        seen[identity] += 1


def _detail(item: Item) -> str:
    """Return a digest of the item's description that ticking its boxes does not change."""
    return digest(re.sub(r"\[.?\]|[［【].?[］】]|[☐☑☒]", "", item.description))


class Finder:
    """A finder looks up the items of a file by their anchors."""

    def __init__(self, items: Sequence[Item]) -> None:
        self._by_key: dict[str | None, list[Item]] = defaultdict(list)
        self._by_title: dict[str, list[Item]] = defaultdict(list)
        self._twins: dict[tuple[str, str, str], list[Item]] = defaultdict(list)
        for item in items:
            self._by_key[item.key].append(item)
            self._by_title[item.title].append(item)
            self._twins[item.title, item.anchor.context, item.anchor.detail].append(item)

    def locate(self, anchor: Anchor) -> Item | None:
        """Return the item that the anchor certainly stands for, or None if there is any doubt."""
        if anchor.key and len(self._by_key[anchor.key]) == 1:
            return self._by_key[anchor.key][0]
        twins = self._twins[anchor.title, anchor.context, anchor.detail]
        if len(twins) == anchor.twins:
            return twins[anchor.ordinal]
        namesakes = self._by_title[anchor.title]
        if len(namesakes) != 1 or anchor.namesakes != 1:
            return None
        found = namesakes[0].anchor
        if found.context == anchor.context or found.detail == anchor.detail:
            return namesakes[0]
        return None


def source_of(task: Task) -> Source:
    """Return the source of a task that is known to come from a list."""
    assert task.source is not None
    return task.source


def has_no_tick(anchor: Anchor) -> bool:
    """Return whether the item has nowhere to be ticked, so that only the queue knows it is done."""
    return anchor.checklist == NOWHERE


def _by_id(anchor: Anchor, _: bool) -> Hashable:
    """Identify an item by the id that its author gave it, if it has one."""
    return anchor.key


def _by_everything(anchor: Anchor, is_done: bool) -> Hashable:
    """Identify an item by its text, its section, its place among its twins and its tick."""
    return anchor.title, anchor.context, anchor.detail, anchor.twins, anchor.ordinal, is_done


def _by_text_and_section(anchor: Anchor, is_done: bool) -> Hashable:
    """Identify an item by its text, section and tick, so that twins may come and go."""
    return anchor.title, anchor.context, anchor.detail, is_done


def _by_everything_but_the_tick(anchor: Anchor, _: bool) -> Hashable:
    """Identify an item whose box may have been ticked or cleared by hand."""
    return _by_everything(anchor, False)


def _by_title_and_section(anchor: Anchor, is_done: bool) -> Hashable:
    """Identify an item whose description may have been edited."""
    return anchor.title, anchor.context, is_done


def _by_title(anchor: Anchor, is_done: bool) -> Hashable:
    """Identify an item that may have been edited and moved to another section."""
    return anchor.title, is_done


def _by_unique_title(anchor: Anchor, _: bool) -> Hashable:
    """Identify an item by its title alone, if no other item has that title."""
    return anchor.title if anchor.namesakes == 1 else None


def _by_title_without_its_number(anchor: Anchor, is_done: bool) -> Hashable:
    """Identify an item that may have been renumbered."""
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
    """Return the task that each item stands for, by the item's index.

    Surer evidence is used first, and similar titles last. If `rewordable` is given, only those
    tasks may be paired by a similar title.
    """
    pairs: dict[int, Task] = {}
    # A finished task whose line was removed has ended: the same words, written again, are new work.
    left = [task for task in tasks if not (source_of(task).gone and task.status == "completed")]
    left.sort(key=lambda task: (source_of(task).gone, source_of(task).line))
    for identity in _IDENTITIES:
        left = _pair_by(identity, left, items, pairs)

    present = [
        task
        for task in left
        if not source_of(task).gone and (rewordable is None or task.id in rewordable)
    ]
    _pair_reworded(present, items, pairs)
    return pairs


def _pair_by(
    identity: Callable[[Anchor, bool], Hashable],
    tasks: list[Task],
    items: Sequence[Item],
    pairs: dict[int, Task],
) -> list[Task]:
    """Pair each task with the first free item of the same identity, and return the tasks left."""
    free: dict[Hashable, list[int]] = defaultdict(list)
    for index in reversed(range(len(items))):
        if index not in pairs:
            item = items[index]
            free[identity(item.anchor, item.state == "done")].append(index)
    free.pop(None, None)

    unpaired = []
    for task in tasks:
        anchor = source_of(task).anchor
        candidates = free.get(identity(anchor, task.status == "completed"))
        if not candidates and _looks_open(task):
            candidates = free.get(identity(anchor, False))
        if candidates:
            pairs[candidates.pop()] = task
        else:
            unpaired.append(task)
    return unpaired


def _looks_open(task: Task) -> bool:
    """Return whether the task's box is yet to be ticked by us, or it has no box to tick."""
    return bool(source_of(task).tick) or has_no_tick(source_of(task).anchor)


def _pair_reworded(left: list[Task], items: Sequence[Item], pairs: dict[int, Task]) -> None:
    """Add to `pairs` the tasks whose titles are like that of a free item near their old line."""
    free = [index for index in range(len(items)) if index not in pairs]
    scored = []
    for task in left:
        place = bisect_left(free, source_of(task).line, key=lambda index: items[index].line)
        start = max(0, place - MAX_COMPARISONS // 2)
        for index in free[start : start + MAX_COMPARISONS]:
            scored.append((_likeness(task, items[index]), task, index))

    # The closest go first, or a task whose box was removed would take the place of its reworded
    # neighbour.
    taken = set()
    for score, task, index in sorted(scored, key=lambda each: -each[0]):
        if score and index not in pairs and task.id not in taken:
            pairs[index] = task
            taken.add(task.id)


def _likeness(task: Task, item: Item) -> float:
    """Return how alike the titles are, up to 1, or 0 if the item cannot be this task reworded."""
    source = source_of(task)
    ticked = task.status == "completed" and not _looks_open(task)
    if ticked != (item.state == "done") or (source.anchor.key and item.key):
        return 0

    old = source.anchor.title.lower()[:_COMPARED_LENGTH]
    new = item.title.lower()[:_COMPARED_LENGTH]
    ratio = SequenceMatcher(None, old, new).ratio()
    if task.status == "pending" and not task.work.branch:
        least = _ALIKE_ON_THE_SAME_LINE if item.line == source.line else _ALIKE
        return ratio if ratio >= least else 0

    # Work has begun, so a wrong guess would tick a box for something that nobody did.
    if item.anchor.context != source.anchor.context:
        return 0
    old_words = set(re.findall(r"\w+", old))
    new_words = set(re.findall(r"\w+", new))
    one_contains_the_other = old_words <= new_words or new_words <= old_words
    if one_contains_the_other and ratio >= _ALIKE_WITH_WORDS_ADDED_OR_REMOVED:
        return ratio
    if ratio >= _ALIKE_BUT_FOR_A_TYPO and re.findall(r"\d+", old) == re.findall(r"\d+", new):
        return ratio
    return 0
