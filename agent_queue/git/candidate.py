"""Building the commit that a branch would become on top of the target."""

import logging
import os
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager

from agent_queue.core import commit_messages
from agent_queue.core.errors import QueueError
from agent_queue.core.text import tail_of
from agent_queue.git import conflict_markers, objects, three_way
from agent_queue.git.command import Git
from agent_queue.git.objects import Entry
from agent_queue.git.three_way import Merged, Resolver
from agent_queue.git.worktree import Worktree

log = logging.getLogger(__name__)

DRAFT_MERGE = "A merge that is yet to be finished"


class Conflict(Exception):
    """The changes conflict in these files. It names none if no one file is the cause."""

    def __init__(self, files: tuple[str, ...], clash: str = "") -> None:
        self.files = files
        self.clash = clash  # what is defined twice, if the files merge cleanly


class Builder:
    """Makes commits on top of the target, without checking them out.

    The worktree is ours, and holds the target. It supplies the attributes and the merge drivers.
    """

    def __init__(
        self, tree: Worktree, place_for_hooks: Callable[[str], AbstractContextManager[Worktree]]
    ) -> None:
        """Take `place_for_hooks`, which gives a commit's worktree with the hooks' tools."""
        self._place_for_hooks = place_for_hooks
        self._trees: dict[str, str] = {}  # The tree of each commit that has been picked.
        self.tree = tree
        self.git = tree.git_with_hooks
        self.signed = objects.wants_signing(self.git)

    def replay(
        self, tip: str, head: str, since: str, branch: str, rebase: bool, resolver: Resolver
    ) -> str:
        """Put the commits after `since` on `tip`, and return the new tip. Raises Conflict."""
        # Like a rebase, this leaves out the commits whose patches the target has already.
        own = objects.commits(
            self.git, "--cherry-pick", "--right-only", f"{tip}...{head}", f"^{since}"
        )
        has_root = any(not commit.parents for commit in own)
        if has_root and not self.git.attempt("merge-base", tip, head).ok:
            raise QueueError(
                "unrelated_branch",
                f"{branch} shares no history with the target.",
                f"git log {branch}",
            )

        # A rebase would drop what the merges resolved.
        has_merges = any(len(commit.parents) != 1 for commit in own)
        if rebase and not has_merges:
            return self._pick_all(tip, own, resolver)

        # A merge would bring along what stands below `since`.
        if not self.git.contains(tip, since):
            if has_merges:
                log.info("Squashing %s: it has merges, and its base is not on the target", branch)
                head = self._squash(tip, head, since, own, resolver)
            else:
                head = self._pick_all(tip, own, resolver)

        if head == tip or (rebase and self.git.contains(head, tip)):
            return head
        return self.take_in(tip, head, branch, resolver)

    def _pick_all(self, tip: str, commits: list[objects.Commit], resolver: Resolver) -> str:
        """Cherry-pick the commits onto `tip` in order, and return the new tip."""
        for commit in commits:
            tip = self._pick(tip, commit, resolver)
        return tip

    def _squash(
        self, tip: str, head: str, since: str, own: list[objects.Commit], resolver: Resolver
    ) -> str:
        """Return one commit on `tip` with the changes from `since` to `head`.

        Its message and author come from the commits in `own` that are not merges.
        """
        tree = _clean_tree(three_way.apply(self.git, tip, since, head, resolver))
        plain = [commit for commit in own if len(commit.parents) == 1] or own
        messages = [commit.message for commit in plain]
        message = commit_messages.proposal(None, messages) or messages[0]
        return objects.write_commit(self.git, tree, [tip], message, plain[0].author, self.signed)

    def _pick(self, tip: str, commit: objects.Commit, resolver: Resolver) -> str:
        """Cherry-pick a commit onto `tip`, unless it becomes empty. Return the new tip."""
        parent = commit.parents[0]
        if parent == tip:
            return commit.id
        tree = _clean_tree(three_way.apply(self.git, tip, parent, commit.id, resolver))
        became_empty = tree == self._tree_of(tip) and commit.tree != self._tree_of(parent)
        if became_empty:
            return tip
        picked = objects.write_commit(
            self.git, tree, [tip], commit.message, commit.author, self.signed
        )
        self._trees[picked] = tree
        return picked

    def _tree_of(self, commit: str) -> str:
        return self._trees.get(commit) or self.git("rev-parse", f"{commit}^{{tree}}")

    def take_in(
        self, tip: str, other: str, name: str, resolver: Resolver, resolved: str | None = None
    ) -> str:
        """Merge `other` into `tip`. `resolved` is an agent's merge of it into an earlier tip."""
        if self.git.contains(tip, other) and not resolved:
            return tip
        tree = _clean_tree(three_way.merge(self.git, tip, resolved or other, resolver))
        message = self._run_merge_hooks(tip, tree, f"Merge branch '{name}'\n")
        return objects.write_commit(self.git, tree, [tip, other], message, signed=self.signed)

    def _run_merge_hooks(self, tip: str, tree: str, message: str) -> str:
        """Run the hooks that `git merge` would, with the merged tree staged.

        Return the message as the hooks left it.
        """
        if not any(self.tree.has_hook(name) for name in ("pre-merge-commit", "commit-msg")):
            return message

        with self._place_for_hooks(tip) as place:
            git = place.git_with_hooks
            git("read-tree", "--reset", "-u", tree)
            draft = place.git_dir / "MERGE_MSG"
            draft.write_bytes(os.fsencode(message))

            for hook in (["pre-merge-commit"], ["commit-msg", "--", str(draft)]):
                result = git.attempt("hook", "run", "--ignore-missing", *hook)
                if not result.ok:
                    raise QueueError(
                        "commit_refused",
                        f"The {hook[0]} hook refused the merge: {tail_of(result.out + result.err)}",
                        "fix that, then run the same command again",
                    )
            return os.fsdecode(draft.read_bytes())

    def amend(self, commit: str, changes: Mapping[str, Entry]) -> str:
        """Return a copy of the commit with these files replaced, such as a ticked task list.

        No hook runs, since its content and message have been through the hooks already.
        """
        old = objects.read_commit(self.git, commit)
        tree = objects.changed_tree(self.git, old.tree, changes)
        return objects.write_commit(
            self.git, tree, old.parents, old.message, old.author, self.signed
        )


def _clean_tree(merged: Merged) -> str:
    """Return the merged tree, or raise Conflict if it has conflicts."""
    if merged.conflicts is not None:
        raise Conflict(merged.conflicts)
    return merged.tree


def apply_uncommitted(tree: Worktree, since: str, work: str, resolver: Resolver) -> tuple[str, ...]:
    """Stage the changes from `since` to `work`. Return the files with marked conflicts."""
    merged = three_way.apply(tree.git_with_hooks, "HEAD", since, work, resolver)
    tree.stage_tree(merged.tree)
    return merged.conflicts or ()


def draft_merge(git: Git, ours: str, theirs: str, resolver: Resolver) -> str:
    """Return a merge with its conflicts marked, for an agent to fix. It is never published."""
    merged = three_way.merge(git, ours, theirs, resolver)
    return objects.write_commit(git, merged.tree, [ours, theirs], DRAFT_MERGE)


def finished_merge(git: Git, draft: objects.Commit, work: str) -> str:
    """Return a merge with the draft's parents and the files of an agent's `work` on it.

    Raise Conflict if a file has more conflict markers than it had in either parent.
    """
    pickaxe = f"-G{conflict_markers.PATTERN}"
    suspects = git.paths("diff-tree", "-r", "--name-only", pickaxe, draft.parents[0], work)

    unresolved = []
    for path in suspects:
        now = conflict_markers.count(git, f"{work}:{path}")
        before = max(conflict_markers.count(git, f"{parent}:{path}") for parent in draft.parents)
        if now > before:
            unresolved.append(path)
    if unresolved:
        raise Conflict(tuple(unresolved))
    return objects.write_commit(git, f"{work}^{{tree}}", draft.parents, DRAFT_MERGE)
