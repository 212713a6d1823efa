"""Where a merge train leads: finding its base, publishing to it, and telling a branch why it does not get there."""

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

MAX_CONFLICTS = 100


class Failure(NamedTuple):
    """How a branch failed by itself."""

    base: str
    log: Path
    check: Check
    step: StepResult | None
    lost: Sequence[TestId]
    was_focused: bool


def route_here(project: Project, request: LandingRequest) -> Route:
    return (
        request.route
        if project.owns(request.clone)
        else routes.through_our_remote(project, request.route)
    )


class Track:
    def __init__(self, project: Project, first: LandingRequest) -> None:
        self.project = project
        self.destination = route_here(project, first)
        self.route = self.destination  # it leads to the pull request's branch, if there is one
        self.pull: PullRequest | None = None
        self.stopwatch = Stopwatch(project.store.read().now)
        self.needs_builds = (
            False  # whether a failed step can be run again only after the build steps
        )
        self._first = first
        self._base_is_pulls = False

    def place(self) -> None:
        if self.destination.land == "push":
            return
        self.pull = self.project.store.update(lambda queue: pulls.place(queue, self._first))
        if self.pull is None:
            raise QueueError(
                pulls.GONE,
                f"The pull request of {self._first.branch} has ended.",
                "agent-queue run",
            )
        self.route = pulls.to_branch(self.destination, self.pull)

    def base(self) -> str:
        with self.stopwatch.timing("fetch"):
            if self.pull:
                look = pull_branches.tip if self.pull.state == "open" else pull_branches.find_tip
                if tip := look(self.project, self.route):
                    self._base_is_pulls = True
                    return tip
            return self.project.repository.tip(self.destination)

    def bare_target(self, base: str) -> str:
        """Return the commit to check when asking whether the target is red. That is no fault of each pull request."""
        if self._first.is_update:
            return self.project.repository.tip(self.destination)
        return base

    def not_yet_landed(self, landings: Sequence[Landing], base: str) -> list[Landing]:
        """The others are closed here. That also settles a predecessor that was killed around its push."""
        project, git = self.project, self.project.repository.git
        with self.stopwatch.timing("fetch"):
            elsewhere = [each.request for each in landings if not project.owns(each.request.clone)]
            work_exchange.fetch(project, [request.ref for request in elsewhere if request.ref])
        pushed, fresh = requests.pushed_as(project.store.read()), []
        for landing in landings:
            request = landing.request
            if arrival := self._arrival(landing, pushed.get(request.head, landing), base):
                publisher.record(project, self.destination, [arrival], base, was_checked=False)
            elif (
                request.clone != project.clone
                and not request.is_update
                and not git.commit_of(request.head)
            ):
                message = f"The commits of {request.branch} are not on the remote."
                self.give_up(
                    [landing], QueueError("work_missing", message, "run the same command again")
                )
            else:
                fresh.append(landing)
        ids = [landing.id for landing in landings]
        project.store.update(
            lambda queue: progress.begin_checking(queue, ids, pushes_are_settled=True)
        )
        return fresh

    def _arrival(self, landing: Landing, earlier: Landing, base: str) -> Arrival | None:
        git, head = self.project.repository.git, landing.request.head
        for push in earlier.pushes:
            if git.contains(base, push.commit):
                ticked = push.ticked if earlier.request.task == landing.request.task else ()
                return Arrival(
                    landing,
                    self._merged(push.commit, push.base),
                    ticked,
                    self.stopwatch.seconds(landing),
                )
        if landing.request.is_update or not git.contains(
            base, head
        ):  # an update also checks what a person pushed
            return None
        return Arrival(landing, self._merged(head), (), self.stopwatch.seconds(landing))

    def _merged(self, commit: str, base: str | None = None) -> Merged:
        """Work that the target has already needs no pull request."""
        return Merged(
            commit, base, pull=self.pull.branch if self.pull and self._base_is_pulls else None
        )

    def publish(
        self,
        green: Sequence[Stacked],
        tree: Worktree,
        flaky: Collection[int],
        flaky_tests: Collection[TestId],
    ) -> bool:
        """Flaky tests are nobody's doing, so they are told with the last branch, on whose commit they were seen."""
        with self.stopwatch.timing("push"):
            if not publisher.publish(self.project, self.route, green, tree, self.pull):
                return False
        self._base_is_pulls |= green[0].candidate.base != green[-1].candidate.commit
        arrivals = []
        for landing, candidate in green:
            merged = replace(
                self._merged(candidate.commit, candidate.base), flaky=landing.id in flaky
            )
            if flaky_tests and landing is green[-1].landing:
                merged = replace(merged, flaky=True, flaky_tests=tuple(sorted(flaky_tests)))
            arrivals.append(
                Arrival(landing, merged, candidate.ticked, self.stopwatch.seconds(landing))
            )
        publisher.record(
            self.project, self.destination, arrivals, green[-1].candidate.commit, was_checked=True
        )
        return True

    def target_is_green(self, judge: Judge, base: str, check: Check) -> bool:
        if verdicts.was_just_red(
            self.project.store.read(), base, check.command, self.project.clone
        ):
            return False
        return judge.target(base, check).result == "passed"

    def blame(self, suspect: Landing, verdict: Reject, failure: Failure) -> None:
        host = None if self.project.owns(suspect.request.clone) else self.project.host
        log = replace(log_of(self.project, failure.log, failure.step), host=host)
        if failure.lost:
            self._refuse(suspect, evidence.outcome_of(failure.lost))
        elif verdict.culprit == "check":
            self.give_up([suspect], proofs.cannot_fail(failure.check))
        elif verdict.culprit == "target":
            remedy = proofs.remedy_for_red_target(
                self.route, proofs.recall(self.project, failure.check, failure.base)
            )
            self._refuse(suspect, TargetRed(failure.base, log, remedy))
        else:
            is_clash, flaky_tests = verdict.culprit == "clash", tuple(sorted(verdict.flaky_tests))
            self._refuse(
                suspect, CheckFailed(failure.base, log, is_clash, failure.was_focused, flaky_tests)
            )

    def refuse_conflict(self, landing: Landing, base: str, conflict: Conflict) -> None:
        self._refuse(
            landing, Conflicted(base, tuple(map(readable, conflict.files[:MAX_CONFLICTS])))
        )

    def give_up(self, landings: Sequence[Landing], error: QueueError) -> None:
        for landing in landings:
            self._refuse(landing, progress.errored(error.redacted(self.project.redact)))

    def _refuse(self, landing: Landing, outcome: LandingResult) -> None:
        clone, most, seconds = (
            self.project.clone,
            self.project.settings.max_attempts,
            self.stopwatch.seconds(landing),
        )
        self.project.store.update(
            lambda queue: progress.refuse(queue, landing.id, outcome, clone, most, seconds)
        )
