"""Knows where a merge train leads.

It finds the train's base, publishes to it, and tells a branch why it does not get there.
"""

import logging
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from agent_queue.core.checks.results import StepResult
from agent_queue.core.errors import QueueError, readable
from agent_queue.core.forge import pulls
from agent_queue.core.gate import evidence
from agent_queue.core.landing import progress, requests, verdicts
from agent_queue.core.landing.jobs import Reject
from agent_queue.core.model.check import Check
from agent_queue.core.model.landing import (
    CheckFailed,
    Conflicted,
    Landing,
    LandingRequest,
    LandingResult,
    Merged,
    Route,
    TargetRed,
)
from agent_queue.core.model.pull_request import PullRequest
from agent_queue.core.model.record import replace
from agent_queue.core.model.report import TestId
from agent_queue.git.candidate import Conflict
from agent_queue.git.worktree import Worktree
from agent_queue.service.checks import proofs
from agent_queue.service.checks.judge import Judge, log_of
from agent_queue.service.forge import pull_branches
from agent_queue.service.landing import publisher
from agent_queue.service.landing.candidates import Stacked
from agent_queue.service.landing.publisher import Arrival
from agent_queue.service.landing.stopwatch import Stopwatch
from agent_queue.service.project import routes
from agent_queue.service.project.context import Project
from agent_queue.service.shared import work_exchange

log = logging.getLogger(__name__)

MAX_CONFLICTS = 100


class Failure(NamedTuple):
    """This is how a branch failed by itself."""

    base: str
    log: Path
    check: Check
    step: StepResult | None
    lost: Sequence[TestId]
    was_focused: bool


def route_here(project: Project, request: LandingRequest) -> Route:
    """Return the request's route, through our own remote if another clone made the request."""
    if project.owns(request.clone):
        return request.route
    return routes.through_our_remote(project, request.route)


class Track:
    """Leads to the target of a train's first request, or to the branch of its pull request."""

    def __init__(self, project: Project, first: LandingRequest) -> None:
        self.project = project
        self.destination = route_here(project, first)
        self.route = self.destination  # it leads to the pull request's branch, if there is one
        self.pull: PullRequest | None = None
        self.stopwatch = Stopwatch(project.store.read().now)
        # whether a failed step can be run again only after the build steps
        self.needs_builds = False
        self._first = first
        self._base_is_pulls = False

    def place(self) -> None:
        """If the work lands by pull request, find or reserve that, and lead to its branch."""
        if self.destination.land == "push":
            return
        self.pull = self.project.store.update(lambda queue: pulls.place(queue, self._first))
        if self.pull is None:
            message = f"The pull request of {self._first.branch} has ended."
            raise QueueError(pulls.GONE, message, "agent-queue run")
        self.route = pulls.to_branch(self.destination, self.pull)

    def base(self) -> str:
        """Fetch and return the commit to stack on: the pull request's tip, or else the target's."""
        with self.stopwatch.timing("fetch"):
            if self.pull:
                look = pull_branches.tip if self.pull.state == "open" else pull_branches.find_tip
                if tip := look(self.project, self.route):
                    self._base_is_pulls = True
                    return tip
            return self.project.repository.tip(self.destination)

    def bare_target(self, base: str) -> str:
        """Return the commit to check when asking whether the target is red.

        A red target is no fault of each pull request.
        """
        if self._first.is_update:
            return self.project.repository.tip(self.destination)
        return base

    def not_yet_landed(self, landings: Sequence[Landing], base: str) -> list[Landing]:
        """Return the landings whose work is still to land, and close the others.

        That also settles a merge worker that was killed around its push.
        """
        project = self.project
        with self.stopwatch.timing("fetch"):
            elsewhere = [each.request for each in landings if not project.owns(each.request.clone)]
            work_exchange.fetch(project, [request.ref for request in elsewhere if request.ref])

        pushed = requests.pushed_as(project.store.read())
        fresh = []
        for landing in landings:
            request = landing.request
            if arrival := self._arrival(landing, pushed.get(request.head, landing), base):
                log.info("%s needs no check, since %.12s has it already", request.branch, base)
                publisher.record(project, self.destination, [arrival], base, was_checked=False)
            elif self._is_missing(request):
                log.info("Refusing %s, since its commits are not on the remote", request.branch)
                message = f"The commits of {request.branch} are not on the remote."
                error = QueueError("work_missing", message, "run the same command again")
                self.give_up([landing], error)
            else:
                fresh.append(landing)

        ids = [landing.id for landing in landings]
        project.store.update(
            lambda queue: progress.begin_checking(queue, ids, pushes_are_settled=True)
        )
        return fresh

    def _is_missing(self, request: LandingRequest) -> bool:
        """Return whether the request is another clone's, and its commits have not reached us."""
        if request.clone == self.project.clone or request.is_update:
            return False
        return not self.project.repository.git.commit_of(request.head)

    def _arrival(self, landing: Landing, earlier: Landing, base: str) -> Arrival | None:
        """Return how the work reached `base`, by a push of `earlier` or as it is, if it has."""
        git = self.project.repository.git
        request = landing.request
        for push in earlier.pushes:
            if git.contains(base, push.commit):
                ticked = push.ticked if earlier.request.task == request.task else ()
                merged = self._merged(push.commit, push.base)
                return Arrival(landing, merged, ticked, self.stopwatch.seconds(landing))

        # An update also checks what a person pushed.
        if request.is_update or not git.contains(base, request.head):
            return None
        return Arrival(landing, self._merged(request.head), (), self.stopwatch.seconds(landing))

    def _merged(self, commit: str, base: str | None = None) -> Merged:
        """Return the outcome of work that has arrived.

        It names the pull request, unless the target has the work already and so needs none.
        """
        if self.pull and self._base_is_pulls:
            return Merged(commit, base, pull=self.pull.branch)
        return Merged(commit, base)

    def publish(
        self,
        green: Sequence[Stacked],
        tree: Worktree,
        flaky: Collection[int],
        flaky_tests: Collection[TestId],
    ) -> bool:
        """Push a checked stack and close its landings.

        Return False if it must be stacked again. Flaky tests are nobody's doing, so they are told
        with the last branch, on whose commit they were seen.
        """
        with self.stopwatch.timing("push"):
            if not publisher.publish(self.project, self.route, green, tree, self.pull):
                return False

        tip = green[-1].candidate.commit
        if green[0].candidate.base != tip:
            self._base_is_pulls = True
        arrivals = []
        for landing, candidate in green:
            merged = self._merged(candidate.commit, candidate.base)
            merged = replace(merged, flaky=landing.id in flaky)
            if flaky_tests and landing is green[-1].landing:
                merged = replace(merged, flaky=True, flaky_tests=tuple(sorted(flaky_tests)))
            seconds = self.stopwatch.seconds(landing)
            arrivals.append(Arrival(landing, merged, candidate.ticked, seconds))
        publisher.record(self.project, self.destination, arrivals, tip, was_checked=True)
        return True

    def target_is_green(self, judge: Judge, base: str, check: Check) -> bool:
        """Return whether the bare target passes. One that was red a moment ago is not run again."""
        queue = self.project.store.read()
        if verdicts.was_just_red(queue, base, check.command, self.project.clone):
            log.info("The bare target %.12s is taken to be red, since it just was", base)
            return False
        return judge.target(base, check).result == "passed"

    def blame(self, suspect: Landing, verdict: Reject, failure: Failure) -> None:
        """Refuse the branch, with the outcome that says whose fault its failure is."""
        host = None if self.project.owns(suspect.request.clone) else self.project.host
        shown = replace(log_of(self.project, failure.log, failure.step), host=host)
        if failure.lost:
            self._refuse(suspect, evidence.outcome_of(failure.lost))
        elif verdict.culprit == "check":
            self.give_up([suspect], proofs.cannot_fail(failure.check))
        elif verdict.culprit == "target":
            proof = proofs.recall(self.project, failure.check, failure.base)
            remedy = proofs.remedy_for_red_target(self.route, proof)
            self._refuse(suspect, TargetRed(failure.base, shown, remedy))
        else:
            is_clash = verdict.culprit == "clash"
            flaky_tests = tuple(sorted(verdict.flaky_tests))
            outcome = CheckFailed(failure.base, shown, is_clash, failure.was_focused, flaky_tests)
            self._refuse(suspect, outcome)

    def refuse_conflict(self, landing: Landing, base: str, conflict: Conflict) -> None:
        files = tuple(map(readable, conflict.files[:MAX_CONFLICTS]))
        self._refuse(landing, Conflicted(base, files, self.project.redact(conflict.clash)))

    def give_up(self, landings: Sequence[Landing], error: QueueError) -> None:
        """Refuse these landings with an error, from which secrets are removed."""
        for landing in landings:
            self._refuse(landing, progress.errored(error.redacted(self.project.redact)))

    def _refuse(self, landing: Landing, outcome: LandingResult) -> None:
        clone = self.project.clone
        most = self.project.settings.max_attempts
        seconds = self.stopwatch.seconds(landing)
        self.project.store.update(
            lambda queue: progress.refuse(queue, landing.id, outcome, clone, most, seconds)
        )
