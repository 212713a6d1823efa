"""Asking for a branch to land, and hearing how it went."""

import time

from msgspec.structs import replace

from agent_queue.core.callbacks import IsCancelled, never
from agent_queue.core.errors import QueueError
from agent_queue.core.landing import requests
from agent_queue.core.model import Landing, Task
from agent_queue.core.queue import Queue
from agent_queue.core.scheduling import claims
from agent_queue.core.tasks import lifecycle
from agent_queue.core.tasks.lifecycle import Caller
from agent_queue.core.text import listing
from agent_queue.core.views import Json
from agent_queue.core.views.landings import landing_view, train_view
from agent_queue.git import discovery
from agent_queue.git.command import Git
from agent_queue.git.worktree import Worktree
from agent_queue.service import background, checkout, routes, transaction, vetting
from agent_queue.service.landing import cleanup, gate
from agent_queue.service.project.context import Project
from agent_queue.service.shared import work_exchange
from agent_queue.service.worktrees.caller import caller_here
from agent_queue.service.worktrees.workspace import Workspace
from agent_queue.system.settings import NONE

RECENT_EVENTS = 10_000


def merge(project: Project, branch: str | None, caller: Caller, wait: float, rebase: bool, delete_branch: bool) -> Json:
    repository = project.repository
    queue = project.store.read()
    task_here, owner = caller_here(project, None, caller)
    if task_here and branch in (None, queue.get(task_here).branch):
        lifecycle.authorise(queue.get(task_here), caller := owner)
    branch = branch or _branch_here(project, queue, task_here)
    if branch == project.destination.target:
        message = f"{branch} is the target itself. Name the branch to merge, or run this in its worktree."
        raise QueueError("on_target", message, "agent-merge BRANCH")
    earlier = requests.last_merge(queue, branch, project.clone)
    head = repository.git.branch_head(branch) or (earlier.head if earlier else None)
    if head is None:
        raise QueueError("no_branch", f"There is no branch {branch!r}.", "git branch")
    repository.require_identity()
    task = requests.task_of_branch(queue, branch, project.clone) or requests.task_of_token(queue, caller.token)
    if not task and caller.agent:
        recent = project.store.history(max(0, queue.ledger.last_event - RECENT_EVENTS))
        claims.refuse_former_owner(queue, caller.agent, recent)
    if task and head == task.base:
        raise nothing_to_land(task)
    if (path := repository.checkout_of(branch)) and (left := Worktree(path).uncommitted()):
        if task and Workspace.at(path):
            raise QueueError("uncommitted", f"{listing(left)} is not committed.", "agent-queue done")
        project.notify(f"Not committed, so not merged: {listing(left)}")
    route = routes.for_task(project, task)
    wanted = Landing(branch, head, route, task=task.id if task else None, rebase=rebase, delete_branch=delete_branch)
    return await_outcome(project, submit(project, wanted, caller if task else Caller()), wait)


def _branch_here(project: Project, queue: Queue, task_here: int | None) -> str:
    here = discovery.find_checkout(discovery.working_directory())
    in_project = here and here.common_dir == project.repository.main.common_dir
    if task_here and queue.get(task_here).status == "completed":
        return str(queue.get(task_here).branch)
    if here and in_project and (branch := Git(here.top).current_branch()):
        return branch
    head = Git(here.top).commit_of("HEAD") if here and in_project else None
    if head and (deleted := requests.pushed_as(queue).get(head)):
        return deleted.branch
    raise QueueError("no_branch", "No branch of this project is checked out here.", "agent-merge BRANCH")


def nothing_to_land(task: Task) -> QueueError:
    where = f"on {task.branch}" if task.branch else "here"
    hint = f'call from where the work is, or if none was needed: agent-queue done {task.id} --result "NO CHANGE: why"'
    return QueueError("nothing_to_land", f"Nothing has changed {where}, so there is nothing to land.", hint)


def submit(project: Project, wanted: Landing, caller: Caller) -> Landing:
    if wanted.task:
        gate.require_quality(project, wanted.task, caller, wanted.result)
    if wanted.route.check is None and project.settings.check != NONE:
        project.notify("No check is set, so this lands untested. Set one: agent-queue init --check CMD")
    wanted = _vetted(project, replace(wanted, host=project.host, clone=project.clone), caller)
    if project.is_shared and not requests.same_request(project.store.read(), wanted, caller):
        wanted = replace(wanted, ref=work_exchange.push(project, wanted.task, wanted.head))
    return transaction.decide(project, requests.request, wanted, caller)


def _vetted(project: Project, wanted: Landing, caller: Caller) -> Landing:
    queue, git = project.store.read(), project.repository.git
    task = queue.get(wanted.task) if wanted.task else None
    since = vetting.own_work_begins(project, task, wanted.head)
    if task is None or since is None:
        return replace(wanted, since=since)
    lifecycle.authorise(task, caller)
    head = vetting.for_landing(project, task, since, wanted.head)
    if head is None:
        raise nothing_to_land(task)
    if head != wanted.head:
        git("update-ref", f"refs/heads/{wanted.branch}", head, wanted.head)
        if path := project.repository.checkout_of(wanted.branch):
            Worktree(path).git("reset", "--quiet", "--mixed")
    return replace(wanted, head=head, since=since)


def await_outcome(project: Project, landing: Landing, wait: float, cancelled: IsCancelled = never) -> Json:
    deadline = time.monotonic() + wait
    said = ""
    while True:
        queue = project.store.read()
        landing = queue.ledger.landings.get(landing.id, landing)
        if not landing.open:
            return _deliver(project, landing)
        background.LANDER.wake(project, queue)
        if (left := deadline - time.monotonic()) <= 0 or cancelled():
            return landing_view(queue, landing) | {"hint": "run the same command again"}
        holders = [each.branch for each in queue.open_landings() if each.status != "queued"]
        news = f"Waiting for the merge lock, which is held for {listing(holders)}."
        if landing.status == "queued" and holders and news != said:
            project.notify(said := news)
        project.store.wait(queue.ledger.revision, min(left, 1))


def _deliver(project: Project, landing: Landing) -> Json:
    def decision(queue: Queue) -> Queue:
        if landing.id in queue.ledger.landings:
            queue.change_landing(landing.id, delivered=True)
        return queue

    checkout.mend(project)
    queue = transaction.decide(project, decision)
    landing = queue.ledger.landings.get(landing.id, landing)  # with the note that the checkout's update left
    work_exchange.catch_up(project)
    if landing.status == "error":
        raise QueueError(str(landing.error), str(landing.message), str(landing.hint))
    if landing.status == "cancelled":
        code = "claim_lost" if landing.task and queue.get(landing.task).claim is None else "cancelled"
        raise QueueError(code, f"The request to merge {landing.branch} was cancelled.", "agent-merge status")
    view = landing_view(queue, landing)
    if landing.status != "merged":
        return view | {
            "error": landing.status,
            "message": requests.summary(landing),
            "hint": _remedy(project, queue, landing),
        }
    for note in landing.notes:
        project.notify(note)
    if landing.task and (task := project.store.read().get(landing.task)).source and task.source.tick == "missed":
        from agent_queue.service.tasklists.ticks import missed_note

        project.notify(missed_note(task))
    if landing.delete_branch:
        cleanup.tidy(project, landing)
    return view


def _remedy(project: Project, queue: Queue, landing: Landing) -> str:
    if landing.task and queue.get(landing.task).status == "failed":
        return f"it has used its attempts: agent-queue retry {landing.task}"
    if landing.target_red:
        return f"{landing.hint}, then run the same command again"
    mend = "resolve the conflicts" if landing.status == "conflict" else "mend the failure"
    onto = str(landing.base)[:12]
    if landing.since and not project.repository.git.contains(str(landing.base), landing.since):
        onto = f"--onto {onto} {landing.since[:12]}"  # or what was removed from the target would come along
    return f"git rebase {onto}, {mend}, then run the same command again"


def status(project: Project) -> Json:
    queue = project.store.read()
    background.LANDER.wake(project, queue)
    view = train_view(queue)
    return {"locked": bool(view["batch"]), "holder": next(iter(view["batch"]), None)} | view


def cancel(project: Project, branch: str) -> Json:
    def decision(queue: Queue) -> Json:
        for landing in sorted(queue.open_landings(), key=lambda each: not project.owns(each.clone)):
            if landing.branch == branch:
                return landing_view(queue, requests.cancel(queue, landing))
        raise QueueError("not_queued", f"{branch} is not waiting to land.", "agent-merge status")

    return transaction.decide(project, decision)
