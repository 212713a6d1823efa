"""The issue that a task comes from."""

from agent_queue.core.model.record import Record
from agent_queue.core.model.status import Standing


class IssueLink(Record, frozen=True):
    """This links a task to its issue, and records what we last read and wrote there."""

    number: int
    url: str
    label: str | None = None  # that it was taken for, and without which it stops
    stamp: str = ""  # of the issue when it was last read
    text: str = ""  # digest of the title and body that were taken; empty while none has been
    labels: tuple[str, ...] = ()
    depends_on: tuple[int, ...] = ()
    stopped_by: int | None = None  # the task, its own or a goal, for whose issue it was cancelled
    left_as: Standing | None = None  # where it stood when it was cancelled
    was_closed: bool = False  # by us
    asked: str = ""  # the mark of the last question that was posted
    question: int | None = None  # that comment's id
    writer: tuple[str, float] | None = None  # the clone that is writing on it, and since when


class IssueSources(Record, frozen=True):
    """This says which issues the queue follows, and how far it has read them."""

    labels: tuple[str, ...] = ()  # "" stands for all issues
    read_until: float = 0  # by the forge's clock
