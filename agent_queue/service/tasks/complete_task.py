"""`complete`: calling a task done without merging, which its work must allow."""

from agent_queue.core.errors import QueueError
from agent_queue.core.landing import requests
from agent_queue.core.model import Landing, Task
from agent_queue.core.tasks import lifecycle
from agent_queue.core.tasks.lifecycle import Caller
from agent_queue.core.text import listing
from agent_queue.core.views import Json
from agent_queue.git.worktree import Worktree
from agent_queue.service import transaction
from agent_queue.service.landing import cleanup, gate
from agent_queue.service.project.context import Project
from agent_queue.service.shared import work_exchange
from agent_queue.service.worktrees.caller import branch_in_main_checkout, own_worktree_here, require_here
from agent_queue.service.worktrees.workspace import Workspace


def complete(
    project: Project,
    task_id: int,
    caller: Caller,
    result: str | None = None,
    branch: str | None = None,
    force: bool = False,
    clean: bool = False,
) -> Task:
    task = project.store.read().get(task_id)
    lifecycle.authorise(task, caller)
    fields: Json = {"branch": branch} if branch else {}
    if not force:
        gate.require_quality(project, task_id, caller, result)
    if task.status != "completed" and project.main and not force:
        require_here(project, task)
        here = None if Workspace.of_worker(project, task) else own_worktree_here(project)
        own = here.git.current_branch() if here else None
        own = own or (branch_in_main_checkout(project, task) if caller != Caller() else None)
        if branch and own and not project.repository.git.branch_head(branch):  # perhaps mistyped
            _require_landed(project, task, own)
        is_inherited = task.claim and not task.claim.runner and task.worktree  # from a former owner
        if branch := branch or (own if is_inherited else None) or task.branch or own:
            fields = {"branch": branch, "commit": _require_landed(project, task, branch)}
    task = transaction.decide(project, lifecycle.complete, task_id, caller, result, **fields)
    if clean:
        from agent_queue.service.tasklists import ticks

        ticks.remove_item(project, task)
    if task.worktree and task.branch and project.main and not force:
        _drop_unused_worktree(project, task, task.branch)
    return task


def _require_landed(project: Project, task: Task, branch: str) -> str | None:
    """The commit that the branch landed as, if we know it."""
    repository, queue = project.repository, project.store.read()
    space = Workspace.of(project, task)
    is_its_branch = Workspace.of_worker(project, task) or branch == task.branch
    path = space.path if is_its_branch and space and space.state == "in_use" else repository.checkout_of(branch)
    heads = [repository.git.branch_head(branch), work_exchange.pushed_work(project, task) if is_its_branch else None]
    if path and path != project.root:
        heads.append(Worktree(path).git.commit_of("HEAD"))
        if left := Worktree(path).uncommitted():
            raise QueueError("not_landed", f"{listing(left)} in {path} has not landed.", f"agent-queue done {task.id}")
    if not any(heads):
        earlier = requests.last_merge(queue, branch, project.clone)
        return earlier.commit if earlier else None
    commit = None
    for head in set(filter(None, heads)) - {task.base}:
        tip, pushed = repository.tip(project.destination), requests.pushed_as(queue).get(head)
        if pushed and repository.git.contains(tip, str(pushed.commit)):
            commit = pushed.commit
        elif repository.has_changes_for(tip, head):
            message = f"{branch} holds commits that have not landed. (--force completes it anyway.)"
            raise QueueError("not_landed", message, f"agent-merge {branch}")
    return commit


def _drop_unused_worktree(project: Project, task: Task, branch: str) -> None:
    space = Workspace.of(project, task)
    if space and space.kind == "worker" and (head := project.repository.git.branch_head(branch)):
        cleanup.tidy(project, Landing(branch, head, project.destination, delete_branch=True))
