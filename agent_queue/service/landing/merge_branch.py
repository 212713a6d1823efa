"""`agent-merge`: finding the branch that is meant, and whose it is."""

from agent_queue.core.errors import QueueError
from agent_queue.core.gate import records
from agent_queue.core.landing import requests
from agent_queue.core.model.landing import LandingRequest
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
    repository = project.repository
    queue = project.store.read()
    task_here, owner = caller_here(project, None, caller)
    if task_here and branch in (None, queue.get(task_here).work.branch):
        caller = owner
        authorise(queue.get(task_here), caller)
    branch = branch or _branch_here(project, queue, task_here)
    if branch == project.destination.target:
        message = (
            f"{branch} is the target itself. Name the branch to merge, or run this in its worktree."
        )
        raise QueueError("on_target", message, "agent-merge BRANCH")
    earlier = requests.last_merge(queue, branch, project.clone)
    head = repository.git.branch_head(branch) or (earlier.request.head if earlier else None)
    if head is None:
        raise QueueError("no_branch", f"There is no branch {branch!r}.", "git branch")
    repository.require_identity()
    task = requests.task_of_branch(queue, branch, project.clone) or task_of_token(
        queue, caller.token
    )
    if not task and caller.agent:
        recent = project.store.history(max(0, queue.ledger.last_event - RECENT_EVENTS))
        claims.refuse_former_owner(queue, caller.agent, recent)
    if (
        task and task.needs and task.needs.kind != "approval"
    ):  # its agent has said that it is not done
        needs.require_settled(task)
    if task and head == task.work.base:
        raise nothing_to_land(task)
    path = repository.checkout_of(branch)
    if path and (left := Worktree(path).uncommitted()):
        if task and Workspace.at(path):
            raise QueueError(
                "uncommitted", f"{listing(left)} is not committed.", "agent-queue done"
            )
        project.notify(f"Not committed, so not merged: {listing(left)}")
    project = run_options.as_claimed(project, task) if task else project
    left_behind = (
        left_out.findings(Worktree(path), task, task.work.base, None)
        if path and task and task.work.base
        else []
    )
    route = routes.for_task(project, task)
    wanted = LandingRequest(
        branch,
        head,
        route,
        task=task.id if task else None,
        rebase=rebase,
        delete_branch=delete_branch,
    )
    return land(project, wanted, caller if task else Caller(), wait, left_out=left_behind)


def _branch_here(project: Project, queue: Queue, task_here: int | None) -> str:
    here = discovery.find_checkout(discovery.working_directory())
    in_project = here and here.common_dir == project.repository.main.common_dir
    if task_here and queue.get(task_here).status == "completed":
        return str(queue.get(task_here).work.branch)
    if here and in_project and (branch := Git(here.top).current_branch()):
        return branch
    head = Git(here.top).commit_of("HEAD") if here and in_project else None
    if head and (deleted := requests.pushed_as(queue).get(head)):
        return deleted.request.branch
    raise QueueError(
        "no_branch", "No branch of this project is checked out here.", "agent-merge BRANCH"
    )


def status(project: Project) -> Json:
    queue = project.store.read()
    detached_processes.MERGE_WORKER.wake(project, queue)
    view = train_view(queue)
    return {"locked": bool(view["batch"]), "holder": next(iter(view["batch"]), None)} | view


def cancel(project: Project, branch: str) -> Json:
    if transaction.decide(project, records.drop_offer, branch):
        return {"status": "cancelled", "branch": branch}
    return transaction.decide(
        project,
        lambda queue: landing_view(queue, requests.withdraw_branch(queue, branch, project.clone)),
    )
