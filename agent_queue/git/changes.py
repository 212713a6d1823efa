"""What commits change, read with a few git processes however many files there are."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from agent_queue.git.command import Git
from agent_queue.git.objects import Entry

_RAW = ("-z", "-r", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none")


class Change(NamedTuple):
    path: str
    before: Entry | None
    after: Entry | None


def between(git: Git, since: str, head: str) -> list[Change]:
    return _parsed(git("diff-tree", *_RAW, since, head, "--"))


def in_each_commit(git: Git, since: str, head: str) -> list[Change]:
    """Of a merge, what it has that none of its parents had."""
    commits = git.must("rev-list", head, f"^{since}", "--").raw
    return _parsed(
        git("diff-tree", "--stdin", *_RAW, "-c", "--root", "--no-commit-id", stdin=commits)
    )


def blobs_of(entries: Iterable[Entry | None]) -> set[str]:
    """A submodule has none."""
    return {entry.blob for entry in entries if entry and entry.mode != "160000"}


def sizes(git: Git, blobs: Collection[str]) -> dict[str, int]:
    if not blobs:
        return {}
    listed = git("cat-file", "--batch-check=%(objectname) %(objectsize)", stdin=_lines(blobs))
    return {blob: int(size) for blob, size in map(str.split, listed.splitlines()) if size.isdigit()}


def texts(git: Git, blobs: Collection[str]) -> dict[str, str]:
    raw = git.must("cat-file", "--batch", stdin=_lines(blobs)).raw if blobs else b""
    found, position = {}, 0
    while position < len(raw):
        start = raw.index(b"\n", position) + 1
        blob, _, size = raw[position:start].decode().split()
        content = raw[start : start + int(size)]
        is_wide = content.startswith((b"\xff\xfe", b"\xfe\xff"))
        found[blob] = content.decode("utf-16" if is_wide else "utf-8", errors="replace")
        position = start + int(size) + 1
    return found


def already_in(git: Git, commit: str, strings: Collection[str]) -> set[str]:
    """Those of these strings that some file of the commit holds. They go by stdin, which other users cannot see."""
    if not strings:
        return set()
    flags = ("-F", "-a", "-h", "-o", "--no-color", "--no-line-number", "--no-column", "-f", "-")
    return set(git.attempt("grep", *flags, commit, "--", stdin=_lines(strings)).out.splitlines())


def _lines(items: Iterable[str]) -> bytes:
    return "".join(f"{item}\n" for item in items).encode()


def _parsed(raw: str) -> list[Change]:
    fields, changes = raw.split("\0"), []
    for details, path in zip(fields[::2], fields[1::2], strict=False):
        words = details.lstrip(":").split()[:-1]
        modes, blobs = words[: len(words) // 2], words[len(words) // 2 :]
        before, after = (
            Entry(modes[side], blobs[side]) if int(modes[side]) else None for side in (0, -1)
        )
        changes.append(Change(path, before, after))
    return changes
