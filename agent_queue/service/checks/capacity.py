"""Measures what a check costs on this machine, and applies `parallel_checks` to that."""

import resource
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import psutil

from agent_queue.core.landing import parallel_checks
from agent_queue.core.landing.parallel_checks import Room, Use
from agent_queue.core.model.landing import Route
from agent_queue.system import files, platform
from agent_queue.system.locks import locked
from agent_queue.system.settings import Settings

LEAST_FOR_THE_GATE = 2


class Width(NamedTuple):
    """This is how many of the train's checks run at once on this machine, and why."""

    here: int | None  # None means one at a time, on all machines together.
    reason: str


def use_of(folder: Path, route: Route) -> Use:
    """Return what has been seen of the route's check: its time, its cores and its memory."""
    return _all_uses(folder).get(route.command, Use())


def _all_uses(folder: Path) -> dict[str, Use]:
    return files.read_record(_path(folder), dict[str, Use]) or {}


def _path(folder: Path) -> Path:
    return folder / "check-use.json"


@contextmanager
def _changing(folder: Path, route: Route) -> Iterator[Use]:
    """Yield the check's record under a lock, and store it afterwards."""
    with locked(folder / "check-use.lock"):
        uses = _all_uses(folder)
        yield uses.setdefault(route.command, Use())
        files.write_record(_path(folder), uses)


def note_pass(folder: Path, route: Route, seconds: float) -> None:
    """Let the time of a check that has passed count towards its usual time."""
    with _changing(folder, route) as use:
        use.seconds = parallel_checks.usual_seconds(use.seconds, seconds)


def note_collision(folder: Path, route: Route) -> None:
    """Note that copies of the check have affected each other, so they now run one by one."""
    with _changing(folder, route) as use:
        use.collided_at = time.time()


@contextmanager
def measured(folder: Path, route: Route) -> Iterator[None]:
    """Measure the cores and the memory of a check that runs by itself."""
    began = time.monotonic()
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    yield
    seconds = time.monotonic() - began
    after = resource.getrusage(resource.RUSAGE_CHILDREN)

    with _changing(folder, route) as use:
        if seconds < min(
            parallel_checks.WORTH_SECONDS, use.seconds
        ):  # One that failed at once says little.
            return
        use.busy_seconds = seconds
        use.cores = (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) / seconds
        use.memory = platform.peak_bytes(after)


def are_independent(settings: Settings) -> bool:
    """Return whether the user has said, by giving a number, that checks may run side by side."""
    chosen = settings.parallel_checks
    return chosen != "auto" and chosen > 1


def for_the_train(folder: Path, settings: Settings, route: Route) -> Width:
    """Return how many of the merge train's checks may run here at once, with the reason."""
    chosen = settings.parallel_checks
    if chosen == 1:
        return Width(None, "`parallel_checks` says so")
    if chosen != "auto":
        return Width(chosen, "`parallel_checks` says so")

    use = use_of(folder, route)
    now = time.time()
    if not parallel_checks.may_widen(use, now):
        if parallel_checks.has_collided(use, now):
            return Width(None, "copies of the check have affected each other within a day")
        return Width(None, "the check has not been seen to take long enough to be worth copies")
    if settings.check_lane:
        return Width(1, "`check_lane` is set")
    return Width(
        parallel_checks.fitting(use, _room()), "so many fit in the cores and the free memory"
    )


def for_the_gate(folder: Path, settings: Settings, route: Route) -> int:
    """Return how many changes may have their tests run at once.

    Each needs a worktree, with its own install.
    """
    chosen = settings.parallel_checks
    if chosen != "auto":
        return chosen
    use = use_of(folder, route)
    if parallel_checks.has_collided(use, time.time()):
        return 1
    return max(LEAST_FOR_THE_GATE, parallel_checks.fitting(use, _room()))


def _room() -> Room:
    return Room(platform.usable_cores(), psutil.virtual_memory().available)
