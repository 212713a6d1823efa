"""The worktrees that agents work in. Nothing in one is removed or reused before it is on a ref."""

import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from agent_queue.core import lifecycle
from agent_queue.core.errors import QueueError
from agent_queue.core.lifecycle import Caller
from agent_queue.core.model import FINISHED, Task
from agent_queue.core.queue import Queue
from agent_queue.core.values import slug
from agent_queue.git import layout
from agent_queue.git.layout import Marker
from agent_queue.git.repository import REFS
from agent_queue.git.worktree import Worktree
from agent_queue.service import commands
from agent_queue.service.project import Project
from agent_queue.system.locks import locked

ABANDONED_SECONDS = 3600


def starting_point(project: Project, task: Task) -> str:
    """The target's tip. Offline, the last one seen will do if it holds what the task depends on."""
    repository, route = project.repository, project.route
    try:
        return repository.tip(route)
    except QueueError as error:
        tip = repository.last_known_tip(route) if error.code == "remote_unreachable" else None
        queue = project.store.read()
        needed = [other.commit for each in task.depends_on if (other := queue.find(each)) and other.commit]
        if tip is None or not all(repository.git.contains(tip, commit) for commit in needed):
            raise
        project.notify(f"{error.message} Starting from the last commit fetched.")
        return tip


def branch_for(project: Project, task: Task) -> str:
    assert task.claim is not None
    if task.branch:
        return task.branch
    name = f"agent-queue/{task.id}-{slug(task.title)}".rstrip("-")
    return f"{name}-{task.claim.token[:6]}" if project.repository.git.branch_head(name) else name


def record_place(project: Project, task: Task, path: Path, branch: str, base: str) -> Task:
    def decision(queue: Queue) -> Task:
        assert task.claim is not None
        lifecycle.authorise(queue.get(task.id), Caller(task.claim.token))
        return queue.change(task.id, branch=branch, worktree=str(path.relative_to(project.root)), base=base)

    return project.store.update(decision)


def prepare_for_worker(project: Project, task: Task) -> Task:
    assert task.claim is not None
    repository, token = project.repository, task.claim.token
    path = project.root / layout.WORKTREES / layout.task_worktree_name(task.id, token)
    if (marker := layout.read_marker(path)) and marker.ready:
        return task
    sweep(project)
    save_earlier_work(project, task)
    base, branch = starting_point(project, task), branch_for(project, task)
    saved = repository.git.branch_head(branch)
    if saved and repository.checkout_of(branch) not in (None, path):
        branch = f"agent-queue/{task.id}-{token[:6]}"
    if saved and repository.git.contains(base, saved):
        saved = None
    task = record_place(project, task, path, branch, (task.base or base) if saved else base)
    marker = Marker(project.name, task.id, token, branch)
    tree = Worktree(repository.ensure_worktree(path.name, base, marker))
    tree.reset(saved or base, branch)
    layout.write_marker(path, replace(marker, furnished=commands.furnish(project, tree), ready=True))
    return task


def save_earlier_work(project: Project, task: Task) -> None:
    """Put what the task's last owner left on the task's branch."""
    path = project.root / task.worktree if task.worktree else None
    if path and (marker := layout.read_marker(path)) and marker.task == task.id:
        save(project, path)


def save(project: Project, path: Path, to_rescue: bool = False) -> None:
    """Put everything in one of our worktrees on its task's branch, or else on a rescue ref."""
    tree = Worktree(path)
    with locked(tree.git_dir / "agent-queue-saving"):
        marker = layout.read_marker(path)
        if marker is None or marker.task is None:
            return
        current = tree.git.current_branch()
        if marker.ready:
            commit, content = tree.snapshot(f"Unfinished work on task {marker.task}")
            in_order = current == (marker.works_on or marker.branch) and not tree.unfinished_operation()
            if marker.branch and in_order and not to_rescue:
                tree.git("update-ref", f"refs/heads/{marker.branch}", commit)
            elif content != marker.saved_tree:
                rescue = f"{REFS}/rescue/task-{marker.task}-{commit[:10]}"
                tree.git("update-ref", rescue, commit)
                project.store.update(partial(Queue.log, kind="rescued", task=marker.task, detail=rescue))
            marker = replace(marker, saved_tree=content)
        if current:  # set the branch free for the next owner
            tree.git("update-ref", "--no-deref", "HEAD", "HEAD")
        layout.write_marker(path, replace(marker, branch=None))


def remove(project: Project, path: Path, to_rescue: bool = False) -> bool:
    save(project, path, to_rescue=to_rescue)
    if Worktree(path).nested_work():
        return False
    project.repository.remove_worktree(path)
    return True


def sweep(project: Project) -> None:
    """Remove the worktrees that nobody has come back to."""
    queue = project.store.read()
    for path in (project.root / layout.WORKTREES).glob("task-*"):
        with suppress(QueueError, OSError):  # another process is sweeping too
            marker = layout.read_marker(path)
            task = queue.find(marker.task) if marker and marker.task and marker.project == project.name else None
            if task is None or (task.status not in FINISHED and project.root / str(task.worktree) == path):
                continue
            tree = Worktree(path)
            if time.time() - max(task.updated_at, tree.last_edit(tree.uncommitted())) > ABANDONED_SECONDS:
                remove(project, path)
