"""The commands that turn one goal into several tasks."""

import os
import shlex
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Context, Option, Typer

from agent_queue.cli import tables
from agent_queue.cli.commands.options import AsJson, Command, ProjectName, With, examples
from agent_queue.cli.session import Session
from agent_queue.core.errors import usage
from agent_queue.core.model.task import Relay
from agent_queue.core.planner_reply import Strategy
from agent_queue.core.views import Json
from agent_queue.service.tasks import relay_control

app = Typer()


@app.command(
    short_help="Have an agent turn a goal into a task list.",
    epilog=examples(
        'agent-queue decompose "Move auth to JWTs" --strategy hierarchical -o tasks.md',
        "agent-queue decompose --from docs/design.md -o tasks.md",
    ),
)
def decompose(
    context: Context,
    goal: Annotated[str, Argument(metavar="[GOAL]")] = "",
    source: Annotated[
        Path | None, Option("--from", metavar="FILE", help="A plan in any form, to rewrite.")
    ] = None,
    strategy: Strategy = "parallel",
    profile: With = None,
    command: Command = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="It must not exist yet.")
    ] = None,
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> None:
    """Have a planner agent turn a goal or a document into a task list, to read, edit and run."""
    from agent_queue.runner import planner

    session = Session.of(context, project_name, as_json)
    document = ""
    if source:
        document = planner.read_document(source)
        goal = goal or f"Carry out {source.name}"

    project = session.project(create=True)
    chosen = planner.choose(project, profile, command)
    plan = planner.decompose(project, goal, strategy, chosen, output, document)
    plan["next"] = f"agent-queue run {shlex.quote(os.path.relpath(plan['file']))}"
    session.answer(plan, _plan_text)


def _plan_text(plan: Json) -> str:
    lines = [
        f"{plan['count']} tasks, width {plan['width']}",
        f"critical path: {' -> '.join(plan['critical_path'])}",
        f"next: {plan['next']}",
    ]
    return "\n".join(lines)


@app.command(
    epilog=examples(
        'agent-queue relay start "Audit the API" '
        "--roles researcher,implementer,reviewer --min-quality 0.7",
        "agent-queue relay status 1",
        "agent-queue relay retry 1 2",
    )
)
def relay(
    context: Context,
    action: Annotated[Literal["start", "status", "retry", "list"], Argument()],
    subject: Annotated[str, Argument(metavar="[GOAL|ID]")] = "",
    step: Annotated[
        int | None, Argument(metavar="[STEP]", help="With retry: its number, from 1.")
    ] = None,
    roles: Annotated[str, Option(metavar="A,B,C", help="With start: a step for each.")] = "",
    token_budget: Annotated[
        int | None, Option(metavar="N", help="The rest is held once this is spent.")
    ] = None,
    min_quality: Annotated[
        float, Option(metavar="Q", help="A step that scores itself lower does not land.")
    ] = 0,
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> None:
    """Pass one goal along a chain of roles. `run` does the steps."""
    session = Session.of(context, project_name, as_json)
    if action == "start":
        limits = Relay(token_budget, min_quality)
        project = session.project(create=True)
        started = relay_control.start(project, subject, roles.split(","), limits)
        session.answer(started, tables.relay_table)
    elif action == "list":
        session.answer(relay_control.listed(session.project()), tables.relays_table)
    elif not subject.isdecimal() or (action == "retry" and step is None):
        raise usage(
            "Give the relay's id, and to retry also the step's number.", "agent-queue relay list"
        )
    elif step is not None and action == "retry":
        session.answer(relay_control.retry(session.project(), int(subject), step - 1, token_budget))
    else:
        session.answer(relay_control.status(session.project(), int(subject)), tables.relay_table)
