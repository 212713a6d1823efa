"""Runs one step, and reads how each of its tests did."""

import time
from pathlib import Path

from agent_queue.core.callbacks import IsCancelled
from agent_queue.core.checks import steps
from agent_queue.core.checks.results import StepResult
from agent_queue.core.model.check import Step
from agent_queue.core.model.report import Selection
from agent_queue.reports.collector import Collector
from agent_queue.service.processes import command_launcher
from agent_queue.service.processes.command_launcher import Command


def run(
    step: Step,
    command: Command,
    reports: Path,
    lane: str | None,
    log: Path,
    cancelled: IsCancelled,
    only: Selection | None = None,
) -> StepResult:
    """Run the step's command in the lane, and return its result with those of its tests.

    `reports` is a new folder that the command may write to. With `only`, not all tests need run.
    """
    collector = None
    if step.kind == "tests":
        reports.mkdir()
        collector = Collector(command.cwd, reports, only)
        command = command._replace(env={**command.env, **collector.variables(command.env)})

    began = time.monotonic()
    ending = command_launcher.in_lane(lane, command, log, cancelled)
    seconds = time.monotonic() - began

    output = log.read_text(errors="replace") if log.exists() else ""
    tests = collector.results(output) if collector else None
    if ending.succeeded:
        return StepResult(step, "passed", seconds, output, tests)
    if steps.could_not_start(ending.code, output):
        return StepResult(step, "cannot_run", seconds, output, tests)
    return StepResult(step, "failed", seconds, output, tests, ending.timed_out)
