"""A check's steps, what it leaves out, and how it went."""

from collections.abc import Iterable, Sequence

from agent_queue.core.checks import results
from agent_queue.core.checks.results import CheckResult
from agent_queue.core.model.check import LeftOut, Step
from agent_queue.core.text import one_line
from agent_queue.core.views import Json


def steps_view(steps: Iterable[Step]) -> list[Json]:
    """Return each distinct step of a check as JSON."""
    return [
        {"name": step.name, "command": step.line, "source": step.source}
        for step in dict.fromkeys(steps)
    ]


def left_out_view(left_out: Iterable[LeftOut]) -> list[Json]:
    """Return as JSON each distinct thing that CI checks and we do not."""
    return [{"name": each.name, "why": each.why} for each in dict.fromkeys(left_out)]


def left_out_lines(left_out: Sequence[Json]) -> list[str]:
    """Return the lines that tell a user what the check leaves out, and why."""
    if not left_out:
        return []
    lines = (f"  {one_line(each['name'], 80)}: {one_line(each['why'], 240)}" for each in left_out)
    return ["left out of the check:", *lines]


def result_view(outcome: CheckResult, log: str, tail: str) -> Json:
    """Return how a check went as JSON, with the failed step and its tests if it did not pass."""
    ran = [{"name": each.step.name, "seconds": round(each.seconds, 1)} for each in outcome.steps]
    if outcome.result in ("passed", "no_tests"):
        return {"status": "passed", "steps": ran}

    view: Json = {
        "status": "check_failed",
        "error": "check_failed",
        "steps": ran,
        "step": None,
        "failed_tests": [],
        "message": f"The check {results.in_words(outcome.result)}.",
        "hint": "fix that, then: agent-queue check",
        "tail": tail,
        "log": log,
    }
    if failed := outcome.failed:
        view["message"] = f"The step {failed.step.name} failed."
        view["step"] = failed.step.name
        view["failed_tests"] = [test for test, _ in results.shown_failures(failed)]
    return view
