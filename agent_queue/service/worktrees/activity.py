"""Signs of life in the worktrees of claimed tasks."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from agent_queue.core.errors import QueueError, readable
from agent_queue.core.model.task import Claim, Task
from agent_queue.core.queue import Queue
from agent_queue.core.scheduling.claims import Activity
from agent_queue.git import checkout_facts, discovery
from agent_queue.git.worktree import Worktree
from agent_queue.service.project.context import Project
from agent_queue.service.project.workspace import Workspace

MAX_TOUCHED = 500


def look(project: Project, queue: Queue, tasks: Sequence[Task]) -> dict[str, Activity]:
    seen = {}
    for task in tasks:
        if task.claim and project.owns(task.claim.clone):
            with suppress(QueueError, OSError):  # it was removed while we looked
                if path := _worktree_of(project, task, task.claim):
                    seen[task.claim.token] = _activity_in(Worktree(path), task)
    return seen


def _activity_in(tree: Worktree, task: Task) -> Activity:
    changed = tree.uncommitted()
    committed = (
        tree.git.paths("diff", "--name-only", "--no-renames", f"{task.work.base}...HEAD")
        if task.work.base
        else []
    )
    return Activity(
        tree.last_edit(changed), tuple(map(readable, sorted({*changed, *committed})[:MAX_TOUCHED]))
    )


def _worktree_of(project: Project, task: Task, claim: Claim) -> Path | None:
    space = Workspace.of(project, task)
    if space and space.belongs_to(claim) and space.may_hold_work:
        return space.path
    return _own_worktree(project, task, claim)


def _own_worktree(project: Project, task: Task, claim: Claim) -> Path | None:
    """One that the agent made itself: on the task's branch, named for it or the agent, or made after the claim."""
    names = re.compile(rf"(?<![A-Za-z0-9])({task.id}|{re.escape(claim.agent)})(?![A-Za-z0-9])")
    ranked = []
    for checkout in discovery.linked_checkouts(project.repository.main.common_dir):
        if Workspace.at(checkout.top):
            continue
        branch = checkout_facts.branch_of(checkout) or ""
        age = (checkout.git_dir / "commondir").stat().st_mtime - claim.started_at
        signs = (
            branch == task.work.branch,
            bool(names.search(f"{checkout.top.name} {branch}")),
            -1 < age < claim.lease,
        )
        if any(signs):
            ranked.append((signs, -abs(age), checkout.top))
    return max(ranked)[2] if ranked else None
