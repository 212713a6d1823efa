"""Building the commit that a branch would become on top of the target."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager

from agent_queue.core import commit_messages
from agent_queue.core.errors import QueueError
from agent_queue.core.text import tail_of
from agent_queue.git import objects, three_way
from agent_queue.git.command import Git
from agent_queue.git.objects import Entry
from agent_queue.git.three_way import Merged, Resolver
from agent_queue.git.worktree import Worktree

DRAFT_MERGE = "A merge that is yet to be finished"


class Conflict(Exception):
    def __init__(self, files: tuple[str, ...]) -> None:
        self.files = files


class Builder:
    """The worktree is ours, and holds the target. It supplies the attributes and the merge drivers."""

    def __init__(
        self, tree: Worktree, place_for_hooks: Callable[[str], AbstractContextManager[Worktree]]
    ) -> None:
        """`place_for_hooks` gives a worktree of a commit, with the tools that hooks may call."""
        self._place_for_hooks = place_for_hooks
        self._trees: dict[str, str] = {}  # of the commits that it has made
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
        has_merges = any(
            len(commit.parents) != 1 for commit in own
        )  # a rebase would drop what they resolved
        if rebase and not has_merges:
            return self._pick_all(tip, own, resolver)
        if not self.git.contains(tip, since):  # a merge would bring along what stands below `since`
            head = (
                self._squash(tip, head, since, own, resolver)
                if has_merges
                else self._pick_all(tip, own, resolver)
            )
        if head == tip or (rebase and self.git.contains(head, tip)):
            return head
        return self.take_in(tip, head, branch, resolver)

    def _pick_all(self, tip: str, commits: list[objects.Commit], resolver: Resolver) -> str:
        for commit in commits:
            tip = self._pick(tip, commit, resolver)
        return tip

    def _squash(
        self, tip: str, head: str, since: str, own: list[objects.Commit], resolver: Resolver
    ) -> str:
        tree = _clean(three_way.apply(self.git, tip, since, head, resolver))
        plain = [commit for commit in own if len(commit.parents) == 1] or own
        message = (
            commit_messages.proposal(None, [commit.message for commit in plain]) or plain[0].message
        )
        return objects.write_commit(self.git, tree, [tip], message, plain[0].author, self.signed)

    def _pick(self, tip: str, commit: objects.Commit, resolver: Resolver) -> str:
        parent = commit.parents[0]
        if parent == tip:
            return commit.id
        tree = _clean(three_way.apply(self.git, tip, parent, commit.id, resolver))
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
        tree = _clean(three_way.merge(self.git, tip, resolved or other, resolver))
        message = self._run_merge_hooks(tip, tree, f"Merge branch '{name}'\n")
        return objects.write_commit(self.git, tree, [tip, other], message, signed=self.signed)

    def _run_merge_hooks(self, tip: str, tree: str, message: str) -> str:
        """As `git merge` would, with the result staged. Returns the message as the hooks left it."""
        if not any(self.tree.has_hook(name) for name in ("pre-merge-commit", "commit-msg")):
            return message
        with self._place_for_hooks(tip) as place:
            git, draft = place.git_with_hooks, place.git_dir / "MERGE_MSG"
            git("read-tree", "--reset", "-u", tree)
            draft.write_bytes(os.fsencode(message))
            for hook in (["pre-merge-commit"], ["commit-msg", "--", str(draft)]):
                result = git.attempt("hook", "run", "--ignore-missing", *hook)
                if not result.ok:
                    refusal = (
                        f"The {hook[0]} hook refused the merge: {tail_of(result.out + result.err)}"
                    )
                    raise QueueError(
                        "commit_refused", refusal, "mend that, then run the same command again"
                    )
            return os.fsdecode(draft.read_bytes())

    def amend(self, commit: str, changes: Mapping[str, Entry]) -> str:
        """Fold our ticks into a commit. Its content and message have been through the hooks already."""
        old = objects.read_commit(self.git, commit)
        tree = objects.changed_tree(self.git, old.tree, changes)
        return objects.write_commit(
            self.git, tree, old.parents, old.message, old.author, self.signed
        )


def _clean(merged: Merged) -> str:
    if merged.conflicts is not None:
        raise Conflict(merged.conflicts)
    return merged.tree


def apply_uncommitted(tree: Worktree, since: str, work: str, resolver: Resolver) -> tuple[str, ...]:
    """Bring the changes from `since` to `work` into the worktree. Returns the files in which conflicts are marked."""
    merged = three_way.apply(tree.git_with_hooks, "HEAD", since, work, resolver)
    tree.stage_tree(merged.tree)
    return merged.conflicts or ()


def draft_merge(git: Git, ours: str, theirs: str, resolver: Resolver) -> str:
    """A merge with its conflicts marked, for an agent to start from. It is never published."""
    return objects.write_commit(
        git, three_way.merge(git, ours, theirs, resolver).tree, [ours, theirs], DRAFT_MERGE
    )


def finished_merge(git: Git, draft: objects.Commit, work: str) -> str:
    """The merge that an agent's work on the draft comes to. Raises Conflict if markers are left."""

    def markers(commit: str, path: str) -> int:
        return len(
            re.findall(
                rb"(?m)^(<{7}|>{7}) ", git.attempt("cat-file", "blob", f"{commit}:{path}").raw
            )
        )

    suspects = git.paths(
        "diff-tree", "-r", "--name-only", "-G^(<{7}|>{7}) ", draft.parents[0], work
    )
    if left := [
        path
        for path in suspects
        if markers(work, path) > max(markers(each, path) for each in draft.parents)
    ]:
        raise Conflict(tuple(left))
    return objects.write_commit(git, f"{work}^{{tree}}", draft.parents, DRAFT_MERGE)
