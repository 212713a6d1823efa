"""Moving a branch that a person has checked out, without disturbing their edits or leaving it half done."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from agent_queue.core.errors import QueueError
from agent_queue.git import discovery, lock_files, objects
from agent_queue.git.objects import Entry
from agent_queue.git.three_way import MergeText, Resolver
from agent_queue.git.worktree import Worktree
from agent_queue.system import files


class Journal(Struct):
    old: str
    new: str
    staged: dict[str, Entry]  # the edited task lists, with what the index had
    users: list[
        str
    ] = []  # other files that the user had edited or put in the way, which are never put back


def advance(
    tree: Worktree, new: str, lists: Resolver, runs_hooks: bool, hidden: Collection[str]
) -> str | None:
    """Fast-forward to `new`. Returns None, or why the checkout stays as it is. Raises if it is worth trying again."""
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
        # With the index at the new blob git leaves the working copy alone, and we bring that up to date afterwards.
        for path, entry in objects.entries(tree.git, new, journal.staged).items():
            _point_index(tree, path, entry)
        git = tree.git if runs_hooks else tree.git_without_hooks
        flags = ("--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore")
        result = git.attempt(
            "merge", *flags, new, env={name: "" for name in hidden if name in os.environ}
        )
    except QueueError:
        recover(tree, lists.merge)
        raise
    _settle(tree, journal, lists.merge, has_moved=result.ok)
    if result.is_out_of_space or "unable to write" in result.err:
        raise QueueError("disk_full", f"The disk is full: {result.complaint}", "free some space")
    return None if result.ok else result.complaint


def _plan(tree: Worktree, old: str, new: str, lists: Collection[str]) -> Journal:
    fields = tree.git.paths("diff-tree", "-r", "--name-status", "--no-renames", old, new)
    changes = dict(zip(fields[1::2], fields[::2], strict=True))
    edits = {
        entry[3:]: entry[:2]
        for entry in tree.git.paths("status", "--porcelain", "--no-renames", "-uno")
    }
    journal = Journal(old, new, {})
    for path, change in changes.items():
        if path in lists and change == "M" and path in edits and set(edits[path]) <= set(" M"):
            mode, blob = tree.git("ls-files", "--stage", "--", f":(literal){path}").split()[:2]
            journal.staged[path] = Entry(mode, blob)
        elif path in edits or (change == "A" and os.path.lexists(tree.path / path)):
            journal.users.append(path)
    return journal


def is_half_done(top: Path) -> bool:
    checkout = discovery.checkout_at(top)
    return checkout is not None and _journal_path(checkout.git_dir).exists()


def recover(tree: Worktree, merge: MergeText) -> None:
    """Settle a fast-forward that was killed half-way."""
    journal = files.read_record(_journal_path(tree.git_dir), Journal)
    if journal is None:
        _journal_path(tree.git_dir).unlink(missing_ok=True)
        return
    lock = tree.git_dir / "index.lock"
    if not lock_files.outwait(lock, tree.common_dir):
        raise QueueError(
            "checkout_busy", f"Another git holds {lock}.", "let it finish, then: agent-queue doctor"
        )
    _settle(tree, journal, merge, has_moved=False)


def _settle(tree: Worktree, journal: Journal, merge: MergeText, has_moved: bool) -> None:
    """The journal goes only when the checkout is whole again, so a failure here is tried again later."""
    if has_moved or tree.git.contains("HEAD", journal.new):
        for path, entry in journal.staged.items():
            _carry_edits(tree, journal, path, entry, merge)
    else:
        _undo(tree, journal)
    _journal_path(tree.git_dir).unlink()


def _undo(tree: Worktree, journal: Journal) -> None:
    changed = tree.git.paths(
        "diff-tree", "-r", "--name-only", "--no-renames", journal.old, journal.new
    )
    before, after = objects.entries(tree.git, "HEAD"), objects.entries(tree.git, journal.new)
    touched = {
        entry[3:] for entry in tree.git.paths("status", "--porcelain", "--no-renames", "-uno")
    }
    touched |= {path for path in changed if path not in before}
    suspects = touched.intersection(changed) - {*journal.staged, *journal.users}
    ours = [path for path in suspects if _holds_part_of(tree, path, after.get(path))]
    for path in ours:  # all of them first, which makes room on a full disk
        (tree.path / path).unlink(missing_ok=True)
        with suppress(OSError):
            os.removedirs((tree.path / path).parent)
    if added := [path for path in ours if path not in before]:
        tree.git(
            "update-index", "--force-remove", "-z", "--stdin", stdin=os.fsencode("\0".join(added))
        )
    if restored := [path for path in ours if path in before]:
        tree.git_without_hooks.on_paths(
            restored, "restore", "--source=HEAD", "--staged", "--worktree"
        )
    if tree.git("rev-parse", "HEAD") == journal.old:
        for path, entry in journal.staged.items():
            _point_index(tree, path, entry)


def _holds_part_of(tree: Worktree, path: str, new: Entry | None) -> bool:
    """Whether a file is missing, or holds the new content or the start of it. Anything else is the user's."""
    file = tree.path / path
    if file.is_symlink():
        content = os.fsencode(os.readlink(file))
    elif file.is_file():
        content = file.read_bytes()
    else:
        return not file.is_dir()
    written = (
        tree.git.attempt("cat-file", "--filters", f"--path={path}", new.blob).raw if new else None
    )
    return written is not None and written.startswith(content)


def _carry_edits(
    tree: Worktree, journal: Journal, path: str, staged: Entry, merge: MergeText
) -> None:
    """Bring the user's staged and unstaged edits of a list onto its new version."""
    if tree.git("rev-parse", "HEAD") != journal.new:
        return
    if staged != objects.entries(tree.git, journal.old, [path]).get(path):
        text = objects.read_text(tree.git, path, staged.blob)
        merged = text._replace(
            content=_merged(tree, journal, path, text.content, merge) or text.content
        )
        _point_index(tree, path, Entry(staged.mode, objects.write_text(tree.git, path, merged)))
    with suppress(FileNotFoundError):
        while True:
            content = _read(tree.path / path)
            if files.edit_text(
                tree.path / path, content, _merged(tree, journal, path, content, merge) or content
            ):
                break


def _read(path: Path) -> str:
    return path.read_bytes().decode(errors="surrogateescape")


def _merged(
    tree: Worktree, journal: Journal, path: str, edited: str, merge: MergeText
) -> str | None:
    old, new = (
        objects.read_text(tree.git, path, f"{commit}:{path}").content
        for commit in (journal.old, journal.new)
    )
    return merge(path, old, edited, new)


def _point_index(tree: Worktree, path: str, entry: Entry) -> None:
    tree.git("update-index", "--add", "--cacheinfo", *entry, path)


def _journal_path(git_dir: Path) -> Path:
    return git_dir / "agent-queue-advance.json"
