"""How each of CI's steps has done on this machine."""

import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from agent_queue.core.checks import steps
from agent_queue.core.checks.results import StepResult
from agent_queue.core.checks.steps import Standing
from agent_queue.core.model.check import Check, LeftOut, Step
from agent_queue.core.model.record import Record
from agent_queue.system import files
from agent_queue.system.locks import locked

_MAX_STEPS_KEPT = 500


class _Seen(Record, frozen=True):
    """This is the check as it was last worked out."""

    never_run: list[LeftOut]
    names: dict[str, str]  # of CI's steps, by their ids


class LeftOutSteps(NamedTuple):
    never_run: list[LeftOut]
    failing: list[LeftOut]  # on the bare target


class Standings:
    """Remembers for each CI step whether it has ever passed here, or why it is left out."""

    def __init__(self, queue_folder: Path) -> None:
        self._path = queue_folder / "steps.json"
        self._seen_path = queue_folder / "left-out.json"

    def note_seen(self, check: Check, never_run: Iterable[LeftOut]) -> None:
        """Remember the check, since working it out again would take longer than a report does."""
        names = {steps.id_of(step): step.name for step in check.steps if step.is_from_ci}
        seen = _Seen(list(never_run), names)
        if self._path.parent.is_dir() and seen != self._seen():
            files.write_record(self._seen_path, seen)

    def last_seen(self) -> LeftOutSteps:
        """Return what CI checks and we do not, as of when the check was last worked out."""
        seen = self._seen()
        failing = [
            LeftOut(seen.names[step_id], standing.why_left_out)
            for step_id, standing in self._all().items()
            if standing.why_left_out and step_id in seen.names
        ]
        return LeftOutSteps(seen.never_run, failing)

    def _seen(self) -> _Seen:
        return files.read_record(self._seen_path, _Seen) or _Seen([], {})

    def of(self, step: Step) -> Standing:
        return self._all().get(steps.id_of(step), Standing())

    def left_out_ids(self) -> set[str]:
        return {step_id for step_id, standing in self._all().items() if standing.why_left_out}

    def due(self, check: Check) -> list[Step]:
        """Return the check's steps that should run on this machine."""
        left_out = self.left_out_ids()
        return [step for step in check.steps if steps.is_due(step, check, left_out)]

    def left_out(self, check: Check) -> list[LeftOut]:
        """Return the check's CI steps that are left out here, each with its reason."""
        found = []
        for step in check.steps:
            if not step.is_from_ci:
                continue
            if why := self.of(step).why_left_out:
                found.append(LeftOut(step.name, why))
        return found

    def has_unproved(self, check: Check) -> bool:
        """Return whether any of the check's CI steps has never passed here."""
        return any(step.is_from_ci and not self.of(step).has_passed for step in check.steps)

    def note_passed(self, passed: Iterable[Step]) -> None:
        """Record that these steps can pass here, so that their failures count from now on."""
        for step in passed:
            if step.is_from_ci and not self.of(step).has_passed:
                self._keep(step, Standing(has_passed=True))

    def leave_out(self, result: StepResult, target: str) -> None:
        """Record that a step is left out, because it failed on the bare target."""
        self._keep(result.step, steps.left_out(result, target, time.time()))

    def worth_a_retry(self, check: Check) -> set[str]:
        """Return the ids of the steps that were left out, and should now be tried again."""
        return {
            steps.id_of(step)
            for step in check.steps
            if steps.is_worth_a_retry(step, self.of(step), time.time())
        }

    def _all(self) -> dict[str, Standing]:
        return files.read_record(self._path, dict[str, Standing]) or {}

    def _keep(self, step: Step, standing: Standing) -> None:
        """Store the step's standing, and forget the oldest steps if there are too many."""
        with locked(self._path.with_suffix(".lock")):
            known = self._all() | {steps.id_of(step): standing}
            newest = list(known.items())[-_MAX_STEPS_KEPT:]
            files.write_record(self._path, dict(newest), durable=True)
