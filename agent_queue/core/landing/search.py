"""Searches a red stack for its bad branches, with only what failed.

A prefix is the first so many branches of the stack. Each failed test is searched for by bisection,
and each run answers for all of them. A search only points: `blame.py` decides.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

from agent_queue.core.checks.focus import Focus
from agent_queue.core.landing.jobs import Run, Stack


@dataclass
class Search:
    red: Run  # the run that failed
    focus: Focus
    failing: dict[int, frozenset[str]] = field(default_factory=dict)  # on each prefix that has run

    @property
    def stack(self) -> Stack:
        return self.red.job.members

    @property
    def traceable(self) -> frozenset[str]:
        """Return what fails again on the whole stack, and does not on the bare target."""
        return self.failing[len(self.stack)] - self.failing.get(0, frozenset())

    def next_prefix(self) -> int | None:
        """Return how many branches to run next, or None when the search is over.

        The whole stack comes first, then the bare target, and then the middle of each open
        interval.
        """
        if len(self.stack) not in self.failing:
            return len(self.stack)
        if not self.traceable:
            return None
        if 0 not in self.failing:
            return 0
        for passes, fails in sorted(self._intervals()):
            if fails - passes > 1:
                return (passes + fails) // 2
        return None

    def culprits(self) -> dict[int, Focus]:
        """Return each branch with which something begins to fail, and what does."""
        return {
            self.stack[fails - 1]: self.focus.limited_to(parts)
            for (_, fails), parts in self._intervals().items()
        }

    def _intervals(self) -> dict[tuple[int, int], set[str]]:
        """Return the parts by the two prefixes between which they first fail."""
        intervals = defaultdict(set)
        remaining = set(self.traceable)
        for passes, fails in pairwise(sorted(self.failing)):
            for part in remaining & self.failing[fails]:
                intervals[passes, fails].add(part)
                remaining.remove(part)
        return intervals
