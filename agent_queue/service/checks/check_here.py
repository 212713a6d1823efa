"""Runs `check` for a person or a worker.

The files here are checked in a worktree of ours, exactly as a landing would.
"""

from agent_queue.core.callbacks import never
from agent_queue.core.checks import steps
from agent_queue.core.checks.results import CheckResult
from agent_queue.core.errors import QueueError
from agent_queue.core.model.check import SETTINGS
from agent_queue.core.model.record import replace
from agent_queue.core.views import Json, checks
from agent_queue.git import discovery, objects
from agent_queue.git.worktree import Worktree
from agent_queue.service.checks import aside, fixing
from agent_queue.service.checks.checker import Checker
from agent_queue.service.checks.judge import Judge
from agent_queue.service.processes import build_daemons, logs
from agent_queue.service.project import routes, run_options
from agent_queue.service.project.context import Project
from agent_queue.service.project.identity import not_a_repository
from agent_queue.service.project.workspace import Workspace
from agent_queue.service.worktrees import validation


def run(project: Project, name: str | None, with_fixes: bool) -> Json:
    """Check the files of the current checkout as they are, and return the answer to show.

    With `name`, only that step runs. With `with_fixes`, the formatters first change the files.
    """
    here = discovery.find_checkout(discovery.working_directory())
    if here is None or here.common_dir != project.repository.main.common_dir:
        raise not_a_repository()

    space = Workspace.at(here.top)
    task = None
    if space and space.task_id:
        task = project.store.read().find(space.task_id)
    if task:
        project = run_options.as_claimed(project, task)
        route = routes.for_task(project, task)
    else:
        route = routes.for_folder(project, routes.folder_here())
    if route.check is None:
        raise QueueError(
            "no_check", "The settings ask for no check.", "agent-queue init --check CMD"
        )
    chosen = steps.named(route.check.steps, name)

    tree = Worktree(here.top)
    head = tree.git("rev-parse", "HEAD")
    base = validation.own_work_begins(project, task, head) or head
    fixed = fixing.from_outside(project, tree, route, base) if with_fixes else []
    commit = objects.write_commit(tree.git, tree.content(), [head], "The files as they are")
    log = logs.new_path(project, f"check-{commit[:12]}")
    named_steps = tuple(replace(step, source=SETTINGS, stands_in=False) for step in chosen)
    alone = replace(route.check, steps=named_steps)

    def run_steps(opened: Checker) -> CheckResult:
        if name:  # even one that is left out
            return opened.run(commit, log, alone)
        return Judge(opened).steps_on(base, commit, log)

    outcome = aside.run(project, route, base, never, run_steps)
    build_daemons.end_if_idle(project)

    answer = checks.result_view(outcome, str(log), logs.tail(log))
    extras = {
        "fixed": fixed,
        "left_out": checks.left_out_view(routes.left_out(project, route.check.folder)),
    }
    return answer | {key: value for key, value in extras.items() if value}
