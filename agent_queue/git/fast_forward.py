"""Moving a branch that a person has checked out, without disturbing their edits."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from agent_queue.core.errors import QueueError
from agent_queue.git.command import git_is_running_in
from agent_queue.git.three_way import MergeText
from agent_queue.git.worktree import Worktree
from agent_queue.system import files

MAX_LIST_BYTES = 50_000_000


class Journal(Struct):
    old: str
    new: str
    staged: dict[str, tuple[str, str]]  # the edited task lists, with the mode and blob that the index had


def advance(tree: Worktree, new: str, lists: Collection[str], merge: MergeText) -> str | None:
    """Fast-forward to `new`. Returns None, or why the checkout stays as it is."""
    recover(tree, merge)
    old = tree.git("rev-parse", "HEAD")
    if tree.git.contains(old, new):
        return None
    if tree.unfinished_operation():
        return "a rebase or merge is under way there"
    if not tree.git.contains(new, old):
        return "it has commits of its own"
    journal = Journal(old, new, {})
    pathspecs = [f":(literal){path}" for path in lists]
    edited = tree.git.paths("status", "--porcelain", "--no-renames", "-uno", "--", *pathspecs) if lists else []
    for path in [entry[3:] for entry in edited if set(entry[:2]) <= set(" M")]:
        if _entry(tree, new, path) not in (None, _entry(tree, old, path)):
            mode, blob = tree.git("ls-files", "--stage", "--", f":(literal){path}").split()[:2]
            journal.staged[path] = (mode, blob)
            if _merged(tree, journal, path, files.read_text(tree.path / path, MAX_LIST_BYTES), merge) is None:
                return f"your edits to {path} overlap the new ones"
    files.write_record(_journal_path(tree), journal, durable=True)
    # With the index at the new blob git leaves the working copy alone, and we bring that up to date afterwards.
    for path in journal.staged:
        _point_index(tree, path, _entry(tree, new, path))
    result = tree.git.attempt("merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", new)
    _finish(tree, journal, merge)
    return None if result.ok else result.complaint


def recover(tree: Worktree, merge: MergeText) -> None:
    """Settle a fast-forward that was killed half-way."""
    journal = files.read_record(_journal_path(tree), Journal)
    if journal is None:
        return
    if not git_is_running_in(tree.path):
        (tree.git_dir / "index.lock").unlink(missing_ok=True)
    if tree.git("rev-parse", "HEAD") == journal.old:
        changed = tree.git.paths("diff", "--name-only", "--no-renames", journal.old, journal.new)
        for path in set(changed) - set(journal.staged):
            _undo_if_ours(tree, journal, path)
    _finish(tree, journal, merge)


def _undo_if_ours(tree: Worktree, journal: Journal, path: str) -> None:
    """Put back a file that holds the new content, or the start of it. Anything else is the user's."""
    file = tree.path / path
    content = os.fsencode(os.readlink(file)) if file.is_symlink() else file.read_bytes() if file.is_file() else b""
    written = tree.git.attempt("cat-file", "--filters", f"{journal.new}:{path}").raw
    if file.is_dir() or not (content == written or (len(content) % 4096 == 0 and written.startswith(content))):
        return
    if entry := _entry(tree, journal.old, path):
        _point_index(tree, path, entry)
        tree.git("checkout-index", "--force", "-u", "--", path)
    else:
        tree.git("update-index", "--force-remove", "--", path)
        file.unlink(missing_ok=True)


def _finish(tree: Worktree, journal: Journal, merge: MergeText) -> None:
    head = tree.git("rev-parse", "HEAD") if journal.staged else None
    for path, (mode, blob) in journal.staged.items():
        if head == journal.old:
            _point_index(tree, path, (mode, blob))
        if head != journal.new:
            continue
        if (mode, blob) != _entry(tree, journal.old, path):
            staged = tree.git.must("cat-file", "--filters", f"--path={path}", blob).raw.decode()
            text = _merged(tree, journal, path, staged, merge) or staged
            _point_index(
                tree, path, (mode, tree.git("hash-object", "-w", "--stdin", "--path", path, stdin=text.encode()))
            )
        with suppress(QueueError):  # removed meanwhile
            while True:
                text = files.read_text(tree.path / path, MAX_LIST_BYTES)
                if files.edit_text(tree.path / path, text, _merged(tree, journal, path, text, merge) or text):
                    break
    _journal_path(tree).unlink()


def _merged(tree: Worktree, journal: Journal, path: str, edited: str, merge: MergeText) -> str | None:
    old, new = (
        tree.git.must("cat-file", "--filters", f"{at}:{path}").raw.decode() for at in (journal.old, journal.new)
    )
    return merge(path, old, edited, new)


def _entry(tree: Worktree, commit: str, path: str) -> tuple[str, str] | None:
    fields = tree.git("ls-tree", commit, "--", f":(literal){path}").split()
    return (fields[0], fields[2]) if fields else None


def _point_index(tree: Worktree, path: str, entry: tuple[str, str] | None) -> None:
    assert entry is not None
    tree.git.attempt("update-index", "--add", "--cacheinfo", *entry, path)


def _journal_path(tree: Worktree) -> Path:
    return tree.git_dir / "agent-queue-advance.json"
