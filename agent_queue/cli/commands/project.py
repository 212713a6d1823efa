"""The commands that set a queue up, fill it and maintain it."""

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
from agent_queue.cli.session import Session, fields, hanging, task_lines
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
    """Create the queue, and write the target branch and any --check to .agent-queue.yml.

    The steps that it finds in your CI are written out too, and a guess is only shown. A --target
    that does not exist yet is made. Safe to repeat.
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
    # The lists are read first, so that a refusal leaves no queue behind.
    list_sync.read_all(session.project(must_exist=False), paths, unit, order)
    project = session.project(create=not dry_run, must_exist=False)
    draft = project.store.read() if dry_run else None
    added = list_sync.add_files(project, paths, unit, order, draft)
    session.answer([task_view(task) for task in added], task_lines)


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
    named = [issue_number(number) for number in numbers or ()]
    labels = issue_labels(label)
    access.forge_of(session.project(must_exist=False))  # so that a refusal leaves no queue behind
    project = session.project(create=not dry_run, must_exist=False)
    draft = project.store.read() if dry_run else None
    added = syncing.add(project, named, labels, draft)
    session.answer([task_view(task) for task in added], task_lines)


@app.command(
    short_help="Say what is wrong here, and the command that fixes it.",
    epilog=examples("agent-queue doctor", "agent-queue doctor --ask-agent"),
)
def doctor(
    context: Context,
    restore: Annotated[
        bool, Option("--restore", help="Replace a damaged queue with its last good state.")
    ] = False,
    ask_agent: Annotated[
        bool, Option("--ask-agent", help="Ask the agent for one word, which spends tokens.")
    ] = False,
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> int:
    """Say what is wrong here, and the command that fixes it. Exits 1 if anything is.

    It tries the tools and the agent's CLI in the sandbox that a run would give them.
    """
    from agent_queue.runner.probes import Probes
    from agent_queue.service.admin import doctor

    session = Session.of(context, project_name, as_json)
    project = session.project(must_exist=False)
    if restore:
        doctor.restore(project)
    probes = Probes(ask_agent)
    report = doctor.examine(project, probes.run)
    report |= {"agent": probes.agent, "sandbox": probes.is_sandboxed, "payers": probes.payers}
    session.answer(report, _doctor_text)
    return 0 if report["ok"] else 1


def _doctor_text(report: Json) -> str:
    """Return the doctor's report for a person: the check, the decision log, and each problem."""
    lines = []
    if check := report.get("check"):
        if check["command"]:
            lines += _check_lines(check)
        lines += checks.left_out_lines(check.get("left_out", ()))
    if report["works"]:
        lines.append(f"agent: {report['agent'] or 'none found'}")
        where = "in the sandbox" if report["sandbox"] else "with no sandbox"
        lines.append(f"works {where}: {', '.join(report['works'])}")
    lines += [payer["text"] for payer in report["payers"]]
    if report["no_push"]:
        lines.append("The last task landed only on your local branch. Keep to --no-push.")
    lines.append(f"log: {report['log']}")

    for each in report["problems"]:
        lines += [hanging(each["problem"]), f"  fix: {hanging(each['fix'])}"]
    if not report["problems"]:
        lines.append("All is well.")
    return "\n".join(lines)


def _check_lines(check: Json) -> list[str]:
    """Return lines on the check: its command, its result on the target, and whether it can fail."""
    if check["can_fail"] is not None:
        can_fail = "yes" if check["can_fail"] else "no"
    elif check.get("has_source", True):
        can_fail = "not tried yet"
    else:
        can_fail = "there is no source to mutate"
    origin = " (guessed)" if check["guessed"] else ""
    return [
        f"check: {check['command']}{origin}",
        f"  target: {check['target'] or 'not tried yet'}",
        f"  can fail: {can_fail}",
    ]


@app.command(epilog=examples("agent-queue clean --dry-run"))
def clean(
    context: Context,
    dry_run: DryRun = False,
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> None:
    """Remove idle worktrees, and branches whose work has landed. Unlanded work always stays.

    Branches that will never land, such as those of cancelled tasks, are listed, for you to delete.
    """
    from agent_queue.service.worktrees import cleaning

    session = Session.of(context, project_name, as_json)
    session.answer(cleaning.clean(session.project(), dry_run), cleaning_text)


def cleaning_text(report: Json) -> str:
    """Return what `clean` has removed, what it has kept, and how to be rid of that."""
    from agent_queue.service.worktrees.abandoned_branches import command_to_delete

    verb = "Would remove" if report["dry_run"] else "Removed"
    counts = f"{len(report['worktrees'])} worktrees ({report['bytes'] / 1e6:,.0f} MB)"
    lines = [f"{verb} {counts} and {len(report['branches'])} branches."]
    lines += [f"Kept {each['worktree']}: {each['why']}." for each in report["kept"]]

    if abandoned := report["abandoned"]:
        lines.append("Kept the branches that will not land:")
        lines += [f"    {each['branch']} ({each['task']}): {each['holds']}" for each in abandoned]
        command = command_to_delete([each["branch"] for each in abandoned])
        lines.append(f"To delete them with their work: {command}")
    return "\n".join(lines)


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
