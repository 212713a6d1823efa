"""Waiting in line. Each ticket holds a file lock while it lives, and waits in the kernel on those just before it."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from agent_queue.core.callbacks import IsCancelled, Notify, ignore, never
from agent_queue.core.errors import QueueError, usage
from agent_queue.core.text import format_time, one_line
from agent_queue.lanes.events import Events
from agent_queue.system import files, processes
from agent_queue.system.locks import await_release, is_locked, locked

HELD = "AGENT_QUEUE_LANES_HELD"
LOG_BYTES = 5_000_000
RECHECK_SECONDS = 0.5  # only for cancellations: a hand-over wakes the waiter at once


class Ticket(Struct):
    id: int
    queue_name: str
    command: str
    capacity: int
    pid: int
    created_at: float
    updated_at: float
    status: Literal["waiting", "running"] = "waiting"


class Turn(NamedTuple):
    id: int
    job_record: Path | None  # None for a command that runs within another's turn
    variables: dict[str, str]
    log: Callable[..., None]


def default_folder() -> Path:
    return (
        Path(os.environ.get("TASK_QUEUE_DATA_DIR") or files.home() / ".lanes")
        .expanduser()
        .absolute()
    )


def parse_capacities(entries: list[str] | None) -> dict[str, int]:
    pairs = [entry.rpartition("=") for entry in entries or ()]
    if not all(name and number.isdecimal() and int(number) > 0 for name, _, number in pairs):
        raise usage("--queue-capacity takes LANE=N, with N above 0.", "tq --help")
    return {name: int(number) for name, _, number in pairs}


class Lanes:
    def __init__(
        self,
        folder: Path | None = None,
        capacities: Mapping[str, int] | None = None,
        log_bytes: int = LOG_BYTES,
    ) -> None:
        self.folder = folder.expanduser().absolute() if folder else default_folder()
        self.capacities = capacities or {}
        self.log_bytes = log_bytes
        self.events = Events(self.folder, log_bytes)
        self._tickets = self.folder / "tickets"

    @contextmanager
    def turn(
        self, lane: str, command: str, cancelled: IsCancelled = never, waiting: Notify = ignore
    ) -> Iterator[Turn]:
        """A lane such as gradle/app also waits for room in gradle, if that has been given a capacity."""
        if not lane.strip():
            raise usage("A lane needs a name.", "tq --help")
        scopes = [
            lane,
            *(
                scope
                for scope in sorted(self.capacities, reverse=True)
                if lane.startswith(f"{scope}/")
            ),
        ]
        held = os.environ.get(HELD, "").split()
        own = {
            each.queue_name
            for each in self._all()
            if f"{each.id}@{each.pid}" in held and self._is_alive(each)
        }
        with ExitStack() as stack:
            names = [scope for scope in scopes if scope not in own]
            tickets = [
                stack.enter_context(self._ticket(name, command, cancelled, waiting))
                for name in names
            ]
            if not tickets:
                yield Turn(0, None, {}, lambda *_, **__: None)
                return
            for ticket in tickets[:-1]:  # whoever clears any of them must end the command
                self._path(ticket, "job").symlink_to(self._path(tickets[-1], "job"))
            variables = {
                HELD: " ".join([*held, *(f"{ticket.id}@{ticket.pid}" for ticket in tickets)])
            }
            first = tickets[0]
            self._log(
                first, "task_started", wait_time_seconds=round(time.time() - first.created_at, 3)
            )
            yield Turn(
                first.id, self._path(tickets[-1], "job"), variables, partial(self._log, first)
            )

    def listing(self) -> dict[str, Any]:
        tasks = [self._view(ticket) for ticket in self._all() if self._is_alive(ticket)]
        running = sum(task["status"] == "running" for task in tasks)
        return {
            "tasks": tasks,
            "summary": {"total": len(tasks), "running": running, "waiting": len(tasks) - running},
        }

    def clear(self) -> dict[str, Any]:
        """Cancel every waiter, and clear up after dead holders. Commands that are running are left to finish."""
        before = self._all()
        living = self._living(before)
        with self._exclusive():
            waiters = [ticket for ticket in self._all() if ticket.status == "waiting"]
            for ticket in waiters:
                self._path(ticket, "json").unlink(missing_ok=True)
        return {
            "success": True,
            "cleared": len(before) - len(living) + len(waiters),
            "running": len(self._all()),
        }

    @contextmanager
    def _ticket(
        self, lane: str, command: str, cancelled: IsCancelled, waiting: Notify
    ) -> Iterator[Ticket]:
        with ExitStack() as stack:
            with self._exclusive():
                last = files.read_record(self.folder / "last-ticket", int) or 0
                earlier = self._all()
                number = max([last, *(each.id for each in earlier)]) + 1
                files.write_record(self.folder / "last-ticket", number)
                # A caller that names no capacity goes by those who are in the lane.
                in_use = [each.capacity for each in earlier if each.queue_name == lane]
                capacity = self.capacities.get(lane) or (in_use[-1] if in_use else 1)
                ticket = Ticket(
                    number,
                    lane,
                    one_line(command, 2000),
                    capacity,
                    os.getpid(),
                    time.time(),
                    time.time(),
                )
                stack.enter_context(locked(self._path(ticket, "lock")))
                stack.callback(self._remove, ticket)
                files.write_record(self._path(ticket, "json"), ticket)
            self._log(ticket, "task_queued")
            try:
                self._await_turn(ticket, cancelled, waiting)
            except BaseException:
                self._log(ticket, "task_cancelled")
                raise
            yield ticket

    def _await_turn(self, ticket: Ticket, cancelled: IsCancelled, waiting: Notify) -> None:
        moved, watched, place = threading.Event(), set(), 0

        def watch(other: Ticket) -> None:
            await_release(self._path(other, "lock"))
            moved.set()

        while not cancelled() and self._path(ticket, "json").exists():
            moved.clear()
            ahead = self._living(
                [
                    each
                    for each in self._all()
                    if each.queue_name == ticket.queue_name and each.id < ticket.id
                ]
            )
            if len(ahead) < ticket.capacity:
                with self._exclusive():
                    if self._path(ticket, "json").exists():
                        ticket.status, ticket.updated_at = "running", time.time()
                        return files.write_record(self._path(ticket, "json"), ticket)
                break
            if place != (place := len(ahead)):
                waiting(
                    f"Waiting in lane {ticket.queue_name} behind {place}; running: {one_line(ahead[0].command, 80)}"
                )
            # While all of these live, there is no room for this ticket.
            for other in ahead[-ticket.capacity :]:
                if other.id not in watched:
                    watched.add(other.id)
                    threading.Thread(target=watch, args=(other,), daemon=True).start()
            moved.wait(RECHECK_SECONDS)
        raise QueueError(
            "cancelled", f"The wait in lane {ticket.queue_name} was cancelled.", "tq list"
        )

    def _living(self, tickets: list[Ticket]) -> list[Ticket]:
        living = []
        for ticket in tickets:
            if self._is_alive(ticket):
                living.append(ticket)
            elif self._path(ticket, "json").exists():
                processes.end_recorded(self._path(ticket, "job"))
                self._remove(ticket)
                self._log(ticket, "zombie_cleared")
        return living

    def _all(self) -> list[Ticket]:
        found = (files.read_record(path, Ticket) for path in self._tickets.glob("[0-9]*.json"))
        return sorted(filter(None, found), key=lambda ticket: ticket.id)

    def _view(self, ticket: Ticket) -> dict[str, Any]:
        job = files.read_record(self._path(ticket, "job"), processes.Job)
        view = {
            name: getattr(ticket, name) for name in ("id", "queue_name", "status", "command", "pid")
        }
        times = {
            "created_at": format_time(ticket.created_at),
            "updated_at": format_time(ticket.updated_at),
        }
        return view | {"child_pid": job.pid if job else None} | times

    def _is_alive(self, ticket: Ticket) -> bool:
        return is_locked(self._path(ticket, "lock"))

    def _remove(self, ticket: Ticket) -> None:
        for kind in ("json", "job", "lock"):
            self._path(ticket, kind).unlink(missing_ok=True)

    def _path(self, ticket: Ticket, kind: str) -> Path:
        return self._tickets / f"{ticket.id}.{kind}"

    def _exclusive(self) -> AbstractContextManager[None]:
        return locked(files.private_folder(self._tickets).with_name("lock"))

    def _log(self, ticket: Ticket, event: str, **details: Any) -> None:
        self.events.add(
            event,
            task_id=ticket.id,
            queue_name=ticket.queue_name,
            command=ticket.command,
            **details,
        )
