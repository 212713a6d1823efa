"""The gate's one path: inspect the work, gather its evidence, have it reviewed, and decide.

`run`, `done`, `complete`, `approve` and `agent-merge` all come here, from any face. What each slow step has found is
stored before the next begins, so a kill loses one step.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from agent_queue.core.attempt_blame import what_failed
from agent_queue.core.callbacks import IsCancelled, never
from agent_queue.core.checks import steps
from agent_queue.core.errors import QueueError
from agent_queue.core.gate import decision, permissions, records
from agent_queue.core.gate.decision import (
    FIX_OR_INSIST,
    Admit,
    Broken,
    Decision,
    Facts,
    Refuse,
    RetryLater,
    Revise,
)
from agent_queue.core.gate.findings import Edit, Finding, Policy
from agent_queue.core.landing import requests
from agent_queue.core.model.check import Check
from agent_queue.core.model.evidence import Evidence
from agent_queue.core.model.landing import GateRecord, LandingRequest, Merged
from agent_queue.core.model.record import replace
from agent_queue.core.model.task import Task
from agent_queue.core.tasks import steering
from agent_queue.core.tasks.callers import Caller
from agent_queue.core.text import digest
from agent_queue.service.gate import inspection, list_marks
from agent_queue.service.project.context import Project, Reviewer, Submission
from agent_queue.service.submit.gate_runs import GateRuns


class FinishedWork(NamedTuple):
    task: Task | None
    request: LandingRequest | None  # None if the task's agent says that nothing needs to change
    caller: Caller
    result: str | None
    left_out: Sequence[Finding] = ()
    reviewer: Reviewer | None = None
    is_by_preset: bool = False
    cancelled: IsCancelled = never


def assess(project: Project, work: FinishedWork) -> Decision:
    return _Passage(project, work).decide()


def as_error(decided: Refuse | Broken | Revise | RetryLater) -> QueueError:
    """For a worker, who keeps its claim and mends the fault."""
    again = "mend that, then run the same command again"
    match decided:
        case Revise(remarks):
            return QueueError("changes_requested", f"The reviewer asks: {remarks}", again)
        case Broken(log):
            return QueueError("check_failed", what_failed(log), again)
        case RetryLater(why):
            return QueueError(
                "reviewer_unavailable",
                f"The reviewer cannot answer now: {why}",
                "run the same command later",
            )
    return QueueError("gate_refused", f"{decided.text}\n{FIX_OR_INSIST}", again)


class _Passage:
    def __init__(self, project: Project, work: FinishedWork) -> None:
        assert work.task or work.request
        self.project, self.work = project, work
        self.queue = project.store.read()
        self.subject: records.Subject = (
            work.task.id if work.task else work.request.branch if work.request else ""
        )
        self.record = records.of(self.queue, self.subject)
        self.span = self._span(work.request) if work.request else None

    def decide(self) -> Decision:
        project, work = self.project, self.work
        if work.request and not self.span and not work.left_out:
            return Admit(work.request)
        findings = self._inspect()
        reviews = records.reviews_of(
            self.queue, self.subject, project.settings.review, work.is_by_preset
        )
        showing = self._showing()
        has_to_be_known = (
            findings
            or reviews
            or (showing and (showing.touches_tests or showing.lost_before(self.record)))
        )
        facts = Facts(
            work.request, self._change_id(findings) if has_to_be_known else "", findings, reviews
        )

        may_run = decision.may_be_run(facts, self.record)
        evidence = None if work.request else Evidence()
        if showing and may_run:
            evidence = self._gather(showing)
            facts = facts._replace(lost=showing.lost(evidence))
        record = replace(self.record, evidence=evidence)

        if decision.needs_reviewer(facts, record) and (
            reviewer := work.reviewer or project.reviewer
        ):
            self._keep(record, is_to_be_continued=True)
            if showing and evidence and (log := showing.failure(evidence)):
                return Broken(log)
            shown = Submission(
                work.task, self.span, work.result, evidence, [each.text for each in facts.lost]
            )
            facts = facts._replace(opinion=reviewer(project, shown))
        decided, record = decision.decide(facts, record)
        self._keep(record)
        return decided

    def _gather(self, showing: GateRuns) -> Evidence:
        if (known := self.record.evidence) and known.of == showing.id:
            return known
        if showing.touches_tests:
            self._keep(self.record, is_to_be_continued=True)
        return showing.gather()

    def _keep(self, record: GateRecord, is_to_be_continued: bool = False) -> None:
        """With `is_to_be_continued`, a run that is killed in the next step goes on from here, with no agent."""
        if record != self.record or is_to_be_continued:
            finished = self.work.request if is_to_be_continued else None
            self.project.store.update(
                lambda queue: records.keep(queue, self.subject, record, self.work.caller, finished)
            )
        self.record = record

    def _showing(self) -> GateRuns | None:
        work = self.work
        if not (work.request and self.span):
            return None
        return GateRuns(
            self.project, work.task, work.request.route, self.span, self._edits, work.cancelled
        )

    @cached_property
    def _change(self) -> inspection.NetChange:
        assert self.span is not None
        return inspection.NetChange(self.project.repository.git, *self.span)

    @property
    def _edits(self) -> list[Edit]:
        return [
            edit for edit in self._change.edits if edit.path not in self.queue.ledger.task_files
        ]

    def _inspect(self) -> list[Finding]:
        task, request, settings = self.work.task, self.work.request, self.project.settings
        found = list(self.work.left_out)
        if request and self.span:
            check = request.route.check or Check()
            others = filter(None, [settings.fix, settings.services.up, settings.services.down])
            commands = [*steps.commands_of(check), *others]
            terms = Policy(
                check.command or None,
                settings.setup,
                settings.protected,
                task.title if task else "",
                commands,
            )
            found += inspection.of_branch(self._change, terms)
            found += list_marks.findings(self.project.repository.git, self.queue, *self.span)
        return permissions.applied(self.queue, task, found) if task else found

    def _span(self, request: LandingRequest) -> tuple[str, str] | None:
        """The commits that have not landed. None if there are none, or if the merge worker will refuse them as foreign."""
        repository, git, since = self.project.repository, self.project.repository.git, request.since
        earlier = requests.last_merge(self.queue, request.branch, self.project.clone)
        tip = repository.last_known_tip(request.route)
        has_landed = (
            earlier
            and isinstance(earlier.outcome, Merged)
            and tip
            and git.contains(tip, earlier.outcome.commit)
        )
        if earlier and since and has_landed and git.contains(request.head, earlier.request.head):
            since = since if git.contains(since, earlier.request.head) else earlier.request.head
        if since is None:
            since = (
                git.attempt("merge-base", repository.tip(request.route), request.head).out or None
            )
        return (since, request.head) if since and since != request.head else None

    def _change_id(self, findings: Sequence[Finding]) -> str:
        """One line of context ties a change to its place, and survives a rebase that meets no conflict."""
        patch_id = ""
        if self.span:
            git = self.project.repository.git
            patch = git.must(
                "diff-tree", "--patch", "--unified=1", "--no-renames", "--full-index", *self.span
            ).raw
            patch_id = git("patch-id", "--verbatim", stdin=patch).partition(" ")[0]
        wording = steering.meaning(self.work.task) if self.work.task else ""
        keys = sorted(decision.key_of(each) for each in findings if each.kind != "ignored_file")
        return digest(patch_id, wording, keys)
