"""Relays: goals whose children form a chain, with a role for each step."""

from collections.abc import Sequence
from typing import Any, Final

from agent_queue.core.errors import QueueError, usage
from agent_queue.core.model.record import replace
from agent_queue.core.model.status import FINISHED, Failure, HeldForBudget
from agent_queue.core.model.task import Relay, Task, Usage, Wording
from agent_queue.core.queue import Queue
from agent_queue.core.tasks import agent_verdicts, editing, failures, graph, lifecycle
from agent_queue.core.tasks.callers import OPERATOR, Caller, authorise
from agent_queue.core.tasks.transitions import require
from agent_queue.core.text import clipped, one_line

MAX_STEPS = 1000
LOW_QUALITY: Final = "low_quality"


def start(
    queue: Queue, goal: str, roles: Sequence[str], relay: Relay, name: str | None = None
) -> Task:
    if not 0 < len(roles) <= MAX_STEPS or not all(role.strip() for role in roles):
        raise usage(
            f"A relay needs 1 to {MAX_STEPS} roles.", "agent-queue relay start GOAL --roles a,b,c"
        )
    _check(relay)
    title = one_line(name or goal)
    parent = editing.add(
        queue, title=title, description="" if goal == title else goal, goal=True, relay=relay
    )
    before: tuple[int, ...] = ()
    for role in (role.strip() for role in roles):
        step = Wording(title=f"{role}: {title}", role=role, depends_on=before, needs_no_change=True)
        before = (
            editing.set_parent(queue, editing.create(queue, OPERATOR, step).id, parent.id).id,
        )
    return parent


def _check(relay: Relay) -> Relay:
    if not 0 <= relay.min_quality <= 1 or (
        relay.token_budget is not None and relay.token_budget <= 0
    ):
        raise usage("The least quality is from 0 to 1, and a token budget is above 0.")
    return relay


def get(queue: Queue, relay_id: int) -> tuple[Task, Relay, list[Task]]:
    goal = queue.get(relay_id)
    if goal.relay is None:
        raise QueueError("unknown_id", f"Task {relay_id} is not a relay.", "agent-queue relay list")
    tasks = queue.everything() if goal.status in FINISHED else queue.tasks.values()
    return (
        goal,
        goal.relay,
        sorted((task for task in tasks if task.parent == relay_id), key=lambda task: task.id),
    )


def relay_of(queue: Queue, task: Task) -> Relay | None:
    return queue.get(task.parent).relay if task.parent else None


def current_step(queue: Queue, relay_id: int) -> Task:
    goal, _, steps = get(queue, relay_id)
    step = next((step for step in steps if step.status != "completed"), goal)
    if step.status in ("held", "failed", *FINISHED):
        message = f"Relay {relay_id} is {step.status}" + (
            f": {step.reason}." if step.reason else "."
        )
        raise QueueError("illegal_state", message, f"agent-queue relay status {relay_id}")
    return step


def shortfall(queue: Queue, task: Task, score: float | None) -> str | None:
    """Why a step with this score may not land."""
    relay = relay_of(queue, task)
    if not relay or (score or 0) >= relay.min_quality:
        return None
    given = "gave no `QUALITY:` line" if score is None else f"scored {score:g}"
    return f"the step {given}, and the relay needs {relay.min_quality:g}"


def gate(
    queue: Queue, task_id: int, caller: Caller, said: agent_verdicts.Statement, max_attempts: int
) -> str | None:
    """For a step that is handed in from outside the runner. A low score costs an attempt."""
    task = queue.get(task_id)
    authorise(task, caller)
    if (why := shortfall(queue, task, said.quality)) and said.quality is not None:
        failures.count_attempt(
            queue, task_id, Failure(LOW_QUALITY, said.summary), why, max_attempts
        )
    return why


def tokens_left(queue: Queue, relay_id: int) -> int | None:
    _, relay, steps = get(queue, relay_id)
    return (
        None
        if relay.token_budget is None
        else max(0, relay.token_budget - sum(step.usage.tokens for step in steps))
    )


def spend(queue: Queue, task_id: int, used: Usage) -> Task:
    """Add to what a task has used. A relay whose budget that spends is held."""
    task = queue.get(task_id)
    task = queue.change(
        task_id, usage=Usage(task.usage.tokens + used.tokens, task.usage.cost + used.cost)
    )
    goal = queue.get(task.parent) if task.parent else None
    if goal and goal.relay and goal.status == "pending" and tokens_left(queue, goal.id) == 0:
        lifecycle.hold(
            queue,
            goal.id,
            HeldForBudget(),
            "queue",
            f"the relay's budget of {goal.relay.token_budget:,} tokens is spent",
        )
    return queue.get(task_id)


def account_for_step(
    queue: Queue, step_id: int, caller: Caller, tokens: int, meta: dict[str, object]
) -> None:
    """For a step that was done outside the runner."""
    authorise(require(queue.get(step_id), ("pending", "in-progress"), "advanced"), caller)
    step = spend(queue, step_id, Usage(tokens))
    queue.change(step_id, meta=(step.meta or {}) | meta or None)


def retry(queue: Queue, relay_id: int, index: int, token_budget: int | None = None) -> None:
    goal, relay, steps = get(queue, relay_id)
    if not 0 <= index < len(steps):
        raise usage(f"Relay {relay_id} has no such step.", f"agent-queue relay status {relay_id}")
    step = require(steps[index], ("pending", "failed", "cancelled", "held"), "retried")
    if token_budget is not None:
        queue.change(relay_id, relay=_check(replace(relay, token_budget=token_budget)))
    if tokens_left(queue, relay_id) == 0:
        hint = f"agent-queue relay retry {relay_id} {index + 1} --token-budget N"
        raise QueueError("illegal_state", f"The token budget of relay {relay_id} is spent.", hint)
    lifecycle.requeue(queue, step.id, Caller())
    if goal.status == "held":
        lifecycle.unhold(queue, relay_id)


def handoff(queue: Queue, step: Task) -> dict[str, Any]:
    goal, relay, steps = get(queue, step.parent or 0)
    index = [each.id for each in steps].index(step.id)
    return {
        "pipeline_id": goal.id,
        "task_id": step.id,
        "goal": goal.description or goal.title,
        "role": step.role,
        "step_index": index,
        "total_steps": len(steps),
        "earlier_results": graph.results_of(steps[:index]),
        "tokens_left": tokens_left(queue, goal.id),
        "min_quality": relay.min_quality,
    }


def handoff_text(baton: dict[str, Any]) -> str:
    lines = [
        f"You are the {baton['role']}, step {baton['step_index'] + 1} of {baton['total_steps']} of a relay.",
        f"Its goal: {clipped(baton['goal'], 10_000)}",
        baton["earlier_results"] and f"Earlier results:\n{baton['earlier_results']}",
        ""
        if baton["tokens_left"] is None
        else f"Tokens left for all remaining steps: {baton['tokens_left']:,}.",
        "Do your role's part only. Make your last line `QUALITY: 0.0 to 1.0`, an honest score of your own work.",
    ]
    return "\n".join(filter(None, lines))


def view(queue: Queue, relay_id: int) -> dict[str, Any]:
    goal, relay, steps = get(queue, relay_id)
    open_steps = [step for step in steps if step.status != "completed"]
    waits_on = open_steps[0] if open_steps and goal.status == "pending" else goal
    return {
        "id": goal.id,
        "pipeline_id": goal.id,
        "name": goal.title,
        "status": "in-progress"
        if waits_on.status == "pending" and len(open_steps) < len(steps)
        else waits_on.status,
        "reason": waits_on.reason,
        "completed": len(steps) - len(open_steps),
        "total": len(steps),
        "tokens_used": sum(step.usage.tokens for step in steps),
        "tokens_left": tokens_left(queue, relay_id),
        "min_quality": relay.min_quality,
        "steps": [
            {
                "step": index + 1,
                "id": step.id,
                "role": step.role,
                "status": step.status,
                "attempts": step.attempts,
            }
            | {"quality": agent_verdicts.quality_in(step.result or ""), "tokens": step.usage.tokens}
            for index, step in enumerate(steps)
        ],
    }
