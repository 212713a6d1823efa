"""`done`: committing a task's work, and asking for it to land."""

from agent_queue.core import commit_messages
from agent_queue.core.callbacks import IsCancelled, never
from agent_queue.core.errors import QueueError
from agent_queue.core.forge import proposals
from agent_queue.core.gate import ignored_files
from agent_queue.core.landing import requests
from agent_queue.core.model.landing import LandingRequest
from agent_queue.core.model.record import replace
from agent_queue.core.model.status import ACTIVE
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.tasks import accounts, closing
from agent_queue.core.tasks.callers import Caller, authorise
from agent_queue.core.tasks.transitions import require
from agent_queue.core.views import Json
from agent_queue.core.views.tasks import waiting_view
from agent_queue.git import committing, objects
from agent_queue.git.worktree import Worktree
from agent_queue.service.checks import fixing
from agent_queue.service.confinement import hooks
from agent_queue.service.gate import left_out
from agent_queue.service.landing import submission
from agent_queue.service.project import routes, run_options
from agent_queue.service.project.caller import (
    branch_in_main_checkout,
    own_worktree_here,
    require_here,
)
from agent_queue.service.project.context import Project
from agent_queue.service.project.workspace import Workspace
from agent_queue.service.submit import keeping_temporary_files, task_guards
from agent_queue.service.tasklists import list_merge
from agent_queue.service.tasks.complete_task import complete_as_said
from agent_queue.service.worktrees import validation


def commit_work(
    project: Project, tree: Worktree, task: Task, base: str, proposed: str | None
) -> str | None:
    """Commit the worktree's changes, without the agent's ticks and temporary files.

    Return the new commit, or None if there was nothing to commit.
    """
    list_merge.drop_ticks(tree, base, list_merge.task_lists(project.store.read()))
    keeping_temporary_files.set_aside(project, tree, task, base)
    template = project.settings.commit_message
    message = commit_messages.for_task(task, proposed, template)
    bare = commit_messages.for_task(task, proposed, template, bare=True)
    return committing.commit_all(tree, message, base, fallback=bare)


def _commit_for_worker(
    project: Project, tree: Worktree, task: Task, base: str, proposed: str | None
) -> None:
    """Commit what the worker left. If that is nothing, reword its last commit as proposed."""
    with hooks.in_workers_worktree(tree, project.hidden_variables()):
        commit = commit_work(project, tree, task, base, proposed or task.work.message)
        if not commit and proposed:
            _reword(tree, task, base, proposed)


def _reword(tree: Worktree, task: Task, base: str, proposed: str) -> None:
    """Give the worker's last commit the proposed message, and keep its trailers."""
    last = objects.read_commit(tree.git, "HEAD")
    if last.id == base or last.message.startswith(proposed.strip()):
        return
    with_trailers = commit_messages.keep_trailers(proposed, last.message)
    committing.reword(tree, commit_messages.for_task(task, with_trailers, None))


def done(
    project: Project,
    task_id: int | None,
    caller: Caller,
    result: str | None,
    wait: float,
    cancelled: IsCancelled = never,
    message: str | None = None,
) -> Json:
    """Commit the task's work, ask for it to land, and wait up to `wait` seconds for the answer.

    A task that needs no change is completed without a merge. Calling this again is safe.
    """
    if task_id is None:
        problem = "This is not a task's worktree, so name the task."
        raise QueueError("usage", problem, "agent-queue done ID")

    queue = project.store.read()
    task = queue.get(task_id)
    if task.needs:
        return waiting_view(task)
    proposals.require_not_waiting(task)
    authorise(task, caller)
    if task.status == "completed":
        return _earlier_answer(project, queue, task_id)

    said = task_guards.read_result(project, task, result)
    summary = said.summary or None
    if said.need:
        return waiting_view(task_guards.ask(project, task_id, caller, said.need, summary))

    project = run_options.as_claimed(project, task)
    tree = _worktree_of(project, require(task, ACTIVE, "finished"))
    if tree:
        # An ignored file that the gate refused before, and that is still there, is meant as work.
        insisted_on = [ignored_files.finding(name) for name in left_out.refused_before(tree, task)]
        left_out.keep_with_the_work(tree, insisted_on)

        # New edits get a commit of their own, which the new words describe.
        keeps_message = accounts.keeps_message(task, said.summary, message)
        keeps_message = keeps_message and not tree.uncommitted()
        task = task_guards.keep_words(project, task, caller, said, message, keeps_message)
        summary = accounts.result(task.work.account, said.summary) or None
        proposed = None if keeps_message else _proposed_message(task, message, said.summary)
        request, has_work = _committed(project, tree, task, proposed)
        left_behind = left_out.findings(tree, task, task.work.base or "HEAD", summary)
        if has_work or left_behind:
            request = replace(request, result=summary)
            return submission.land(project, request, caller, wait, cancelled, left_behind, said)

    if not task.needs_no_change and not said.declares_no_change:
        raise submission.nothing_to_land(task)
    task = complete_as_said(project, task_id, caller, said)
    if task.needs:
        return waiting_view(task)
    return {"status": "completed", "id": task_id}


def _earlier_answer(project: Project, queue: Queue, task_id: int) -> Json:
    """Return the answer of a completed task's last landing, for a `done` that is repeated."""
    landings = [landing for landing in requests.merged(queue) if landing.request.task == task_id]
    if not landings:
        return {"status": "completed", "id": task_id}
    return submission.await_outcome(project, landings[-1], 0)


def _proposed_message(task: Task, message: str | None, summary: str) -> str | None:
    """Return the commit message that the worker gave, or else one that its result proposes."""
    proposed = (message or "").strip() or closing.read(summary).subject
    if not proposed:
        return None
    return accounts.harmless(task, proposed)


def _committed(
    project: Project, tree: Worktree, task: Task, proposed: str | None
) -> tuple[LandingRequest, bool]:
    """Commit what is left. Return a request to land the branch, and whether it holds any work."""
    branch = _branch_to_land(tree, task)
    route = routes.for_task(project, task)
    repository = project.repository
    repository.require_identity()

    tip = repository.last_known_tip(route) or repository.tip(route)
    left_at = tree.git("rev-parse", "HEAD")
    is_agents = left_at in tree.commits_made()
    base = validation.own_work_begins(project, task, left_at, is_agents) or tip

    fixing.from_outside(project, tree, route, base)
    _commit_for_worker(project, tree, task, base, proposed)

    ids = tree.git("rev-parse", "HEAD", "HEAD^{tree}", f"{base}^{{tree}}")
    head, content, base_content = ids.split()
    has_work = (
        content != base_content
        or task.work.takes_in_target
        or head in requests.pushed_as(project.store.read())
        or has_pushed(project, tree, task.work.base)
    )
    return LandingRequest(branch, head, route, task=task.id, delete_branch=True), has_work


def _branch_to_land(tree: Worktree, task: Task) -> str:
    """Return the worktree's branch. Refuse an unfinished rebase or merge, or the wrong branch."""
    branch = tree.git.current_branch()
    if branch is None or tree.unfinished_operation():
        message = f"{tree.path} is in the middle of a rebase or merge, or on no branch."
        raise QueueError("unfinished_git", message, "git status")
    if Workspace.at(tree.path) and branch != task.work.branch:
        hint = f"git switch {task.work.branch} && git merge {branch}"
        raise QueueError("wrong_branch", f"The worktree is on {branch}.", hint)
    return branch


def has_pushed(project: Project, tree: Worktree, base: str | None, moves_before: int = 0) -> bool:
    """Return whether the agent has put its commits on the target itself, as it was told not to."""
    if not base:
        return False
    made = tree.commits_made(moves_before)
    if not made:
        return False

    tip = project.repository.tip(project.destination)
    arrived = tree.git("rev-list", f"{base}..{tip}").split()
    return not made.isdisjoint(arrived)


def _worktree_of(project: Project, task: Task) -> Worktree | None:
    """Return the worktree with the worker's work, whether we made it or the worker did."""
    if task.is_runners:
        message = f"Task {task.id} is the runner's, which lands it itself."
        raise QueueError("illegal_state", message, "agent-queue status")
    require_here(project, task)

    if space := Workspace.of_worker(project, task):
        return Worktree(space.path)
    if here := own_worktree_here(project):
        return here
    if task.work.branch:
        path = project.repository.checkout_of(task.work.branch)
        # One with our marker is a former owner's.
        if path and path != project.root and not Workspace.at(path):
            return Worktree(path)

    if branch := branch_in_main_checkout(project, task):
        message = f"{branch} is in the main checkout, where nothing is committed for you."
        hint = f"agent-merge {branch} && agent-queue complete {task.id}"
        raise QueueError("main_checkout", message, hint)
    return None
