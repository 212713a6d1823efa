"""What work must satisfy before it is accepted."""

from agent_queue.core import relays
from agent_queue.core.errors import QueueError
from agent_queue.core.tasks.callers import Caller
from agent_queue.service.project.context import Project
from agent_queue.service.transaction import decide


def require_quality(project: Project, task_id: int, caller: Caller, result: str | None) -> None:
    """The gate of a relay's step."""
    queue = project.store.read()
    task = queue.get(task_id)
    if task.status in ("pending", "held", "in-progress") and relays.shortfall(queue, task, result):
        why = decide(project, relays.gate, task_id, caller, result, project.settings.max_attempts)
        hint = "do the step again, and end its result with a line such as QUALITY: 0.9"
        raise QueueError(relays.LOW_QUALITY, f"Task {task_id} is not accepted: {why}.", hint)
