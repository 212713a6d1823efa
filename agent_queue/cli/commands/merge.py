"""The commands of `agent-merge`."""

from typing import Annotated

from typer import Argument, Context, Option, Typer

from agent_queue.cli import tables
from agent_queue.cli.commands.options import (
    Agent,
    AsJson,
    Check,
    MergeWait,
    ProjectName,
    Token,
    examples,
)
from agent_queue.cli.session import Session, exit_code
from agent_queue.core.landing import requests
from agent_queue.core.parse import parse_duration
from agent_queue.core.tasks.callers import Caller
from agent_queue.service.landing import approval, merge_branch
from agent_queue.service.project import routes

app = Typer()


@app.command(epilog=examples("agent-merge my-branch --delete-branch --wait 90s"))
def merge(
    context: Context,
    branch: Annotated[
        str | None, Argument(help="The default is the branch checked out here.")
    ] = None,
    delete_branch: Annotated[
        bool, Option("--delete-branch", help="Delete it once it has landed.")
    ] = False,
    no_rebase: Annotated[bool, Option("--no-rebase", help="Make a merge commit instead.")] = False,
    check: Check = None,
    wait: MergeWait = "5m",
    token: Token = None,
    agent: Agent = None,
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> int:
    """Fetch, rebase, check and push a branch. Run again, it attaches to the same request."""
    session = Session.of(context, project_name, as_json)
    seconds = parse_duration(wait)
    project = session.project(create=True)
    if check:
        project = project.with_settings(check=routes.typed_here(project, check))
    outcome = merge_branch.merge(
        project, branch, Caller(token, agent), seconds, not no_rebase, delete_branch
    )
    session.answer(outcome)
    return exit_code(outcome["status"])


@app.command(epilog=examples("agent-merge status"))
def status(context: Context, project_name: ProjectName = None, as_json: AsJson = False) -> None:
    """Show the batch under test, the waiting line and recent outcomes."""
    session = Session.of(context, project_name, as_json)
    session.answer(merge_branch.status(session.project(must_exist=False)), tables.train_table)


@app.command(epilog=examples("agent-merge cancel my-branch"))
def cancel(
    context: Context, branch: str, project_name: ProjectName = None, as_json: AsJson = False
) -> None:
    """Withdraw a branch that is waiting to land."""
    session = Session.of(context, project_name, as_json)
    session.answer(merge_branch.cancel(session.project(), branch))


@app.command(epilog=examples("agent-merge approve my-branch"))
def approve(
    context: Context,
    branch: str,
    wait: MergeWait = "5m",
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> int:
    """Let a branch that waits for approval land."""
    session = Session.of(context, project_name, as_json)
    project = session.project()
    task = requests.task_of_branch(project.store.read(), branch, project.clone)
    (outcome,) = approval.approve(project, [task.id if task else branch], parse_duration(wait))
    session.answer(outcome)
    return exit_code(outcome["status"])
