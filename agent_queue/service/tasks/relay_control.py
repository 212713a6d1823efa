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
    """Start a relay that has one step for each role, and return its status."""
    started = transaction.decide(project, relays.start, goal, roles, relay, name)
    return status(project, started.id)


def status(project: Project, relay_id: int) -> Json:
    """Return the state of a relay and of each of its steps."""
    return relays.view(project.store.read(), relay_id)


def listed(project: Project, wanted: str | None = None) -> list[Json]:
    """Return a summary of each relay, or only of those whose status is `wanted`."""
    queue = project.store.read()
    found = [_summary(relays.view(queue, task.id)) for task in queue.everything() if task.relay]
    if not wanted:
        return found
    return [view for view in found if view["status"] == wanted.replace("_", "-")]


def _summary(view: Json) -> Json:
    """Return a relay's view without its steps."""
    return {key: value for key, value in view.items() if key != "steps"}


def retry(project: Project, relay_id: int, index: int, token_budget: int | None = None) -> Json:
    """Run a relay again from the step at this index, and return its summary."""
    transaction.decide(project, relays.retry, relay_id, index, token_budget)
    return _summary(status(project, relay_id))


def handoff(project: Project, relay_id: int) -> Json:
    """Return what the relay's current step is handed, both as data and as a prompt."""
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
    """Submit the relay's current step. If it was claimed with a worktree, its code lands too."""
    if not 0 <= score <= 1 or tokens < 0:
        raise usage("A quality score is from 0 to 1, and tokens are not negative.", "call it again")

    step = relays.current_step(project.store.read(), relay_id)
    caller = caller_for(step.id)
    quality = f"{score:f}".rstrip("0").rstrip(".")
    result = f"{summary}\nQUALITY: {quality}"
    transaction.decide(project, relays.account_for_step, step.id, caller, tokens, meta)

    try:
        if step.claim:
            answer = land_task.done(project, step.id, caller, result, wait)
        else:
            answer = {"status": complete_task.complete(project, step.id, caller, result).status}
    except QueueError as error:
        if error.code != relays.LOW_QUALITY:
            raise
        answer = error.as_json() | {"status": error.code}

    if answer["status"] == "queued":
        answer["hint"] = f"call finish_task for task {step.id}"
    return _summary(status(project, relay_id)) | {"step": answer}
