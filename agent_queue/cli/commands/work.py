"""The commands for an agent that claims and finishes tasks by itself."""

from typing import Annotated

from typer import Argument, Context, Option, Typer

from agent_queue.cli.commands.options import (
    Agent,
    AsJson,
    MergeWait,
    ProjectName,
    Result,
    TaskId,
    Token,
    examples,
)
from agent_queue.cli.session import NEEDS_A_PERSON, Session, exit_code
from agent_queue.core.model.status import NeedsPerson
from agent_queue.core.parse import parse_duration
from agent_queue.core.scheduling import claims
from agent_queue.core.tasks import failures, lifecycle
from agent_queue.core.tasks.callers import Caller
from agent_queue.service.project.context import Project
from agent_queue.service.tasks import claim_task

app = Typer()

OptionalId = Annotated[int | None, Argument(metavar="[ID]")]
WithWorktree = Annotated[
    bool, Option("--worktree", help="Also make a worktree and a branch for it.")
]


def _project_and_caller(
    session: Session, task_id: int, token: str | None, agent: str | None
) -> tuple[Project, Caller]:
    """Open the project, and work out who calls about the task, from the options or the worktree."""
    # This loads git's adapter, which a claim does without.
    from agent_queue.service.project.caller import caller_here

    project = session.project()
    _, caller = caller_here(project, task_id, Caller(token, agent))
    return project, caller


@app.command(
    short_help="Take the best ready task, or the one named.",
    epilog=examples(
        "agent-queue claim --agent a1 --worktree --wait 90s", "agent-queue claim 3 --worktree"
    ),
)
def claim(
    context: Context,
    task_id: OptionalId = None,
    agent: Agent = None,
    worktree: WithWorktree = False,
    wait: Annotated[
        str, Option(metavar="DUR", help="How long to wait while other work is in flight.")
    ] = "0",
    lease: Annotated[
        str | None, Option(metavar="DUR", help="How long it stays yours with no sign of life.")
    ] = None,
    request_id: Annotated[
        str | None, Option(help="Repeat a call with the same id to get the same claim.")
    ] = None,
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> None:
    """Take the best ready task, or the one named.

    Without --agent, a person takes over a task that waits in the inbox or has failed.
    """
    session = Session.of(context, project_name, as_json)
    project = session.project()
    seconds = parse_duration(lease) if lease else None
    if task_id and not agent:
        from agent_queue.cli import taking_over

        if claims.can_be_taken_over(project.store.read().get(task_id)):
            session.answer(taking_over.take(project, task_id, seconds, worktree), taking_over.text)
            return
    request = claim_task.new_request(project, agent or "", seconds, task_id)
    request = request._replace(request_id=request_id)
    session.answer(claim_task.claim(project, request, worktree, parse_duration(wait)))


@app.command(
    short_help="Finish a task: commit, merge and tick its box.",
    epilog=examples('agent-queue done --result "Added /login"'),
)
def done(
    context: Context,
    task_id: OptionalId = None,
    result: Result = None,
    message: Annotated[
        str | None, Option(metavar="TEXT", help="The commit's message. The default is the title.")
    ] = None,
    wait: MergeWait = "5m",
    token: Token = None,
    agent: Agent = None,
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> int:
    """In a task's worktree: commit what is left, merge, tick the box and clean up.

    If there is nothing to merge, or the work has landed already, use `complete`.
    """
    from agent_queue.service.project.caller import caller_here
    from agent_queue.service.tasks import land_task

    session = Session.of(context, project_name, as_json)
    project = session.project()
    task_id, caller = caller_here(project, task_id, Caller(token, agent))
    is_by_hand = bool(task_id and project.store.read().get(task_id).takeover)
    outcome = land_task.done(
        project, task_id, caller, result, parse_duration(wait), message=message
    )
    if is_by_hand and outcome["status"] == "needs_approval":
        outcome["hint"] = f"in your own checkout: agent-queue approve {task_id}"
    session.answer(outcome)
    return exit_code(outcome["status"])


@app.command(
    short_help="Finish a task without merging: only tick its box.",
    epilog=examples("agent-queue complete 3 --branch fix-login"),
)
def complete(
    context: Context,
    task_id: TaskId,
    clean: Annotated[
        bool, Option("--clean", help="Remove the item from its file, instead of ticking it.")
    ] = False,
    branch: Annotated[str | None, Option(help="The branch that held the work.")] = None,
    result: Result = None,
    force: Annotated[bool, Option("--force", help="Even if its work has not landed.")] = False,
    token: Token = None,
    agent: Agent = None,
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> int:
    """Mark a task as done and tick its box, without merging.

    To commit and merge its work as well, use `done`.
    """
    from agent_queue.service.tasks import complete_task

    session = Session.of(context, project_name, as_json)
    project, caller = _project_and_caller(session, task_id, token, agent)
    task = complete_task.complete(project, task_id, caller, result, branch, force, clean)
    session.answer_task(task)
    return NEEDS_A_PERSON if task.needs else 0


@app.command(
    epilog=examples(
        'agent-queue ask 3 "Version 1 or 2 of the API?"', 'agent-queue ask 3 "No key" --blocked'
    )
)
def ask(
    context: Context,
    task_id: TaskId,
    text: str,
    blocked: Annotated[
        bool, Option("--blocked", help="It cannot be done, or only in part.")
    ] = False,
    token: Token = None,
    agent: Agent = None,
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> None:
    """Leave a task for a person, with a question. Its work is kept."""
    from agent_queue.service.submit import task_guards

    session = Session.of(context, project_name, as_json)
    project, caller = _project_and_caller(session, task_id, token, agent)
    need = NeedsPerson("help" if blocked else "answer", text)
    session.answer_task(task_guards.ask(project, task_id, caller, need))


@app.command(
    "yield",
    short_help="Give a task back, and claim a different one.",
    epilog=examples("agent-queue yield 3 --agent a1"),
)
def yield_(
    context: Context,
    task_id: TaskId,
    worktree: WithWorktree = False,
    token: Token = None,
    agent: Agent = None,
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> None:
    """Release a task and claim a different one, in one step.

    To claim no other, use `release`. If nobody should take the task again, use `fail`.
    """
    session = Session.of(context, project_name, as_json)
    project, caller = _project_and_caller(session, task_id, token, agent)
    session.answer(claim_task.yield_task(project, task_id, caller, worktree))


@app.command(
    short_help="Give a task up, so that it waits until it is retried.",
    epilog=examples('agent-queue fail 3 --reason "The API has no such endpoint"'),
)
def fail(
    context: Context,
    task_id: TaskId,
    reason: Annotated[str, Option(help="Why it cannot be done.")],
    token: Token = None,
    agent: Agent = None,
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> None:
    """Give up on a task. Its work is kept, and nobody takes it until it is retried.

    To let another agent try it, use `release`, or `yield` to claim a different one as well.
    """
    session = Session.of(context, project_name, as_json)
    project, caller = _project_and_caller(session, task_id, token, agent)
    session.answer_task(
        claim_task.as_owner(project, failures.fail, task_id, caller, project.redact(reason))
    )


@app.command(
    short_help="Give a task back, for another agent to take.",
    epilog=examples("agent-queue release 3"),
)
def release(
    context: Context,
    task_id: TaskId,
    token: Token = None,
    agent: Agent = None,
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> None:
    """Give a task back. The next owner gets its work. One that you took over is in the inbox again.

    To claim a different one as well, use `yield`. If nobody should take it again, use `fail`.
    """
    session = Session.of(context, project_name, as_json)
    project, caller = _project_and_caller(session, task_id, token, agent)
    session.answer_task(claim_task.as_owner(project, lifecycle.release, task_id, caller))


@app.command(epilog=examples("agent-queue heartbeat 3 --agent a1"))
def heartbeat(
    context: Context,
    task_id: TaskId,
    token: Token = None,
    agent: Agent = None,
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> None:
    """Renew a claim's lease. Editing its worktree does that too."""
    session = Session.of(context, project_name, as_json)
    project, caller = _project_and_caller(session, task_id, token, agent)
    session.answer_task(claim_task.as_owner(project, claims.heartbeat, task_id, caller))
