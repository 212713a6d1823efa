"""How each of CI's steps has done on this machine: whether it was ever green, or why it is left out."""

import time
from collections.abc import Iterable
from pathlib import Path

from agent_queue.core.checks import steps
from agent_queue.core.checks.results import StepResult
from agent_queue.core.checks.steps import Standing
from agent_queue.core.model.check import Check, LeftOut, Step
from agent_queue.system import files
from agent_queue.system.locks import locked

_KEPT = 500


class Standings:
    def __init__(self, queue_folder: Path) -> None:
        self._path = queue_folder / "steps.json"

    def of(self, step: Step) -> Standing:
        return self._all().get(steps.id_of(step), Standing())

    def left_out_ids(self) -> set[str]:
        return {step_id for step_id, standing in self._all().items() if standing.why_left_out}

    def due(self, check: Check) -> list[Step]:
        left_out = self.left_out_ids()
        return [step for step in check.steps if steps.is_due(step, check, left_out)]

    def left_out(self, check: Check) -> list[LeftOut]:
        reasons = ((step, self.of(step).why_left_out) for step in check.steps if step.is_from_ci)
        return [LeftOut(step.name, why) for step, why in reasons if why]

    def has_unproved(self, check: Check) -> bool:
        return any(step.is_from_ci and not self.of(step).has_passed for step in check.steps)

    def note_passed(self, passed: Iterable[Step]) -> None:
        for step in passed:
            if step.is_from_ci and not self.of(step).has_passed:
                self._keep(step, Standing(has_passed=True))

    def leave_out(self, result: StepResult, target: str) -> None:
        self._keep(result.step, steps.left_out(result, target, time.time()))

    def worth_a_retry(self, check: Check) -> set[str]:
        return {
            steps.id_of(step)
            for step in check.steps
            if steps.is_worth_a_retry(step, self.of(step), time.time())
        }

    def _all(self) -> dict[str, Standing]:
        return files.read_record(self._path, dict[str, Standing]) or {}

    def _keep(self, step: Step, standing: Standing) -> None:
        with locked(self._path.with_suffix(".lock")):
            known = self._all() | {steps.id_of(step): standing}
            files.write_record(self._path, dict(list(known.items())[-_KEPT:]), durable=True)
