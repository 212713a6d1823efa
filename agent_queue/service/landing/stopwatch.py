"""Measures how long each step of a landing took."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from agent_queue.core.model.landing import Landing


class Stopwatch:
    """Times a whole train.

    A landing is charged with all that the train did while it held that landing.
    """

    def __init__(self, began: float) -> None:
        self._began = began  # by the queue's clock
        self._milliseconds: Counter[str] = Counter()
        self._admitted: dict[int, tuple[float, Counter[str]]] = {}

    def admit(self, landings: Iterable[Landing], now: float) -> None:
        """Start to charge these landings."""
        for landing in landings:
            self._admitted[landing.id] = (now, self._milliseconds.copy())

    @contextmanager
    def timing(self, step: str) -> Iterator[None]:
        """Add the time of the block to that of the step."""
        began = time.monotonic()
        try:
            yield
        finally:
            self._milliseconds[step] += round((time.monotonic() - began) * 1000)

    def seconds(self, landing: Landing) -> dict[str, float]:
        """Return how long the landing waited and each step took, and stop charging it."""
        admitted_at, before = self._admitted.pop(landing.id, (self._began, Counter()))
        steps = {step: (total - before[step]) / 1000 for step, total in self._milliseconds.items()}
        return {"wait": round(max(0, admitted_at - landing.requested_at), 3)} | steps
