"""The commands with which a person reads the results of a run and settles what it left."""

from typing import Annotated

from typer import Argument, Context, Option, Typer

from agent_queue.cli.commands.options import AsJson, MergeWait, ProjectName, TaskId, examples
from agent_queue.cli.session import Session, exit_code, fields
from agent_queue.core.parse import parse_duration
from agent_queue.core.runs import kept_flags
from agent_queue.core.tasks import inbox as inbox_rules
from agent_queue.core.views import inbox as inbox_views
from agent_queue.core.views.tasks import task_view
from agent_queue.service import transaction
from agent_queue.service.project.caller import require_person

app = Typer()

MAX_DIFF = 5_000_000


@app.command(epilog=examples("agent-queue inbox"))
def inbox(context: Context, project_name: ProjectName = None, as_json: AsJson = False) -> None:
    """Show what needs a person, and the command that settles each."""
    from agent_queue.service.tasks import morning

    session = Session.of(context, project_name, as_json)
    session.is_report = True
    project = session.project()
    queue = morning.settled(project)
    items = morning.inbox_items(project, queue)
    tasks = [
        task_view(queue.get(each["id"])) | {"hint": each["hint"]}
        for each in inbox_views.needs_you(items)
        if each["id"]
    ]
    if session.as_json and len(items) > len(tasks):
        session.notify("More than these tasks needs you. See `inbox` in: agent-queue report --json")
    session.answer(tasks, lambda _: "\n".join(inbox_views.lines(items)) or "Nothing needs you.")


@app.command(epilog=examples('agent-queue reply 3 "Use version 2"'))
def reply(
    context: Context,
    task_id: TaskId,
    text: str,
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> None:
    """Answer a task, send it back, or redirect it as it runs."""
    from agent_queue.service.admin import health

    session = Session.of(context, project_name, as_json)
    project = session.project()
    require_person(project, "reply")
    task = transaction.decide(project, inbox_rules.reply, task_id, text)
    session.answer_task(task)
    if task.status == "pending" and not health.live_runs(project.folder, project.clone).names:
        session.notify(f"next: {kept_flags.run_command(task)}")


@app.command(epilog=examples("agent-queue approve 3 4"))
def approve(
    context: Context,
    task_ids: Annotated[list[int], Argument(metavar="ID...")],
    wait: MergeWait = "5m",
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> int:
    """Let the work that waits for approval land."""
    from agent_queue.service.landing import approval

    session = Session.of(context, project_name, as_json)
    outcomes = approval.approve(session.project(), task_ids, parse_duration(wait))
    session.answer(outcomes, lambda each: "\n\n".join(map(fields, each)))
    for outcome in outcomes:
        if code := exit_code(outcome["status"]):
            return code
    return 0


@app.command(epilog=examples("agent-queue diff 3"))
def diff(
    context: Context, task_id: TaskId, project_name: ProjectName = None, as_json: AsJson = False
) -> None:
    """Show a task's work, landed or not."""
    from agent_queue.service.tasks import diffs

    session = Session.of(context, project_name, as_json)
    session.is_report = True
    text = diffs.of_task(session.project(), task_id, MAX_DIFF)
    session.answer(
        {"id": task_id, "diff": text},
        lambda _: text.rstrip("\n") or f"Task {task_id} has no changes.",
    )


@app.command(epilog=examples("agent-queue report", "agent-queue report --since 12h"))
def report(
    context: Context,
    since: Annotated[
        str | None, Option(metavar="DUR", help="How far back. The default is the last fresh start.")
    ] = None,
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> None:
    """Write one page of markdown on what needs you, and on what has been done."""
    from agent_queue.core.views import report_text
    from agent_queue.service.tasks import morning

    session = Session.of(context, project_name, as_json)
    session.is_report = True
    page = morning.report_page(session.project(), parse_duration(since) if since else None)
    session.answer(page, report_text.markdown)


@app.command(
    short_help="Queue a completed task again. Its code stays.",
    epilog=examples("agent-queue reopen 3"),
)
def reopen(
    context: Context, task_id: TaskId, project_name: ProjectName = None, as_json: AsJson = False
) -> None:
    """Untick a completed task and queue it again. No code changes.

    For a failed or cancelled task use `retry`, and for a held one `unhold`. To take its code out
    again, use `revert`.
    """
    from agent_queue.service.tasks import undo_task

    session = Session.of(context, project_name, as_json)
    session.answer_task(undo_task.reopen(session.project(), task_id))


@app.command(epilog=examples("agent-queue revert 3"))
def revert(
    context: Context,
    task_id: TaskId,
    wait: MergeWait = "5m",
    dry_run: Annotated[bool, Option("--dry-run", help="Show what it would undo and hold.")] = False,
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> int:
    """Undo all of a task behind the check. It is unticked, and held with what depends on it."""
    from agent_queue.service.tasks import undo_task

    session = Session.of(context, project_name, as_json)
    if dry_run:
        session.answer(undo_task.preview(session.project(), task_id))
        return 0
    outcome = undo_task.revert(session.project(), task_id, parse_duration(wait))
    session.answer(outcome)
    return exit_code(outcome["status"])
