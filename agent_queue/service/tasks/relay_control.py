"""Starting relays, and driving them step by step."""

from collections.abc import Callable, Sequence

from agent_queue.core import relays
from agent_queue.core.errors import QueueError, usage
from agent_queue.core.model.task import Relay
from agent_queue.core.tasks.callers import Caller
from agent_queue.core.views import Json
from agent_queue.service import transaction
from agent_queue.service.project.context import Project
from agent_queue.service.tasks import complete_task, land_task


def start(
    project: Project, goal: str, roles: Sequence[str], relay: Relay, name: str | None = None
) -> Json:
    return status(project, transaction.decide(project, relays.start, goal, roles, relay, name).id)


def status(project: Project, relay_id: int) -> Json:
    return relays.view(project.store.read(), relay_id)


def listed(project: Project, wanted: str | None = None) -> list[Json]:
    queue = project.store.read()
    found = [_summary(relays.view(queue, task.id)) for task in queue.everything() if task.relay]
    return [view for view in found if not wanted or wanted.replace("_", "-") == view["status"]]


def _summary(view: Json) -> Json:
    return {key: value for key, value in view.items() if key != "steps"}


def retry(project: Project, relay_id: int, index: int, token_budget: int | None = None) -> Json:
    transaction.decide(project, relays.retry, relay_id, index, token_budget)
    return _summary(status(project, relay_id))


def handoff(project: Project, relay_id: int) -> Json:
    queue = project.store.read()
    found = relays.handoff(queue, relays.current_step(queue, relay_id))
    return {"baton": found, "prompt": relays.handoff_text(found)}


def advance(
    project: Project,
    relay_id: int,
    caller_for: Callable[[int], Caller],
    summary: str,
    score: float,
    tokens: int,
    wait: float,
    meta: Json,
) -> Json:
    """Hand in the current step. If it was claimed with a worktree, its code lands too."""
    if not 0 <= score <= 1 or tokens < 0:
        raise usage("A quality score is from 0 to 1, and tokens are not negative.", "call it again")
    step = relays.current_step(project.store.read(), relay_id)
    caller, result = caller_for(step.id), f"{summary}\nQUALITY: {score:f}".rstrip("0").rstrip(".")

    transaction.decide(project, relays.account_for_step, step.id, caller, tokens, meta)
    try:
        if step.claim:
            outcome = land_task.done(project, step.id, caller, result, wait)
        else:
            outcome = {"status": complete_task.complete(project, step.id, caller, result).status}
    except QueueError as error:
        if error.code != relays.LOW_QUALITY:
            raise
        outcome = error.as_json() | {"status": error.code}
    if outcome["status"] == "queued":
        outcome["hint"] = f"call finish_task for task {step.id}"
    return _summary(status(project, relay_id)) | {"step": outcome}
