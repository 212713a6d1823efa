"""What every train does, however it plans its checks: find its base, publish, and refuse."""

from collections.abc import Collection, Sequence
from pathlib import Path

from agent_queue.core.checks.results import CheckResult
from agent_queue.core.errors import QueueError, readable
from agent_queue.core.forge import pulls
from agent_queue.core.gate import evidence
from agent_queue.core.landing import progress, requests, verdicts
from agent_queue.core.model.check import Check
from agent_queue.core.model.landing import (
    CheckFailed,
    Conflicted,
    Landing,
    LandingRequest,
    Merged,
    Outcome,
    Route,
    TargetRed,
)
from agent_queue.core.model.pull_request import PullRequest
from agent_queue.core.model.record import replace
from agent_queue.git.candidate import Conflict
from agent_queue.git.worktree import Worktree
from agent_queue.service import pull_branches, routes
from agent_queue.service.checks import proofs
from agent_queue.service.checks.judge import Judge, log_of
from agent_queue.service.landing import publisher
from agent_queue.service.landing.candidates import Stacked
from agent_queue.service.landing.publisher import Arrival
from agent_queue.service.landing.stopwatch import Stopwatch
from agent_queue.service.project.context import Project
from agent_queue.service.shared import work_exchange

MAX_CONFLICTS = 100


def route_here(project: Project, request: LandingRequest) -> Route:
    return request.route if project.owns(request.clone) else routes.through_our_remote(project, request.route)


class Track:
    def __init__(self, project: Project, first: LandingRequest) -> None:
        self.project = project
        self.destination = route_here(project, first)
        self.route = self.destination  # it leads to the pull request's branch, if there is one
        self.pull: PullRequest | None = None
        self.stopwatch = Stopwatch(project.store.read().now)
        self._first = first
        self._base_is_pulls = False

    def place(self) -> None:
        if self.destination.land == "push":
            return
        self.pull = self.project.store.update(lambda queue: pulls.place(queue, self._first))
        if self.pull is None:
            raise QueueError(pulls.GONE, f"The pull request of {self._first.branch} has ended.", "agent-queue run")
        self.route = pulls.to_branch(self.destination, self.pull)

    def base(self) -> str:
        with self.stopwatch.timing("fetch"):
            if self.pull:
                look = pull_branches.tip if self.pull.state == "open" else pull_branches.find_tip
                if tip := look(self.project, self.route):
                    self._base_is_pulls = True
                    return tip
            return self.project.repository.tip(self.destination)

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
            elif request.clone != project.clone and not request.is_update and not git.commit_of(request.head):
                message = f"The commits of {request.branch} are not on the remote."
                self.give_up([landing], QueueError("work_missing", message, "run the same command again"))
            else:
                fresh.append(landing)
        ids = [landing.id for landing in landings]
        project.store.update(lambda queue: progress.begin_checking(queue, ids, pushes_are_settled=True))
        return fresh

    def _arrival(self, landing: Landing, earlier: Landing, base: str) -> Arrival | None:
        git, head, seconds = self.project.repository.git, landing.request.head, self.stopwatch.seconds(landing)
        for push in earlier.pushes:
            if git.contains(base, push.commit):
                ticked = push.ticked if earlier.request.task == landing.request.task else ()
                return Arrival(landing, self._merged(push.commit, push.base), ticked, seconds)
        if landing.request.is_update or not git.contains(base, head):  # an update also checks what a person pushed
            return None
        return Arrival(landing, self._merged(head), (), seconds)

    def _merged(self, commit: str, base: str | None = None, flaky: bool = False) -> Merged:
        """Work that the target has already needs no pull request."""
        return Merged(commit, base, flaky, pull=self.pull.branch if self.pull and self._base_is_pulls else None)

    def publish(self, green: Sequence[Stacked], tree: Worktree, flaky: Collection[int]) -> bool:
        with self.stopwatch.timing("push"):
            if not publisher.publish(self.project, self.route, green, tree, self.pull):
                return False
        self._base_is_pulls |= green[0].candidate.base != green[-1].candidate.commit
        arrivals = []
        for landing, candidate in green:
            merged = self._merged(candidate.commit, candidate.base, landing.id in flaky)
            arrivals.append(Arrival(landing, merged, candidate.ticked, self.stopwatch.seconds(landing)))
        publisher.record(self.project, self.destination, arrivals, green[-1].candidate.commit, was_checked=True)
        return True

    def target_is_green(self, judge: Judge, base: str, check: Check) -> bool:
        if verdicts.was_just_red(self.project.store.read(), base, check.command, self.project.clone):
            return False
        return judge.target(base, check).result == "passed"

    def blame(
        self, suspect: Landing, culprit: str, base: str, log_path: Path, failed_check: Check, seen: CheckResult | None
    ) -> None:
        host = None if self.project.owns(suspect.request.clone) else self.project.host
        log = replace(log_of(self.project, log_path, seen.failed if seen else None), host=host)
        if seen and seen.lost:
            self._refuse(suspect, evidence.outcome_of(seen.lost))
        elif culprit == "check":
            self.give_up([suspect], proofs.cannot_fail(failed_check))
        elif culprit == "target":
            remedy = proofs.remedy_for_red_target(self.route, proofs.recall(self.project, failed_check, base))
            self._refuse(suspect, TargetRed(base, log, remedy))
        else:
            self._refuse(suspect, CheckFailed(base, log, is_clash=culprit == "clash"))

    def refuse_conflict(self, landing: Landing, base: str, conflict: Conflict) -> None:
        self._refuse(landing, Conflicted(base, tuple(map(readable, conflict.files[:MAX_CONFLICTS]))))

    def give_up(self, landings: Sequence[Landing], error: QueueError) -> None:
        for landing in landings:
            self._refuse(landing, progress.errored(error.redacted(self.project.redact)))

    def _refuse(self, landing: Landing, outcome: Outcome) -> None:
        clone, most, seconds = self.project.clone, self.project.settings.max_attempts, self.stopwatch.seconds(landing)
        self.project.store.update(lambda queue: progress.refuse(queue, landing.id, outcome, clone, most, seconds))
