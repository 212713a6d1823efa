"""This module moves unlanded work between machines, through the remote.

A queue that is not shared needs none of it.
"""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from agent_queue.core.commit_messages import UNFINISHED
from agent_queue.core.errors import QueueError
from agent_queue.core.model.landing import Route
from agent_queue.core.model.status import FINISHED
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.shared import work_refs
from agent_queue.git.worktree import Worktree
from agent_queue.service.project import routes
from agent_queue.service.project.context import Project
from agent_queue.service.project.workspace import Workspace
from agent_queue.service.worktrees import checkout, landed_branches, validation

log = logging.getLogger(__name__)


def _named_queue(project: Project) -> Queue:
    """Return the queue, after giving it the random id for its refs' names if it has none."""
    queue = project.store.read()
    if queue.ledger.id:
        return queue
    return project.store.update(partial(work_refs.name_queue, random_id=os.urandom(6).hex()))


def push(
    project: Project,
    task_id: int | None,
    commit: str,
    queue: Queue | None = None,
    route: Route | None = None,
    token: str | None = None,
) -> str | None:
    """Push a commit for other machines to fetch, and return its ref, or None if not shared.

    The ref's name bears the time of `queue`. With the `token` of the task's claim, the next owner
    finds the commit even if this machine dies as soon as it has arrived.
    """
    if not project.is_shared:
        return None
    remote = project.remote
    if not remote:
        return None

    ref = work_refs.name(queue or _named_queue(project), task_id, commit)
    if task_id and token:
        project.store.update(partial(work_refs.announce, task_id=task_id, token=token, ref=ref))
    with _place_for_hooks(project, task_id, commit, route) as cwd:
        if not remote.push(commit, ref, cwd):
            message = f"{remote.name} could not write {ref}."
            raise QueueError("remote_unreachable", message, "run the command again")
    return ref


@contextmanager
def _place_for_hooks(
    project: Project, task_id: int | None, commit: str, route: Route | None
) -> Iterator[Path]:
    """Yield the folder to push from, which is a worktree at the commit if a pre-push hook runs."""
    if not project.repository.has_hook("pre-push"):
        yield project.root
        return
    task = project.store.read().find(task_id) if task_id else None
    route = route or routes.for_task(project, task)
    with validation.place_for_hooks(project, commit, route) as tree:
        yield tree.path


def fetch(project: Project, refs: Sequence[str]) -> None:
    """Fetch the commits of those refs that still exist on the remote."""
    if not refs:
        return
    remote = project.remote
    if not remote:
        return
    try:
        remote.fetch(*refs)
    except QueueError as error:
        if error.code != "no_target":
            raise
        if len(refs) > 1:  # One missing ref fails the whole fetch.
            for ref in refs:
                fetch(project, [ref])


def discard(project: Project, refs: Sequence[str]) -> None:
    """Delete these refs from the remote, if it can be reached."""
    if refs and (remote := project.remote):
        with suppress(QueueError):  # then they go once they are old
            remote.delete(list(refs))


def pushed_work(project: Project, task: Task) -> str | None:
    """Fetch and return the commit that the task's last owner pushed, if that was another clone."""
    commit = work_refs.pushed_commit(task)
    if not task.work.pushed or not commit or project.owns(task.work.clone):
        return None
    fetch(project, [task.work.pushed])
    return project.repository.git.commit_of(commit)


def settle_push(project: Project, task: Task) -> Task:
    """Record a push that the task's last owner made just before it died, and return the task."""
    ref = task.work.pushing
    if not ref or not task.claim or project.owns(task.work.clone):
        return task
    remote = project.remote
    if not remote or ref not in remote.refs(work_refs.namespace(project.store.read())):
        return task

    log.info("The last push of task %d arrived, though its pusher did not say so", task.id)
    token = task.claim.token
    return project.store.update(lambda queue: work_refs.record(queue, task.id, token, ref))


def checkpoint(project: Project, task_id: int) -> None:
    """Push what a claim of this clone has done so far. If that fails, the work is still here."""
    if not project.is_shared or not project.main:
        return
    queue = _named_queue(project)
    task = queue.get(task_id)
    if task.status != "in-progress" or not task.claim:
        return
    if not task.work.worktree or task.work.clone != project.clone:
        return

    token = task.claim.token
    try:
        commit = _new_work(project, task)
        if commit and (ref := push(project, task_id, commit, queue, token=token)):
            project.store.update(lambda queue: work_refs.record(queue, task_id, token, ref))
            log.info("Pushed the new work on task %d, so that another machine can go on", task_id)
    except (QueueError, OSError) as error:
        if getattr(error, "code", None) not in ("claim_lost", "illegal_state"):
            project.notify(f"The work on task {task_id} is saved on this machine only. {error}")


def share_imported(project: Project) -> None:
    """Push the unfinished work of a queue that was not shared until now."""
    if not project.is_shared or not project.main:
        return
    for task in project.store.read().tasks.values():
        is_ours = task.work.branch and not task.work.clone and task.status not in FINISHED
        if not is_ours:
            continue
        commit = _new_work(project, task)
        if commit and (ref := push(project, task.id, commit)):
            adopt = partial(work_refs.adopt, task_id=task.id, clone=project.clone, ref=ref)
            project.store.update(adopt)


def _new_work(project: Project, task: Task) -> str | None:
    """Return the commit to push for the task, unless it has nothing new since the last push."""
    commit = work_so_far(project, task)
    if not commit:
        return None
    known = work_refs.pushed_commit(task) or task.work.base
    # A push that was broken off may have arrived, with work that has been undone since.
    if not task.work.pushing and project.repository.has_content_of(commit, [known]):
        return None
    return validation.for_sharing(project, task, commit)


def work_so_far(project: Project, task: Task) -> str | None:
    """Return a commit of the task's work: a snapshot of its worktree, or its branch's head."""
    if found := Workspace.of(project, task):
        tree = Worktree(found.path)
        with tree.saving():
            space = Workspace.of(project, task)  # it may have been saved while we waited
            if space and space.state == "in_use" and not tree.unfinished_operation():
                return tree.snapshot(f"{UNFINISHED} {task.id}")[0]
    if task.work.branch:
        return project.repository.git.branch_head(task.work.branch)
    return None


def catch_up(project: Project) -> None:
    """Follow other machines' landings in this clone, and delete the refs that are obsolete."""
    if not project.is_shared or not project.main:
        return
    remote = project.remote
    if not remote:
        return

    with suppress(QueueError, OSError):  # the next call does what this cannot
        route = project.destination
        tip = project.repository.tip(route)
        with checkout.turn(project):
            checkout.follow(project, route.target, tip)
        landed_branches.delete(project)
        queue = project.store.read()
        if queue.ledger.id:
            remote.delete(work_refs.obsolete(queue, remote.refs(work_refs.namespace(queue))))
