"""Telling an agent that has hung from one that waits for something."""

import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from agent_queue.lanes.line import Lanes
from agent_queue.system.processes import Job

BUSY_SHARE = 0.2  # of one core; an idle CLI uses far less


class Silence:
    """Times how long an agent has printed nothing, and decides when it has hung."""

    def __init__(self, limit: float, is_in_tool: Callable[[], bool]) -> None:
        self.job = Job.new()
        self.was_too_long = False
        self._limit = limit
        self._is_in_tool = is_in_tool
        self._since = time.monotonic()
        self._halfway: dict[int, float] | None = None  # each process's time on a processor

    def broken(self) -> None:
        """Start timing afresh, since the agent has shown a sign of life."""
        self._since = time.monotonic()
        self._halfway = None

    def is_too_long(self) -> bool:
        """Return whether the agent has been silent past the limit, with no tool or work going.

        Halfway there, it notes the processor time, by which work is told from idling.
        """
        waited = time.monotonic() - self._since
        if waited > self._limit / 2 and self._halfway is None:
            self._halfway = self._processor_seconds()
        elif waited > self._limit:
            self.was_too_long = not (self._is_in_tool() or self._has_work_going())
            self.broken()
        return self.was_too_long

    def _has_work_going(self) -> bool:
        """Return whether the agent has a build running in the background, or a place in a lane."""
        now = self._processor_seconds()
        before = self._halfway or {}
        used = sum(seconds - before.get(pid, 0) for pid, seconds in now.items())
        in_lanes = {ticket["pid"] for ticket in Lanes().listing()["tasks"]}
        return used > BUSY_SHARE * self._limit / 2 or not in_lanes.isdisjoint(now)

    def _processor_seconds(self) -> dict[int, float]:
        """Return the processor time of each of the agent's processes and its children, by pid."""
        found = {}
        for process in self.job.members():
            with suppress(psutil.Error):
                times = process.cpu_times()
                found[process.pid] = (
                    times.user + times.system + times.children_user + times.children_system
                )
        return found
