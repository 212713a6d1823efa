"""Handing tasks out, and taking them back when their leases end."""

import logging
import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from agent_queue.core import breakers
from agent_queue.core.errors import QueueError, claim_lost, usage
from agent_queue.core.model.ledger import Event
from agent_queue.core.model.record import replace
from agent_queue.core.model.status import ACTIVE
from agent_queue.core.model.task import Claim, Takeover, Task
from agent_queue.core.queue import Queue
from agent_queue.core.scheduling import ranking
from agent_queue.core.tasks import graph, needs
from agent_queue.core.tasks.callers import OPERATOR, Caller, authorise
from agent_queue.core.tasks.lifecycle import release
from agent_queue.core.tasks.transitions import end_claim, require, require_not_goal, transition
from agent_queue.core.text import format_duration, listing

log = logging.getLogger(__name__)

QUIET_SECONDS = 600
TAKEOVER_LEASE = 7 * 24 * 3600
SLOT_PREFIX = "run/"
# The errors of a claim that mean no more than that there is nothing to claim.
NOTHING_TO_CLAIM = ("no_items", "not_yet", "paused")


class ClaimRequest(NamedTuple):
    """This says who asks for a task, for how long, and which tasks it would take."""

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
    # The runner's choice of a profile for each task. If it gives None, the task is left alone.
    profile_for: Callable[[Queue, Task], str | None] | None = None
    takes_over: bool = False  # A person asks for a task in the inbox.


class Activity(NamedTuple):
    """What a look at a claim's worktree showed."""

    last_edit: float
    files: tuple[str, ...]


def is_overdue(task: Task, now: float) -> bool:
    """Return whether the task is in progress and its lease has run out."""
    return task.silent_since(now) is not None


def held_in(queue: Queue, clone: str) -> list[Task]:
    """Return the active tasks that were claimed in this clone."""
    return [task for task in queue.active() if task.claim and task.claim.clone == clone]


def live_in(queue: Queue, clone: str) -> list[Task]:
    """Return the active tasks that were claimed in this clone, and whose leases still run."""
    return [task for task in held_in(queue, clone) if not is_overdue(task, queue.now)]


def observe(queue: Queue, activity: Mapping[str, Activity]) -> None:
    """Renew each claim from the last edit in its worktree, and note the files that it has changed.

    Agents forget heartbeats, so editing counts as one. `activity` is keyed by the claim's token.
    """
    for task in queue.active():
        if not task.claim or task.claim.token not in activity:
            continue
        seen = activity[task.claim.token]
        edited_at = min(seen.last_edit, queue.now)
        expires_at = max(task.claim.expires_at, edited_at + task.claim.lease)
        renewed = replace(task.claim, expires_at=expires_at)
        work = task.work
        if task.status == "in-progress":  # The files of submitted work are known exactly.
            work = replace(work, files=seen.files)
        queue.put(replace(task, claim=renewed, work=work))


def expire(queue: Queue) -> list[Task]:
    """Take back the tasks whose leases have run out, and return them as they were."""
    overdue = [task for task in queue.active() if is_overdue(task, queue.now)]
    for task in overdue:
        queue.log("expired", task.id, task.agent, alive_at=task.silent_since(queue.now))
        end_claim(queue, task.id, f"the lease of {task.agent} ran out")
    return overdue


def live_agents(queue: Queue) -> set[str]:
    """Return the agents that hold a claim or have completed a task lately."""
    return {
        task.agent
        for task in queue.tasks.values()
        # The runner's slots start each task afresh, so they know nothing.
        if task.agent and not task.agent.startswith(SLOT_PREFIX)
        if task.agent != OPERATOR
        if task.claim or (task.completion.at if task.completion else 0) > queue.now - QUIET_SECONDS
    }


def reserved_for_now(queue: Queue) -> list[Task]:
    """Return the pending tasks that the orchestrator has assigned.

    Such an assignment lapses, even if the orchestrator no longer runs.
    """
    return [
        task
        for task in queue.tasks.values()
        if task.assigned_to and task.orchestrated.assigned and task.status == "pending"
    ]


def lapsed_assignments(queue: Queue) -> list[Task]:
    """Return the tasks that the orchestrator assigned to an agent which has since gone quiet."""
    reserved = reserved_for_now(queue)
    if not reserved:
        return []
    live = live_agents(queue)
    return [task for task in reserved if task.assigned_to not in live]


def end_lapsed_assignments(queue: Queue) -> list[Task]:
    """Free the tasks that were kept for an agent which has gone quiet. Return them as they were."""
    lapsed = lapsed_assignments(queue)
    for task in lapsed:
        queue.change(
            task.id, assigned_to=None, orchestrated=replace(task.orchestrated, assigned=False)
        )
    return lapsed


def refuse_former_owner(queue: Queue, agent: str, events: Sequence[Event]) -> None:
    """Raise `claim_lost` if the agent's last claim ran out and it holds no other.

    This is for a branch that names no task: such an agent is still landing the lost task's work.
    """
    if any(task.agent == agent for task in queue.active()):
        return
    for event in reversed(events):
        if event.actor == agent and event.task:
            if event.kind == "expired":
                raise claim_lost(event.task, "its lease ran out")
            return


def claim(queue: Queue, request: ClaimRequest) -> Task:
    """Give the agent the best task that is ready, or raise an error that says why there is none.

    A request that is repeated with the same id gets the same task again.
    """
    if request.yielding and request.excluded:
        release(queue, request.excluded, request.yielding, kind="yielded")
    if not request.agent.strip() or request.lease <= 0:
        raise usage(
            "A claim needs an agent's name and a lease above 0.", "agent-queue claim --agent NAME"
        )

    if request.takes_over:
        return _take_over(queue, request)
    if request.request_id:
        for task in queue.active():
            if task.agent != request.agent:
                continue
            if task.claim and task.claim.request_id == request.request_id:
                log.info("A claim repeats an earlier request, so it gets task %d again", task.id)
                return heartbeat(queue, task.id, Caller(task.claim.token))
    if not breakers.admits(queue, request.agent):
        raise _paused(queue, request.agent)

    for task in expire(queue):
        log.info("Task %d is taken back and loses no attempt: its lease ran out", task.id)
    for task in end_lapsed_assignments(queue):
        queue.log("unassign", task.id, "queue", f"{task.assigned_to} has gone quiet")

    task = _choose(queue, request)
    queue.log("claimed", task.id, request.agent, run=request.runner)
    return transition(queue, task.id, "in-progress", claim=_granted(queue, request, task))


def can_be_taken_over(task: Task) -> bool:
    """Return whether the task waits for a person or has failed, or is in a person's hands."""
    return bool(task.needs or task.status == "failed" or task.takeover)


def _take_over(queue: Queue, request: ClaimRequest) -> Task:
    """Give a person a task from the inbox, and remember how it stood there.

    If it was taken over in this clone already, that claim is renewed.
    """
    assert request.task_id is not None
    task = queue.get(request.task_id)
    if task.claim and task.takeover and task.claim.clone == request.clone:
        return heartbeat(queue, task.id, Caller())
    if task.claim:
        message = f"Task {task.id} is already claimed by {task.agent}, at {task.claim.host}."
        raise QueueError("illegal_state", message, f"agent-queue release {task.id}")
    if not can_be_taken_over(task):
        message = f"Task {task.id} is {task.status}, and no longer in the inbox."
        raise QueueError("illegal_state", message, "agent-queue inbox")
    require_not_goal(task)
    if unmet := graph.unmet(queue, task):
        message = f"Task {task.id} waits for {listing(unmet)}."
        raise QueueError("blocked", message, f"agent-queue show {task.id}")

    granted = replace(_granted(queue, request, task), takeover=Takeover(task.standing, task.agent))
    queue.log("claimed", task.id, request.agent, "taken over by hand")
    transition(queue, task.id, "pending", despite_goals=True)
    return transition(queue, task.id, "in-progress", claim=granted)


def _granted(queue: Queue, request: ClaimRequest, task: Task) -> Claim:
    return Claim(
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


def _choose(queue: Queue, request: ClaimRequest) -> Task:
    """Return the best ready task that this request may take, or raise why there is none."""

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
        named = queue.get(request.task_id)
        raise _refusal(queue, named, ranking.survey(queue, request.shared_files, offered))
    raise _nothing_ready(queue, request.agent)


def _nothing_ready(queue: Queue, agent: str) -> QueueError:
    """Return the error for a claim that found no task. It is `not_yet` if waiting may help."""
    in_flight = queue.in_flight()
    reserved = [task for task in reserved_for_now(queue) if task.assigned_to != agent]
    if in_flight or reserved:
        kept = f", {len(reserved)} kept for other agents" if reserved else ""
        message = f"Nothing is ready yet; {len(in_flight)} in flight{kept}."
        hint = f"agent-queue claim --agent {shlex.quote(agent)} --worktree --wait 90s"
        return QueueError("not_yet", message, hint)
    if any(task.awaits_merge for task in queue.tasks.values()):
        message = "Nothing to claim until a pull request is merged."
        return QueueError("no_items", message, "agent-queue status")
    return QueueError("no_items", "Nothing to claim, and nothing in flight.", "agent-queue status")


def _refusal(queue: Queue, task: Task, found: ranking.Survey) -> QueueError:
    """Return the error that says why a task which was asked for by its id cannot be claimed."""
    if task.status in ACTIVE:
        message = f"Task {task.id} is already claimed by {task.agent}."
        return QueueError("illegal_state", message, "agent-queue plan")
    needs.require_settled(task)
    require(task, ("pending",), "claimed")

    hint = f"agent-queue show {task.id}"
    if task.goal:
        message = f"Task {task.id} is a goal; its children are claimed instead."
        return QueueError("illegal_state", message, hint)
    if why := ranking.why_blocked(queue, task, found):
        code = "not_yet" if queue.in_flight() else "blocked"
        return QueueError(code, f"Task {task.id} {why}.", hint)
    message = f"Task {task.id} is assigned to {task.assigned_to}."
    return QueueError("illegal_state", message, f"agent-queue unassign {task.id}")


def _paused(queue: Queue, agent: str) -> QueueError:
    """Return the error for an agent that its circuit breaker keeps from claiming."""
    breaker = breakers.get(queue, agent)
    left = (breaker.open_until or 0) - queue.now
    how_long = f"for {format_duration(left)}" if left > 0 else "until its trial task ends"
    return QueueError(
        "paused", f"{agent} is paused {how_long}: {breaker.reason}", "agent-queue breaker list"
    )


def heartbeat(queue: Queue, task_id: int, caller: Caller) -> Task:
    """Renew the lease on an active task, from now."""
    task = queue.get(task_id)
    authorise(task, caller)
    held = require(task, ACTIVE, "renewed").claim
    if held is None:  # it is being landed without a claim
        return task
    renewed = replace(held, expires_at=queue.now + held.lease)
    return queue.put(replace(task, claim=renewed))
