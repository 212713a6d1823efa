"""Submits a branch to the merge train, and hears how it went."""

import time
from collections.abc import Sequence

from agent_queue.core.callbacks import IsCancelled, never
from agent_queue.core.errors import QueueError
from agent_queue.core.gate.decision import Admit, AwaitApproval
from agent_queue.core.gate.findings import Finding
from agent_queue.core.landing import progress, requests
from agent_queue.core.model.check import Check
from agent_queue.core.model.landing import (
    CheckFailed,
    Conflicted,
    Errored,
    Landing,
    LandingRequest,
    Merged,
    Queued,
    TargetRed,
    TestsLost,
)
from agent_queue.core.model.record import replace
from agent_queue.core.model.status import NeedsPerson
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.tasks import needs
from agent_queue.core.tasks.agent_verdicts import SILENCE, Statement
from agent_queue.core.tasks.callers import Caller, authorise
from agent_queue.core.text import listing
from agent_queue.core.views import Json
from agent_queue.core.views.landings import landing_view
from agent_queue.core.views.tasks import waiting_view
from agent_queue.git.worktree import Worktree
from agent_queue.service import transaction
from agent_queue.service.issues.catching_up import Follower
from agent_queue.service.landing import cleanup
from agent_queue.service.processes import detached_processes
from agent_queue.service.project.context import Project
from agent_queue.service.project.standings import Standings
from agent_queue.service.shared import work_exchange
from agent_queue.service.submit import admission, task_guards
from agent_queue.service.submit.admission import FinishedWork
from agent_queue.service.tasklists import ticks
from agent_queue.service.worktrees import checkout, validation

LOOK_SECONDS = 1
REST_SECONDS = 0.01  # for each other request that waits


def nothing_to_land(task: Task) -> QueueError:
    """Return the error for a task whose work has no changes."""
    where = f"on {task.work.branch}" if task.work.branch else "here"
    message = f"Nothing has changed {where}, so there is nothing to land."
    hint = (
        "call from where the work is, or if none was needed: "
        f'agent-queue done {task.id} --result "NO CHANGE: why"'
    )
    return QueueError("nothing_to_land", message, hint)


def land(
    project: Project,
    wanted: LandingRequest,
    caller: Caller,
    wait: float,
    cancelled: IsCancelled = never,
    left_out: Sequence[Finding] = (),
    said: Statement = SILENCE,
) -> Json:
    """Submit the work, wait up to `wait` seconds for it to land, and return the answer."""
    if wanted.task:
        task_guards.require_current(project, wanted.task)
        task_guards.require_quality(project, wanted.task, caller, said)
    submitted = submit(project, wanted, caller, left_out)
    return see_through(project, submitted, caller, wait, cancelled)


def see_through(
    project: Project,
    submitted: Landing | Json,
    caller: Caller,
    wait: float,
    cancelled: IsCancelled = never,
) -> Json:
    """Wait for what was submitted, and return the answer.

    A landing that has lost tests goes through the gate once more.
    """
    while isinstance(submitted, Landing):
        answer = await_outcome(project, submitted, wait, cancelled)
        if answer["status"] != "tests_lost":
            return answer
        submitted = submit(project, submitted.request, caller)
    return submitted


def submit(
    project: Project, wanted: LandingRequest, caller: Caller, left_out: Sequence[Finding] = ()
) -> Landing | Json:
    """Take the work through the gate, and return its landing.

    If it must wait for approval, return the answer that says so. If it is refused, raise.
    """
    if wanted.route.check and not wanted.route.check.steps:
        project.notify(
            "No check is set, so this lands untested. Set one: agent-queue init --check CMD"
        )
    if unchecked := Standings(project.folder).left_out(wanted.route.check or Check()):
        names = listing(each.name for each in unchecked)
        project.notify_once(f"Left out of the check: {names}. See why: agent-queue doctor")

    wanted = _validated(project, replace(wanted, host=project.host, clone=project.clone), caller)
    task = project.store.read().get(wanted.task) if wanted.task else None
    decided = admission.assess(project, FinishedWork(task, wanted, caller, wanted.result, left_out))
    if isinstance(decided, AwaitApproval):
        return _await_approval(project, wanted, caller, decided.text)
    if not isinstance(decided, Admit):
        raise admission.as_error(decided)
    return enqueue(project, decided.request or wanted, caller)


def enqueue(project: Project, wanted: LandingRequest, caller: Caller) -> Landing:
    """Queue work that has passed the gate. In a shared queue, push it for the others first."""
    if project.is_shared and not requests.same_request(project.store.read(), wanted, caller):
        ref = work_exchange.push(project, wanted.task, wanted.head, token=caller.token)
        wanted = replace(wanted, ref=ref)
    return transaction.decide(project, requests.request, wanted, caller)


def _await_approval(project: Project, wanted: LandingRequest, caller: Caller, text: str) -> Json:
    """Have the task wait for a person, if there is a task, and return the answer that says so."""
    if wanted.task:
        need = NeedsPerson("approval", text)
        return waiting_view(task_guards.ask(project, wanted.task, caller, need, wanted.result))
    hint = f"a person runs: {needs.approving_branch(wanted.branch)}"
    return {"status": "needs_approval", "branch": wanted.branch, "message": text, "hint": hint}


def _validated(project: Project, wanted: LandingRequest, caller: Caller) -> LandingRequest:
    """Return the request with the commit at which its own work begins.

    A task's work may have to be rewritten before it is pushed, and its branch then moves along.
    """
    queue = project.store.read()
    git = project.repository.git
    task = queue.get(wanted.task) if wanted.task else None
    since = validation.own_work_begins(project, task, wanted.head)
    if task is None or since is None:
        return replace(wanted, since=since)

    authorise(task, caller)
    head = validation.for_landing(project, task, since, wanted.head)
    if head is None:
        raise nothing_to_land(task)
    if head != wanted.head:
        git("update-ref", f"refs/heads/{wanted.branch}", head, wanted.head)
        if path := project.repository.checkout_of(wanted.branch):
            Worktree(path).git("reset", "--quiet", "--mixed")
    validation.note_validated(project, task)
    return replace(wanted, head=head, since=since)


def await_outcome(
    project: Project, landing: Landing, wait: float, cancelled: IsCancelled = never
) -> Json:
    """Return the landing's outcome, or its place in the line if `wait` seconds pass first."""
    deadline = time.monotonic() + wait
    while True:
        queue = project.store.read()
        landing = queue.ledger.landings.get(landing.id, landing)
        if not landing.is_open:
            return _deliver(project, landing)
        detached_processes.MERGE_WORKER.wake(project, queue)
        left = deadline - time.monotonic()
        if left <= 0 or cancelled():
            return landing_view(queue, landing) | {"hint": "run the same command again"}

        _tell_why_it_waits(project, queue, landing)
        # Each caller reads the whole queue when it changes, so a crowd of them would slow the
        # train.
        pause = min(left, LOOK_SECONDS)
        time.sleep(min(pause, REST_SECONDS * (len(queue.open_landings()) - 1)))
        project.store.wait(queue.ledger.revision, pause)


def _tell_why_it_waits(project: Project, queue: Queue, landing: Landing) -> None:
    """If the landing is still queued, tell the caller which branches the train holds."""
    holders = [
        each.request.branch for each in queue.open_landings() if not isinstance(each.state, Queued)
    ]
    if isinstance(landing.state, Queued) and holders:
        project.notify_once(f"Waiting for the merge lock, which is held for {listing(holders)}.")


def _deliver(project: Project, landing: Landing) -> Json:
    """Mark a closed landing as heard, and return its answer or raise its error."""
    checkout.repair(project)  # this waits for the note that the checkout's update may leave
    landing = transaction.decide(project, progress.deliver, landing)
    work_exchange.catch_up(project)
    if landing.request.route.land != "push":
        Follower(project).look_at_pull_requests()

    queue = project.store.read()
    request = landing.request
    outcome = landing.outcome
    task = queue.get(request.task) if request.task else None
    view = landing_view(queue, landing)
    if isinstance(outcome, TestsLost):
        return view
    if isinstance(outcome, Errored):
        raise QueueError(outcome.code, outcome.message, outcome.hint)
    if isinstance(outcome, Conflicted | CheckFailed | TargetRed):
        hint = _remedy(project, task, request, outcome)
        return view | {"error": view["status"], "message": progress.summary(landing), "hint": hint}
    if not isinstance(outcome, Merged):
        if task:
            task_guards.require_current(project, task.id)
        code = "claim_lost" if task and task.claim is None else "cancelled"
        raise QueueError(
            code, f"The request to merge {request.branch} was cancelled.", "agent-merge status"
        )

    if outcome.note:
        project.notify(outcome.note)
    if task and task.source and task.source.tick == "missed":
        project.notify(ticks.missed_note(task))
    if request.delete_branch:
        cleanup.remove_branch(project, request.branch, request.head)
    return view


def _remedy(
    project: Project,
    task: Task | None,
    request: LandingRequest,
    outcome: Conflicted | CheckFailed | TargetRed,
) -> str:
    """Return what the caller should do about a landing that was refused."""
    if task and task.status == "failed":
        return f"it has used its attempts: agent-queue retry {task.id}"
    if isinstance(outcome, TargetRed):
        return f"{outcome.hint}, then run the same command again"

    fix = "resolve the conflicts" if isinstance(outcome, Conflicted) else "fix the failure"
    if isinstance(outcome, Conflicted) and outcome.clash:
        fix = "leave one definition of each name"
    onto = outcome.base[:12]
    if request.since and not project.repository.git.contains(outcome.base, request.since):
        # Otherwise, what was removed from the target would come along.
        onto = f"--onto {onto} {request.since[:12]}"
    return f"git rebase {onto}, {fix}, then run the same command again"
