"""When an agent goes on with its conversation, which spares it reading the project again."""

from agent_queue.core.model.task import Conversation, Task
from agent_queue.core.tasks import steering
from agent_queue.core.text import digest

# After these, the conversation itself may be what is wrong, as when it has grown too long.
_SPOILED_BY = ("agent_failed", "timed_out", "no_change", "seemed_limited")


def wording(task: Task) -> str:
    return digest(steering.meaning(task), task.role)


def to_resume(task: Task, profile: str, clone: str) -> Conversation | None:
    earlier = task.work.conversation
    if earlier is None or (earlier.profile, earlier.clone, earlier.wording) != (
        profile,
        clone,
        wording(task),
    ):
        return None
    return None if task.failure and task.failure.kind in _SPOILED_BY else earlier
