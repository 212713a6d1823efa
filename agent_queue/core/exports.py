"""A whole queue as one value, whichever store it came from."""

from collections.abc import Sequence

from msgspec import Struct

from agent_queue.core.errors import QueueError
from agent_queue.core.model.ledger import FORMAT, Event, Ledger
from agent_queue.core.model.record import replace
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue

_JSON_INTEGER_LIMIT = 2**53


class Export(Struct, forbid_unknown_fields=True):
    """An export holds a queue's ledger, all of its tasks and its history."""

    format: int
    ledger: Ledger
    tasks: list[Task]
    events: list[Event]

    def __post_init__(self) -> None:
        _check_numbers([task.id for task in self.tasks], self.ledger.last_task)
        _check_numbers([event.seq for event in self.events], self.ledger.last_event)


def _check_numbers(numbers: Sequence[int], last: int) -> None:
    """Raise ValueError unless the numbers are distinct, and each lies from 1 to `last`."""
    has_repeats = len(set(numbers)) < len(numbers)
    are_in_range = all(0 < number <= last < _JSON_INTEGER_LIMIT for number in numbers)
    if has_repeats or not are_in_range:
        raise ValueError("a task or an event has a repeated or impossible number")


def of(queue: Queue, history: Sequence[Event]) -> Export:
    """Return an export of the queue, without any events that are newer than this snapshot."""
    ledger = replace(queue.ledger, revision=0, archived={})
    events = [event for event in history if event.seq <= ledger.last_event]
    return Export(FORMAT, ledger, sorted(queue.everything(), key=lambda task: task.id), events)


def load(queue: Queue, export: Export) -> None:
    """Fill an empty queue from an export."""
    if queue.ledger.last_task or queue.ledger.last_landing or queue.ledger.last_event:
        message = "This queue is not empty, so nothing was imported."
        raise QueueError(
            "not_empty", message, "import into a new queue: agent-queue import FILE -p NAME"
        )

    # A tool such as jq may have sorted them as text.
    landings = dict(sorted(export.ledger.landings.items()))
    queue.ledger = replace(
        export.ledger, revision=queue.ledger.revision, archived={}, landings=landings
    )
    for task in export.tasks:
        queue.insert(task)
    queue.events += sorted(export.events, key=lambda event: event.seq)
