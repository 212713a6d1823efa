"""Waiting in line.

Each ticket holds a file lock while it lives, and waits in the kernel on those just before it.
"""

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
_LONGEST_COMMAND = 2000


class Ticket(Struct):
    """A command's place in one lane."""

    id: int
    queue_name: str
    command: str
    capacity: int
    pid: int
    created_at: float
    updated_at: float
    status: Literal["waiting", "running"] = "waiting"


class Turn(NamedTuple):
    """The right to run a command now, with the variables that tell its children so."""

    id: int
    job_record: Path | None  # None for a command that runs within another's turn
    variables: dict[str, str]
    log: Callable[..., None]


def _held_name(ticket: Ticket) -> str:
    """Return how a ticket is named in the variable that lists the lanes held."""
    return f"{ticket.id}@{ticket.pid}"


def default_folder() -> Path:
    """Return the folder of the lanes that all of this user's projects share."""
    folder = os.environ.get("TASK_QUEUE_DATA_DIR") or files.home() / ".lanes"
    return Path(folder).expanduser().absolute()


def parse_capacities(entries: list[str] | None) -> dict[str, int]:
    """Return each lane's capacity, from arguments of the form LANE=N."""
    capacities = {}
    for entry in entries or ():
        name, _, number = entry.rpartition("=")
        if not name or not number.isdecimal() or int(number) == 0:
            raise usage("--queue-capacity takes LANE=N, with N above 0.", "tq --help")
        capacities[name] = int(number)
    return capacities


class Lanes:
    """The lanes of one folder, in which commands run in the order that they came."""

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
        """Wait for room in the lane, and hold it for the block.

        A lane such as gradle/app also waits for room in gradle, if that has been given a capacity.
        A command does not wait for a lane that the command which started it holds.
        """
        if not lane.strip():
            raise usage("A lane needs a name.", "tq --help")

        held = os.environ.get(HELD, "").split()
        names = self._lanes_to_join(lane, held)
        if not names:
            yield Turn(0, None, {}, lambda *_, **__: None)
            return

        with ExitStack() as stack:
            tickets = []
            for name in names:
                tickets.append(stack.enter_context(self._ticket(name, command, cancelled, waiting)))

            # Whoever clears any of the tickets must end the command, so they share one record.
            job_record = self._path(tickets[-1], "job")
            for ticket in tickets[:-1]:
                self._path(ticket, "job").symlink_to(job_record)

            held += [_held_name(ticket) for ticket in tickets]
            first = tickets[0]
            waited = round(time.time() - first.created_at, 3)
            self._log(first, "task_started", wait_time_seconds=waited)
            yield Turn(first.id, job_record, {HELD: " ".join(held)}, partial(self._log, first))

    def _lanes_to_join(self, lane: str, held: list[str]) -> list[str]:
        """Return the lane and those around it, innermost first, less those that are held for us."""
        limited = sorted(self.capacities, reverse=True)
        around = [name for name in limited if lane.startswith(f"{name}/")]
        own = {
            ticket.queue_name
            for ticket in self._all()
            if _held_name(ticket) in held and self._is_alive(ticket)
        }
        return [name for name in (lane, *around) if name not in own]

    def listing(self) -> dict[str, Any]:
        """Return the commands that are running or waiting, and how many of each there are."""
        tasks = [self._view(ticket) for ticket in self._all() if self._is_alive(ticket)]
        running = sum(task["status"] == "running" for task in tasks)
        return {
            "tasks": tasks,
            "summary": {"total": len(tasks), "running": running, "waiting": len(tasks) - running},
        }

    def clear(self) -> dict[str, Any]:
        """Cancel every waiter, and clear up after dead holders. Running commands go on."""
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
        """Join one lane and wait for room there. The ticket is removed after the block."""
        with ExitStack() as stack:
            with self._exclusive():
                ticket = self._new_ticket(lane, command)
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

    def _new_ticket(self, lane: str, command: str) -> Ticket:
        """Return a ticket with the next number. The caller must hold the lanes' lock."""
        last = files.read_record(self.folder / "last-ticket", int) or 0
        earlier = self._all()
        number = max([last, *(each.id for each in earlier)]) + 1
        files.write_record(self.folder / "last-ticket", number)

        # A caller that names no capacity goes by those who are in the lane.
        capacity = self.capacities.get(lane)
        if not capacity:
            in_use = [each.capacity for each in earlier if each.queue_name == lane]
            capacity = in_use[-1] if in_use else 1

        now = time.time()
        shown = one_line(command, _LONGEST_COMMAND)
        return Ticket(number, lane, shown, capacity, os.getpid(), created_at=now, updated_at=now)

    def _await_turn(self, ticket: Ticket, cancelled: IsCancelled, waiting: Notify) -> None:
        """Wait until the lane has room, and mark the ticket as running. Raise if cancelled."""
        moved = threading.Event()
        watched = set()
        place = 0

        def watch(other: Ticket) -> None:
            await_release(self._path(other, "lock"))
            moved.set()

        while not cancelled() and self._path(ticket, "json").exists():
            moved.clear()
            ahead = self._ahead_of(ticket)
            if len(ahead) < ticket.capacity:
                if self._mark_running(ticket):
                    return
                break

            if place != len(ahead):
                place = len(ahead)
                running = one_line(ahead[0].command, 80)
                waiting(f"Waiting in lane {ticket.queue_name} behind {place}; running: {running}")

            # While all of these live, there is no room for this ticket.
            for other in ahead[-ticket.capacity :]:
                if other.id not in watched:
                    watched.add(other.id)
                    threading.Thread(target=watch, args=(other,), daemon=True).start()
            moved.wait(RECHECK_SECONDS)

        raise QueueError(
            "cancelled", f"The wait in lane {ticket.queue_name} was cancelled.", "tq list"
        )

    def _ahead_of(self, ticket: Ticket) -> list[Ticket]:
        """Return the living tickets that came before this one in its lane."""
        in_lane = [each for each in self._all() if each.queue_name == ticket.queue_name]
        return self._living([each for each in in_lane if each.id < ticket.id])

    def _mark_running(self, ticket: Ticket) -> bool:
        """Record that the ticket's turn has come. Return False if it has been cleared meanwhile."""
        with self._exclusive():
            if not self._path(ticket, "json").exists():
                return False
            ticket.status = "running"
            ticket.updated_at = time.time()
            files.write_record(self._path(ticket, "json"), ticket)
            return True

    def _living(self, tickets: list[Ticket]) -> list[Ticket]:
        """Return the tickets whose holders live. Remove the others, and end their commands."""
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
        """Return the tickets of all lanes in order, including those of dead holders."""
        found = (files.read_record(path, Ticket) for path in self._tickets.glob("[0-9]*.json"))
        return sorted(filter(None, found), key=lambda ticket: ticket.id)

    def _view(self, ticket: Ticket) -> dict[str, Any]:
        """Return a ticket as it is listed for users."""
        job = files.read_record(self._path(ticket, "job"), processes.Job)
        return {
            "id": ticket.id,
            "queue_name": ticket.queue_name,
            "status": ticket.status,
            "command": ticket.command,
            "pid": ticket.pid,
            "child_pid": job.pid if job else None,
            "created_at": format_time(ticket.created_at),
            "updated_at": format_time(ticket.updated_at),
        }

    def _is_alive(self, ticket: Ticket) -> bool:
        return is_locked(self._path(ticket, "lock"))

    def _remove(self, ticket: Ticket) -> None:
        for kind in ("json", "job", "lock"):
            self._path(ticket, kind).unlink(missing_ok=True)

    def _path(self, ticket: Ticket, kind: str) -> Path:
        return self._tickets / f"{ticket.id}.{kind}"

    def _exclusive(self) -> AbstractContextManager[None]:
        """Return the lock under which tickets are added, started or cancelled."""
        return locked(files.private_folder(self._tickets).with_name("lock"))

    def _log(self, ticket: Ticket, event: str, **details: Any) -> None:
        """Add an event about this ticket to the lanes' history."""
        self.events.add(
            event,
            task_id=ticket.id,
            queue_name=ticket.queue_name,
            command=ticket.command,
            **details,
        )
