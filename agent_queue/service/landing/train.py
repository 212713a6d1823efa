"""The merge train. It takes in branches as they come, and does what the planner says."""

import time
from collections.abc import Sequence
from contextlib import ExitStack, closing

from agent_queue.core.checks.focus import Parts
from agent_queue.core.landing import batch_sizing, doubts, learning, planner, progress, verdicts
from agent_queue.core.landing.jobs import Job, Observation, Policy, Publish, Reject, Run, Start
from agent_queue.core.landing.train_state import TrainState
from agent_queue.core.model.landing import Landing
from agent_queue.core.model.ledger import CheckOffer
from agent_queue.core.queue import Queue
from agent_queue.git.candidate import Conflict
from agent_queue.service.checks import capacity
from agent_queue.service.checks.check_pool import CheckPool
from agent_queue.service.checks.turns import TrainTurn
from agent_queue.service.landing.candidates import Stacked
from agent_queue.service.landing.runs import CheckRun
from agent_queue.service.landing.stacker import Stacker
from agent_queue.service.landing.track import Failure, Track
from agent_queue.service.processes import detached_processes
from agent_queue.service.project.context import Project
from agent_queue.system import error_log

LOOK_SECONDS = 0.1
FETCH_SECONDS = 5  # A tip that is older is fetched again before a new batch is stacked on it.
LULL_SECONDS = (
    0.4  # A batch begins again with newcomers only once they have stopped coming for so long.
)


class Train:
    def __init__(self, project: Project, first: Sequence[Landing]) -> None:
        self.project = project
        self.track = Track(project, first[0].request)
        self._first = first
        self._landings: dict[int, Landing] = {}
        self._runs: dict[int, CheckRun] = {}
        self._whole_failures: dict[int, CheckRun] = {}  # by the branch that failed by itself
        self._width_here: int | None = None
        self._fetched_at = self._newcomer_at = 0.0
        self._batch_began: float | None = None
        self._newcomers = 0
        self._is_over = False

    def run(self) -> None:
        """Go on until no branch waits. This is the boundary for errors that are no single branch's."""
        first = self._first[: self._room()]
        self._landings = {landing.id: landing for landing in first}
        try:
            self.project.store.update(
                lambda queue: progress.begin_checking(queue, list(self._landings))
            )
            self.track.place()
            self.state = TrainState(self._fetch())
            with ExitStack() as held:
                self.turn = held.enter_context(closing(TrainTurn(self.project.folder)))
                self.pool = held.enter_context(closing(CheckPool(self.project, self.track.route)))
                self.stacker = held.enter_context(
                    closing(Stacker(self.project, self.track.route, self.state.tip))
                )
                self._note_if_green()
                self._admit(first)
                while self._step():
                    with self.track.stopwatch.timing("check"):
                        self.pool.news.wait(LOOK_SECONDS)
        except Exception as error:
            self.track.give_up(
                list(self._landings.values()), error_log.caught(error, "the merge train")
            )
        self.project.store.update(lambda queue: progress.end_round(queue, list(self._landings)))

    def _step(self) -> bool:
        """Take in what has happened, and do one thing. Return False when nothing is left to do."""
        self.pool.news.clear()
        queue = self.project.store.read()
        self._take_results(queue)
        self._follow_queue(queue)
        self.state.policy = self._policy(queue)
        action = planner.next_action(self.state)
        is_waiting = action is None
        match action:
            case Start():
                is_waiting = not self._start(action)
            case Publish():
                self._publish(action)
            case Reject():
                self._reject(action)
        self.pool.follow(self.state.running.keys())
        self._runs = {number: self._runs[number] for number in self.state.kept_runs}
        if not is_waiting:
            self.pool.news.set()  # An action takes a while, so the next is planned on a fresh look.
        return bool(self.state.waiting) and not self._is_over

    def _take_results(self, queue: Queue) -> None:
        for number, seen in self.pool.results(queue):
            run = self.state.running.get(number)
            if run and isinstance(seen, BaseException):
                self._take_error(run, seen)
            elif run and not isinstance(seen, BaseException):
                self._finish(number, seen)

    def _take_error(self, run: Run, error: BaseException) -> None:
        """A part of the check that breaks is replaced by whole checks, whose error is told to their own branches."""
        if run.job.focus:
            self._finish(run.number, Observation("failed", parts=Parts(is_reported=False)))
            return
        del self.state.running[run.number]
        self._give_up(
            run.job.members or list(self.state.suspects or self.state.waiting), error, "a check"
        )

    def _finish(self, number: int, seen: Observation | None) -> None:
        run, surprises = self._runs[number], self.state.surprises
        if (
            len(run.stack) == 1
            and run.failed_step
            and run.job.focus is None
            and seen
            and seen.result == "failed"
        ):
            self._whole_failures[run.job.members[0]] = run
        self._batch_began = None
        learning.finish(self.state, number, seen)
        if surprises < planner.MOST_SURPRISES <= self.state.surprises:
            capacity.note_collision(self.project, self.track.route)

    def _follow_queue(self, queue: Queue) -> None:
        still_open = {
            landing.id for landing in progress.still_open(queue, list(self.state.waiting))
        }
        for member in self.state.waiting.keys() - still_open:
            self._drop(member)
        if self.track.pull:  # The pull request may end, so each train looks for it afresh.
            return
        joiners = batch_sizing.joiners(
            queue, self.project.clone, self._first[0].request, self.state.waiting
        )
        joiners = joiners[: max(0, self._room() - len(self.state.waiting))]
        self._restart_if_outgrown(len(joiners))
        if joiners and (self.state.policy.are_independent or not self.state.running):
            self._admit(joiners)

    def _room(self) -> int:
        """Return how many branches the train holds. The others are still shown as waiting."""
        return max(2 * self.project.settings.batch, 4 * (self._width_here or 1))

    def _restart_if_outgrown(self, joiners: int) -> None:
        """Branches often come in bursts, and the first of a burst would otherwise cost the rest a whole check."""
        now, state = time.monotonic(), self.state
        newcomers = joiners + len(state.unjudged)
        if newcomers != self._newcomers:
            self._newcomers, self._newcomer_at = newcomers, now
        if (
            self._batch_began is None
            or len(state.running) != 1
            or now - self._newcomer_at < LULL_SECONDS
        ):
            return
        (run,) = state.running.values()
        members = len(run.job.members)
        newcomers = min(newcomers, state.policy.batch - members)
        if any(state.policy.recent_failures) or state.groups or not newcomers:
            return
        usual = capacity.use_of(self.project, self.track.route).seconds
        if run.job.purpose == "candidate" and batch_sizing.is_outgrown(
            members, newcomers, now - self._batch_began, usual
        ):
            state.running.clear()

    def _admit(self, landings: Sequence[Landing]) -> None:
        self._landings |= {landing.id: landing for landing in landings}
        self.track.stopwatch.admit(landings, self.project.store.read().now)
        if not all(
            map(self.stacker.is_known_base, {landing.request.since for landing in landings})
        ):
            self._follow_target()  # They may need what someone else has pushed.
        fresh = self.track.not_yet_landed(landings, self.state.tip)
        queue = self.project.store.read()
        for landing in landings:
            if landing in fresh:
                self.state.admit(landing.id, doubts.of(queue, landing))
            else:
                del self._landings[landing.id]

    def _policy(self, queue: Queue) -> Policy:
        settings, state = self.project.settings, self.state
        recent, are_independent = (
            batch_sizing.recent_failures(queue),
            capacity.are_independent(self.project),
        )
        if not state.running:  # Running checks would take up the memory that is counted.
            self._width_here = capacity.for_the_train(self.project, self.track.route)
        self.pool.size = self._width_here or 1
        width = self._width_here + len(self.pool.volunteers(queue)) if self._width_here else 1
        flaky = frozenset(queue.ledger.flaky_tests)
        return Policy(width, are_independent, settings.batch, settings.reruns, recent, flaky)

    def _fetch(self) -> str:
        self._fetched_at = time.monotonic()
        return self.track.base()

    def _follow_target(self) -> bool:
        """Go on from the target's newest tip. Return True if it had moved."""
        tip = self._fetch()
        if tip == self.state.tip:
            return False
        self.state.move_to(tip)
        self.stacker.move_to(tip)
        self._note_if_green()
        learning.read_results(self.state)
        return True

    def _note_if_green(self) -> None:
        if verdicts.has_passed(
            self.project.store.read(), self.state.tip, self.track.route.command, self.project.clone
        ):
            self.state.green_targets.add((None, self.state.tip))

    def _drop(self, member: int) -> None:
        self.state.drop(member)
        learning.read_results(self.state)
        self._forget(member)

    def _forget(self, member: int) -> None:
        del self._landings[member]
        self._whole_failures.pop(member, None)
        detached_processes.MERGE_WORKER.note_progress(self.project)

    def _give_up(self, members: Sequence[int], error: BaseException, doing: str) -> None:
        assert isinstance(error, Exception)
        self.track.give_up(
            [self._landings[member] for member in members], error_log.caught(error, doing)
        )
        for member in members:
            self._drop(member)

    def _start(self, start: Start) -> bool:
        """Return False if it must wait for its turn."""
        are_independent = self.state.policy.are_independent
        if not (are_independent or self.pool.is_idle):
            return False
        if start.jobs[0].focus is None:  # A search keeps its turn, since it is quick.
            self.turn.end()
        is_stale = time.monotonic() - self._fetched_at > FETCH_SECONDS
        if start.jobs[0].purpose == "candidate" and is_stale and self._follow_target():
            return True
        stacks = []
        with self.track.stopwatch.timing("rebase"):
            for job in start.jobs:
                stack = self._stack(job)
                if stack is None:
                    return True
                stacks.append(stack)
        needs_turn = not are_independent and self.track.route.check is not None
        if needs_turn and not (self.turn.is_held or self.turn.try_to_take()):
            return False
        for job, stack in zip(start.jobs, stacks, strict=True):
            self._begin(job, stack, start.is_trusted)
        return True

    def _begin(self, job: Job, stack: list[Stacked], is_trusted: bool) -> None:
        if stack:
            job = job._replace(members=tuple(each.landing.id for each in stack))
        run = self.state.begin(job, is_trusted)
        check_run = CheckRun(
            self.track, run, [self._landings[member] for member in job.members], stack
        )
        self._runs[run.number] = check_run
        if job.purpose == "candidate" and self._batch_began is None:
            self._batch_began = time.monotonic()

        offer = CheckOffer(
            self.track.route, run.base, check_run.commit, "", retired=check_run.retired
        )
        if self.track.route.check is None:
            self._finish(run.number, Observation("passed"))
        elif job.purpose == "screen" and self.pool.start_elsewhere(
            run.number, offer, check_run.patience
        ):
            self.state.running[run.number] = run._replace(is_trusted=False)
        else:
            self.pool.add(run.number, run.base, check_run.carry_out, in_step=not is_trusted)

    def _stack(self, job: Job) -> list[Stacked] | None:
        """Return None if a branch has left the train, so that the planner must be asked again."""
        stack: list[Stacked] = []
        if job.purpose == "own_base":
            return stack
        for member in job.members:
            try:
                stack.append(self.stacker.on(stack, self._landings[member]))
            except Conflict as conflict:
                if stack:  # It may conflict only with a branch that will be refused, so it is judged later.
                    self.state.deferred.add(member)
                    continue
                if not self._follow_target():
                    self.track.refuse_conflict(self._landings[member], self.state.tip, conflict)
                    self._drop(member)
                return None
            except Exception as error:
                self._give_up([member], error, f"stacking {self._landings[member].request.branch}")
                return None
        return stack

    def _publish(self, action: Publish) -> None:
        members, green = action.run.job.members, self._runs[action.run.number].stack
        tip = green[-1].candidate.commit
        self.turn.close()  # A push may be slow, and its hook may itself run the check.
        try:
            with self.stacker.place_for_pushing(tip) as tree:
                was_published = self.track.publish(
                    green, tree, action.flaky_branches, action.flaky_tests
                )
        except Exception as error:
            self._give_up(members, error, "publishing")
            return
        if not was_published:
            self._recover(members)
            return
        self._fetched_at = time.monotonic()
        self.state.land(members, tip)
        self.stacker.move_to(tip)
        learning.read_results(self.state)
        for member in members:
            self._forget(member)

    def _recover(self, members: Sequence[int]) -> None:
        """The target has moved, or one of them was withdrawn. What was learnt of the others still holds."""
        if self.track.pull:
            self._is_over = True
            return
        self._follow_target()
        self.state.green.clear()
        tried = progress.still_open(self.project.store.read(), members)
        fresh = {landing.id for landing in self.track.not_yet_landed(tried, self.state.tip)}
        for member in set(members) - fresh:
            self._drop(member)

    def _reject(self, action: Reject) -> None:
        if action.culprit == "target" and self._follow_target():  # Someone may have mended it.
            return
        shown = self._runs[action.run.number]
        was_focused = shown.job.focus is not None or bool(action.flaky_tests)
        whole = self._whole_failures.get(action.member)
        if (
            whole and whole.run.base == shown.run.base and not action.flaky_tests
        ):  # It names every failed test.
            shown = whole
        failure = Failure(
            action.run.base, shown.log, shown.check, shown.failed_step, shown.lost, was_focused
        )
        self.track.blame(self._landings[action.member], action, failure)
        self._drop(action.member)
