"""How long each step of a landing took."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from agent_queue.core.model.landing import Landing


class Stopwatch:
    def __init__(self, began: float) -> None:
        self._began = began  # by the queue's clock
        self._milliseconds: Counter[str] = Counter()

    @contextmanager
    def timing(self, step: str) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        finally:
            self._milliseconds[step] += round((time.monotonic() - began) * 1000)

    def seconds(self, landing: Landing) -> dict[str, float]:
        steps = {step: milliseconds / 1000 for step, milliseconds in self._milliseconds.items()}
        return {"wait": round(max(0, self._began - landing.requested_at), 3)} | steps
