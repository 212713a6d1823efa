"""Moving a branch that a person has checked out, without harming their edits or half doing it."""

import logging
import os
import time
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
from msgspec import Struct

from agent_queue.core.errors import QueueError
from agent_queue.git import discovery, lock_files, objects
from agent_queue.git.command import nul_separated
from agent_queue.git.objects import Entry
from agent_queue.git.three_way import MergeText, Resolver
from agent_queue.git.worktree import Worktree
from agent_queue.system import files
from agent_queue.system.processes import UNREADABLE

log = logging.getLogger(__name__)

_WRITERS = {"merge", "update-index", "restore"}  # the commands of a fast-forward and its undoing


class Journal(Struct):
    """A fast-forward that is under way, with what it takes to finish or undo it after a kill."""

    old: str
    new: str
    # The task lists that the user has edited, with what the index had.
    staged: dict[str, Entry]
    # Other files that the user had edited or put in the way. They are never put back.
    users: list[str] = []


def advance(
    tree: Worktree, new: str, lists: Resolver, runs_hooks: bool, hidden: Collection[str]
) -> str | None:
    """Fast-forward the user's checkout to `new`. Return None, or why it stays as it is.

    Edits to the task lists are carried over. Raise if it is worth trying again.
    """
    recover(tree, lists.merge)
    old = tree.git("rev-parse", "HEAD")
    if tree.git.contains(old, new):
        return None
    if tree.unfinished_operation():
        return "a rebase or merge is under way there"
    if not tree.git.contains(new, old):
        return "it has commits of its own"

    journal = _plan(tree, old, new, lists.paths)
    for path in journal.staged:
        if _merged(tree, journal, path, _read(tree.path / path), lists.merge) is None:
            return f"your edits to {path} overlap the new ones"

    files.write_record(_journal_path(tree.git_dir), journal, durable=True)
    try:
        # With the index at the new blob, git leaves the file alone. We update that afterwards.
        for path, entry in objects.entries(tree.git, new, journal.staged).items():
            _point_index(tree, path, entry)
        git = tree.git if runs_hooks else tree.git_without_hooks
        flags = ("--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore")
        blanked = {name: "" for name in hidden if name in os.environ}
        result = git.attempt("merge", *flags, new, env=blanked)
    except QueueError:
        recover(tree, lists.merge)
        raise

    _settle(tree, journal, lists.merge, has_moved=result.ok)
    if result.is_out_of_space or "unable to write" in result.err:
        raise QueueError("disk_full", f"The disk is full: {result.complaint}", "free some space")
    if not result.ok:
        return result.complaint
    return None


def _plan(tree: Worktree, old: str, new: str, lists: Collection[str]) -> Journal:
    """Return a journal of the user's edits to the files that change from `old` to `new`."""
    fields = tree.git.paths("diff-tree", "-r", "--name-status", "--no-renames", old, new)
    changes = dict(zip(fields[1::2], fields[::2], strict=True))
    edits = _edits(tree)

    journal = Journal(old, new, {})
    for path, change in changes.items():
        is_only_modified = path in edits and set(edits[path]) <= set(" M")
        if path in lists and change == "M" and is_only_modified:
            mode, blob = tree.git("ls-files", "--stage", "--", f":(literal){path}").split()[:2]
            journal.staged[path] = Entry(mode, blob)
        elif path in edits or (change == "A" and os.path.lexists(tree.path / path)):
            journal.users.append(path)
    return journal


def _edits(tree: Worktree) -> dict[str, str]:
    """Return each tracked file that has changed, with its two letters from `git status`."""
    entries = tree.git.paths("status", "--porcelain", "--no-renames", "-uno")
    return {entry[3:]: entry[:2] for entry in entries}


def is_half_done(top: Path) -> bool:
    """Return whether a fast-forward of this checkout has begun and is not settled."""
    checkout = discovery.checkout_at(top)
    return checkout is not None and _journal_path(checkout.git_dir).exists()


def recover(tree: Worktree, merge: MergeText) -> None:
    """Settle a fast-forward that was killed half-way."""
    journal = files.read_record(_journal_path(tree.git_dir), Journal)
    if journal is None:
        _journal_path(tree.git_dir).unlink(missing_ok=True)
        return
    _outwait_orphans(tree, journal)
    lock = tree.git_dir / "index.lock"
    if not lock_files.outwait(lock, tree.common_dir):
        raise QueueError(
            "checkout_busy", f"Another git holds {lock}.", "let it finish, then: agent-queue doctor"
        )
    _settle(tree, journal, merge, has_moved=False)
    log.info("Settled a fast-forward of the checkout that had been interrupted")


def _outwait_orphans(tree: Worktree, journal: Journal) -> None:
    """Wait for a git that outlived the killed process, and may yet move the branch.

    It holds the index's lock for only a part of its work. Once the branch has moved, only its
    hooks are left, which may take long.
    """
    orphans = list(filter(partial(_is_updating, tree.path), psutil.process_iter()))
    if orphans:
        log.info("Waiting for the git that is still updating %s", tree.path)

    deadline = time.monotonic() + lock_files.WAIT_SECONDS
    while any(_is_updating(tree.path, each) for each in orphans):
        if tree.git.contains("HEAD", journal.new):
            return
        if time.monotonic() > deadline:
            message = f"Another git is still updating {tree.path}."
            raise QueueError("checkout_busy", message, "let it finish, then: agent-queue doctor")
        time.sleep(0.05)


def _is_updating(top: Path, process: psutil.Process) -> bool:
    """Return whether the process is a living git that writes this checkout as we do."""
    with suppress(*UNREADABLE):
        words = process.cmdline()
        return words[1:3] == ["-C", str(top)] and not _WRITERS.isdisjoint(words)
    return False


def _settle(tree: Worktree, journal: Journal, merge: MergeText, has_moved: bool) -> None:
    """Finish the fast-forward if the branch has moved, and undo it if not.

    The journal goes only when the checkout is whole again, so a failure is tried again later.
    """
    if has_moved or tree.git.contains("HEAD", journal.new):
        for path, entry in journal.staged.items():
            _carry_edits(tree, journal, path, entry, merge)
    else:
        _undo(tree, journal)
    _journal_path(tree.git_dir).unlink()


def _undo(tree: Worktree, journal: Journal) -> None:
    """Put back the files that a failed fast-forward wrote, and none that the user did."""
    changed = tree.git.paths(
        "diff-tree", "-r", "--name-only", "--no-renames", journal.old, journal.new
    )
    before = objects.entries(tree.git, "HEAD")
    after = objects.entries(tree.git, journal.new)
    touched = set(_edits(tree)) | {path for path in changed if path not in before}
    suspects = touched.intersection(changed) - {*journal.staged, *journal.users}
    ours = [path for path in suspects if _holds_part_of(tree, path, after.get(path))]

    # All of them are removed first, which makes room on a full disk.
    for path in ours:
        (tree.path / path).unlink(missing_ok=True)
        with suppress(OSError):
            os.removedirs((tree.path / path).parent)

    added = [path for path in ours if path not in before]
    if added:
        tree.git("update-index", "--force-remove", "-z", "--stdin", stdin=nul_separated(added))
    restored = [path for path in ours if path in before]
    if restored:
        tree.git_without_hooks.on_paths(
            restored, "restore", "--source=HEAD", "--staged", "--worktree"
        )

    if tree.git("rev-parse", "HEAD") == journal.old:
        for path, entry in journal.staged.items():
            _point_index(tree, path, entry)


def _holds_part_of(tree: Worktree, path: str, new: Entry | None) -> bool:
    """Return whether a file is missing, or holds the new content or the start of it.

    An interrupted git may have left it so. Anything else is the user's.
    """
    file = tree.path / path
    if file.is_symlink():
        content = os.fsencode(os.readlink(file))
    elif file.is_file():
        content = file.read_bytes()
    else:
        return not file.is_dir()

    if new is None:
        return False
    written = tree.git.attempt("cat-file", "--filters", f"--path={path}", new.blob).raw
    return written.startswith(content)


def _carry_edits(
    tree: Worktree, journal: Journal, path: str, staged: Entry, merge: MergeText
) -> None:
    """Bring the user's staged and unstaged edits of a list onto its new version."""
    if tree.git("rev-parse", "HEAD") != journal.new:
        return

    if staged != objects.entries(tree.git, journal.old, [path]).get(path):
        text = objects.read_text(tree.git, path, staged.blob)
        content = _merged(tree, journal, path, text.content, merge) or text.content
        blob = objects.write_text(tree.git, path, text._replace(content=content))
        _point_index(tree, path, Entry(staged.mode, blob))

    # If the user saves the file meanwhile, it is read again.
    with suppress(FileNotFoundError):
        while True:
            edited = _read(tree.path / path)
            merged = _merged(tree, journal, path, edited, merge) or edited
            if files.edit_text(tree.path / path, edited, merged):
                break


def _read(path: Path) -> str:
    return path.read_bytes().decode(errors="surrogateescape")


def _merged(
    tree: Worktree, journal: Journal, path: str, edited: str, merge: MergeText
) -> str | None:
    """Return the edited text with the fast-forward's changes, or None if the two conflict."""
    old = objects.read_text(tree.git, path, f"{journal.old}:{path}").content
    new = objects.read_text(tree.git, path, f"{journal.new}:{path}").content
    return merge(path, old, edited, new)


def _point_index(tree: Worktree, path: str, entry: Entry) -> None:
    """Stage this entry for the path, and leave the file itself alone."""
    tree.git("update-index", "--add", "--cacheinfo", *entry, path)


def _journal_path(git_dir: Path) -> Path:
    return git_dir / "agent-queue-advance.json"
