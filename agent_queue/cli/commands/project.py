from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option, Typer

from agent_queue.cli.commands.options import (
    AsJson,
    Check,
    DryRun,
    Order,
    ProjectName,
    Target,
    Unit,
    examples,
)
from agent_queue.cli.session import Session, fields, task_line
from agent_queue.core.parse import issue_labels, issue_number
from agent_queue.core.views import Json, checks
from agent_queue.core.views.tasks import task_view
from agent_queue.service.onboarding.instructions import INSTRUCTIONS

app = Typer()


@app.command(
    short_help="Create the queue and its settings file.",
    epilog=examples('agent-queue init --check "make test"'),
)
def init(
    context: Context,
    check: Check = None,
    target: Target = None,
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> None:
    """Create the queue, and write the target branch and any --check to .agent-queue.yml. Safe to repeat.

    The steps that it finds in your CI are written out too, and a guess is only shown.
    A --target that does not exist yet is made.
    """
    from agent_queue.service.admin.init import initialise

    session = Session.of(context, project_name, as_json)
    found = initialise(session.project(create=True), check, target)

    def text(found: Json) -> str:
        shown = fields({key: value or "none" for key, value in found.items() if key != "left_out"})
        return "\n".join([*checks.left_out_lines(found.get("left_out", ())), shown])

    session.answer(found, text)


@app.command("add-file", epilog=examples("agent-queue add-file tasks.md --dry-run"))
def add_file(
    context: Context,
    paths: Annotated[list[Path], Argument(metavar="FILE...")],
    dry_run: DryRun = False,
    unit: Unit = None,
    order: Order = None,
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> None:
    """Queue the open tasks of task lists. Run again, it syncs, and never makes a duplicate."""
    from agent_queue.service.tasklists import list_sync

    session = Session.of(context, project_name, as_json)
    list_sync.read_all(
        session.project(must_exist=False), paths, unit, order
    )  # a refusal leaves no queue behind
    project = session.project(create=not dry_run, must_exist=False)
    added = list_sync.add_files(
        project, paths, unit, order, project.store.read() if dry_run else None
    )
    session.answer(
        [task_view(task) for task in added], lambda views: "\n".join(map(task_line, views)) or None
    )


@app.command(
    "add-issues",
    epilog=examples("agent-queue add-issues --label agents", "agent-queue add-issues 12 15"),
)
def add_issues(
    context: Context,
    numbers: Annotated[
        list[str] | None, Argument(metavar="[NUMBER...]", help="Taken as they now read.")
    ] = None,
    label: Annotated[
        list[str] | None, Option("--label", metavar="LABEL", help="All that have this label.")
    ] = None,
    dry_run: DryRun = False,
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> None:
    """Queue open issues from GitHub or Gitea. Run again, it syncs."""
    from agent_queue.service.forge import access
    from agent_queue.service.issues import syncing

    session = Session.of(context, project_name, as_json)
    named, labels = [issue_number(number) for number in numbers or ()], issue_labels(label)
    access.forge_of(session.project(must_exist=False))  # so that a refusal leaves no queue behind
    project = session.project(create=not dry_run, must_exist=False)
    added = syncing.add(project, named, labels, project.store.read() if dry_run else None)
    session.answer(
        [task_view(task) for task in added], lambda views: "\n".join(map(task_line, views)) or None
    )


@app.command(epilog=examples("agent-queue doctor"))
def doctor(
    context: Context,
    restore: Annotated[
        bool, Option("--restore", help="Replace a damaged queue with its last good state.")
    ] = False,
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> int:
    """Say what is wrong here, and the command that mends it. Exits 1 if anything is."""
    from agent_queue.service.admin import doctor

    session = Session.of(context, project_name, as_json)

    def text(report: Json) -> str:
        lines = [f"{each['problem']}\n  fix: {each['fix']}" for each in report["problems"]] or [
            "All is well."
        ]
        check = report.get("check")
        left_out = checks.left_out_lines(check.get("left_out", ())) if check else []
        return "\n".join(
            [*([_check_text(check)] if check and check["command"] else []), *left_out, *lines]
        )

    project = session.project(must_exist=False)
    if restore:
        doctor.restore(project)
    report = doctor.examine(project)
    session.answer(report, text)
    return 0 if report["ok"] else 1


def _check_text(check: Json) -> str:
    unknown = "not tried yet" if check.get("has_source", True) else "there is no source to spoil"
    can_fail = {True: "yes", False: "no", None: unknown}[check["can_fail"]]
    origin = " (guessed)" if check["guessed"] else ""
    return f"check: {check['command']}{origin}\n  target: {check['target'] or 'not tried yet'}\n  can fail: {can_fail}"


@app.command(epilog=examples("agent-queue clean --dry-run"))
def clean(
    context: Context,
    dry_run: DryRun = False,
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> None:
    """Remove idle worktrees, and branches whose work has landed. Unlanded work always stays."""
    from agent_queue.service.worktrees import cleaning

    session = Session.of(context, project_name, as_json)

    def text(report: Json) -> str:
        verb = "Would remove" if dry_run else "Removed"
        counts = f"{len(report['worktrees'])} worktrees ({report['bytes'] / 1e6:,.0f} MB)"
        lines = [f"{verb} {counts} and {len(report['branches'])} branches."]
        lines += [f"Kept {each['worktree']}: {each['why']}." for each in report["kept"]]
        return "\n".join(lines)

    session.answer(cleaning.clean(session.project(), dry_run), text)


@app.command(
    short_help="Print the instructions for an agent.", epilog=examples("agent-queue prime")
)
def prime(context: Context, project_name: ProjectName = None, as_json: AsJson = False) -> None:
    """Print the instructions for an agent that works through the queue."""
    session = Session.of(context, project_name, as_json)
    session.is_report = True
    session.answer({"instructions": INSTRUCTIONS}, lambda _: INSTRUCTIONS.rstrip())


@app.command(epilog=examples("agent-queue export > queue.json"))
def export(context: Context, project_name: ProjectName = None, as_json: AsJson = False) -> None:
    """Print the whole queue as JSON, with its history."""
    from agent_queue.service.admin import export_import

    session = Session.of(context, project_name, as_json)
    session.asked_for_json = True
    session.answer(export_import.export(session.project()))


@app.command("import", epilog=examples("agent-queue import queue.json"))
def import_(
    context: Context,
    path: Annotated[Path, Argument(metavar="FILE")],
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> None:
    """Load an export into an empty queue, in either store. A FILE of - is stdin."""
    from agent_queue.service.admin import export_import

    session = Session.of(context, project_name, as_json)
    content = export_import.read(path)
    session.answer(export_import.load(session.project(create=True), content))
