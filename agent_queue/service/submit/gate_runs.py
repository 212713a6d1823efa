"""What the gate runs to judge a change."""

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
    def __init__(
        self,
        project: Project,
        task: Task | None,
        route: Route,
        span: tuple[str, str],
        edits: Sequence[Edit],
        cancelled: IsCancelled,
    ) -> None:
        self.project, self.task, self.route, self.edits, self.cancelled = (
            project,
            task,
            route,
            edits,
            cancelled,
        )
        self.since, self.head = span
        self.id = digest(span, route.command)
        self.touches_tests = bool(evidence_runs.touching_tests(edits))

    def lost_before(self, record: GateRecord) -> bool:
        """Return whether a landing of this very work has missed tests."""
        return (
            record.evidence is not None
            and record.evidence.of == self.id
            and bool(record.evidence.lost)
        )

    def gather(self) -> Evidence:
        has_code = not all(discovery.is_prose(edit.path) for edit in self.edits)
        needs_proof = has_code or (self.task is not None and hollow.asks_for_code(self.task.title))
        unknown = Evidence(self.id, touches_tests=self.touches_tests, needs_proof=needs_proof)
        if not self.touches_tests or self.route.check is None:
            return unknown

        def gather(opened: Checker) -> Evidence:
            runs = EvidenceRuns(
                Judge(opened),
                self.since,
                self.head,
                self.edits,
                self.task.id if self.task else None,
            )
            return runs.gather(unknown)

        return aside.run(self.project, self.route, self.since, self.cancelled, gather)

    def lost(self, evidence: Evidence) -> list[Finding]:
        if evidence.touches_tests and not evidence.is_known:
            return without_results.findings(self.edits)
        return rules.findings(evidence)

    def failure(self, evidence: Evidence) -> CheckLog | None:
        """Run the cheap steps. Only where those or the touched tests fail does the whole check say who is at fault."""
        check = self.route.check
        cheap = (
            tuple(step for step in check.steps if step.kind in ("lint", "types")) if check else ()
        )
        if check is None or not (cheap or evidence.failing):
            return None
        log = logs.new_path(
            self.project, "check-before-review", self.task.id if self.task else None
        )

        def find_failure(opened: Checker) -> CheckLog | None:
            if (
                not evidence.failing
                and not opened.run(self.head, log, replace(check, steps=cheap)).failed
            ):
                return None
            judge = Judge(opened)
            failed = judge.steps_on(self.since, self.head, log).failed
            if failed is None:
                return None
            was_green = verdicts.has_passed(
                self.project.store.read(), self.since, judge.failed_check.command
            )
            if not was_green and judge.target(self.since, judge.failed_check).result != "passed":
                return None
            return log_of(self.project, log, failed)

        return aside.run(self.project, self.route, self.since, self.cancelled, find_failure)
