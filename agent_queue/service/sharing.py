"""Moving unlanded work between machines, through the remote. A queue that is not shared needs none of it."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from agent_queue.core import work_refs
from agent_queue.core.errors import QueueError
from agent_queue.core.model import Task
from agent_queue.core.queue import Queue
from agent_queue.git import layout
from agent_queue.git.worktree import Worktree
from agent_queue.service import publishing
from agent_queue.service.project import Project


def _named_queue(project: Project) -> Queue:
    def name_it(queue: Queue) -> Queue:
        queue.ledger.id = queue.ledger.id or os.urandom(6).hex()
        return queue

    return queue if (queue := project.store.read()).ledger.id else project.store.update(name_it)


def push(project: Project, task_id: int | None, commit: str, cwd: Path, queue: Queue | None = None) -> str | None:
    """The ref from which other machines can fetch the commit. It bears the time of `queue`."""
    if not project.clone or not (remote := project.remote):
        return None
    ref = work_refs.name(queue or _named_queue(project), task_id, commit)
    if not remote.push(commit, ref, cwd):
        raise QueueError("remote_unreachable", f"{remote.name} could not write {ref}.", "run the same command again")
    return ref


def fetch(project: Project, refs: Sequence[str]) -> None:
    """Get the commits of those that still exist."""
    if not refs or not (remote := project.remote):
        return
    try:
        remote.fetch(*refs)
    except QueueError as error:
        if error.code != "no_target":
            raise
        for ref in refs if len(refs) > 1 else ():
            fetch(project, [ref])


def pushed_work(project: Project, task: Task) -> str | None:
    """The commit that the task's last owner pushed, if that was another clone."""
    commit = work_refs.pushed_commit(task)
    if not task.pushed or not commit or project.owns(task.clone):
        return None
    fetch(project, [task.pushed])
    return project.repository.git.commit_of(commit)


def checkpoint(project: Project, task_id: int) -> None:
    """Push what a claim of this clone has done so far. If that fails, the work is still here."""
    if not project.clone or not project.main:
        return
    queue = _named_queue(project)
    task = queue.get(task_id)
    if task.status != "in-progress" or not task.claim or not task.worktree or task.clone != project.clone:
        return
    path, git, token = project.root / task.worktree, project.repository.git, task.claim.token
    try:
        if commit := _work_so_far(project, task, path):
            contents = (git.attempt("rev-parse", f"{each}^{{tree}}").out for each in (commit, _last_shared(task)))
            if len(set(contents)) > 1 and (ref := push(project, task_id, commit, path, queue)):
                project.store.update(lambda queue: work_refs.record(queue, task_id, token, ref))
    except (QueueError, OSError) as error:
        if getattr(error, "code", None) not in ("claim_lost", "illegal_state"):
            project.notify(f"The work on task {task_id} is saved on this machine only. {error}")


def _last_shared(task: Task) -> str | None:
    return work_refs.pushed_commit(task) or task.base


def _work_so_far(project: Project, task: Task, path: Path) -> str | None:
    tree = Worktree(path)
    with tree.saving():
        marker = layout.read_marker(path)
        if marker and marker.task == task.id and marker.branch and marker.ready and not tree.unfinished_operation():
            return tree.snapshot(f"Unfinished work on task {task.id}")[0]
    return project.repository.git.branch_head(task.branch) if task.branch else None


def catch_up(project: Project) -> None:
    """Do here what follows from other machines' landings, and delete the refs that are spent."""
    if not project.clone or not project.main or not (remote := project.remote):
        return
    with suppress(QueueError, OSError):  # the next call does what this cannot
        route = project.route
        publishing.update_checkout(project, route, project.repository.tip(route))
        queue = project.store.read()
        _delete_landed_branches(project, queue)
        if queue.ledger.id:
            remote.delete(work_refs.spent(queue, remote.refs(work_refs.namespace(queue))))


def _delete_landed_branches(project: Project, queue: Queue) -> None:
    git = project.repository.git
    listed = git("for-each-ref", "--format=%(objectname) %(refname:lstrip=2)", "refs/heads/agent-queue/")
    for head, branch, task_id in re.findall(r"(?m)^(\w+) (agent-queue/(\d+)\b.*)$", listed):
        if (task := queue.find(int(task_id))) and work_refs.has_landed(task, head):
            project.repository.delete_free_branch(branch, head)
