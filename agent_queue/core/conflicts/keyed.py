"""Merges a text whose entries have keys, and keeps each entry as it was written."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

Keys = tuple[str, ...]  # the way from the whole file down to one entry


class Entry(NamedTuple):
    before: str  # the white space and comments above it
    text: str
    after: str = ""  # the comment behind its comma


class Table(NamedTuple):
    """A text, cut into its entries and what stands around them."""

    head: str
    entries: dict[str, Entry]
    tail: str
    has_commas: bool = False
    ends_in_comma: bool = False


class Unmergeable(ValueError):
    """The text is not laid out as expected, or both sides have changed one entry."""


class Format(NamedTuple):
    """How one kind of file is cut up, and what happens to an entry that both sides changed."""

    split: Callable[[Keys, str], Table | None]  # None for an entry that is merged as a whole
    settle: Callable[[Keys, str, str, str], str]
    # A draft is for a tool to finish. It loses no entry, and has our text around the entries.
    is_draft: bool = False


def table_of(head: str, entries: Sequence[tuple[str, Entry]], tail: str) -> Table:
    """Return a table of these entries, or raise Unmergeable if two have one key."""
    by_key = dict(entries)
    if len(by_key) < len(entries):
        raise Unmergeable
    return Table(head, by_key, tail)


def merge(form: Format, base: str, ours: str, theirs: str, keys: Keys = ()) -> str:
    """Return our text with their changes. An entry that the base lacks has "" as its base."""
    if theirs in (base, ours):
        return ours
    if ours == base and not form.is_draft:
        return theirs

    first, second = form.split(keys, ours), form.split(keys, theirs)
    if first is None or second is None:
        return form.settle(keys, base, ours, theirs)
    old = Table("", {}, "")
    if base:
        old = form.split(keys, base) or old

    merged = {}
    for key in _in_order(list(old.entries), list(first.entries), list(second.entries)):
        versions = (table.entries.get(key) for table in (old, first, second))
        if entry := _merged_entry(form, (*keys, key), *versions):
            merged[key] = entry
    if not form.is_draft:
        merged |= _without_doubled_remarks(merged, old, (base, ours, theirs))

    if first.has_commas:
        return _with_commas(_layout(old, first, second), list(merged.values()))
    body = "".join(entry.before + entry.text for entry in merged.values())
    if form.is_draft:
        return first.head + body + first.tail
    head = _remark(old.head, first.head, second.head)
    return head + body + _remark(old.tail, first.tail, second.tail)


def _merged_entry(
    form: Format, keys: Keys, base: Entry | None, ours: Entry | None, theirs: Entry | None
) -> Entry | None:
    """Return what becomes of one entry, or None if it is removed."""
    if ours and theirs:
        base = base or Entry("", "")
        return Entry(
            _remark(base.before, ours.before, theirs.before),
            merge(form, base.text, ours.text, theirs.text, keys),
            _remark(base.after, ours.after, theirs.after),
        )

    kept = ours or theirs
    if base is None or kept is None or form.is_draft:
        return kept
    if kept.text != base.text:
        raise Unmergeable
    return None


def _without_doubled_remarks(
    merged: dict[str, Entry], base: Table, texts: tuple[str, str, str]
) -> dict[str, Entry]:
    """Return the new entries that would repeat an old comment or blank line, each without it.

    That happens when both sides put an entry right below it.
    """
    mended = {}
    seen: set[str] = set()
    for key, entry in merged.items():
        remark = entry.before.strip()
        # In a list with commas, the first line break only ends the line above.
        if not remark and entry.before.count("\n") > int(base.has_commas):
            remark = "\n\n"
        if key in base.entries:
            seen.clear()
        elif remark in seen and len({text.count(remark) for text in texts}) == 1:
            mended[key] = entry._replace(before="")
        elif remark:
            seen.add(remark)
    return mended


def _remark(base: str, ours: str, theirs: str) -> str:
    """Merge the comments and white space around an entry. Of two layouts, ours stays."""
    if theirs.split() in (base.split(), ours.split()):
        return ours
    if ours.split() == base.split():
        return theirs
    raise Unmergeable


def _in_order(base: list[str], ours: list[str], theirs: list[str]) -> list[str]:
    """Return the keys of both sides, sorted if both have them sorted.

    Otherwise a key of theirs follows the one that it followed there, and what we added after that.
    """
    for order in (str, str.lower):
        if all(side == sorted(side, key=order) for side in (ours, theirs)):
            return sorted(dict.fromkeys(ours + theirs), key=order)

    keys = list(ours)
    present, known = set(ours), {*base, *theirs}
    for index, key in enumerate(theirs):
        if key in present:
            continue
        place = 0
        if index:
            place = keys.index(theirs[index - 1]) + 1
        while place < len(keys) and keys[place] not in known:
            place += 1
        keys.insert(place, key)
    return keys


def _is_tall(table: Table) -> bool:
    return any("\n" in entry.before for entry in table.entries.values())


def _layout(base: Table, ours: Table, theirs: Table) -> Table:
    """Return the side to lay a list out like: ours, unless only they have a line for each entry."""
    chosen, other = ours, theirs
    if not ours.entries or (_is_tall(theirs) and not _is_tall(ours)):
        chosen, other = theirs, ours
    if "#" in base.tail + ours.tail + theirs.tail:
        return chosen._replace(tail=_remark(base.tail, chosen.tail, other.tail))
    return chosen


def _with_commas(layout: Table, entries: list[Entry]) -> str:
    """Return the entries with commas between them, spaced like those of `layout`."""
    gaps = [entry.before for entry in layout.entries.values()] or [""]
    is_tall = _is_tall(layout)
    usual_gap = " "
    if is_tall:
        usual_gap = "\n" + gaps[-1].rpartition("\n")[2]

    text = layout.head
    for index, entry in enumerate(entries):
        if "\n" in entry.before:
            text += entry.before
        elif index == 0 and not is_tall:
            text += gaps[0]
        else:
            text += usual_gap
        text += entry.text
        if layout.ends_in_comma or index < len(entries) - 1:
            text += ","
        text += entry.after
    return text + layout.tail
