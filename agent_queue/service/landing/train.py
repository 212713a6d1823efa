"""One round of the merge train. It stacks a batch, and then does what the planner says."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from agent_queue.core.checks.results import Result
from agent_queue.core.errors import QueueError, readable
from agent_queue.core.forge import pulls
from agent_queue.core.landing import bisect_planner, progress, requests, verdicts
from agent_queue.core.landing.bisect_planner import Check, CheckTarget, Publish, Refuse, Round, TargetVerdict
from agent_queue.core.model.landing import CheckFailed, CheckLog, Conflicted, Landing, Merged, Outcome, TargetRed
from agent_queue.core.model.pull_request import PullRequest
from agent_queue.core.model.record import replace
from agent_queue.git.candidate import Builder, Conflict
from agent_queue.git.worktree import Worktree
from agent_queue.service import logs, pull_branches
from agent_queue.service.checks import checker, proofs
from agent_queue.service.checks.checker import Cancelled
from agent_queue.service.checks.judge import Judge
from agent_queue.service.landing import candidates, publisher
from agent_queue.service.landing.candidates import Stacked
from agent_queue.service.landing.publisher import Arrival
from agent_queue.service.project.context import Project
from agent_queue.service.shared import work_exchange
from agent_queue.system import environment, error_log

WITHDRAWAL_SECONDS = 1  # how often a running check looks whether it has become moot
MAX_CONFLICTS = 100


class Train:
    def __init__(self, project: Project, batch: Sequence[Landing]) -> None:
        self.project = project
        self.batch = batch
        self.ids = [landing.id for landing in batch]
        self.route = batch[0].request.route
        if not project.owns(batch[0].request.clone) and project.remote:  # clones name it as they like
            self.route = replace(self.route, remote=project.remote.name)
        self.pull: PullRequest | None = None
        self._destination = self.route  # `route` leads to the pull request's branch, if there is one
        self._base_is_pulls = False
        self.began = project.store.read().now
        self._milliseconds: Counter[str] = Counter()
        self._under_test: list[int] = []
        self._next_look = 0.0

    def run(self) -> None:
        """The round's one error boundary."""
        try:
            self.project.store.update(lambda queue: progress.begin_checking(queue, self.ids))
            self._place()
            base = self._fetch()
            with suppress(Cancelled), checker.opened(self.project, self.route, base, self._is_moot) as opened:
                with self._timing("rebase"):
                    stack = self._stack(opened.tree, base, self._not_yet_landed(base))
                self._follow_plan(stack, opened.tree, Judge(opened) if self.route.check else None)
        except Exception as error:
            failure = error_log.caught(error, "a round of the merge train")
            for landing in self.batch:
                self._refuse(landing, progress.errored(failure))
        self.project.store.update(lambda queue: progress.end_round(queue, self.ids))

    def _place(self) -> None:
        if self.route.land != "push" or self.project.store.read().ledger.issues:
            environment.withhold_forge_tokens()
        if self.route.land == "push":
            return
        request = self.batch[0].request
        self.pull = self.project.store.update(lambda queue: pulls.place(queue, request))
        if self.pull is None:
            raise QueueError(pulls.GONE, f"The pull request of {request.branch} has ended.", "agent-queue run")
        self.route = pulls.to_branch(self.route, self.pull)

    def _base(self) -> str:
        if self.pull:
            look = pull_branches.tip if self.pull.state == "open" else pull_branches.find_tip
            if tip := look(self.project, self.route):
                self._base_is_pulls = True
                return tip
        return self.project.repository.tip(self._destination)

    def _merged(self, commit: str, base: str | None = None, flaky: bool = False) -> Merged:
        """Work that the target has already needs no pull request."""
        pull = self.pull.branch if self.pull and self._base_is_pulls else None
        return Merged(commit, base, flaky, pull=pull)

    def _fetch(self) -> str:
        with self._timing("fetch"):
            base = self._base()
            elsewhere = [each.request for each in self.batch if not self.project.owns(each.request.clone)]
            work_exchange.fetch(self.project, [request.ref for request in elsewhere if request.ref])
        return base

    def _not_yet_landed(self, base: str) -> list[Landing]:
        """The others are closed here. That also settles a predecessor that was killed around its push."""
        pushed, git = requests.pushed_as(self.project.store.read()), self.project.repository.git
        fresh = []
        for landing in self.batch:
            head = landing.request.head
            if arrival := self._arrival(landing, pushed.get(head, landing), base):
                publisher.record(self.project, self._destination, [arrival], base, was_checked=False)
            elif (
                landing.request.clone != self.project.clone
                and not landing.request.is_update
                and not git.commit_of(head)
            ):
                message = f"The commits of {landing.request.branch} are not on the remote."
                self._refuse(
                    landing, progress.errored(QueueError("work_missing", message, "run the same command again"))
                )
            else:
                fresh.append(landing)
        self.project.store.update(lambda queue: progress.begin_checking(queue, self.ids, pushes_are_settled=True))
        return fresh

    def _arrival(self, landing: Landing, earlier: Landing, base: str) -> Arrival | None:
        git, head = self.project.repository.git, landing.request.head
        for push in earlier.pushes:
            if git.contains(base, push.commit):
                ticked = push.ticked if earlier.request.task == landing.request.task else ()
                return Arrival(landing, self._merged(push.commit, push.base), ticked, self._seconds(landing))
        if landing.request.is_update or not git.contains(base, head):  # an update also checks what a person pushed
            return None
        return Arrival(landing, self._merged(head), (), self._seconds(landing))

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
                    self._refuse(landing, Conflicted(base, tuple(map(readable, conflict.files[:MAX_CONFLICTS]))))
            except Exception as error:
                failure = error_log.caught(error, f"stacking {landing.request.branch}")
                self._refuse(landing, progress.errored(failure))
        return stack

    def _follow_plan(self, stack: list[Stacked], tree: Worktree, judge: Judge | None) -> None:
        known = Round(len(stack), self.project.settings.reruns)
        while (step := bisect_planner.next_step(known)) is not None:
            base = stack[known.published].candidate.base
            match step:
                case Check(prefix):
                    result = self._check(judge, base, stack[known.published : prefix]) if judge else "passed"
                    known = known._replace(results=(*known.results, (prefix, result)))
                case Publish(prefix, flaky):
                    if not self._publish(stack[known.published : prefix], tree, flaky):
                        return
                    known = known._replace(published=prefix)
                case CheckTarget(whether_it_can_fail):
                    assert judge is not None
                    known = known._replace(target=self._check_target(judge, base, whether_it_can_fail))
                case Refuse():
                    assert judge is not None
                    suspect = stack[step.prefix - 1].landing
                    self._refuse(suspect, self._refusal(judge, suspect, base, step))
                    return

    def _check(self, judge: Judge, base: str, stacked: list[Stacked]) -> Result:
        self._under_test = [each.landing.id for each in stacked]
        with self._timing("check"):
            return judge.candidate(base, stacked[-1].candidate.commit, self._log(stacked[-1].landing))

    def _is_moot(self) -> bool:
        """A commit that holds a withdrawn branch can never land."""
        if time.monotonic() >= self._next_look:
            if len(progress.still_open(self.project.store.read(), self._under_test)) < len(self._under_test):
                return True
            self._next_look = time.monotonic() + WITHDRAWAL_SECONDS
        return False

    def _check_target(self, judge: Judge, base: str, whether_it_can_fail: bool) -> TargetVerdict:
        if self.batch[0].request.is_update:  # a red target is no fault of each pull request
            base = self.project.repository.tip(self._destination)
        with self._timing("check"):
            if whether_it_can_fail:
                return "green" if judge.target_can_fail(base) else "cannot_fail"
            if verdicts.was_just_red(self.project.store.read(), base, judge.failed_check, self.project.clone):
                return "red"
            return "green" if judge.target(base, judge.failed_check).result == "passed" else "red"

    def _refusal(self, judge: Judge, suspect: Landing, base: str, step: Refuse) -> Outcome:
        if step.culprit == "check":
            return progress.errored(proofs.cannot_fail(self.route))
        path = self._log(suspect)
        log = CheckLog(
            str(path), logs.tail(path), None if self.project.owns(suspect.request.clone) else self.project.host
        )
        if step.culprit == "branch":
            return CheckFailed(base, log)
        proof = proofs.recall(self.project, judge.failed_check, base)
        return TargetRed(base, log, proofs.remedy_for_red_target(self.route, proof))

    def _publish(self, green: list[Stacked], tree: Worktree, flaky: bool) -> bool:
        with self._timing("push"):
            if not publisher.publish(self.project, self.route, green, tree, self.pull):
                return False
        self._under_test = []
        self._base_is_pulls |= green[0].candidate.base != green[-1].candidate.commit
        arrivals = [
            Arrival(
                landing, self._merged(candidate.commit, candidate.base, flaky), candidate.ticked, self._seconds(landing)
            )
            for landing, candidate in green
        ]
        publisher.record(self.project, self._destination, arrivals, green[-1].candidate.commit, was_checked=True)
        return True

    def _refuse(self, landing: Landing, outcome: Outcome) -> None:
        clone, max_attempts, seconds = self.project.clone, self.project.settings.max_attempts, self._seconds(landing)
        self.project.store.update(
            lambda queue: progress.refuse(queue, landing.id, outcome, clone, max_attempts, seconds)
        )

    def _log(self, landing: Landing) -> Path:
        return logs.new_path(self.project, f"check-{landing.id}", landing.request.task)

    @contextmanager
    def _timing(self, step: str) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        finally:
            self._milliseconds[step] += round((time.monotonic() - began) * 1000)

    def _seconds(self, landing: Landing) -> dict[str, float]:
        steps = {step: milliseconds / 1000 for step, milliseconds in self._milliseconds.items()}
        return {"wait": round(max(0, self.began - landing.requested_at), 3)} | steps
