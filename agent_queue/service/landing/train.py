"""One round of the merge train, with one check at a time. It stacks a batch, and then does what the planner says."""

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from agent_queue.core import attempt_blame
from agent_queue.core.checks.results import CheckResult
from agent_queue.core.gate import evidence
from agent_queue.core.landing import bisect_planner, progress, verdicts
from agent_queue.core.landing.bisect_planner import (
    Check,
    CheckAlone,
    CheckTarget,
    Publish,
    Refuse,
    Round,
    TargetVerdict,
)
from agent_queue.core.model.check import Result
from agent_queue.core.model.landing import Landing
from agent_queue.git.candidate import Builder, Conflict
from agent_queue.git.worktree import Worktree
from agent_queue.service import logs
from agent_queue.service.checks import capacity, checker
from agent_queue.service.checks.checker import Cancelled
from agent_queue.service.checks.judge import Judge
from agent_queue.service.landing import candidates
from agent_queue.service.landing.candidates import Stacked
from agent_queue.service.landing.track import Track
from agent_queue.service.project.context import Project
from agent_queue.system import error_log

WITHDRAWAL_SECONDS = 1  # how often a running check looks whether it has become moot


class Train:
    def __init__(self, project: Project, batch: Sequence[Landing]) -> None:
        self.project = project
        self.batch = batch
        self.ids = [landing.id for landing in batch]
        self.track = Track(project, batch[0].request)
        self._timing = self.track.stopwatch.timing
        self._under_test: list[int] = []
        self._next_look = 0.0
        self._outcomes: dict[int, CheckResult] = {}  # by the landing at the top of what was checked

    def run(self) -> None:
        """The round's one error boundary."""
        track = self.track
        try:
            self.project.store.update(lambda queue: progress.begin_checking(queue, self.ids))
            track.place()
            base = track.base()
            with suppress(Cancelled), checker.opened(self.project, track.route, base, self._is_moot) as opened:
                fresh = track.not_yet_landed(self.batch, base)
                with self._timing("rebase"):
                    stack = self._stack(opened.tree, base, fresh)
                self._follow_plan(stack, opened.tree, Judge(opened) if track.route.check else None)
        except Exception as error:
            track.give_up(self.batch, error_log.caught(error, "a round of the merge train"))
        self.project.store.update(lambda queue: progress.end_round(queue, self.ids))

    def _stack(self, tree: Worktree, base: str, landings: list[Landing]) -> list[Stacked]:
        queue = self.project.store.read()
        tree.reset(base)
        builder = Builder(tree)
        stack: list[Stacked] = []
        for landing in landings:
            tip = stack[-1].candidate.commit if stack else base
            try:
                stack.append(Stacked(landing, candidates.build(self.project, queue, builder, tip, landing, stack)))
            except Conflict as conflict:
                # It may conflict only with a branch that will be refused, so it is judged in a later round.
                if not stack:
                    self.track.refuse_conflict(landing, base, conflict)
            except Exception as error:
                self.track.give_up([landing], error_log.caught(error, f"stacking {landing.request.branch}"))
        return stack

    def _round(self, stack: list[Stacked]) -> Round:
        queue, check = self.project.store.read(), self.track.route.command
        behind = {
            prefix: landing.request.since or ""
            for prefix, (landing, candidate) in enumerate(stack, 1)
            if attempt_blame.may_clash(landing.request) and landing.request.since != candidate.base
        }
        on_green = (prefix for prefix, since in behind.items() if verdicts.has_passed(queue, since, check))
        return Round(
            len(stack), self.project.settings.reruns, behind=frozenset(behind), began_on_green=frozenset(on_green)
        )

    def _follow_plan(self, stack: list[Stacked], tree: Worktree, judge: Judge | None) -> None:
        known = self._round(stack)
        while (step := bisect_planner.next_step(known)) is not None:
            base = stack[known.published].candidate.base
            match step:
                case Check(prefix):
                    result = self._check(judge, base, stack[known.published : prefix]) if judge else "passed"
                    known = known._replace(results=(*known.results, (prefix, result)))
                case Publish(prefix, flaky):
                    if not self.track.publish(stack[known.published : prefix], tree, self.ids if flaky else ()):
                        return
                    self._under_test = []
                    known = known._replace(published=prefix)
                case CheckTarget(whether_it_can_fail):
                    assert judge is not None
                    known = known._replace(target=self._check_target(judge, base, whether_it_can_fail))
                case CheckAlone(prefix):
                    assert judge is not None
                    known = known._replace(alone=self._check_alone(judge, stack[prefix - 1].landing))
                case Refuse(prefix, culprit):
                    assert judge is not None
                    suspect = stack[prefix - 1].landing
                    seen = self._outcomes.get(suspect.id)
                    self.track.blame(suspect, culprit, base, self._log(suspect), judge.failed_check, seen)
                    return

    def _check(self, judge: Judge, base: str, stacked: list[Stacked]) -> Result:
        self._under_test = [each.landing.id for each in stacked]
        top, retired = stacked[-1], evidence.retired_by(each.landing.request for each in stacked)
        with self._timing("check"), capacity.measured(self.project, self.track.route):
            outcome = judge.candidate(base, top.candidate.commit, self._log(top.landing), retired)
        self._outcomes[top.landing.id] = outcome
        return outcome.result

    def _check_alone(self, judge: Judge, landing: Landing) -> Result:
        log = logs.new_path(self.project, f"check-alone-{landing.id}")
        with self._timing("check"):
            return judge.checker.run(landing.request.head, log, judge.failed_check).result

    def _is_moot(self) -> bool:
        """A commit that holds a withdrawn branch can never land."""
        if time.monotonic() >= self._next_look:
            if len(progress.still_open(self.project.store.read(), self._under_test)) < len(self._under_test):
                return True
            self._next_look = time.monotonic() + WITHDRAWAL_SECONDS
        return False

    def _check_target(self, judge: Judge, base: str, whether_it_can_fail: bool) -> TargetVerdict:
        if self.batch[0].request.is_update:  # a red target is no fault of each pull request
            base = self.project.repository.tip(self.track.destination)
        with self._timing("check"):
            if whether_it_can_fail:
                return "green" if judge.target_can_fail(base) else "cannot_fail"
            return "green" if self.track.target_is_green(judge, base, judge.failed_check) else "red"

    def _log(self, landing: Landing) -> Path:
        return logs.new_path(self.project, f"check-{landing.id}", landing.request.task)
