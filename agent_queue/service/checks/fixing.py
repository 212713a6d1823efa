"""Running the project's formatters and generators on a task's work, so that they cost no agent run."""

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
    """Return the user's `fix`, or else those of the steps that run here, each as a step of its own."""
    if chosen := project.settings.fix:
        return [] if chosen == NONE else [Step("fix", chosen, "lint")]
    due = Standings(project.folder).due(route.check or Check())
    return [replace(step, command=step.fix, kind="lint") for step in due if step.fix]


def in_slot(provisioner: Provisioner, base: str) -> list[str]:
    """Fix the work where it is, with whatever its agent has installed. Return the files that changed."""
    project, tree, route = provisioner.project, provisioner.tree, provisioner.shell.route
    fixes = fixes_of(project, route)
    if not fixes or (work := tree.content()) == tree.git("rev-parse", f"{base}^{{tree}}"):
        return []
    fixed = _run(provisioner, fixes, work)
    wanted = _due_to_the_work(project, route, fixes, base, work, fixed)
    tree.write_files(work, fixed.keys() - wanted.keys())
    return sorted(wanted)


def from_outside(project: Project, tree: Worktree, route: Route, base: str) -> list[str]:
    """Fix the work in a worker's or a person's folder, where we install nothing. Return the files that changed."""
    fixes = fixes_of(project, route)
    if not fixes or (work := tree.content()) == tree.git("rev-parse", f"{base}^{{tree}}"):
        return []
    with validation.spare_worktree(
        project, objects.write_commit(tree.git, work, [base], "Work to fix"), route
    ) as spare:
        fixed = _run(spare, fixes, spare.tree.content())
    wanted = _due_to_the_work(project, route, fixes, base, work, fixed)
    if not wanted or tree.content() != work:  # its owner has gone on editing
        return []
    tree.write_files(objects.changed_tree(tree.git, work, wanted), wanted)
    return sorted(wanted)


def _run(provisioner: Provisioner, fixes: Sequence[Step], before: str) -> Changes:
    """Return what they changed. One that fails may have left a file half written, so its changes are undone."""
    tree, reached = provisioner.tree, before
    tree.stage_all()  # pre-commit looks only at the files that git knows
    for fix in fixes:
        if _succeeds(provisioner, fix):
            reached = tree.content()
        else:
            tree.write_files(
                reached,
                {change.path for change in changes.between(tree.git, reached, tree.content())},
            )
    return {change.path: change.after for change in changes.between(tree.git, before, reached)}


def _succeeds(provisioner: Provisioner, fix: Step) -> bool:
    project, shell = provisioner.project, provisioner.shell
    log = logs.new_path(project, f"fix-{provisioner.tree.path.name}")
    if not provisioner.install_for(fix, log):
        return False
    for _ in range(2):  # many exit 1 because they have fixed something
        with shell.prepared(fix.line, provisioner.environment_of(fix), tuple(dict(fix.env))) as (
            command,
            _git_dir,
        ):
            ending = command_launcher.in_lane(
                project.settings.check_lane, command, log, shell.cancelled
            )
        if ending.succeeded or ending.timed_out or ending.stopped:
            break
    return ending.succeeded


def _due_to_the_work(
    project: Project, route: Route, fixes: Sequence[Step], base: str, work: str, fixed: Changes
) -> Changes:
    """Leave out what the fixes also do without the work, such as reformatting an old file or leaving a cache."""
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
