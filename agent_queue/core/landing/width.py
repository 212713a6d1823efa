"""How many checks `parallel_checks: auto` runs at once."""

from typing import NamedTuple

from msgspec import Struct

MOST = 16
LEAST_CORES = 0.25  # a check that only waits still costs its checkout, and may keep a daemon busy
WORTH_SECONDS = 2
WORTH_WAITING = 4
MOST_FLAKES = 2  # in one train, after which they are taken for collisions between checks


class Use(Struct):
    """What has been seen of one check on this machine."""

    seconds: float = 0
    cores: float = 1
    memory: float = 0  # of its largest process, in bytes
    together: int = 1  # so many copies have passed at once
    is_at_limit: bool = False  # and more have not


class Room(NamedTuple):
    idle_cores: float
    free_memory: float


def is_worth_it(use: Use, waiting: int, recent_failures: int) -> bool:
    """The first time costs an install and a trial for each further check, which one bad branch does not repay."""
    enough_failures = 1 if use.together > 1 else 2
    return recent_failures >= enough_failures and waiting >= WORTH_WAITING and use.seconds >= WORTH_SECONDS


def fitting(use: Use, room: Room) -> int:
    by_cores = room.idle_cores / max(use.cores, LEAST_CORES)
    by_memory = room.free_memory / (2 * use.memory) if use.memory else MOST
    return max(1, min(MOST, round(by_cores), int(by_memory)))


def next_to_try(use: Use, wanted: int) -> int | None:
    """It doubles, since each copy costs an install that is wasted if they collide."""
    return None if use.is_at_limit or use.together >= wanted else min(wanted, 2 * use.together)
