"""Signs of life in the worktrees of claimed tasks."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agent_queue.core.errors import QueueError, readable
from agent_queue.core.model.task import Claim, Task
from agent_queue.core.queue import Queue
from agent_queue.core.scheduling.claims import Activity
from agent_queue.git import checkout_facts, discovery
from agent_queue.git.discovery import Checkout
from agent_queue.git.worktree import Worktree
from agent_queue.service.project.context import Project
from agent_queue.service.project.workspace import Workspace

MAX_TOUCHED = 500


class _Signs(NamedTuple):
    """These suggest that an agent made a worktree for a task. The strongest comes first."""

    is_on_its_branch: bool
    is_named_for_it: bool
    was_made_during_claim: bool


def look(project: Project, queue: Queue, tasks: Sequence[Task]) -> dict[str, Activity]:
    """Return what has happened in the worktree of each of this clone's claims, keyed by token."""
    seen = {}
    for task in tasks:
        if not task.claim or not project.owns(task.claim.clone):
            continue
        with suppress(QueueError, OSError):  # It was removed while we looked.
            if path := _worktree_of(project, task, task.claim):
                seen[task.claim.token] = _activity_in(Worktree(path), task)
    return seen


def _activity_in(tree: Worktree, task: Task) -> Activity:
    """Return when the worktree was last edited, and which files the task has touched in it."""
    uncommitted = tree.uncommitted()
    touched = set(uncommitted)
    if task.work.base:
        since_base = f"{task.work.base}...HEAD"
        touched.update(tree.git.paths("diff", "--name-only", "--no-renames", since_base))

    names = tuple(map(readable, sorted(touched)[:MAX_TOUCHED]))
    return Activity(tree.last_edit(uncommitted), names)


def _worktree_of(project: Project, task: Task, claim: Claim) -> Path | None:
    """Return the worktree that we made for the claim, or else one that its agent made."""
    space = Workspace.of(project, task)
    if space and space.belongs_to(claim) and space.may_hold_work:
        return space.path
    return _own_worktree(project.repository.main, task, claim)


def _own_worktree(main: Checkout, task: Task, claim: Claim) -> Path | None:
    """Return the worktree that the agent has most likely made for this task itself, if any."""
    names = re.compile(rf"(?<![A-Za-z0-9])({task.id}|{re.escape(claim.agent)})(?![A-Za-z0-9])")
    ranked = []
    for checkout in discovery.linked_checkouts(main.common_dir):
        if Workspace.at(checkout.top):
            continue

        branch = checkout_facts.branch_of(checkout) or ""
        seconds_after_claim = (checkout.git_dir / "commondir").stat().st_mtime - claim.started_at
        signs = _Signs(
            is_on_its_branch=branch == task.work.branch,
            is_named_for_it=bool(names.search(f"{checkout.top.name} {branch}")),
            was_made_during_claim=-1 < seconds_after_claim < claim.lease,
        )
        if any(signs):
            ranked.append((signs, -abs(seconds_after_claim), checkout.top))

    if not ranked:
        return None
    _, _, path = max(ranked)
    return path
