"""`complete`: calling a task done without merging, which its work must allow."""

from agent_queue.core.forge import proposals
from agent_queue.core.gate.decision import Admit, AwaitApproval
from agent_queue.core.landing import requests
from agent_queue.core.model.status import NeedsPerson
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.tasks import completion, landed_before_complete, needs
from agent_queue.core.tasks.agent_verdicts import Statement
from agent_queue.core.tasks.callers import Caller, authorise
from agent_queue.core.tasks.landed_before_complete import BranchFacts, Head
from agent_queue.git.worktree import Worktree
from agent_queue.service import transaction
from agent_queue.service.landing import cleanup
from agent_queue.service.project import run_options
from agent_queue.service.project.caller import (
    branch_in_main_checkout,
    own_worktree_here,
    require_here,
)
from agent_queue.service.project.context import Project
from agent_queue.service.project.workspace import Workspace
from agent_queue.service.shared import work_exchange
from agent_queue.service.submit import admission, task_guards
from agent_queue.service.tasklists import ticks


def complete(
    project: Project,
    task_id: int,
    caller: Caller,
    result: str | None = None,
    branch: str | None = None,
    force: bool = False,
    clean: bool = False,
) -> Task:
    said = task_guards.read_result(project, project.store.read().get(task_id), result)
    return complete_as_said(project, task_id, caller, said, branch, force, clean)


def complete_as_said(
    project: Project,
    task_id: int,
    caller: Caller,
    said: Statement,
    branch: str | None = None,
    force: bool = False,
    clean: bool = False,
) -> Task:
    """Complete a task whose worker's result has been read already."""
    task = project.store.read().get(task_id)
    if not force:
        proposals.require_not_waiting(task)
    authorise(task, caller)
    project = run_options.as_claimed(project, task)
    result = said.summary or None
    commit = None
    if not force:
        needs.require_settled(task)
        if task.status != "completed" and said.need:
            return task_guards.ask(project, task_id, caller, said.need, result)
        if caller != Caller():
            authorise(task_guards.require_current(project, task_id), caller)
        task_guards.require_quality(project, task_id, caller, said)
    if task.status != "completed" and project.main and not force:
        require_here(project, task)
        exists = bool(branch and project.repository.git.branch_head(branch))
        for name in landed_before_complete.branches_to_examine(
            task, branch, exists, _callers_branch(project, task, caller)
        ):
            branch, commit = (
                name,
                landed_before_complete.require_landed(task, _facts_of(project, task, name)),
            )
    if task.status != "completed" and commit is None and (task.claim or caller != Caller()):
        decided = admission.assess(project, admission.FinishedWork(task, None, caller, result))
        if isinstance(decided, AwaitApproval):
            return task_guards.ask(
                project, task_id, caller, NeedsPerson("approval", decided.text), result
            )
        if not isinstance(decided, Admit):
            raise admission.as_error(decided)
        if not force and proposals.seen_by(project.store.read(), task):
            proposals.require_not_waiting(
                transaction.decide(project, proposals.complete_unchanged, task_id, caller, result)
            )
    task = transaction.decide(project, completion.complete, task_id, caller, result, branch, commit)
    if clean:
        ticks.remove_item(project, task)
    if not force:
        _drop_unused_worktree(project, task)
    return task


def _callers_branch(project: Project, task: Task, caller: Caller) -> str | None:
    """Where the caller has been working, if that is not a worktree that we made for it."""
    own_tree = None if Workspace.of_worker(project, task) else own_worktree_here(project)
    branch = own_tree.git.current_branch() if own_tree else None
    return branch or (branch_in_main_checkout(project, task) if caller != Caller() else None)


def _facts_of(project: Project, task: Task, branch: str) -> BranchFacts:
    repository, queue = project.repository, project.store.read()
    space = Workspace.of(project, task)
    is_tasks_own = Workspace.of_worker(project, task) or branch == task.work.branch
    path = (
        space.path
        if is_tasks_own and space and space.state == "in_use"
        else repository.checkout_of(branch)
    )
    tree = Worktree(path) if path and path != project.root else None
    commits = {
        repository.git.branch_head(branch),
        work_exchange.pushed_work(project, task) if is_tasks_own else None,
        tree.git.commit_of("HEAD") if tree else None,
    }
    earlier = None if any(commits) else requests.last_merge(queue, branch, project.clone)
    return BranchFacts(
        name=branch,
        heads=[
            _head(project, queue, commit)
            for commit in commits
            if commit and commit != task.work.base
        ],
        worktree=str(path),
        uncommitted=tree.uncommitted() if tree else (),
        last_merged_as=earlier.commit if earlier else None,
    )


def _head(project: Project, queue: Queue, commit: str) -> Head:
    tip = project.repository.tip(project.destination)
    landing = requests.pushed_as(queue).get(commit)
    if landing and landing.commit and project.repository.git.contains(tip, landing.commit):
        return Head(landed_as=landing.commit, has_changes=False)
    return Head(landed_as=None, has_changes=project.repository.has_changes_for(tip, commit))


def _drop_unused_worktree(project: Project, task: Task) -> None:
    space, branch = Workspace.of(project, task), task.work.branch
    if (
        space
        and space.kind == "worker"
        and branch
        and (head := project.repository.git.branch_head(branch))
    ):
        cleanup.remove_branch(project, branch, head)
