from typing import Annotated

from typer import Argument, Option

from agent_queue.cli import tables
from agent_queue.cli.commands.options import Agent, Check, MergeWait, Token
from agent_queue.cli.session import Session, exit_code
from agent_queue.core.parse import parse_duration
from agent_queue.core.tasks.lifecycle import Caller
from agent_queue.service import routes
from agent_queue.service.landing import merge_branch


def merge(
    session: Session,
    branch: Annotated[str | None, Argument(help="The default is the branch checked out here.")] = None,
    delete_branch: Annotated[bool, Option("--delete-branch", help="Delete it once it has landed.")] = False,
    no_rebase: Annotated[bool, Option("--no-rebase", help="Make a merge commit instead.")] = False,
    check: Check = None,
    wait: MergeWait = "5m",
    token: Token = None,
    agent: Agent = None,
) -> int:
    """Fetch, rebase, check and push a branch. Run again, it attaches to the same request.

    $ agent-merge my-branch --delete-branch --wait 90s
    """
    seconds = parse_duration(wait)
    project = session.project(create=True)
    if check:
        project = project.with_settings(check=routes.typed_here(project, check))
    outcome = merge_branch.merge(project, branch, Caller(token, agent), seconds, not no_rebase, delete_branch)
    session.answer(outcome)
    return exit_code(outcome["status"])


def status(session: Session) -> None:
    """Show the batch under test, the waiting line and recent outcomes.

    $ agent-merge status
    """
    session.answer(merge_branch.status(session.project(must_exist=False)), tables.train_table)


def cancel(session: Session, branch: str) -> None:
    """Withdraw a branch that is waiting to land.

    $ agent-merge cancel my-branch
    """
    session.answer(merge_branch.cancel(session.project(), branch))
