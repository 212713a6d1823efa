"""The merge train with checks side by side. It takes in new branches as they come, and does what the planner says."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from agent_queue.core import attempt_blame
from agent_queue.core.checks.results import CheckResult
from agent_queue.core.gate import evidence
from agent_queue.core.landing import batch_sizing, parallel_planner, progress, width
from agent_queue.core.landing import line as lines
from agent_queue.core.landing.parallel_planner import Plan, Publish, Refuse, Start
from agent_queue.core.model.check import Check, Result
from agent_queue.core.model.landing import Landing
from agent_queue.core.queue import Queue
from agent_queue.git.candidate import Conflict
from agent_queue.git.worktree import Worktree
from agent_queue.service import detached_processes, logs, vetting
from agent_queue.service.checks import capacity
from agent_queue.service.checks.judge import Judge
from agent_queue.service.landing.candidates import Stacked
from agent_queue.service.landing.check_pool import CheckPool
from agent_queue.service.landing.stacker import Stacker
from agent_queue.service.landing.stopwatch import Stopwatch
from agent_queue.service.landing.track import Track
from agent_queue.service.project.context import Project
from agent_queue.system import error_log

LOOK_SECONDS = 0.1
RESIZE_SECONDS = 60


class Run(NamedTuple):
    """What a trial is made of."""

    stack: list[Stacked]
    log: Path
    stopwatch: Stopwatch
    began: float
    outcomes: list[CheckResult]  # it gets one from the thread that runs it


class Unusual(Exception):
    """Something has come up that only the train with one check deals with."""


class ParallelTrain:
    def __init__(self, project: Project, first: Landing, size: int) -> None:
        self.project = project
        self.track = Track(project, first.request)
        self.line = lines.Line()
        self._route_asked_for = first.request.route
        self._size = size
        self._landings: dict[int, Landing] = {}
        self._runs: dict[int, Run] = {}
        self._check = first.request.route.check or Check()
        self._longest_pass = 0.0
        self._flakes = 0
        self._resized_at = time.monotonic()

    def run(self) -> bool:
        """False if the next round should have one check at a time, which also tells callers of any error."""
        try:
            self.track.place()
            self.tip = self.track.base()
            with closing(CheckPool(self.project, self.track.route, self._size)) as self.pool:
                self.stacker = Stacker(self.project, self.track.route, self.tip)
                with closing(self.stacker):
                    while self._turn():
                        self.pool.news.wait(LOOK_SECONDS)
            return True
        except Unusual:
            return False
        except Exception as error:
            error_log.caught(error, "checks side by side")
            return False
        finally:
            self.project.store.update(lambda queue: progress.end_round(queue, list(self._landings)))

    def _turn(self) -> bool:
        self.pool.news.clear()
        queue = self.project.store.read()
        self._take_results(queue)
        self._follow_queue(queue)
        self._resize()
        plan = Plan(self.pool.width(queue), self.project.settings.batch, self.project.settings.reruns)
        step = parallel_planner.next_step(self.line, plan)
        match step:
            case Start():
                self._start(step)
            case Publish():
                self._publish(step)
            case Refuse():
                self._refuse(step)
            case None if self.line.waiting and not self.line.running:
                raise Unusual
        self._cancel_what_is_moot()
        if step is not None:
            self.pool.news.set()  # a step takes a while, so each is planned on a fresh look
        return bool(self.line.waiting) or self.pool.news.is_set()

    def _take_results(self, queue: Queue) -> None:
        now = time.monotonic()
        for number, result in self.pool.results(queue):
            if result == "cannot_fail":
                raise Unusual
            if result == "passed":
                self._longest_pass = max(self._longest_pass, now - self._runs[number].began)
            self.line = lines.finish(self.line, number, result) if result else lines.forget(self.line, number)
        for trial in self.line.running:
            if parallel_planner.is_overdue(trial, now - self._runs[trial.number].began, self._longest_pass):
                self.line = lines.cut_short(self.line, trial.number)

    def _cancel_what_is_moot(self) -> None:
        self.pool.keep_only({trial.number for trial in self.line.running})
        self._runs = {trial.number: self._runs[trial.number] for trial in self.line.trials}

    def _resize(self) -> None:
        if time.monotonic() - self._resized_at > RESIZE_SECONDS:
            self.pool.size = capacity.proved(self.project, self.track.route, self.pool.running_here)
            self._resized_at = time.monotonic()

    def _follow_queue(self, queue: Queue) -> None:
        still_open = {landing.id for landing in progress.still_open(queue, self.line.waiting)}
        for member in set(self.line.waiting) - still_open:
            self._drop(member)
        room = max(self.project.settings.batch, 4 * self.pool.size) - len(self.line.waiting)
        joiners = batch_sizing.joiners(queue, self.project.clone, self._route_asked_for, self.line.waiting)
        if joiners[: max(0, room)]:
            self._admit(joiners[:room])
        self.line = self.line._replace(was_troubled=any(batch_sizing.recent_failures(queue)))

    def _admit(self, landings: Sequence[Landing]) -> None:
        self._landings |= {landing.id: landing for landing in landings}
        if not all(map(self.stacker.is_known_base, {landing.request.since for landing in landings})):
            self._follow_target()  # they may need what someone else has pushed
        fresh = self.track.not_yet_landed(landings, self.tip)
        for landing in landings:
            if landing not in fresh:
                del self._landings[landing.id]
        self.line = lines.admit(self.line, [landing.id for landing in fresh], self._that_may_clash(fresh))

    def _that_may_clash(self, landings: Iterable[Landing]) -> list[int]:
        queue, most = self.project.store.read(), self.project.settings.max_attempts
        return [each.id for each in landings if attempt_blame.is_worth_a_further_check(queue, each.request, most)]

    def _follow_target(self) -> bool:
        """Go on from its newest tip. True if it had moved."""
        tip = self.track.base()
        if tip == self.tip:
            return False
        self.tip, self.line = tip, lines.lose_target(self.line)
        self.stacker.move_to(tip)
        return True

    def _drop(self, member: int) -> None:
        self.line = lines.drop(self.line, member)
        del self._landings[member]

    def _start(self, step: Start) -> None:
        stopwatch, base = Stopwatch(self.project.store.read().now), self.tip
        with stopwatch.timing("rebase"):
            stack = self._stack(step.members) if step.purpose in ("lead", "screen") else []
        if stack is None:
            return
        number, last = self.line.last_number + 1, self._landings[step.members[-1]] if step.members else None
        log = logs.new_path(
            self.project, f"check-{last.id if last else 0}-{number}", last.request.task if last else None
        )
        run = self._runs[number] = Run(stack, log, stopwatch, time.monotonic(), [])

        retired = evidence.retired_by(each.landing.request for each in stack)

        def work(judge: Judge) -> Result:
            with stopwatch.timing("check"):
                if last is None:
                    return "passed" if self.track.target_is_green(judge, base, self._check) else "failed"
                if not stack:
                    return judge.checker.run(last.request.head, log, self._check).result
                run.outcomes.append(judge.candidate(base, stack[-1].candidate.commit, log, retired))
            result = run.outcomes[-1].result
            if result != "passed" and judge.failed_check != self._check:  # what we know of the target is of our own
                raise Unusual
            return result

        is_elsewhere = step.may_go_elsewhere and self.pool.start_elsewhere(
            number, base, stack[-1].candidate.commit, retired
        )
        if not is_elsewhere:
            self.pool.start(number, base, work)
        self.line = lines.begin(self.line, step.purpose, step.members, is_elsewhere)

    def _stack(self, members: Sequence[int]) -> list[Stacked] | None:
        """None if one of them conflicts. The planner is then asked again."""
        stack: list[Stacked] = []
        for landing in map(self._landings.__getitem__, members):
            try:
                stack.append(self.stacker.on(stack, landing))
            except Conflict:
                self._settle_conflict(landing)
                return None
        return stack

    def _settle_conflict(self, landing: Landing) -> None:
        try:
            self.stacker.on([], landing)
            self.line = self.line._replace(deferred=self.line.deferred | {landing.id})
        except Conflict as conflict:
            if self._follow_target():
                return
            self.track.stopwatch = Stopwatch(self.project.store.read().now)
            self.track.refuse_conflict(landing, self.tip, conflict)
            self._drop(landing.id)

    def _publish(self, step: Publish) -> None:
        members = step.trial.members
        run = self._runs[step.trial.number]
        self.track.stopwatch = run.stopwatch
        green = run.stack[-len(members) :]  # those below have landed since
        with self._place_for_pushing(green[-1].candidate.commit) as tree:
            was_published = self.track.publish(green, tree, step.flaky)
        if not was_published:
            self._recover(members)
            return
        detached_processes.LANDER.note_progress(self.project)
        self.tip, self.line = green[-1].candidate.commit, lines.land(self.line, members)
        self.stacker.move_to(self.tip)
        for member in members:
            del self._landings[member]
        self._flakes += bool(step.flaky)
        if self._flakes >= width.MOST_FLAKES and self.project.settings.parallel_checks == "auto" and self.pool.size > 1:
            capacity.keep_to_one(self.project, self.track.route)
            raise Unusual

    def _recover(self, members: Sequence[int]) -> None:
        """The target has moved, or one of them was withdrawn. What was learnt of the others still holds."""
        if self.track.pull:  # it may have ended
            raise Unusual
        self._follow_target()
        self.line = lines.lose_target(self.line)
        tried = progress.still_open(self.project.store.read(), members)
        fresh = {landing.id for landing in self.track.not_yet_landed(tried, self.tip)}
        for member in set(members) - fresh:
            self._drop(member)

    @contextmanager
    def _place_for_pushing(self, commit: str) -> Iterator[Worktree]:
        if not self.stacker.tree.has_hook("pre-push"):
            yield self.stacker.tree
            return
        with vetting.place_for_hooks(self.project, commit, self.track.route) as tree:
            yield tree

    def _refuse(self, step: Refuse) -> None:
        run = self._runs[step.trial.number]
        self.track.stopwatch = run.stopwatch
        if self._follow_target():  # someone may have mended it
            return
        seen = run.outcomes[-1] if run.outcomes else None
        self.track.blame(self._landings[step.member], step.culprit, self.tip, run.log, self._check, seen)
        self._drop(step.member)
        if step.culprit == "clash":  # then others are likely to
            self.line = lines.admit(self.line, (), self._that_may_clash(self._landings.values()))
