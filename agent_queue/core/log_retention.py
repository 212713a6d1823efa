"""Which logs are deleted when there are too many."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

MOST = 400
KEPT = 300  # The gap makes pruning rare, so that it may read the queue.
ALWAYS_KEPT = 50  # The newest may still be written to, or be about to be quoted.


class Log(NamedTuple):
    name: str
    task: int | None


def to_delete(newest_first: Sequence[Log], unfinished: Collection[int]) -> list[Log]:
    """Return the logs that must go for `KEPT` to be left.

    Those of unfinished tasks are kept before others. Each such task's last log comes before any
    task's last but one, so that a task with many logs cannot push another's out.
    """
    seen: Counter[int | None] = Counter()
    needed = []
    others = []
    for log in newest_first[ALWAYS_KEPT:]:
        if log.task in unfinished:
            seen[log.task] += 1
            needed.append((seen[log.task], log))
        else:
            others.append(log)

    needed.sort(key=lambda pair: pair[0])
    ranked = [log for _, log in needed] + others
    return ranked[KEPT - ALWAYS_KEPT :]
