"""Runs the project's formatters and generators on a task's work, to spare an agent run."""

from collections.abc import Mapping, Sequence

from agent_queue.core.model.check import Check, Step
from agent_queue.core.model.landing import Route
from agent_queue.core.model.record import replace
from agent_queue.git import changes, objects
from agent_queue.git.objects import Entry
from agent_queue.git.worktree import Worktree
from agent_queue.service.processes import command_launcher, logs
from agent_queue.service.project.context import Project
from agent_queue.service.project.standings import Standings
from agent_queue.service.worktrees import validation
from agent_queue.service.worktrees.provision import Provisioner
from agent_queue.system.settings import NONE

Changes = Mapping[str, Entry | None]  # None for a file that is removed


def fixes_of(project: Project, route: Route) -> list[Step]:
    """Return the user's `fix`, or else the fixes of the steps that run here, each as a step."""
    chosen = project.settings.fix
    if chosen == NONE:
        return []
    if chosen:
        return [Step("fix", chosen, "lint")]
    due = Standings(project.folder).due(route.check or Check())
    return [replace(step, command=step.fix, kind="lint") for step in due if step.fix]


def in_slot(provisioner: Provisioner, base: str) -> list[str]:
    """Fix the work where it is, with whatever its agent has installed.

    Return the files that changed.
    """
    project = provisioner.project
    tree = provisioner.tree
    route = provisioner.shell.route
    fixes = fixes_of(project, route)
    if not fixes:
        return []
    work = tree.content()
    if work == tree.git("rev-parse", f"{base}^{{tree}}"):
        return []

    fixed = _run(provisioner, fixes, work)
    wanted = _due_to_the_work(project, route, fixes, base, work, fixed)
    tree.write_files(work, fixed.keys() - wanted.keys())
    return sorted(wanted)


def from_outside(project: Project, tree: Worktree, route: Route, base: str) -> list[str]:
    """Fix the work in a worker's or a person's folder, and return the files that changed.

    We install nothing there, so the fixes run on a copy.
    """
    fixes = fixes_of(project, route)
    if not fixes:
        return []
    work = tree.content()
    if work == tree.git("rev-parse", f"{base}^{{tree}}"):
        return []

    commit = objects.write_commit(tree.git, work, [base], "Work to fix")
    with validation.spare_worktree(project, commit, route) as spare:
        fixed = _run(spare, fixes, spare.tree.content())
    wanted = _due_to_the_work(project, route, fixes, base, work, fixed)
    if not wanted or tree.content() != work:  # its owner has gone on editing
        return []
    tree.write_files(objects.changed_tree(tree.git, work, wanted), wanted)
    return sorted(wanted)


def _run(provisioner: Provisioner, fixes: Sequence[Step], before: str) -> Changes:
    """Run the fixes on the tree `before`, and return what they changed.

    One that fails may have left a file half written, so its changes are undone.
    """
    tree = provisioner.tree
    reached = before
    tree.stage_all()  # pre-commit looks only at the files that git knows
    for fix in fixes:
        if _succeeds(provisioner, fix):
            reached = tree.content()
        else:
            unfinished = changes.between(tree.git, reached, tree.content())
            tree.write_files(reached, {change.path for change in unfinished})
    return {change.path: change.after for change in changes.between(tree.git, before, reached)}


def _succeeds(provisioner: Provisioner, fix: Step) -> bool:
    """Run one fix, and return whether it succeeded.

    It has a second try, since many exit with 1 because they have fixed something.
    """
    shell = provisioner.shell
    lane = provisioner.project.settings.check_lane
    log = logs.new_path(provisioner.project, f"fix-{provisioner.tree.path.name}")
    if not provisioner.install_for(fix, log):
        return False

    for _ in range(2):
        env = provisioner.environment_of(fix)
        with shell.prepared(fix.line, env, tuple(dict(fix.env))) as (command, _private):
            ending = command_launcher.in_lane(lane, command, log, shell.cancelled)
        if ending.succeeded or ending.timed_out or ending.stopped:
            break
    return ending.succeeded


def _due_to_the_work(
    project: Project, route: Route, fixes: Sequence[Step], base: str, work: str, fixed: Changes
) -> Changes:
    """Return the changes of the fixes, less those that they also make without the work.

    Such a change reformats an old file or leaves a cache.
    """
    git = project.repository.git
    others = fixed.keys() - {change.path for change in changes.between(git, base, work)}
    if not others:
        return fixed

    with validation.spare_worktree(project, base, route) as spare:
        anyway = _run(spare, fixes, spare.tree.content())
    candidates = others & anyway.keys()
    tracked = objects.entries(git, base)
    unrelated = {path for path in candidates if anyway[path] == fixed[path] or path not in tracked}
    return {path: entry for path, entry in fixed.items() if path not in unrelated}
