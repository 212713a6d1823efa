"""Keeps count of flaky tests, which have both failed and passed on one commit."""

from collections.abc import Collection

from agent_queue.core.model.report import TestId
from agent_queue.core.queue import Queue

KEPT = 200


def record(queue: Queue, tests: Collection[TestId]) -> None:
    """Count one more flake for each test. Those quiet for the longest are forgotten first."""
    if not tests:
        return
    counts = dict(queue.ledger.flaky_tests)
    for test in sorted(tests):
        counts[test] = counts.pop(test, 0) + 1
    queue.ledger.flaky_tests = dict(list(counts.items())[-KEPT:])


def worst_first(queue: Queue) -> list[tuple[TestId, int]]:
    """Return each flaky test with its count of flakes, the highest first."""
    return sorted(queue.ledger.flaky_tests.items(), key=lambda item: (-item[1], item[0]))
