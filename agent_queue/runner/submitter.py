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
from agent_queue.core.tasks.callers import Caller
from agent_queue.runner.slots import Start
from agent_queue.service.project.context import Project, Reviewer
from agent_queue.service.shared import work_exchange
from agent_queue.service.submit import admission
from agent_queue.service.submit.admission import FinishedWork
from agent_queue.service.worktrees import saving, validation
from agent_queue.service.worktrees.activity import MAX_TOUCHED


class Submitter(NamedTuple):
    project: Project
    task: Task
    route: Route
    review: Reviewer
    must_stop: IsCancelled
    is_by_preset: bool

    def commit(
        self, start: Start, base: str, head: str, result: str, left_behind: Sequence[Finding]
    ) -> AttemptResult:
        wanted = self._request(start.branch, base, head, result)
        decided = self._assess(wanted, result, left_behind)
        if not isinstance(decided, Admit) or self.must_stop():
            return self._held_back(decided, result)
        if not saving.release_slot(start.tree.path, head):
            return Stopped("its branch has moved")
        files = start.tree.git.paths("diff", "--name-only", "--no-renames", base, head)
        return self._finished(decided.request or wanted, files)

    def again(self, branch: str, head: str) -> AttemptResult:
        """Work that was finished before, and did not land through no fault of its own."""
        result = self.task.result
        wanted = self._request(
            branch, validation.own_work_begins(self.project, self.task, head), head, result
        )
        decided = self._assess(wanted, result)
        if not isinstance(decided, Admit) or self.must_stop():
            return self._held_back(decided, result)
        return self._finished(decided.request or wanted)

    def no_change(self, result: str) -> AttemptResult:
        decided = self._assess(None, result)
        return NoChange(result) if isinstance(decided, Admit) else self._held_back(decided, result)

    def _request(
        self, branch: str, since: str | None, head: str, result: str | None
    ) -> LandingRequest:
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
        return (
            Stopped()
            if self.must_stop() or isinstance(decided, Admit)
            else outcomes.of_gate(decided, result or "")
        )

    def _finished(self, request: LandingRequest, files: Sequence[str] = ()) -> AttemptResult:
        try:
            ref = work_exchange.push(self.project, self.task.id, request.head)
        except QueueError as error:
            return outcomes.of_error(error, finished=request)
        return Finished(replace(request, ref=ref), tuple(map(readable, files[:MAX_TOUCHED])))
