"""Claiming tasks."""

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

RECHECK_SECONDS = 2  # leases and breakers run out without any write to wake us


def new_request(
    project: Project, agent: str, lease: float | None = None, task_id: int | None = None
) -> ClaimRequest:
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


def look_at_worktrees(project: Project, queue: Queue) -> dict[str, Activity]:
    """Look at the worktrees that could change a decision. It runs git, so never under the queue's lock."""
    claimed = [task for task in queue.active() if task.status == "in-progress" and task.claim]
    if not claimed or project.main is None:
        return {}
    files_matter = any(task.status == "pending" and files_of(task) for task in queue.tasks.values())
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
    if worktree:
        project.repository.require_identity()
    deadline = time.monotonic() + wait
    while True:
        queue = project.store.read()
        try:
            task = take(project, request, look_at_worktrees(project, queue))
            view = _hand_over(project, task, worktree)
            if cancelled():  # nobody will hear of it
                transaction.decide(
                    project, lifecycle.release, task.id, Caller(view["token"]), "its caller gave up"
                )
            return view
        except QueueError as error:
            left = deadline - time.monotonic()
            if error.code not in ("not_yet", "paused") or left <= 0:
                raise
            project.store.wait(queue.ledger.revision, min(left, RECHECK_SECONDS))
            if cancelled():
                raise


def take(project: Project, request: ClaimRequest, seen: dict[str, Activity]) -> Task:
    if not request.runner:  # a runner brings its own flags
        request = request._replace(terms=run_options.of_live_run(project) or None)

    def decision(queue: Queue) -> Task | QueueError:
        claims.observe(queue, seen)
        try:
            return kept_flags.note_claim(queue, claims.claim(queue, request), request.terms or {})
        except (
            QueueError
        ) as refusal:  # returned, so that the leases renewed and expired on the way are kept
            return refusal

    outcome = transaction.decide(project, decision)
    detached_processes.help_other_clones(project)
    if isinstance(outcome, QueueError):
        raise outcome
    return outcome


def yield_task(project: Project, task_id: int, caller: Caller, worktree: bool) -> Json:
    """Release a task and claim another. If there is no other, the first stays released."""
    _share_work(project, task_id)
    queue = project.store.read()
    seen = look_at_worktrees(project, queue)
    request = new_request(project, caller.agent or queue.get(task_id).agent or "")
    task = take(project, request._replace(yielding=caller, excluded=task_id), seen)
    return _hand_over(project, task, worktree or queue.get(task_id).work.worktree is not None)


def as_owner(
    project: Project, rule: Callable[..., Task], task_id: int, caller: Caller, *details: str
) -> Task:
    """Renew a claim or give it up. The next owner may be on another machine, so its work is shared first."""
    _share_work(project, task_id)
    return transaction.decide(project, rule, task_id, caller, *details)


def _share_work(project: Project, task_id: int) -> None:
    if project.is_shared:
        from agent_queue.service.shared import work_exchange

        work_exchange.checkpoint(project, task_id)


def _hand_over(project: Project, task: Task, worktree: bool) -> Json:
    assert task.claim is not None
    view: Json = {"token": task.claim.token}
    if worktree:
        from agent_queue.service.project import routes
        from agent_queue.service.tasks import start_work
        from agent_queue.service.worktrees import cleaning

        try:
            cleaning.gather(project)
            task = start_work.prepare_for_worker(project, task)
        except (QueueError, OSError) as error:
            transaction.decide(
                project, lifecycle.release, task.id, Caller(view["token"]), str(error)
            )
            raise
        view["worktree"] = str(project.root / str(task.work.worktree))
        if folder := routes.agent_folder(task, routes.for_task(project, task)):
            view["folder"] = f"{view['worktree']}/{folder}"
    if task.parent or task.depends_on:
        queue = project.store.read()
        view |= _what_came_before(queue, task) | {"may_change": graph.permitted_globs(queue, task)}
    _, detail = failures.last_failure(task) or ("", "")
    if detail:
        view["last_failure"] = detail
    if task.notes:
        view["notes"] = task.notes
    return task_view(task) | view


def _what_came_before(queue: Queue, task: Task) -> Json:
    from agent_queue.core import relays

    if relays.relay_of(queue, task):
        return {"baton": relays.handoff_text(relays.handoff(queue, task))}
    results = graph.earlier_results(queue, task)
    return {"earlier_results": results} if results else {}


def remote_caller(project: Project, task_id: int, token: str | None) -> Caller:
    """An agent that calls over MCP or HTTP acts on a claimed task only with its token, never as the operator."""
    return Caller(token or ("" if project.store.read().get(task_id).claim else None))
