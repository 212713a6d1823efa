"""Carries out `agent-merge`, which finds the branch that is meant, and whose it is."""

from collections.abc import Sequence

from agent_queue.core.errors import QueueError
from agent_queue.core.gate import records
from agent_queue.core.gate.findings import Finding
from agent_queue.core.landing import requests
from agent_queue.core.model.landing import LandingRequest
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.scheduling import claims
from agent_queue.core.tasks import needs
from agent_queue.core.tasks.callers import Caller, authorise, task_of_token
from agent_queue.core.text import listing
from agent_queue.core.views import Json
from agent_queue.core.views.landings import landing_view, train_view
from agent_queue.git import discovery
from agent_queue.git.command import Git
from agent_queue.git.worktree import Worktree
from agent_queue.service import transaction
from agent_queue.service.gate import left_out
from agent_queue.service.landing.submission import land, nothing_to_land
from agent_queue.service.processes import detached_processes
from agent_queue.service.project import routes, run_options
from agent_queue.service.project.caller import caller_here
from agent_queue.service.project.context import Project
from agent_queue.service.project.workspace import Workspace

RECENT_EVENTS = 10_000


def merge(
    project: Project,
    branch: str | None,
    caller: Caller,
    wait: float,
    rebase: bool,
    delete_branch: bool,
) -> Json:
    """Land a branch, by default the one that is checked out here, and return the answer."""
    project = run_options.landing_like_the_run(project)
    repository = project.repository
    queue = project.store.read()
    task_here, owner = caller_here(project, None, caller)
    if task_here and branch in (None, queue.get(task_here).work.branch):
        caller = owner
        authorise(queue.get(task_here), caller)

    branch = branch or _branch_here(project, queue, task_here)
    head = _head_to_merge(project, queue, branch)
    repository.require_identity()
    task = _task_to_complete(project, queue, branch, caller)
    if task and head == task.work.base:
        raise nothing_to_land(task)

    path = repository.checkout_of(branch)
    if path and (left := Worktree(path).uncommitted()):
        if task and Workspace.at(path):
            message = f"{listing(left)} is not committed."
            raise QueueError("uncommitted", message, "agent-queue done")
        project.notify(f"Not committed, so not merged: {listing(left)}")

    left_behind: Sequence[Finding] = ()
    if task:
        project = run_options.as_claimed(project, task)
        if path and task.work.base:
            left_behind = left_out.findings(Worktree(path), task, task.work.base, None)
    else:
        caller = Caller()
    wanted = LandingRequest(
        branch,
        head,
        routes.for_task(project, task),
        task=task.id if task else None,
        rebase=rebase,
        delete_branch=delete_branch,
    )
    return land(project, wanted, caller, wait, left_out=left_behind)


def _head_to_merge(project: Project, queue: Queue, branch: str) -> str:
    """Return the branch's head, or the one that it had if it has been merged and deleted."""
    if branch == project.destination.target:
        message = (
            f"{branch} is the target itself. Name the branch to merge, or run this in its worktree."
        )
        raise QueueError("on_target", message, "agent-merge BRANCH")
    if head := project.repository.git.branch_head(branch):
        return head
    if earlier := requests.last_merge(queue, branch, project.clone):
        return earlier.request.head
    raise QueueError("no_branch", f"There is no branch {branch!r}.", "git branch")


def _task_to_complete(project: Project, queue: Queue, branch: str, caller: Caller) -> Task | None:
    """Return the task of the branch or of the caller, if there is one.

    Refuse an agent that has lost its claim, and a task whose agent has said that it is not done.
    """
    task = requests.task_of_branch(queue, branch, project.clone)
    if not task:
        task = task_of_token(queue, caller.token)
    if not task and caller.agent:
        recent = project.store.history(max(0, queue.ledger.last_event - RECENT_EVENTS))
        claims.refuse_former_owner(queue, caller.agent, recent)
    if task and task.needs and task.needs.kind != "approval":
        needs.require_settled(task)
    return task


def _branch_here(project: Project, queue: Queue, task_here: int | None) -> str:
    """Return the branch that is checked out here, or that was until it landed."""
    here = discovery.find_checkout(discovery.working_directory())
    if task_here and queue.get(task_here).status == "completed":
        return str(queue.get(task_here).work.branch)

    if here and here.common_dir == project.repository.main.common_dir:
        git = Git(here.top)
        if branch := git.current_branch():
            return branch
        head = git.commit_of("HEAD")
        if head and (deleted := requests.pushed_as(queue).get(head)):
            return deleted.request.branch
    message = "No branch of this project is checked out here."
    raise QueueError("no_branch", message, "agent-merge BRANCH")


def status(project: Project) -> Json:
    """Return the state of the merge train, and wake the merge worker if requests wait."""
    queue = project.store.read()
    detached_processes.MERGE_WORKER.wake(project, queue)
    view = train_view(queue)
    return {"locked": bool(view["batch"]), "holder": next(iter(view["batch"]), None)} | view


def cancel(project: Project, branch: str) -> Json:
    """Withdraw a branch that waits for approval or for its landing."""
    if transaction.decide(project, records.drop_offer, branch):
        return {"status": "cancelled", "branch": branch}
    return transaction.decide(
        project,
        lambda queue: landing_view(queue, requests.withdraw_branch(queue, branch, project.clone)),
    )
