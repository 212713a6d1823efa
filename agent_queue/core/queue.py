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
    """A queue at one instant. Decisions change this draft, and the store commits what they changed."""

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
        return bool(self.changed) or self.ledger != self._stored_ledger

    @cached_property
    def _archive(self) -> dict[int, Task]:
        return {task.id: task for task in self._load_archive()} if self.ledger.archived else {}

    def find(self, task_id: int) -> Task | None:
        if task_id in self.tasks or task_id > self.ledger.last_task:
            return self.tasks.get(task_id)
        return self._archive.get(task_id)

    def get(self, task_id: int) -> Task:
        if task := self.find(task_id):
            return task
        raise QueueError("unknown_id", f"There is no task {task_id}.", "agent-queue list")

    def everything(self) -> list[Task]:
        """All tasks in queue order, archived ones too. It costs a read of the archive."""
        return in_order((self._archive | self.tasks).values())

    def active(self) -> list[Task]:
        """Those that an agent or the train has in hand."""
        return [
            task for task in self.tasks.values() if task.status in ACTIVE and not task.awaits_merge
        ]

    def children(self, goal_id: int) -> list[Task]:
        """Those of a finished goal may be in the archive."""
        tasks = self.everything() if self.get(goal_id).status in FINISHED else self.tasks.values()
        return in_order(task for task in tasks if task.parent == goal_id)

    def open_landings(self) -> list[Landing]:
        return sorted(
            (each for each in self.ledger.landings.values() if each.is_open),
            key=lambda each: each.id,
        )

    def insert(self, task: Task) -> Task:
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
        return self.put(replace(self.get(task_id), **fields))

    def put(self, task: Task) -> Task:
        """In place of the task with its id."""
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
    ) -> None:
        self.ledger.last_event += 1
        self.events.append(Event(self.ledger.last_event, self.now, kind, task, actor, detail))


def in_order(tasks: Iterable[Task]) -> list[Task]:
    return sorted(tasks, key=lambda task: task.position)
