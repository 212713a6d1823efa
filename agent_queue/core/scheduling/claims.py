"""Handing tasks out, and taking them back when their leases end."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from agent_queue.core import breakers
from agent_queue.core.errors import QueueError, claim_lost, usage
from agent_queue.core.model.ledger import Event
from agent_queue.core.model.record import replace
from agent_queue.core.model.status import ACTIVE
from agent_queue.core.model.task import Claim, Task
from agent_queue.core.queue import Queue
from agent_queue.core.scheduling import ranking
from agent_queue.core.tasks.callers import Caller, authorise
from agent_queue.core.tasks.lifecycle import release
from agent_queue.core.tasks.transitions import require, transition
from agent_queue.core.text import format_duration

QUIET_SECONDS = 600
SLOT_PREFIX = "run/"
NOTHING_TO_CLAIM = (
    "no_items",
    "not_yet",
    "paused",
)  # the errors of a claim that mean no more than that


class ClaimRequest(NamedTuple):
    agent: str
    token: str
    lease: float
    host: str = ""
    clone: str = ""
    request_id: str | None = None
    task_id: int | None = None
    excluded: int | None = None
    yielding: Caller | None = None  # who gives up the excluded task
    shared_files: Sequence[str] = ()
    terms: dict[str, object] | None = None
    runner: str | None = None
    profile_for: Callable[[Queue, Task], str | None] | None = (
        None  # the runner's; None leaves the task alone
    )


class Activity(NamedTuple):
    """What a look at a claim's worktree showed."""

    last_edit: float
    files: tuple[str, ...]


def is_overdue(task: Task, now: float) -> bool:
    return task.status == "in-progress" and task.claim is not None and task.claim.expires_at <= now


def held_in(queue: Queue, clone: str) -> list[Task]:
    return [task for task in queue.active() if task.claim and task.claim.clone == clone]


def live_in(queue: Queue, clone: str) -> list[Task]:
    return [task for task in held_in(queue, clone) if not is_overdue(task, queue.now)]


def observe(queue: Queue, activity: Mapping[str, Activity]) -> None:
    """Editing a worktree renews its claim, since agents forget heartbeats. Activity is keyed by token."""
    for task in queue.active():
        if task.claim and (seen := activity.get(task.claim.token)):
            expires_at = max(
                task.claim.expires_at, min(seen.last_edit, queue.now) + task.claim.lease
            )
            queue.put(
                replace(
                    task,
                    claim=replace(task.claim, expires_at=expires_at),
                    work=replace(task.work, files=seen.files),
                )
            )


def expire(queue: Queue) -> list[Task]:
    overdue = [task for task in queue.active() if is_overdue(task, queue.now)]
    for task in overdue:
        queue.log("expired", task.id, task.agent)
        transition(queue, task.id, "pending", reason=f"the lease of {task.agent} ran out")
    return overdue


def live_agents(queue: Queue) -> set[str]:
    return {
        task.agent
        for task in queue.tasks.values()
        # The runner's slots start each task afresh, so they know nothing.
        if task.agent and not task.agent.startswith(SLOT_PREFIX)
        if task.claim or (task.completion.at if task.completion else 0) > queue.now - QUIET_SECONDS
    }


def reserved_for_now(queue: Queue) -> list[Task]:
    """The tasks that the orchestrator has assigned. That lapses, even if it no longer runs."""
    return [
        task
        for task in queue.tasks.values()
        if task.assigned_to and task.orchestrated.assigned and task.status == "pending"
    ]


def lapsed_assignments(queue: Queue) -> list[Task]:
    reserved = reserved_for_now(queue)
    live = live_agents(queue) if reserved else set()
    return [task for task in reserved if task.assigned_to not in live]


def end_lapsed_assignments(queue: Queue) -> list[Task]:
    lapsed = lapsed_assignments(queue)
    for task in lapsed:
        queue.change(
            task.id, assigned_to=None, orchestrated=replace(task.orchestrated, assigned=False)
        )
    return lapsed


def refuse_former_owner(queue: Queue, agent: str, events: Sequence[Event]) -> None:
    """For a branch that names no task: an agent whose last claim ran out is still landing that task's work."""
    last = next((each for each in reversed(events) if each.actor == agent and each.task), None)
    if (
        last
        and last.task
        and last.kind == "expired"
        and not any(task.agent == agent for task in queue.active())
    ):
        raise claim_lost(last.task, "its lease ran out")


def claim(queue: Queue, request: ClaimRequest) -> Task:
    if request.yielding and request.excluded:
        release(queue, request.excluded, request.yielding, kind="yielded")
    if not request.agent.strip() or request.lease <= 0:
        raise usage(
            "A claim needs an agent's name and a lease above 0.", "agent-queue claim --agent NAME"
        )
    if request.request_id:
        for task in queue.active():
            if task.claim and (task.claim.request_id, task.agent) == (
                request.request_id,
                request.agent,
            ):
                return heartbeat(queue, task.id, Caller(task.claim.token))
    if not breakers.admits(queue, request.agent):
        raise _paused(queue, request.agent)
    expire(queue)
    for task in end_lapsed_assignments(queue):
        queue.log("unassign", task.id, "queue", f"{task.assigned_to} has gone quiet")
    task = _choose(queue, request)
    granted = Claim(
        token=request.token,
        agent=request.agent,
        started_at=queue.now,
        lease=request.lease,
        expires_at=queue.now + request.lease,
        host=request.host,
        clone=request.clone,
        request_id=request.request_id,
        runner=request.runner,
        terms=None if request.runner else request.terms,
        profile=request.profile_for(queue, task) if request.profile_for else None,
    )
    queue.log("claimed", task.id, request.agent)
    return transition(queue, task.id, "in-progress", claim=granted)


def _choose(queue: Queue, request: ClaimRequest) -> Task:
    def offered(task: Task) -> bool:
        return (
            task.id != request.excluded
            and request.task_id in (None, task.id)
            and ranking.is_offered(queue, task, request.agent)
            and (request.profile_for is None or request.profile_for(queue, task) is not None)
        )

    if task := ranking.best_ready(queue, request.shared_files, offered, request.agent):
        return task
    if request.task_id is not None:
        raise _refusal(
            queue, queue.get(request.task_id), ranking.survey(queue, request.shared_files, offered)
        )
    reserved = [task for task in reserved_for_now(queue) if task.assigned_to != request.agent]
    if queue.active() or reserved:
        kept = f", {len(reserved)} kept for other agents" if reserved else ""
        hint = f"agent-queue claim --agent {shlex.quote(request.agent)} --worktree --wait 90s"
        raise QueueError(
            "not_yet", f"Nothing is ready yet; {len(queue.active())} in flight{kept}.", hint
        )
    if any(task.awaits_merge for task in queue.tasks.values()):
        raise QueueError(
            "no_items", "Nothing to claim until a pull request is merged.", "agent-queue status"
        )
    raise QueueError("no_items", "Nothing to claim, and nothing in flight.", "agent-queue status")


def _refusal(queue: Queue, task: Task, found: ranking.Survey) -> QueueError:
    hint = f"agent-queue show {task.id}"
    if task.status in ACTIVE:
        return QueueError(
            "illegal_state",
            f"Task {task.id} is already claimed by {task.agent}.",
            "agent-queue plan",
        )
    require(task, ("pending",), "claimed")
    if task.goal:
        return QueueError(
            "illegal_state", f"Task {task.id} is a goal; its children are claimed instead.", hint
        )
    if why := ranking.why_blocked(queue, task, found):
        return QueueError(
            "not_yet" if queue.active() else "blocked", f"Task {task.id} {why}.", hint
        )
    message = f"Task {task.id} is assigned to {task.assigned_to}."
    return QueueError("illegal_state", message, f"agent-queue unassign {task.id}")


def _paused(queue: Queue, agent: str) -> QueueError:
    breaker = breakers.get(queue, agent)
    left = (breaker.open_until or 0) - queue.now
    how_long = f"for {format_duration(left)}" if left > 0 else "until its trial task ends"
    return QueueError(
        "paused", f"{agent} is paused {how_long}: {breaker.reason}", "agent-queue breaker list"
    )


def heartbeat(queue: Queue, task_id: int, caller: Caller) -> Task:
    task = queue.get(task_id)
    authorise(task, caller)
    held = require(task, ACTIVE, "renewed").claim
    return queue.put(replace(task, claim=held and replace(held, expires_at=queue.now + held.lease)))
