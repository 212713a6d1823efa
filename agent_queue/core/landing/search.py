"""Searches a red stack for its bad branches, with only what failed.

A prefix is the first so many branches of the stack. Each failed test is searched for by bisection,
and tests share a run for as long as their searches agree. A search only points: `blame.py` decides.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from agent_queue.core.checks.focus import Focus
from agent_queue.core.landing.jobs import Job, Run, Stack

# The longest prefix that is known to pass, and the shortest that is known to fail.
Interval = tuple[int, int]


@dataclass
class Search:
    """One search. It runs the whole stack first, then the bare target, and then prefixes."""

    red: Run  # the run that failed
    focus: Focus
    repeated: frozenset[str] | None = None  # what has failed again on the whole stack
    on_target: frozenset[str] | None = None  # what fails without any of the branches
    intervals: dict[str, Interval] = field(default_factory=dict)  # for each traced part

    @property
    def stack(self) -> Stack:
        return self.red.job.members

    def next_job(self) -> Job | None:
        """Return the next run, or None when the search is over."""
        if self.repeated is None:
            return Job("search", self.stack, self.focus)
        if self.repeated and self.on_target is None:
            return Job("search", (), self.focus.limited_to(self.repeated))
        for (passes, fails), parts in sorted(self._parts_by_interval().items()):
            if fails - passes > 1:
                middle = (passes + fails) // 2
                return Job("search", self.stack[:middle], self.focus.limited_to(parts))
        return None

    def record(self, job: Job, failing: Collection[str]) -> None:
        """Take in what failed in the run that `next_job` asked for."""
        assert job.focus is not None
        if self.repeated is None:
            self.repeated = frozenset(failing)
        elif self.on_target is None:
            self.on_target = frozenset(failing)
            self.intervals = dict.fromkeys(self.repeated - self.on_target, (0, len(self.stack)))
        else:
            for part in job.focus.parts:
                passes, fails = self.intervals[part]
                if part in failing:
                    self.intervals[part] = (passes, len(job.members))
                else:
                    self.intervals[part] = (len(job.members), fails)

    def culprits(self) -> dict[int, Focus]:
        """Return each branch with which something begins to fail, and what does."""
        culprits = {}
        for (_, fails), parts in self._parts_by_interval().items():
            culprits[self.stack[fails - 1]] = self.focus.limited_to(parts)
        return culprits

    def _parts_by_interval(self) -> dict[Interval, set[str]]:
        parts = defaultdict(set)
        for part, interval in self.intervals.items():
            parts[interval].add(part)
        return parts
