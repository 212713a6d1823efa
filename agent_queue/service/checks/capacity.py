"""What a check costs on this machine, and so how many copies of it run at once."""

import os
import resource
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from agent_queue.core.landing import width
from agent_queue.core.landing.width import Room, Use
from agent_queue.core.model.landing import Route
from agent_queue.service.project.context import Project
from agent_queue.system import files
from agent_queue.system.locks import locked

LEAST_FOR_THE_GATE = 2


def use_of(project: Project, route: Route) -> Use:
    return _all_uses(project).get(route.command, Use())


def _all_uses(project: Project) -> dict[str, Use]:
    return files.read_record(_path(project), dict[str, Use]) or {}


def _path(project: Project) -> Path:
    return project.folder / "check-use.json"


@contextmanager
def _changing(project: Project, route: Route) -> Iterator[Use]:
    with locked(project.folder / "check-use.lock"):
        uses = _all_uses(project)
        yield uses.setdefault(route.command, Use())
        files.write_record(_path(project), uses)


def note_pass(project: Project, route: Route, seconds: float) -> None:
    with _changing(project, route) as use:
        use.seconds = width.usual_seconds(use.seconds, seconds)


def note_collision(project: Project, route: Route) -> None:
    with _changing(project, route) as use:
        use.collided_at = time.time()


@contextmanager
def measured(project: Project, route: Route) -> Iterator[None]:
    """Measure the cores and the memory of a check that runs by itself."""
    began, before = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
    yield
    seconds, after = time.monotonic() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    with _changing(project, route) as use:
        if seconds < min(width.WORTH_SECONDS, use.seconds):  # One that failed at once says little.
            return
        use.busy_seconds = seconds
        use.cores = (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) / seconds
        use.memory = after.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def are_independent(project: Project) -> bool:
    """Return whether the user has said, by giving a number, that checks may run beside each other."""
    chosen = project.settings.parallel_checks
    return chosen != "auto" and chosen > 1


def for_the_train(project: Project, route: Route) -> int | None:
    """Return how many checks run here at once. None means one at a time, on all machines together."""
    chosen, use = project.settings.parallel_checks, use_of(project, route)
    if chosen == 1:
        return None
    if chosen != "auto":
        return chosen
    if not width.may_widen(use, time.time()):
        return None
    if project.settings.check_lane:
        return 1
    return width.fitting(use, _room())


def for_the_gate(project: Project, route: Route) -> int:
    """Return how many changes may have their tests run at once. Each needs a worktree, with its own install."""
    chosen, use = project.settings.parallel_checks, use_of(project, route)
    if chosen != "auto":
        return chosen
    if width.has_collided(use, time.time()):
        return 1
    return max(LEAST_FOR_THE_GATE, width.fitting(use, _room()))


def _room() -> Room:
    cores = os.cpu_count() or 1
    if sys.platform == "linux":
        cores = len(os.sched_getaffinity(0))
    return Room(cores, psutil.virtual_memory().available)
