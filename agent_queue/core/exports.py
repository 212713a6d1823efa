"""A whole queue as one value, whichever store it came from."""

from collections.abc import Sequence

from msgspec import Struct

from agent_queue.core.errors import QueueError
from agent_queue.core.model.ledger import FORMAT, Event, Ledger
from agent_queue.core.model.record import replace
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue


class Export(Struct, forbid_unknown_fields=True):
    format: int
    ledger: Ledger
    tasks: list[Task]
    events: list[Event]

    def __post_init__(self) -> None:
        for numbers, last in (
            ([task.id for task in self.tasks], self.ledger.last_task),
            ([event.seq for event in self.events], self.ledger.last_event),
        ):
            if len(set(numbers)) < len(numbers) or not all(
                0 < number <= last < 2**53 for number in numbers
            ):
                raise ValueError("a task or an event has a repeated or impossible number")


def of(queue: Queue, history: Sequence[Event]) -> Export:
    ledger = replace(queue.ledger, revision=0, archived={})
    events = [event for event in history if event.seq <= ledger.last_event]
    return Export(FORMAT, ledger, sorted(queue.everything(), key=lambda task: task.id), events)


def load(queue: Queue, export: Export) -> None:
    if queue.ledger.last_task or queue.ledger.last_landing or queue.ledger.last_event:
        message = "This queue is not empty, so nothing was imported."
        raise QueueError(
            "not_empty", message, "import into a new queue: agent-queue import FILE -p NAME"
        )
    landings = dict(
        sorted(export.ledger.landings.items())
    )  # a tool such as jq may have sorted them as text
    queue.ledger = replace(
        export.ledger, revision=queue.ledger.revision, archived={}, landings=landings
    )
    for task in export.tasks:
        queue.insert(task)
    queue.events += sorted(export.events, key=lambda event: event.seq)
