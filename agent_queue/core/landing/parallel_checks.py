"""Decides how many checks `parallel_checks: auto` runs at once, and how long each is given."""

from typing import NamedTuple

from msgspec import Struct

MOST = 16
LEAST_CORES = 1 / MOST
WORTH_SECONDS = 2  # A quicker check costs less than the worktrees for its copies.
COLLISION_SECONDS = 86400  # Checks that have affected each other run one at a time for so long.
OVERDUE_FACTOR = 4
LEAST_PATIENCE = 10


class Use(Struct):
    """This is what has been seen of one check on this machine."""

    seconds: float = 0  # the usual time of its steps, where they pass
    busy_seconds: float = 0  # of the last run whose cores were measured
    cores: float = 1
    memory: float = 0  # of its largest process, in bytes
    collided_at: float = 0


class Room(NamedTuple):
    cores: int
    free_memory: float


def may_widen(use: Use, now: float) -> bool:
    """Return whether the check is slow enough to be worth copies, and they have done no harm."""
    return use.busy_seconds >= WORTH_SECONDS and not has_collided(use, now)


def has_collided(use: Use, now: float) -> bool:
    """Return whether copies of the check have recently affected each other."""
    return now - use.collided_at < COLLISION_SECONDS


def fitting(use: Use, room: Room) -> int:
    """Return how many copies of the check fit.

    All cores count, since the load of agents comes in short bursts.
    """
    width = min(MOST, round(room.cores / max(use.cores, LEAST_CORES)))
    if use.memory:
        width = min(width, int(room.free_memory / (2 * use.memory)))
    return max(1, width)


def usual_seconds(before: float, seconds: float) -> float:
    """Return a check's usual time, updated with that of one more run.

    It rises at once and falls slowly, since a run that was served from a cache says little about
    the next.
    """
    return max(seconds, 0.8 * before + 0.2 * seconds)


def patience(use: Use, times_overdue: int) -> float | None:
    """Return after how long a step is taken to hang, and is tried again.

    That is unknown until the check has passed.
    """
    if not use.seconds:
        return None
    first_try = max(LEAST_PATIENCE, OVERDUE_FACTOR * use.seconds)
    return first_try * float(OVERDUE_FACTOR) ** times_overdue
