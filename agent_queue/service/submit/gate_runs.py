"""This module runs the tests and checks by which the gate judges a change."""

from collections.abc import Sequence

from agent_queue.core.callbacks import IsCancelled
from agent_queue.core.gate import discovery, hollow, without_results
from agent_queue.core.gate import evidence as rules
from agent_queue.core.gate.findings import Edit, Finding
from agent_queue.core.landing import verdicts
from agent_queue.core.model.evidence import Evidence
from agent_queue.core.model.landing import CheckLog, GateRecord, Route
from agent_queue.core.model.record import replace
from agent_queue.core.model.task import Task
from agent_queue.core.text import digest
from agent_queue.service.checks import aside, evidence_runs
from agent_queue.service.checks.checker import Checker
from agent_queue.service.checks.evidence_runs import EvidenceRuns
from agent_queue.service.checks.judge import Judge, log_of
from agent_queue.service.processes import logs
from agent_queue.service.project.context import Project


class GateRuns:
    """This runs tests and checks on one change, apart from the merge train."""

    def __init__(
        self,
        project: Project,
        task: Task | None,
        route: Route,
        span: tuple[str, str],
        edits: Sequence[Edit],
        cancelled: IsCancelled,
    ) -> None:
        self.project = project
        self.task = task
        self.task_id = task.id if task else None
        self.route = route
        self.edits = edits
        self.cancelled = cancelled
        self.since, self.head = span
        self.id = digest(span, route.command)
        self.touches_tests = bool(evidence_runs.touching_tests(edits))

    def lost_before(self, record: GateRecord) -> bool:
        """Return whether a landing of this very work has missed tests."""
        evidence = record.evidence
        return evidence is not None and evidence.of == self.id and bool(evidence.lost)

    def gather(self) -> Evidence:
        """Run the touched tests on the old code and the new, and return what they show."""
        has_code = not all(discovery.is_prose(edit.path) for edit in self.edits)
        needs_proof = has_code or (self.task is not None and hollow.asks_for_code(self.task.title))
        unknown = Evidence(self.id, touches_tests=self.touches_tests, needs_proof=needs_proof)
        if not self.touches_tests or self.route.check is None:
            return unknown

        def gather(opened: Checker) -> Evidence:
            runs = EvidenceRuns(Judge(opened), self.since, self.head, self.edits, self.task_id)
            return runs.gather(unknown)

        return aside.run(self.project, self.route, self.since, self.cancelled, gather)

    def lost(self, evidence: Evidence) -> list[Finding]:
        """Return findings for lost tests, judged by their text if the runs gave no results."""
        if evidence.touches_tests and not evidence.is_known:
            return without_results.findings(self.edits)
        return rules.findings(evidence)

    def failure(self, evidence: Evidence) -> CheckLog | None:
        """Return the log of a check failure that is the change's fault, if one is quickly found.

        The cheap steps run first. Only where those or the touched tests fail does the whole check
        say who is at fault.
        """
        check = self.route.check
        if check is None:
            return None
        cheap = tuple(step for step in check.steps if step.kind in ("lint", "types"))
        if not cheap and not evidence.failing:
            return None
        log = logs.new_path(self.project, "check-before-review", self.task_id)

        def find_failure(opened: Checker) -> CheckLog | None:
            if not evidence.failing:
                cheap_run = opened.run(self.head, log, replace(check, steps=cheap))
                if not cheap_run.failed:
                    return None
            judge = Judge(opened)
            failed = judge.steps_on(self.since, self.head, log).failed
            if failed is None:
                return None

            # The change is to blame only if its base passes the same step.
            was_green = verdicts.has_passed(
                self.project.store.read(), self.since, judge.failed_check.command
            )
            if not was_green and judge.target(self.since, judge.failed_check).result != "passed":
                return None
            return log_of(self.project, log, failed)

        return aside.run(self.project, self.route, self.since, self.cancelled, find_failure)
