"""Taking an attempt's finished work through the gate, to a request that it land."""

from collections.abc import Sequence
from typing import NamedTuple

from agent_queue.core.callbacks import IsCancelled
from agent_queue.core.errors import QueueError, readable
from agent_queue.core.gate.decision import Admit, Decision
from agent_queue.core.gate.findings import Finding
from agent_queue.core.model.landing import LandingRequest, Route
from agent_queue.core.model.record import replace
from agent_queue.core.model.task import Task
from agent_queue.core.runs import outcomes
from agent_queue.core.runs.outcomes import (
    AttemptResult,
    Finished,
    NoChange,
    Stopped,
)
from agent_queue.core.tasks.callers import Caller, last_token
from agent_queue.runner.slots import Start
from agent_queue.service.project.context import Project, Reviewer
from agent_queue.service.shared import work_exchange
from agent_queue.service.submit import admission
from agent_queue.service.submit.admission import FinishedWork
from agent_queue.service.worktrees import saving, validation
from agent_queue.service.worktrees.activity import MAX_TOUCHED


class Submitter(NamedTuple):
    """Submits one task's work to the gate, and turns the decision into the attempt's result."""

    project: Project
    task: Task
    route: Route
    review: Reviewer
    must_stop: IsCancelled
    is_by_preset: bool

    def commit(
        self, start: Start, base: str, head: str, result: str, left_behind: Sequence[Finding]
    ) -> AttemptResult:
        """Submit a new commit. If the gate admits it, free the slot and return it as finished."""
        wanted = self._request(start.branch, base, head, result)
        decided = self._assess(wanted, result, left_behind)
        if not isinstance(decided, Admit) or self.must_stop():
            return self._held_back(decided, result)
        if not saving.release_slot(start.tree.path, head):
            return Stopped("its branch has moved")
        files = start.tree.git.paths("diff", "--name-only", "--no-renames", base, head)
        return self._finished(decided.request or wanted, files)

    def again(self, branch: str, head: str) -> AttemptResult:
        """Submit work that was finished before, and did not land through no fault of its own."""
        result = self.task.result
        since = validation.own_work_begins(self.project, self.task, head)
        wanted = self._request(branch, since, head, result)
        decided = self._assess(wanted, result)
        if not isinstance(decided, Admit) or self.must_stop():
            return self._held_back(decided, result)
        return self._finished(decided.request or wanted)

    def no_change(self, result: str) -> AttemptResult:
        """Submit the claim that the task needs no change."""
        decided = self._assess(None, result)
        if isinstance(decided, Admit):
            return NoChange(result)
        return self._held_back(decided, result)

    def _request(
        self, branch: str, since: str | None, head: str, result: str | None
    ) -> LandingRequest:
        """Return a request to land the commits after `since` up to `head`, which nobody awaits."""
        return LandingRequest(
            branch,
            head,
            self.route,
            since=since,
            delete_branch=True,
            task=self.task.id,
            result=result,
            host=self.project.host,
            clone=self.project.clone,
            awaited=False,
        )

    def _assess(
        self,
        request: LandingRequest | None,
        result: str | None,
        left_behind: Sequence[Finding] = (),
    ) -> Decision:
        """Return the gate's decision on the work. Without a request, the work changes nothing."""
        assert self.task.claim is not None
        caller = Caller(self.task.claim.token)
        work = FinishedWork(
            self.task,
            request,
            caller,
            result,
            left_behind,
            self.review,
            self.is_by_preset,
            self.must_stop,
        )
        return admission.assess(self.project, work)

    def _held_back(self, decided: Decision, result: str | None) -> AttemptResult:
        """Return the result for work that goes no further, because of the gate or a stop."""
        if self.must_stop() or isinstance(decided, Admit):
            return Stopped()
        return outcomes.of_gate(decided, result or "")

    def _finished(self, request: LandingRequest, files: Sequence[str] = ()) -> AttemptResult:
        """Share admitted work with the other machines, and return it as ready to land."""
        token = last_token(self.task)
        try:
            ref = work_exchange.push(self.project, self.task.id, request.head, token=token)
        except QueueError as error:
            return outcomes.of_error(error, finished=request)
        return Finished(replace(request, ref=ref), tuple(map(readable, files[:MAX_TOUCHED])))
