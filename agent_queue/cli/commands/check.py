"""The `check` command."""

import signal
from typing import Annotated

from typer import Context, Option, Typer

from agent_queue.cli.commands.options import AsJson, ProjectName, examples
from agent_queue.cli.session import Session, exit_code
from agent_queue.core.text import listing
from agent_queue.core.views import Json, checks

app = Typer()


@app.command(
    short_help="Run the check on the files here, as a landing would.",
    epilog=examples("agent-queue check", "agent-queue check --step lint --fix"),
)
def check(
    context: Context,
    step: Annotated[str | None, Option(metavar="NAME", help="Run only this step.")] = None,
    fix: Annotated[bool, Option("--fix", help="First run the formatters and generators.")] = False,
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> int:
    """Run the check on the files here, committed or not, as a landing would.

    Exits 6 if it fails.
    """
    from agent_queue.service.checks import check_here, local_check

    session = Session.of(context, project_name, as_json)
    # These act as Ctrl-C does, so that the step is ended and its services are taken down.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    if plan := local_check.plan_here():
        answer = local_check.run(plan, step, fix)
    else:
        answer = check_here.run(session.project(create=True), step, fix)
    session.answer(answer, _text)
    return exit_code(answer["status"])


def _text(answer: Json) -> str:
    """Return the check's result for a person: the steps that passed, or what failed and its log."""
    lines = checks.left_out_lines(answer.get("left_out", ()))
    if "fixed" in answer:
        lines.append(f"Fixed {listing(answer['fixed'])}.")
    if answer["status"] == "passed":
        names = listing((step["name"] for step in answer["steps"]), 30)
        lines.append(f"Passed: {names}." if names else "There is nothing to check yet.")
    else:
        lines += [answer["tail"], "", answer["message"]]
        lines += [f"  {test}" for test in answer["failed_tests"]]
        lines.append(f"log: {answer['log']}")
    return "\n".join(lines)
