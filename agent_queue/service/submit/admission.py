"""The gate has this one path: inspect the work, gather its evidence, have it reviewed, decide.

`run`, `done`, `complete`, `approve` and `agent-merge` all come here, from any front end. What each
slow step has found is stored before the next begins, so a kill loses one step.
"""

import logging
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from agent_queue.core.attempt_blame import what_failed
from agent_queue.core.callbacks import IsCancelled, never
from agent_queue.core.checks import steps
from agent_queue.core.errors import QueueError, readable
from agent_queue.core.gate import decision, permissions, records
from agent_queue.core.gate.decision import (
    FIX_OR_INSIST,
    Admit,
    AwaitApproval,
    Broken,
    Decision,
    Facts,
    Refuse,
    RetryLater,
    Revise,
)
from agent_queue.core.gate.evidence import in_words
from agent_queue.core.gate.findings import Finding, Policy
from agent_queue.core.landing import requests
from agent_queue.core.model.check import Check
from agent_queue.core.model.evidence import Evidence
from agent_queue.core.model.landing import GateRecord, LandingRequest, Merged, Size
from agent_queue.core.model.record import replace
from agent_queue.core.model.task import Task
from agent_queue.core.tasks import steering
from agent_queue.core.tasks.callers import Caller
from agent_queue.core.text import digest, listing
from agent_queue.git import changes
from agent_queue.service.gate import concurrent_work, inspection, list_marks
from agent_queue.service.project.context import Project, Reviewer, Submission
from agent_queue.service.submit.gate_runs import GateRuns
from agent_queue.service.tasklists import list_merge

log = logging.getLogger(__name__)


class FinishedWork(NamedTuple):
    """A task's or a branch's work is submitted to the gate in this form."""

    task: Task | None
    request: LandingRequest | None  # None if the task's agent says that nothing needs to change
    caller: Caller
    result: str | None
    left_out: Sequence[Finding] = ()
    reviewer: Reviewer | None = None
    is_by_preset: bool = False
    cancelled: IsCancelled = never


def assess(project: Project, work: FinishedWork) -> Decision:
    """Take finished work through the gate, and return what is to happen to it."""
    return _Passage(project, work).decide()


def as_error(decided: Refuse | Broken | Revise | RetryLater) -> QueueError:
    """Return the decision as an error for a worker, who keeps its claim and fixes the fault."""
    again = "fix that, then run the same command again"
    match decided:
        case Revise(remarks):
            return QueueError("changes_requested", f"The reviewer asks: {remarks}", again)
        case Broken(check_log):
            return QueueError("check_failed", what_failed(check_log), again)
        case RetryLater(why):
            message = f"The reviewer cannot answer now: {why}"
            return QueueError("reviewer_unavailable", message, "run the same command later")
    return QueueError("gate_refused", f"{decided.text}\n{FIX_OR_INSIST}", again)


class _Passage:
    """This is one piece of work on its way through the gate."""

    def __init__(self, project: Project, work: FinishedWork) -> None:
        self.project = project
        self.work = work
        self.queue = project.store.read()
        self.subject: records.Subject
        if work.task:
            self.subject = work.task.id
            self.name = f"task {work.task.id}"
        else:
            assert work.request
            self.subject = work.request.branch
            self.name = f"branch {work.request.branch}"
        self.record = records.of(self.queue, self.subject)
        self.span = self._span(work.request) if work.request else None

    def decide(self) -> Decision:
        """Inspect, test and review the work as far as is needed, and store the decision."""
        work = self.work
        if work.request and not self.span and not work.left_out:
            log.info("The gate admits %s, which has no new commits to inspect", self.name)
            return Admit(work.request)

        findings = self._inspect()
        reviews = records.reviews_of(
            self.queue, self.subject, self.project.settings.review, work.is_by_preset
        )
        runs = self._runs()
        # The change's id costs two git commands, and only a review or an approval needs it.
        may_lose_tests = runs and (runs.touches_tests or runs.lost_before(self.record))
        change_id = ""
        if findings or reviews or may_lose_tests:
            change_id = self._change_id(findings)
        facts = Facts(work.request, change_id, findings, reviews)
        if findings:
            found = listing(f"{each.text} ({each.kind})" for each in findings)
            log.info("The gate finds in %s: %s", self.name, found)

        evidence = None if work.request else Evidence()
        if runs and decision.may_be_run(facts, self.record):
            evidence = self._gather(runs)
            facts = facts._replace(lost=runs.lost(evidence))
            if runs.touches_tests:
                log.info("The tests of %s show: %s", self.name, "; ".join(in_words(evidence)))
        record = replace(self.record, evidence=evidence)

        reviewer = work.reviewer or self.project.reviewer
        if reviewer and decision.needs_reviewer(facts, record):
            self._keep(record, is_to_be_continued=True)
            failure = runs.failure(evidence) if runs and evidence else None
            if failure:
                log.info("The gate sends %s back unreviewed, since it fails the check", self.name)
                return Broken(failure)
            lost = [each.text for each in facts.lost]
            erased = [each.text for each in facts.erased]
            shown = Submission(work.task, self.span, work.result, evidence, lost, erased)
            facts = facts._replace(opinion=reviewer(self.project, shown))

        decided, record = decision.decide(facts, record)
        is_in_pull_request = work.task and work.task.proposal
        if isinstance(decided, AwaitApproval) and not is_in_pull_request:
            record = replace(record, size=self._size())
        self._keep(record)
        _log_decision(self.name, decided, record)
        return decided

    def _size(self) -> Size | None:
        if self.span is None:
            return None
        lists = list_merge.task_lists(self.queue)
        return changes.size(self.project.repository.git, *self.span, lists)

    def _gather(self, runs: GateRuns) -> Evidence:
        """Return the stored evidence if it is of this very work, and else run the touched tests."""
        if (known := self.record.evidence) and known.of == runs.id:
            return known
        if runs.touches_tests:
            self._keep(self.record, is_to_be_continued=True)
        return runs.gather()

    def _keep(self, record: GateRecord, is_to_be_continued: bool = False) -> None:
        """Store the gate's record, if it has changed or a slow step comes next.

        With `is_to_be_continued`, a run that is killed in the next step goes on from here, with no
        agent.
        """
        if record != self.record or is_to_be_continued:
            finished = self.work.request if is_to_be_continued else None
            self.project.store.update(
                lambda queue: records.keep(queue, self.subject, record, self.work.caller, finished)
            )
        self.record = record

    def _runs(self) -> GateRuns | None:
        """Return what runs tests and checks on the change, or None if there are no commits."""
        work = self.work
        if not (work.request and self.span):
            return None
        task_lists = self.queue.ledger.task_files
        edits = [edit for edit in self._change.edits if edit.path not in task_lists]
        return GateRuns(
            self.project, work.task, work.request.route, self.span, edits, work.cancelled
        )

    @cached_property
    def _change(self) -> inspection.NetChange:
        assert self.span is not None
        return inspection.NetChange(self.project.repository.git, *self.span)

    def _inspect(self) -> list[Finding]:
        """Return what is found without running anything, with the task's permissions applied."""
        found = list(self.work.left_out)
        if self.work.request and self.span:
            check = self.work.request.route.check or Check()
            found += inspection.of_branch(self._change, self._policy(check))
            found += list_marks.findings(self.project.repository.git, self.queue, *self.span)
            found += concurrent_work.findings(
                self.project, self.queue, self.work.task, self.work.request, self.span[0]
            )
        # What is found is stored, so a file's name must be text.
        found = [
            each._replace(path=readable(each.path), text=readable(each.text)) for each in found
        ]
        if self.work.task:
            return permissions.applied(self.queue, self.work.task, found)
        return found

    def _policy(self, check: Check) -> Policy:
        """Return what the work is judged by, with every command that its check would run."""
        settings = self.project.settings
        others = filter(None, [settings.fix, settings.services.up, settings.services.down])
        return Policy(
            check=check.command or None,
            setup=settings.setup,
            protected=settings.protected,
            title=self.work.task.title if self.work.task else "",
            commands=[*steps.commands_of(check), *others],
        )

    def _span(self, request: LandingRequest) -> tuple[str, str] | None:
        """Return the base and the head of the commits that have not landed.

        Return None if there are none, or if the merge worker will refuse them as foreign.
        """
        repository = self.project.repository
        git = repository.git
        earlier = requests.last_merge(self.queue, request.branch, self.project.clone)
        tip = repository.last_known_tip(request.route)
        has_landed = (
            earlier
            and isinstance(earlier.outcome, Merged)
            and tip
            and git.contains(tip, earlier.outcome.commit)
        )

        since = request.since
        if since is None:
            since = git.attempt("merge-base", repository.tip(request.route), request.head).out
        elif since and earlier and has_landed:
            # The branch has landed before, so only what came after that counts.
            landed = earlier.request.head
            if git.contains(request.head, landed) and not git.contains(since, landed):
                since = landed
        if not since or since == request.head:
            return None
        return since, request.head

    def _change_id(self, findings: Sequence[Finding]) -> str:
        """Return a digest of the patch, the task's wording and the findings.

        One line of context ties a change to its place, and survives a rebase that meets no
        conflict.
        """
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


def _log_decision(name: str, decided: Decision, record: GateRecord) -> None:
    """Log what the gate has decided about the named task or branch, and why."""
    match decided:
        case Admit() if record.judged_by == "person":
            log.info("The gate admits %s, which a person has approved", name)
        case Admit() if record.judged_by == "agent":
            log.info("The gate admits %s, which the reviewer has approved", name)
        case Admit():
            log.info("The gate admits %s, since nothing in it needs an approval", name)
        case Refuse(text):
            log.info("The gate sends %s back to its author: %s", name, text)
        case Revise():
            log.info("The reviewer asks for changes to %s, in round %d", name, record.rounds)
        case AwaitApproval(text):
            first_reason = text.partition("\n")[0]
            log.info("The gate holds %s for a person's approval: %s", name, first_reason)
        case RetryLater(why):
            log.info("The review of %s must wait: %s", name, why)
