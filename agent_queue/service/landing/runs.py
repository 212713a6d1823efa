"""Carries out one job of the merge train's planner, and keeps what a refusal would show."""

import logging
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from math import inf
from pathlib import Path

from agent_queue.core.checks import focus as focuses
from agent_queue.core.checks.focus import Focus, Parts
from agent_queue.core.checks.results import CheckResult, StepResult
from agent_queue.core.gate import evidence
from agent_queue.core.landing import parallel_checks
from agent_queue.core.landing.jobs import Observation, Run
from agent_queue.core.model.check import Check
from agent_queue.core.model.landing import Landing
from agent_queue.core.model.report import TestId
from agent_queue.service.checks import baselines, capacity
from agent_queue.service.checks.checker import Checker, Overdue
from agent_queue.service.checks.judge import Judge
from agent_queue.service.landing.candidates import Stacked
from agent_queue.service.landing.track import Track
from agent_queue.service.processes import logs

log = logging.getLogger(__name__)


class CheckRun:
    """Runs one job. `landings` are its members, and `stack` is what they become on the target."""

    def __init__(
        self, track: Track, run: Run, landings: Sequence[Landing], stack: Sequence[Stacked]
    ) -> None:
        self.track = track
        self.project = track.project
        self.run = run
        self.job = run.job
        self.stack = stack
        self.retired = evidence.retired_by(landing.request for landing in landings)
        use = capacity.use_of(self.project.folder, track.route)
        self.patience = parallel_checks.patience(use, self.job.times_overdue)
        self._first_patience = parallel_checks.patience(use, times_overdue=0)
        self.commit = self._commit(landings)
        self.log = self._log_path(landings)
        # After a failure, it is the one that failed.
        self.check = self.job.check or track.route.check or Check()
        self.failed_step: StepResult | None = None
        self.lost: Sequence[TestId] = ()

    def _commit(self, landings: Sequence[Landing]) -> str:
        """Return the commit to check: the stack's top, a branch as it is, or the bare target."""
        if self.stack:
            return self.stack[-1].candidate.commit
        if landings:
            return landings[0].request.head
        return self.track.bare_target(self.run.base)

    def _log_path(self, landings: Sequence[Landing]) -> Path:
        """Return the path of the run's log, which is a task's only if the run is about it alone.

        What a batch or a search shows may be any branch's fault. The train gives such a log to the
        tasks that it lands, or to the one that it blames.
        """
        if not landings:
            return logs.new_path(self.project, f"check-target-{self.run.number}")
        top = landings[-1]
        name = f"check-{top.id}-{self.run.number}"
        if len(landings) > 1 or self.job.purpose == "search":
            return logs.new_path(self.project, name)
        return logs.new_path(self.project, name, top.request.concerns)

    def carry_out(self, checker: Checker) -> Observation:
        """Run the job with this checker, and return what the planner is to learn from it."""
        checker.patience = self.patience
        if self.job.focus:
            return self._run_focus(checker, self.job.focus)
        judge = Judge(checker)
        try:
            if self.stack:
                return self._run_stack(judge)
            if self.job.purpose == "target" and self.run.is_trusted:
                return self._run_target(judge)
            result = checker.run(self.commit, self.log, self.check)
            return Observation("passed" if result.result == "no_tests" else result.result)
        except Overdue as overdue:
            return self._failure(overdue.result, self.check)._replace(result="overdue")

    def _run_stack(self, judge: Judge) -> Observation:
        """Run the whole check on the stack. Only a trusted run may prove or remember anything."""
        if not self.run.is_trusted:
            result = judge.screen(self.run.base, self.commit, self.log, self.retired)
        else:
            with self._measured():
                result = judge.candidate(self.run.base, self.commit, self.log, self.retired)
        if result.result == "passed":
            slowest = max((step.seconds for step in result.steps), default=0)
            return Observation("passed", was_slow=slowest > (self._first_patience or inf))

        seen = self._failure(result, judge.failed_check)
        may_be_useless = result.result == "cannot_fail" and len(self.stack) == 1
        if may_be_useless and not judge.target_can_fail(self.run.base):
            return seen._replace(result="useless_check")
        return seen

    def _measured(self) -> AbstractContextManager[None]:
        """Measure the check's cores and memory, unless other checks may run beside it."""
        if capacity.are_independent(self.project.settings):
            return nullcontext()
        return capacity.measured(self.project.folder, self.track.route)

    def _failure(self, result: CheckResult, check: Check) -> Observation:
        """Keep what a refusal would show of a failure, and return it as an observation."""
        self.check = check
        self.failed_step = result.failed
        self.lost = result.lost
        other_check = check if check != self.track.route.check else None
        focus = focuses.on_failure(check, result)
        known = baselines.of(self.project.folder, check, self.run.base)
        if focus and known:
            focus = focuses.with_unreached(focus, result, known.passed)
        return Observation(result.result, focus, check=other_check)

    def _run_target(self, judge: Judge) -> Observation:
        if self.track.target_is_green(judge, self.commit, self.check):
            return Observation("passed")
        return Observation("failed", focuses.on_failure(self.check, judge.last_on_target))

    def _run_focus(self, checker: Checker, focus: Focus) -> Observation:
        """Run only the step or the tests that failed before.

        A search goes without the builds until the bare target shows that it needs them. Blame never
        does.
        """
        self.check = focus.check
        if self.job.purpose in ("suspect", "own_base"):
            return self._try_focus(checker, focus, with_builds=True)

        seen = self._try_focus(checker, focus, self.track.needs_builds)
        if seen.result != "failed" or self.job.members or self.track.needs_builds:
            return seen
        steps_with_builds = focuses.steps_to_run(focus, with_builds=True)
        if steps_with_builds == focuses.steps_to_run(focus, with_builds=False):
            return seen

        log.info("Searches now include the build steps, since the target fails without them")
        self.track.needs_builds = True
        return self._try_focus(checker, focus, with_builds=True)

    def _try_focus(self, checker: Checker, focus: Focus, with_builds: bool) -> Observation:
        """Run the focus once, and return which of its parts failed and which passed."""
        known = baselines.of(self.project.folder, focus.check, self.run.base)
        only = focuses.selection(focus, known.passed if known else ())
        steps = focuses.steps_to_run(focus, with_builds)
        try:
            result = checker.run_part(self.commit, self.log, focus.check, steps, only)
        except Overdue as overdue:
            failing = focuses.read(focus, overdue.result).failing or focus.parts
            return Observation("overdue", parts=Parts(failing=failing))

        parts = focuses.read(focus, result)
        self.failed_step = result.steps[-1] if result.steps else None
        if parts.failing or not parts.is_reported:
            return Observation("failed", parts=parts)
        return Observation("passed", parts=parts)
