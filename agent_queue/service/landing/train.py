"""Runs the merge train, which takes in branches as they come and does what the planner says."""

import logging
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
from agent_queue.service.landing import log_words
from agent_queue.service.landing.bursts import Bursts
from agent_queue.service.landing.candidates import Stacked
from agent_queue.service.landing.refused_pushes import RefusedPushes
from agent_queue.service.landing.runs import CheckRun
from agent_queue.service.landing.stacker import Stacker
from agent_queue.service.landing.track import Failure, Track
from agent_queue.service.processes import detached_processes, logs
from agent_queue.service.project.context import Project
from agent_queue.system import error_log

log = logging.getLogger(__name__)

LOOK_SECONDS = 0.1
FETCH_SECONDS = 5  # A tip that is older is fetched again before a new batch is stacked on it.


class Train:
    """Lands the branches that share a route. In its state, a member is the id of a landing."""

    def __init__(self, project: Project, first: Sequence[Landing]) -> None:
        self.project = project
        self.track = Track(project, first[0].request)
        self._first = first
        self._landings: dict[int, Landing] = {}
        self._runs: dict[int, CheckRun] = {}
        self._whole_failures: dict[int, CheckRun] = {}  # by the branch that failed by itself
        self._width_here: int | None = None
        self._width_reason = ""
        self._logged_width: tuple[int, str] | None = None
        self._is_waiting_for_turn = False
        self._fetched_at = 0.0
        self._is_over = False
        self._bursts = Bursts(self.track)
        self._refused_pushes = RefusedPushes(project)

    def run(self) -> None:
        """Land branches until none waits.

        This is the boundary for errors that are no single branch's.
        """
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
            self._refuse_for_error(list(self._landings), error, "the merge train")
        self.project.store.update(lambda queue: progress.end_round(queue, list(self._landings)))

    def _step(self) -> bool:
        """Take in what has happened, and do one thing. Return False when nothing is left to do."""
        self.pool.news.clear()
        queue = self.project.store.read()
        self._take_results(queue)
        self._follow_queue(queue)
        self.state.policy = self._refused_pushes.narrowed(self.state, self._policy(queue))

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
        """Take in the checks that have ended, apart from those that are no longer wanted."""
        for number, seen in self.pool.results(queue):
            run = self.state.running.get(number)
            if run is None:
                continue
            if isinstance(seen, BaseException):
                self._take_error(run, seen)
            else:
                self._finish(number, seen)

    def _take_error(self, run: Run, error: BaseException) -> None:
        """Refuse the branches of a check that raised an error.

        A part of the check that breaks is replaced by whole checks instead, whose error is told to
        their own branches.
        """
        log.info("Check %d broke with %s", run.number, type(error).__name__)
        if run.job.focus:
            self._finish(run.number, Observation("failed", parts=Parts(is_reported=False)))
            return
        del self.state.running[run.number]
        members = run.job.members or list(self.state.suspects or self.state.waiting)
        self._give_up(members, error, "a check")

    def _finish(self, number: int, seen: Observation | None) -> None:
        """Tell the planner what a check saw, which is None if its machine has gone away."""
        log.info("Check %d ended: %s", number, log_words.result_of(seen))
        run = self._runs[number]
        is_whole_and_alone = len(run.stack) == 1 and run.job.focus is None
        if is_whole_and_alone and run.failed_step and seen and seen.result == "failed":
            self._whole_failures[run.job.members[0]] = run
        self._bursts.note_end()

        surprises_before = self.state.surprises
        learning.finish(self.state, number, seen)
        if surprises_before < planner.MOST_SURPRISES <= self.state.surprises:
            capacity.note_collision(self.project.folder, self.track.route)

    def _follow_queue(self, queue: Queue) -> None:
        """Drop the branches that were withdrawn, and take in new ones where there is room."""
        still_open = progress.still_open(queue, list(self.state.waiting))
        for member in self.state.waiting.keys() - {landing.id for landing in still_open}:
            log.info("%s leaves the train, since its request has ended", self._names([member]))
            self._drop(member)
        if self.track.pull:  # The pull request may end, so each train looks for it afresh.
            return

        joiners = batch_sizing.joiners(
            queue, self.project.clone, self._first[0].request, self.state.waiting
        )
        joiners = joiners[: max(0, self._room() - len(self.state.waiting))]
        self._bursts.restart_if_outgrown(self.state, len(joiners))
        if joiners and (self.state.policy.are_independent or not self.state.running):
            self._admit(joiners)

    def _room(self) -> int:
        """Return how many branches the train holds. The others are still shown as waiting."""
        return max(2 * self.project.settings.batch, 4 * (self._width_here or 1))

    def _admit(self, landings: Sequence[Landing]) -> None:
        """Take these branches into the train, apart from those that have landed already."""
        self._landings |= {landing.id: landing for landing in landings}
        self.track.stopwatch.admit(landings, self.project.store.read().now)
        bases = {landing.request.since for landing in landings}
        if not all(map(self.stacker.is_known_base, bases)):
            self._follow_target()  # They may need what someone else has pushed.

        fresh = self.track.not_yet_landed(landings, self.state.tip)
        queue = self.project.store.read()
        for landing in landings:
            if landing in fresh:
                self.state.admit(landing.id, doubts.of(queue, landing))
            else:
                del self._landings[landing.id]

    def _policy(self, queue: Queue) -> Policy:
        """Return the limits and the history by which the planner decides now."""
        settings = self.project.settings
        if not self.state.running:  # Running checks would take up the memory that is counted.
            self._width_here, self._width_reason = capacity.for_the_train(
                self.project.folder, settings, self.track.route
            )
        self.pool.size = self._width_here or 1
        remote_workers = len(self.pool.volunteers(queue)) if self._width_here else 0
        width = self.pool.size + remote_workers
        self._log_width(width, remote_workers)

        return Policy(
            width=width,
            are_independent=capacity.are_independent(settings),
            batch=settings.batch,
            reruns=settings.reruns,
            recent_failures=batch_sizing.recent_failures(queue),
            known_flaky=frozenset(queue.ledger.flaky_tests),
        )

    def _log_width(self, width: int, remote_workers: int) -> None:
        """Log how many checks may run at once, if that or its reason has changed."""
        reason = self._width_reason
        if self.state.surprises >= planner.MOST_SURPRISES:
            width = 1
            reason = "lone checks have contradicted those that ran side by side"
        elif remote_workers:
            reason += f", and {remote_workers} more run on remote workers"
        if (width, reason) != self._logged_width:
            self._logged_width = (width, reason)
            log.info("The most checks at once is %d, since %s", width, reason)

    def _fetch(self) -> str:
        """Return the newest tip to stack on, and note when it was fetched."""
        self._fetched_at = time.monotonic()
        return self.track.base()

    def _follow_target(self) -> bool:
        """Go on from the target's newest tip. Return True if it had moved."""
        tip = self._fetch()
        if tip == self.state.tip:
            return False

        log.info("The target has moved from %.12s to %.12s", self.state.tip, tip)
        self.state.move_to(tip)
        self.stacker.move_to(tip)
        self._note_if_green()
        learning.read_results(self.state)
        return True

    def _note_if_green(self) -> None:
        """Tell the planner if the tip has passed the check here, which spares it a run."""
        queue = self.project.store.read()
        if verdicts.has_passed(queue, self.state.tip, self.track.route.command, self.project.clone):
            self.state.green_targets.add((None, self.state.tip))

    def _drop(self, member: int) -> None:
        """Take out a branch that was refused or withdrawn, with the checks that it is part of."""
        self.state.drop(member)
        learning.read_results(self.state)
        self._forget(member)

    def _forget(self, member: int) -> None:
        """Let go of a branch that has left the planner's state, which counts as progress."""
        del self._landings[member]
        self._whole_failures.pop(member, None)
        detached_processes.MERGE_WORKER.note_progress(self.project)

    def _give_up(self, members: Sequence[int], error: BaseException, doing: str) -> None:
        """Refuse these branches for an error, and go on with the others."""
        assert isinstance(error, Exception)
        self._refuse_for_error(members, error, doing)
        for member in members:
            self._drop(member)

    def _refuse_for_error(self, members: Sequence[int], error: Exception, doing: str) -> None:
        landings = [self._landings[member] for member in members]
        caught = error_log.caught(error, doing)
        log.info("Refusing %s, since %s broke with %s", self._names(members), doing, caught.code)
        self.track.give_up(landings, caught)

    def _names(self, members: Sequence[int]) -> str:
        """Return the names of these branches, for the log."""
        return ", ".join(self._landings[member].request.branch for member in members)

    def _start(self, start: Start) -> bool:
        """Stack and start the planner's jobs.

        Return False if they must wait for their turn. None starts if the target has moved or a
        branch has left, so that the planner is asked again.
        """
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
        if self._has_grown(start.jobs[0]):
            return True

        needs_turn = not are_independent and self.track.route.check is not None
        if needs_turn and not self._take_turn():
            return False
        for job, stack in zip(start.jobs, stacks, strict=True):
            self._begin(job, stack, start.is_trusted)
        return True

    def _take_turn(self) -> bool:
        """Return whether the train has the turn to run tests, after trying to take it."""
        has_turn = self.turn.is_held or self.turn.try_to_take()
        if not has_turn and not self._is_waiting_for_turn:
            log.info("The train waits for the gate's test runs, which could taint its check")
        self._is_waiting_for_turn = not has_turn
        return has_turn

    def _has_grown(self, job: Job) -> bool:
        """Take in the branches that came while a batch was stacked. Return whether any did."""
        if job.purpose != "candidate" or len(job.members) >= self.state.policy.batch:
            return False
        before = (self.state.tip, set(self.state.waiting))
        self._follow_queue(self.project.store.read())
        return (self.state.tip, set(self.state.waiting)) != before  # Taking one in may fetch.

    def _begin(self, job: Job, stack: list[Stacked], is_trusted: bool) -> None:
        """Start one job, here or on a remote worker. With no check to run, it passes at once."""
        if stack:
            job = job._replace(members=tuple(each.landing.id for each in stack))
        run = self.state.begin(job, is_trusted)
        landings = [self._landings[member] for member in job.members]
        check_run = CheckRun(self.track, run, landings, stack)
        self._runs[run.number] = check_run
        self._bursts.note_start(job)
        log.info(
            "Check %d runs %s on %.12s with %s, %s",
            run.number,
            log_words.scope_of(job),
            check_run.commit,
            self._names(job.members) or "no branch",
            log_words.PURPOSES[job.purpose],
        )

        route = self.track.route
        if route.check is None:
            self._finish(run.number, Observation("passed"))
            return
        if job.purpose == "screen":
            offer = CheckOffer(route, run.base, check_run.commit, "", retired=check_run.retired)
            if self.pool.start_elsewhere(run.number, offer, check_run.patience):
                log.info("Check %d has gone to a remote worker", run.number)
                self.state.running[run.number] = run._replace(is_trusted=False)
                return
        self.pool.add(run.number, run.base, check_run.carry_out, in_step=not is_trusted)

    def _stack(self, job: Job) -> list[Stacked] | None:
        """Return the job's branches stacked on the tip, less those that conflict with others.

        Return None if the target has moved or a branch has left, so that the planner is asked
        again.
        """
        stack: list[Stacked] = []
        if job.purpose == "own_base":
            return stack
        for member in job.members:
            landing = self._landings[member]
            try:
                stack.append(self.stacker.on(stack, landing))
            except Conflict as conflict:
                if not stack:
                    self._refuse_conflict(landing, conflict)
                    return None
                # It may conflict only with a branch that will be refused, so it is judged later.
                if member not in self.state.deferred:
                    log.info("%s waits, since it conflicts in its stack", landing.request.branch)
                self.state.deferred.add(member)
            except Exception as error:
                self._give_up([member], error, f"stacking {landing.request.branch}")
                return None
        return stack

    def _refuse_conflict(self, landing: Landing, conflict: Conflict) -> None:
        """Refuse a branch that conflicts with the tip, unless the target has moved since."""
        if self._follow_target():
            return
        tip = self.state.tip
        log.info(
            "Refusing %s, since it conflicts with the target %.12s", landing.request.branch, tip
        )
        self.track.refuse_conflict(landing, tip, conflict)
        self._drop(landing.id)

    def _publish(self, action: Publish) -> None:
        """Move the target to the stack of a check that has passed, and go on from there."""
        members = action.run.job.members
        passed = self._runs[action.run.number]
        green = passed.stack
        for each in green:
            logs.give_to(self.project, passed.log, each.landing.request.concerns)
        tip = green[-1].candidate.commit
        self.turn.close()  # A push may be slow, and its hook may itself run the check.
        try:
            with self.stacker.place_for_pushing(tip) as tree:
                was_published = self.track.publish(
                    green, tree, action.flaky_branches, action.flaky_tests
                )
        except Exception as error:
            if self._refused_pushes.split(self.state, members, error):
                log.info("The push of %s was refused, so each is tried alone", self._names(members))
            else:
                self._give_up(members, error, "publishing")
            return

        names = self._names(members)
        if not was_published:
            log.info("Did not publish %s: the target moved, or a request was withdrawn", names)
            self._recover(members)
            return

        log.info(
            "Published %s to %s as %.12s, which passed check %d",
            names,
            self.track.route.target,
            tip,
            action.run.number,
        )
        self._fetched_at = time.monotonic()
        self.state.land(members, tip)
        self.stacker.move_to(tip)
        learning.read_results(self.state)
        for member in members:
            self._forget(member)

    def _recover(self, members: Sequence[int]) -> None:
        """Go on after a stack was not published, since the target moved or one was withdrawn.

        What was learnt of the others still holds.
        """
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
        """Refuse the branch that the planner has judged, with the log that shows the most."""
        if action.culprit == "target" and self._follow_target():  # Someone may have fixed it.
            return

        shown = self._runs[action.run.number]
        was_focused = shown.job.focus is not None or bool(action.flaky_tests)
        whole = self._whole_failures.get(action.member)
        if whole and whole.run.base == shown.run.base and not action.flaky_tests:
            shown = whole  # It names every failed test.
        failure = Failure(
            action.run.base, shown.log, shown.check, shown.failed_step, shown.lost, was_focused
        )

        log.info(
            "Refusing %s after check %d, with the culprit %s: %s",
            self._names([action.member]),
            action.run.number,
            action.culprit,
            "tests no longer run with it" if shown.lost else log_words.CULPRITS[action.culprit],
        )
        logs.give_to(self.project, shown.log, self._landings[action.member].request.concerns)
        self.track.blame(self._landings[action.member], action, failure)
        self._drop(action.member)
