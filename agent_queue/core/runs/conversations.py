"""When an agent goes on with its conversation, which spares it reading the project again."""

from agent_queue.core.model.task import Conversation, Task
from agent_queue.core.tasks import steering
from agent_queue.core.text import digest

# After these, the conversation itself may be what is wrong, as when it has grown too long.
_NOT_RESUMED_AFTER = ("agent_failed", "timed_out", "no_change", "seemed_limited")


def wording(task: Task) -> str:
    """Return a digest of what an agent is told of the task."""
    return digest(steering.meaning(task), task.role)


def to_resume(task: Task, profile: str, clone: str) -> Conversation | None:
    """Return the task's conversation, if this profile in this clone can still go on with it."""
    earlier = task.work.conversation
    if earlier is None or earlier.profile != profile or earlier.clone != clone:
        return None
    if earlier.wording != wording(task):
        return None
    if task.failure and task.failure.kind in _NOT_RESUMED_AFTER:
        return None
    return earlier
