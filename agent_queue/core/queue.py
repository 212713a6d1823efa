"""The in-memory queue that every decision reads and changes."""

from collections.abc import Callable, Iterable
from copy import copy
from functools import cached_property
from typing import Unpack

from msgspec.structs import astuple, replace

from agent_queue.core.errors import QueueError
from agent_queue.core.model.landing import Landing
from agent_queue.core.model.ledger import Event, Ledger
from agent_queue.core.model.pull_request import PullRequest
from agent_queue.core.model.status import ACTIVE, FINISHED
from agent_queue.core.model.task import Task, TaskChanges


class Queue:
    """This is a queue at one instant. Decisions change it, and the store commits their changes."""

    def __init__(
        self,
        tasks: Iterable[Task],
        ledger: Ledger,
        now: float,
        load_archive: Callable[[], Iterable[Task]] = tuple,
    ) -> None:
        self.tasks = {task.id: task for task in tasks}
        self.ledger = Ledger(*map(copy, astuple(ledger)))
        self.now = now
        self.events: list[Event] = []
        self.changed: set[int] = set()
        self._stored_ledger = ledger
        self._load_archive = load_archive

    @property
    def dirty(self) -> bool:
        """Return whether there is anything for the store to commit."""
        return bool(self.changed) or self.ledger != self._stored_ledger

    @cached_property
    def _archive(self) -> dict[int, Task]:
        """Return the archived tasks by id. They are read only when they are first needed."""
        if not self.ledger.archived:
            return {}
        return {task.id: task for task in self._load_archive()}

    def find(self, task_id: int) -> Task | None:
        """Return the task with this id, even from the archive, or None if there is none."""
        if task_id in self.tasks or task_id > self.ledger.last_task:
            return self.tasks.get(task_id)
        return self._archive.get(task_id)

    def get(self, task_id: int) -> Task:
        """Return the task with this id, even from the archive, or raise `unknown_id`."""
        if task := self.find(task_id):
            return task
        raise QueueError("unknown_id", f"There is no task {task_id}.", "agent-queue list")

    def everything(self) -> list[Task]:
        """Return all tasks in queue order, archived ones too. It costs a read of the archive."""
        return in_order((self._archive | self.tasks).values())

    def active(self) -> list[Task]:
        """Return the tasks that an agent or the merge train has in hand."""
        return [
            task for task in self.tasks.values() if task.status in ACTIVE and not task.awaits_merge
        ]

    def in_flight(self) -> list[Task]:
        """Return the active tasks that are worth waiting for. A person may keep one for days."""
        return [task for task in self.active() if not task.takeover or task.status == "merging"]

    def children(self, goal_id: int) -> list[Task]:
        """Return a goal's children in queue order. A finished goal's may be in the archive."""
        tasks: Iterable[Task] = self.tasks.values()
        if self.get(goal_id).status in FINISHED:
            tasks = self.everything()
        return in_order(task for task in tasks if task.parent == goal_id)

    def open_landings(self) -> list[Landing]:
        """Return the landings that have not ended, oldest first."""
        landings = [each for each in self.ledger.landings.values() if each.is_open]
        return sorted(landings, key=lambda each: each.id)

    def insert(self, task: Task) -> Task:
        """Store the task exactly as it is, and mark it as changed."""
        self.tasks[task.id] = task
        self.changed.add(task.id)
        self.ledger.last_task = max(self.ledger.last_task, task.id)
        return task

    def recall(self, task_id: int) -> Task:
        """Bring a task back from the archive, if that is where it is."""
        task = self.get(task_id)
        if task_id not in self.tasks:
            self.ledger.archived[task.status] -= 1
            self.insert(task)
        return task

    def change(self, task_id: int, **fields: Unpack[TaskChanges]) -> Task:
        """Set these fields of a task, and return the changed task."""
        return self.put(replace(self.get(task_id), **fields))

    def put(self, task: Task) -> Task:
        """Replace the stored task with this version, and stamp it with the time if it differs."""
        if task == self.get(task.id):
            return task
        self.recall(task.id)
        return self.insert(replace(task, updated_at=self.now))

    def put_landing(self, landing: Landing) -> Landing:
        self.ledger.landings[landing.id] = landing
        return landing

    def put_pull(self, pull: PullRequest) -> PullRequest:
        self.ledger.pulls[pull.branch] = pull
        return pull

    def log(
        self,
        kind: str,
        task: int | None = None,
        actor: str | None = None,
        detail: str | None = None,
        alive_at: float | None = None,
        run: str | None = None,
    ) -> None:
        """Add an event to the queue's history."""
        self.ledger.last_event += 1
        event = Event(self.ledger.last_event, self.now, kind, task, actor, detail, alive_at, run)
        self.events.append(event)


def in_order(tasks: Iterable[Task]) -> list[Task]:
    """Return the tasks sorted by their positions in the queue."""
    return sorted(tasks, key=lambda task: task.position)
