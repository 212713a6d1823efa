"""What commits change, read with a few git processes however many files there are."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from agent_queue.core.errors import readable
from agent_queue.core.model.landing import Size
from agent_queue.git.command import Git
from agent_queue.git.objects import LINK_MODE, Entry

_RAW = ("-z", "-r", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none")
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")
_NUMSTAT = re.compile(r"(?s)(?P<added>\d+|-)\t(?P<removed>\d+|-)\t(?P<path>.*)")
_NAMED_PATHS = 12


class Change(NamedTuple):
    """A file before and after a change. It has no entry on a side where it does not exist."""

    path: str
    before: Entry | None
    after: Entry | None


class LineCount(NamedTuple):
    """These are the lines that a change adds to a file and removes. A binary file has none."""

    path: str
    added: int | None = None
    removed: int | None = None
    renamed_from: str | None = None


def between(git: Git, since: str, head: str) -> list[Change]:
    """Return the files that differ between two commits."""
    return _parsed(git("diff-tree", *_RAW, since, head, "--"))


def in_each_commit(git: Git, since: str, head: str) -> list[Change]:
    """Return the changes of each commit after `since`, up to `head`.

    A merge's changes are what it has that none of its parents had.
    """
    commits = git.must("rev-list", head, f"^{since}", "--").raw
    return _parsed(
        git("diff-tree", "--stdin", *_RAW, "-c", "--root", "--no-commit-id", stdin=commits)
    )


def merged_from_both(git: Git, merged: str, ours: str, theirs: str) -> list[Change]:
    """Return the files of `merged` that differ from both sides, as changes to `ours`."""
    stdin = f"{merged} {ours} {theirs}\n".encode()
    return _parsed(git("diff-tree", "--stdin", *_RAW, "-c", "--no-commit-id", stdin=stdin))


def line_counts(git: Git, command: str, *args: str) -> list[LineCount]:
    """Run a git command that shows a diff, and return the counts of each file in it."""
    found = []
    entries = iter(git.paths(command, "--numstat", *args))
    for entry in entries:
        counted = _NUMSTAT.fullmatch(entry)
        if counted is None:  # The diff of a merge also has messages about its conflicts.
            continue
        count = LineCount(counted["path"])
        if not count.path:  # The two names of a renamed file follow as entries of their own.
            count = LineCount(renamed_from=next(entries), path=next(entries))
        if counted["added"] != "-":
            count = count._replace(added=int(counted["added"]), removed=int(counted["removed"]))
        found.append(count)
    return found


def size(git: Git, base: str, head: str, left_out: Collection[str]) -> Size:
    """Count the files and lines that differ between two commits, apart from those left out."""
    counts = line_counts(git, "diff-tree", "-r", "--no-renames", base, head)
    counts = [each for each in counts if each.path not in left_out]
    added = sum(each.added or 0 for each in counts)
    removed = sum(each.removed or 0 for each in counts)
    paths = tuple(readable(each.path) for each in counts[:_NAMED_PATHS])
    return Size(len(counts), added, removed, paths)


def blobs_of(entries: Iterable[Entry | None]) -> set[str]:
    """Return the blob ids of these entries. A submodule has none."""
    return {entry.blob for entry in entries if entry and entry.mode != LINK_MODE}


def sizes(git: Git, blobs: Collection[str]) -> dict[str, int]:
    """Return the size in bytes of each of these blobs that exists."""
    if not blobs:
        return {}
    listed = git("cat-file", "--batch-check=%(objectname) %(objectsize)", stdin=_lines(blobs))
    rows = [line.split() for line in listed.splitlines()]
    return {blob: int(size) for blob, size in rows if size.isdigit()}


def texts(git: Git, blobs: Collection[str]) -> dict[str, str]:
    """Return the text of each blob, read as UTF-8 unless it has UTF-16's byte order mark."""
    if not blobs:
        return {}
    raw = git.must("cat-file", "--batch", stdin=_lines(blobs)).raw

    # For each blob, git prints a line "ID TYPE SIZE", the content and a line end.
    found = {}
    position = 0
    while position < len(raw):
        start = raw.index(b"\n", position) + 1
        blob, _, size = raw[position:start].decode().split()
        end = start + int(size)
        content = raw[start:end]
        encoding = "utf-16" if content.startswith(_UTF16_MARKS) else "utf-8"
        found[blob] = content.decode(encoding, errors="replace")
        position = end + 1
    return found


def already_in(git: Git, commit: str, strings: Collection[str]) -> set[str]:
    """Return those of the strings that some file of the commit holds.

    They may be secrets, so they go by stdin, which other users cannot see.
    """
    if not strings:
        return set()
    flags = ("-F", "-a", "-h", "-o", "--no-color", "--no-line-number", "--no-column", "-f", "-")
    return set(git.attempt("grep", *flags, commit, "--", stdin=_lines(strings)).out.splitlines())


def _lines(items: Iterable[str]) -> bytes:
    return "".join(f"{item}\n" for item in items).encode()


def _parsed(raw: str) -> list[Change]:
    """Parse the output of `git diff-tree --raw -z`. A merge is compared with its first parent."""
    fields = raw.split("\0")
    changes = []
    for details, path in zip(fields[::2], fields[1::2], strict=False):
        # The words are a mode for each side, a blob for each side, and a status.
        words = details.lstrip(":").split()[:-1]
        sides = len(words) // 2
        modes, blobs = words[:sides], words[sides:]
        changes.append(Change(path, _entry(modes[0], blobs[0]), _entry(modes[-1], blobs[-1])))
    return changes


def _entry(mode: str, blob: str) -> Entry | None:
    """Return the entry, or None for the mode of zeros that git gives a missing file."""
    if int(mode) == 0:
        return None
    return Entry(mode, blob)
