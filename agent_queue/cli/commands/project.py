from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from agent_queue.cli.commands.options import Check, DryRun, Order, Target, Unit
from agent_queue.cli.session import Session, fields, task_line
from agent_queue.core.views import Json
from agent_queue.core.views.tasks import task_view
from agent_queue.service.onboarding.instructions import INSTRUCTIONS


def init(
    session: Session,
    check: Check = None,
    target: Target = None,
) -> None:
    """Create the queue, and write the target branch and any --check to .agent-queue.yml. Safe to repeat.

    It shows the check and the setup that are guessed. A --target that does not exist yet is made.

    $ agent-queue init --check "make test"
    """
    from agent_queue.service.admin.init import initialise

    found = initialise(session.project(create=True), check, target)
    session.answer(found, lambda found: fields({key: value or "none" for key, value in found.items()}))


def add_file(
    session: Session,
    paths: Annotated[list[Path], Argument(metavar="FILE...")],
    dry_run: DryRun = False,
    unit: Unit = None,
    order: Order = None,
) -> None:
    """Queue the open boxes of markdown files. Run again, it syncs, and never makes a duplicate.

    $ agent-queue add-file tasks.md --dry-run
    """
    from agent_queue.service.tasklists import list_sync

    project = session.project(create=not dry_run and all(path.is_file() for path in paths), must_exist=False)
    added = list_sync.add_files(project, paths, unit, order, project.store.read() if dry_run else None)
    session.answer([task_view(task) for task in added], lambda views: "\n".join(map(task_line, views)) or None)


def doctor(
    session: Session,
    restore: Annotated[bool, Option("--restore", help="Replace a damaged queue with its last good state.")] = False,
) -> int:
    """Say what is wrong here, and the command that mends it. Exits 1 if anything is.

    $ agent-queue doctor
    """
    from agent_queue.service.admin import doctor

    def text(report: Json) -> str:
        lines = [f"{each['problem']}\n  fix: {each['fix']}" for each in report["problems"]] or ["All is well."]
        check = report.get("check")
        return "\n".join([_check_text(check), *lines] if check and check["command"] else lines)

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


def clean(session: Session, dry_run: DryRun = False) -> None:
    """Remove idle worktrees, and branches whose work has landed. Unlanded work always stays.

    $ agent-queue clean --dry-run
    """
    from agent_queue.service.worktrees import cleaning

    def text(report: Json) -> str:
        verb = "Would remove" if dry_run else "Removed"
        counts = f"{len(report['worktrees'])} worktrees ({report['bytes'] / 1e6:,.0f} MB)"
        lines = [f"{verb} {counts} and {len(report['branches'])} branches."]
        lines += [f"Kept {each['worktree']}: {each['why']}." for each in report["kept"]]
        return "\n".join(lines)

    session.answer(cleaning.clean(session.project(), dry_run), text)


def prime(session: Session) -> None:
    """Print the instructions for an agent that works through the queue.

    $ agent-queue prime
    """
    session.is_report = True
    session.answer({"instructions": INSTRUCTIONS}, lambda _: INSTRUCTIONS.rstrip())


def export(session: Session) -> None:
    """Print the whole queue as JSON, with its history.

    $ agent-queue export > queue.json
    """
    from agent_queue.service.admin import export_import

    session.asked_for_json = True
    session.answer(export_import.export(session.project()))


def import_(session: Session, path: Annotated[Path, Argument(metavar="FILE")]) -> None:
    """Load an export into an empty queue, in either store. A FILE of - is stdin.

    $ agent-queue import queue.json
    """
    from agent_queue.service.admin import export_import

    content = export_import.read(path)
    session.answer(export_import.load(session.project(create=True), content))
