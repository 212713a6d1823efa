"""Claiming tasks, renewing claims and giving them up."""

import logging
import os
import time
from collections.abc import Callable

from agent_queue.core.callbacks import IsCancelled, never
from agent_queue.core.errors import QueueError
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.runs import kept_flags
from agent_queue.core.scheduling import claims
from agent_queue.core.scheduling.claims import Activity, ClaimRequest
from agent_queue.core.scheduling.file_overlap import files_of
from agent_queue.core.tasks import failures, graph, lifecycle
from agent_queue.core.tasks.callers import Caller
from agent_queue.core.views import Json
from agent_queue.core.views.tasks import task_view
from agent_queue.service import transaction
from agent_queue.service.processes import detached_processes
from agent_queue.service.project import run_options
from agent_queue.service.project.context import Project

log = logging.getLogger(__name__)

RECHECK_SECONDS = 2  # Leases and breakers run out without any write to wake us.


def new_request(
    project: Project, agent: str, lease: float | None = None, task_id: int | None = None
) -> ClaimRequest:
    """Return a request, with a fresh token, to claim this task or else the next one."""
    settings = project.settings
    return ClaimRequest(
        agent=agent,
        token=os.urandom(8).hex(),
        lease=settings.lease if lease is None else lease,
        host=project.host,
        clone=project.clone,
        task_id=task_id,
        shared_files=settings.shared_files,
    )


def look_at_worktrees(project: Project, queue: Queue, at_all: bool = False) -> dict[str, Activity]:
    """Return the activity in the worktrees that could change a decision, keyed by token.

    Those are the worktrees of overdue claims, and all others too if a pending task names files.
    With `at_all`, it is all of them in any case. This runs git, so it must never be called under
    the queue's lock.
    """
    claimed = [task for task in queue.active() if task.status == "in-progress" and task.claim]
    if not claimed or project.main is None:
        return {}

    pending = (task for task in queue.tasks.values() if task.status == "pending")
    files_matter = at_all or any(map(files_of, pending))
    watched = [
        task
        for task in claimed
        if claims.is_overdue(task, queue.now) or (files_matter and task.work.worktree)
    ]
    if not watched:
        return {}
    from agent_queue.service.worktrees import activity

    return activity.look(project, queue, watched)


def claim(
    project: Project,
    request: ClaimRequest,
    worktree: bool = False,
    wait: float = 0,
    cancelled: IsCancelled = never,
) -> Json:
    """Claim a task, waiting up to `wait` seconds for one, and return what its worker needs."""
    if worktree:
        project.repository.require_identity()

    deadline = time.monotonic() + wait
    while True:
        queue = project.store.read()
        try:
            task = take(project, request, look_at_worktrees(project, queue))
            view = _hand_over(project, task, worktree)
            if cancelled():  # Nobody will hear of the claim.
                log.info("Releasing task %d, since its caller gave up waiting", task.id)
                _release(project, task.id, view["token"], "its caller gave up")
            return view
        except QueueError as error:
            seconds_left = deadline - time.monotonic()
            if error.code not in ("not_yet", "paused") or seconds_left <= 0:
                raise
            project.store.wait(queue.ledger.revision, min(seconds_left, RECHECK_SECONDS))
            if cancelled():
                raise


def take(project: Project, request: ClaimRequest, seen: dict[str, Activity]) -> Task:
    """Try once to claim a task, after taking in the activity that was `seen` in worktrees."""
    if not request.runner:  # A runner brings its own flags.
        request = request._replace(terms=run_options.of_live_run(project.folder) or None)

    def decision(queue: Queue) -> Task | QueueError:
        claims.observe(queue, seen)
        try:
            task = claims.claim(queue, request)
            return kept_flags.note_claim(queue, task, request.terms or {})
        except QueueError as refusal:
            # It is returned, so that the leases renewed and expired on the way are still stored.
            return refusal

    result = transaction.decide(project, decision)
    detached_processes.help_other_clones(project)
    if isinstance(result, QueueError):
        raise result
    return result


def yield_task(project: Project, task_id: int, caller: Caller, worktree: bool) -> Json:
    """Release a task and claim another. If there is no other, the first stays released."""
    _share_work(project, task_id)
    queue = project.store.read()
    seen = look_at_worktrees(project, queue)

    agent = caller.agent or queue.get(task_id).agent or ""
    request = new_request(project, agent)._replace(yielding=caller, excluded=task_id)
    task = take(project, request, seen)

    wants_worktree = worktree or queue.get(task_id).work.worktree is not None
    return _hand_over(project, task, wants_worktree)


def as_owner(
    project: Project, rule: Callable[..., Task], task_id: int, caller: Caller, *details: str
) -> Task:
    """Apply a rule that renews a claim or gives it up.

    The next owner may be on another machine, so the task's work is shared first.
    """
    _share_work(project, task_id)
    return transaction.decide(project, rule, task_id, caller, *details)


def _share_work(project: Project, task_id: int) -> None:
    """Push the task's unfinished work where other machines can get it, if the queue is shared."""
    if project.is_shared:
        from agent_queue.service.shared import work_exchange

        work_exchange.checkpoint(project, task_id)


def _release(project: Project, task_id: int, token: str, reason: str) -> None:
    """Give back a claim that was just made, and that its worker will never start on."""
    transaction.decide(project, lifecycle.release, task_id, Caller(token), reason)


def _hand_over(project: Project, task: Task, worktree: bool) -> Json:
    """Return what the new owner is told of the task, and make its worktree if one is wanted."""
    assert task.claim is not None
    view: Json = {"token": task.claim.token}
    if worktree:
        task = _with_worktree(project, task, task.claim.token)
        view |= _where_to_work(project, task) | _surroundings(project, task)

    if task.parent or task.depends_on:
        queue = project.store.read()
        view |= _what_came_before(queue, task)
        view["may_change"] = graph.permitted_globs(queue, task)

    _, detail = failures.last_failure(task) or ("", "")
    if detail:
        view["last_failure"] = detail
    if task.notes:
        view["notes"] = task.notes
    return task_view(task) | view


def _with_worktree(project: Project, task: Task, token: str) -> Task:
    """Make a claimed task's worktree and return the updated task. Release it if that fails."""
    from agent_queue.service.tasks import start_work
    from agent_queue.service.worktrees import cleaning

    try:
        cleaning.gather(project)
        return start_work.prepare_for_worker(project, task)
    except (QueueError, OSError) as error:
        log.info("Releasing task %d, since its worktree could not be made", task.id)
        _release(project, task.id, token, str(error))
        raise


def _where_to_work(project: Project, task: Task) -> Json:
    """Return the path of the task's worktree, and the folder to start in if that is another."""
    from agent_queue.service.project import routes

    worktree = str(project.root / str(task.work.worktree))
    if folder := routes.agent_folder(task, routes.for_task(project, task)):
        return {"worktree": worktree, "folder": f"{worktree}/{folder}"}
    return {"worktree": worktree}


def _surroundings(project: Project, task: Task) -> Json:
    """Return what the task's list says and what others are doing. A plain claim stays quick."""
    from agent_queue.service.tasks import briefing

    if context := briefing.as_text(project, project.store.read(), task):
        return {"context": context}
    return {}


def _what_came_before(queue: Queue, task: Task) -> Json:
    """Return the handoff for a relay's step, or else the results of the tasks before this one."""
    from agent_queue.core import relays

    if relays.relay_of(queue, task):
        return {"baton": relays.handoff_text(relays.handoff(queue, task))}
    if results := graph.earlier_results(queue, task):
        return {"earlier_results": results}
    return {}


def remote_caller(project: Project, task_id: int, token: str | None) -> Caller:
    """Return the caller for a request that came over MCP or HTTP.

    It acts on a claimed task only with that task's token, and never as the operator.
    """
    if token:
        return Caller(token)
    if project.store.read().get(task_id).claim:
        return Caller("")  # An empty token matches no claim, while None would be the operator.
    return Caller(None)
