"""This module finds where a change undoes work that landed while it was being written.

Lines are compared by their words, so that a line may be moved, wrapped again, or combined with
another, as long as what the other author put into it is still there. What that author
took out is looked for in its old place, both as it was written and in a line that is like it.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from agent_queue.core.gate.discovery import is_prose
from agent_queue.core.gate.findings import Edit, Finding
from agent_queue.core.text import one_line

OPAQUE = "\0"  # A file that is not compared by its lines has this and its id in place of a text.
SHOWN_LINES = 6

_VERSION = re.compile(r"v?(\d+(?:\.\d+)+)[\w.-]*")
_WORD = re.compile(r"v?\d+\.\d[\w.-]*\w|\w+|[<>=!&|+*/%-]+")
_BOX = re.compile(r"(?m)^([ \t]*(?:[-*+]|\d+[.)])[ \t]+)\[.\]")
_LOCK_FILE = re.compile(r"(?:[.-]lock(?:b|file|\.\w+)?|shrinkwrap\.json|\.sum|\.resolved)$")
_SOURCE_NAMED_LOCK = re.compile(r"[.-]lock\.(?!json$|ya?ml$|hcl$|toml$)\w+$")
_BUNDLE = re.compile(r"\.(?:min\.m?js|min\.css|js\.map|css\.map)$")
_GENERATED = re.compile(r"@generated|DO NOT EDIT|(?i:auto-?generated (?:by|file|via))")

_Words = tuple[str, ...]


class Erasure(NamedTuple):
    """A change undoes these lines of a file, or else the whole file if it names none."""

    path: str
    removed: tuple[str, ...] = ()  # lines that the others had added
    restored: tuple[str, ...] = ()  # lines that they had deleted
    was_deleted: bool = False  # the others had deleted the whole file
    lost_mode: str | None = None  # the others had given the file this mode


class _Difference(NamedTuple):
    """An edit takes these lines away and adds those, wherever in the file they stand."""

    old: Counter[_Words]
    new: Counter[_Words]


def find(theirs: Sequence[Edit], ours: Sequence[Edit]) -> list[Erasure]:
    """Return what `ours` undoes of `theirs`, which landed meanwhile and on which it stands."""
    landed = {edit.path: edit for edit in theirs}
    their_changes = {edit.path: _difference(edit) for edit in theirs}
    our_changes = {edit.path: _difference(edit) for edit in ours}
    our_texts = {edit.after for edit in ours}

    found = []
    for edit in ours:
        other = landed.get(edit.path)
        if other is None or edit.before == edit.after or other.before == other.after:
            continue

        is_reverted = _unticked(edit.after) == _unticked(other.before) != _unticked(other.after)
        is_moved = other.after is not None and other.after in our_texts
        if _is_generated(edit):
            if is_reverted and not is_moved:
                found.append(Erasure(edit.path, was_deleted=other.after is None))
        elif other.after is None:
            if _is_brought_back(other, edit):
                found.append(Erasure(edit.path, was_deleted=True))
        elif not other.after or other.after.startswith(OPAQUE):
            is_lost = edit.after is None or other.after.startswith(OPAQUE)
            if is_lost and not is_moved:
                found.append(Erasure(edit.path))
        else:
            removed = _removed(other, edit, their_changes, our_changes)
            restored = _restored(other, edit, their_changes[edit.path], our_changes[edit.path])
            # They may have changed no word, but only the order or the layout of the lines.
            if removed or restored or (is_reverted and not any(their_changes[edit.path])):
                found.append(Erasure(edit.path, removed, restored))
    return found


def finding(erasure: Erasure, author: str) -> Finding:
    """Return the finding that shows the erased lines, and says whose they are."""
    path = erasure.path
    meanwhile = f"{author} landed while this was being written"
    if erasure.was_deleted:
        return Finding("erased", path, f"{path} is back, though its deletion by {meanwhile}")
    if erasure.lost_mode:
        return Finding(
            "erased", path, f"{path} loses the mode {erasure.lost_mode} that {meanwhile}"
        )
    if not erasure.removed and not erasure.restored:
        return Finding("erased", path, f"{path} is no longer the file that {meanwhile}")

    lines = [f"{path} undoes what {meanwhile}:"]
    for label, erased in (("removes", erasure.removed), ("brings back", erasure.restored)):
        lines += [f"  {label}: {one_line(line, 160)}" for line in erased[:SHOWN_LINES]]
        if len(erased) > SHOWN_LINES:
            lines.append(f"  and {label} {len(erased) - SHOWN_LINES} more lines")
    return Finding("erased", path, "\n".join(lines))


def _is_generated(edit: Edit) -> bool:
    """Return whether a tool writes the file, so that its source is what counts."""
    if _LOCK_FILE.search(edit.path) and not _SOURCE_NAMED_LOCK.search(edit.path):
        return True
    return bool(_BUNDLE.search(edit.path) or _GENERATED.search((edit.before or "")[:300]))


def _is_brought_back(other: Edit, edit: Edit) -> bool:
    """Return whether a file that the others deleted is back with most of what it held."""
    deleted = Counter(_lines(other.before))
    kept = deleted & Counter(_lines(edit.after))
    is_opaque = (edit.after or "").startswith(OPAQUE)
    return is_opaque or 2 * kept.total() >= deleted.total()


def _removed(
    other: Edit, edit: Edit, theirs: Mapping[str, _Difference], ours: Mapping[str, _Difference]
) -> tuple[str, ...]:
    """Return the lines that the others added to the file, and whose words the edit takes away."""
    path = edit.path
    suspects = theirs[path].new & ours[path].old
    if not suspects:
        return ()

    added = _count(theirs[path].new) - _count(theirs[path].old)
    lost = added & (_count(ours[path].old) - _count(ours[path].new))
    at_first = set(_WORD.findall(other.before or ""))
    at_last = set(_WORD.findall(edit.after or ""))
    # An old name that is gone from the whole file has been renamed, and their lines must follow.
    renamed = at_first - at_last if edit.after else set()
    moved_here = _joined(each.old for name, each in theirs.items() if name != path)
    moved_away = _joined(each.new for name, each in ours.items() if name != path)

    erased = set()
    for line in suspects:
        own = [word for word in line if word in added and word not in renamed]
        gone = [word for word in own if word in lost]
        is_last_use = any(word not in at_last and _is_name(word) for word in gone)
        if gone and (is_last_use or 2 * len(gone) > len(own)):
            phrase = f" {' '.join(line)} "
            is_moved = phrase in moved_here or phrase in moved_away
            is_renumbered = _is_renumbered(path, line, ours[path].new)
            if not (is_moved or is_renumbered or _is_superseded(line, ours[path].new)):
                erased.add(line)
    return _as_written(edit.before, erased)


def _is_renumbered(path: str, line: _Words, written: Iterable[_Words]) -> bool:
    """Return whether a line of prose is written again with other whole numbers, and no more.

    Tools write counts and line numbers into documents, and those change with every task.
    """

    def shape(words: _Words) -> list[str]:
        return ["0" if word.isdigit() else word for word in words]

    return is_prose(path) and shape(line) in map(shape, written)


def _is_superseded(line: _Words, written: Iterable[_Words]) -> bool:
    """Return whether the line names a release, and is written again with only a later one."""
    if not any(_VERSION.fullmatch(word) and word.count(".") > 1 for word in line):
        return False
    return any(len(other) == len(line) and all(map(_is_kept, line, other)) for other in written)


def _is_kept(word: str, successor: str) -> bool:
    """Return whether the successor is the same word, or a version that is not earlier."""
    old, new = _VERSION.fullmatch(word), _VERSION.fullmatch(successor)
    if old and new:
        return _sortable(new[1]) >= _sortable(old[1])
    return word == successor


def _sortable(version: str) -> list[tuple[int, str]]:
    return [(len(number), number) for number in version.split(".")]


def _restored(other: Edit, edit: Edit, theirs: _Difference, ours: _Difference) -> tuple[str, ...]:
    """Return the lines in which the edit puts back what the others had taken out of that place."""
    at_first, landed, at_last = map(_plain_lines, (other.before, other.after, edit.after))
    deleted = Counter(at_first) - Counter(landed)
    written = Counter(at_last) - Counter(landed)
    gone = _count(theirs.old) - _count(theirs.new)
    back = _count(ours.new) - _count(ours.old)

    # New code may well repeat a common line, but not beside the same neighbour.
    was_there = defaultdict(set)
    for place, line in _places(at_first):
        if line in deleted:
            was_there[place].add(line)
    still_there = set(_places(landed))

    restored = {
        line
        for place, line in _places(at_last)
        if line in written and (place, line) not in still_there
        if any(old == line or _is_variant(old, line, gone, back) for old in was_there[place])
    }
    lines = (line.strip() for line in (edit.after or "").splitlines() if _plain(line) in restored)
    return tuple(dict.fromkeys(lines))


def _is_variant(old: str, new: str, gone: Counter[str], back: Counter[str]) -> bool:
    """Return whether the new line is much like the old, and has each name that went with that."""
    old_words = Counter(_words(old))
    kept = old_words & Counter(_words(new))
    names = [word for word in old_words if word in gone and _is_name(word)]
    is_alike = 4 * kept.total() >= 3 * old_words.total()
    return is_alike and bool(names) and all(name in kept and name in back for name in names)


def _places(lines: Sequence[str]) -> Iterator[tuple[tuple[str, str], str]]:
    """Yield each line twice: as standing below one neighbour, and as standing above the other."""
    for upper, lower in pairwise(["", *lines, ""]):
        yield ("below", upper), lower
        yield ("above", lower), upper


def _plain_lines(text: str | None) -> list[str]:
    """Return the lines that have a word, with their indentation and punctuation."""
    return [_plain(line) for line in (text or "").splitlines() if _WORD.search(line)]


def _plain(line: str) -> str:
    """Return the line without a tick, and without a separator, which depends on what follows."""
    return _BOX.sub(r"\1", line).rstrip(" \t,;")


def _unticked(text: str | None) -> str | None:
    return text and _BOX.sub(r"\1", text)


def _difference(edit: Edit) -> _Difference:
    before = Counter((edit.before or "").splitlines())
    after = Counter((edit.after or "").splitlines())
    # Only the lines that differ are split into words, since most of a file stays as it is.
    old = Counter(filter(None, map(_words, (before - after).elements())))
    new = Counter(filter(None, map(_words, (after - before).elements())))
    return _Difference(old - new, new - old)


def _words(line: str) -> _Words:
    """Return the line's words and operators. The tick in a task's box is not one of them."""
    return tuple(_WORD.findall(_BOX.sub(r"\1", line)))


def _is_name(word: str) -> bool:
    """Return whether the word is more than an operator, which says little by itself."""
    return word[0].isalnum() or word[0] == "_"


def _lines(text: str | None) -> list[_Words]:
    return list(filter(None, map(_words, (text or "").splitlines())))


def _count(lines: Counter[_Words]) -> Counter[str]:
    return Counter(word for line in lines.elements() for word in line)


def _joined(files: Iterable[Counter[_Words]]) -> str:
    """Return the words of these lines as one text, in which a line is found however it wraps."""
    return f" {' '.join(word for lines in files for line in lines for word in line)} "


def _as_written(text: str | None, wanted: set[_Words]) -> tuple[str, ...]:
    """Return the lines of the text that have these words, in their order and once each."""
    if not wanted:
        return ()
    lines = (line.strip() for line in (text or "").splitlines() if _words(line) in wanted)
    return tuple(dict.fromkeys(lines))
