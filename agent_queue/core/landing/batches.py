"""The merge train's plan: how many branches share a check, and which prefix of them to check next."""

from collections.abc import Sequence
from typing import NamedTuple

from agent_queue.core.landing import requests
from agent_queue.core.model import Landing
from agent_queue.core.queue import Queue

WINDOW = 40


def batch_size(recent_failures: Sequence[bool], limit: int) -> int:
    """The size that passes about half the time, which is when a check tells us most."""
    # The constants are a prior: a new project starts large, and one early failure does not end batching.
    failure_rate = (sum(recent_failures) + 0.3) / (len(recent_failures) + 12)
    return max(1, min(limit, round(0.7 / failure_rate)))


def next_batch(queue: Queue, clone: str, limit: int) -> list[Landing]:
    waiting = requests.landable_from(queue, clone)
    judged = [each for each in queue.ledger.landings.values() if each.status in ("merged", "check_failed")]
    judged.sort(key=lambda each: each.id)
    size = batch_size([each.status == "check_failed" for each in judged[-WINDOW:]], limit)
    return [each for each in waiting if each.route == waiting[0].route][:size]


class Search(NamedTuple):
    """What is known about the prefixes of a stack of `size` branches."""

    size: int
    green: int = 0  # the longest prefix that passed
    red: int | None = None  # the shortest that failed

    def next_prefix(self) -> int | None:
        if self.red is None:
            return self.size if self.green < self.size else None
        return (self.green + self.red) // 2 if self.red - self.green > 1 else None

    def after(self, prefix: int, passed: bool) -> "Search":
        return self._replace(green=prefix) if passed else self._replace(red=prefix)
