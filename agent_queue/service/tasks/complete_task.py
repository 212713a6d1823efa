"""`complete`: calling a task done without merging, which its work must allow."""

from pathlib import Path

from agent_queue.core.errors import QueueError
from agent_queue.core.forge import proposals
from agent_queue.core.gate.decision import Admit, AwaitApproval
from agent_queue.core.landing import requests
from agent_queue.core.model.landing import Route
from agent_queue.core.model.status import NeedsPerson
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.tasks import completion, landed_before_complete, needs
from agent_queue.core.tasks.agent_verdicts import Statement
from agent_queue.core.tasks.callers import Caller, authorise
from agent_queue.core.tasks.landed_before_complete import BranchFacts, Head
from agent_queue.git.repository import Repository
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

_OPERATOR = Caller()  # a caller that gave neither a token nor an agent's name


def complete(
    project: Project,
    task_id: int,
    caller: Caller,
    result: str | None = None,
    branch: str | None = None,
    force: bool = False,
    clean: bool = False,
) -> Task:
    """Read the worker's result, and complete the task without merging anything."""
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
    """Complete a task whose worker's result has been read, or else make it wait for a person.

    Without `force`, any work that it has must have landed. `clean` deletes its item from its list.
    """
    task = project.store.read().get(task_id)
    if not force:
        proposals.require_not_waiting(task)
    authorise(task, caller)

    project = run_options.as_claimed(project, task)
    result = said.summary or None
    is_open = task.status != "completed"
    commit = None
    if not force:
        needs.require_settled(task)
        if is_open and said.need:
            return task_guards.ask(project, task_id, caller, said.need, result)
        if caller != _OPERATOR:
            authorise(task_guards.require_current(project, task_id), caller)
        task_guards.require_quality(project, task_id, caller, said)
        if is_open and project.main:
            branch, commit = _require_landed(project, task, caller, branch)

    # An agent's task that landed no commit has not been through the gate yet.
    if is_open and commit is None and (task.claim or caller != _OPERATOR):
        decided = admission.assess(project, admission.FinishedWork(task, None, caller, result))
        if isinstance(decided, AwaitApproval):
            need = NeedsPerson("approval", decided.text)
            return task_guards.ask(project, task_id, caller, need, result)
        if not isinstance(decided, Admit):
            raise admission.as_error(decided)
        if not force and proposals.seen_by(project.store.read(), task):
            task = transaction.decide(
                project, proposals.complete_unchanged, task_id, caller, result
            )
            proposals.require_not_waiting(task)

    if "NOTE" in said.summary:
        task_guards.keep_words(project, project.store.read().get(task_id), caller, said)
    task = transaction.decide(project, completion.complete, task_id, caller, result, branch, commit)
    if clean:
        ticks.remove_item(project, task)
    if not force:
        _drop_unused_worktree(project, task)
    return task


def unlanded(project: Project, task_id: int) -> str | None:
    """Return a sentence on the work that would stay behind if a person completed the task now.

    Raise if the task waits for an answer, an approval or a merge, which is the way to complete it.
    """
    task = project.store.read().get(task_id)
    proposals.require_not_waiting(task)
    needs.require_settled(task)
    project = run_options.as_claimed(project, task)
    if not project.main:
        return None
    try:
        require_here(project, task)
    except QueueError as error:
        return error.message

    callers = _callers_branch(project, task, _OPERATOR)
    for branch in landed_before_complete.branches_to_examine(task, None, False, callers):
        if sentence := landed_before_complete.unlanded(_facts_of(project, task, branch)):
            return sentence
    return None


def _require_landed(
    project: Project, task: Task, caller: Caller, named: str | None
) -> tuple[str | None, str | None]:
    """Refuse unless every branch that may hold the task's work has landed.

    Return the branch to record the task under, and the commit that it landed as, if we know it.
    """
    require_here(project, task)
    named_exists = bool(named and project.repository.git.branch_head(named))
    callers = _callers_branch(project, task, caller)

    branch = named
    commit = None
    for branch in landed_before_complete.branches_to_examine(task, named, named_exists, callers):
        commit = landed_before_complete.require_landed(task, _facts_of(project, task, branch))
    return branch, commit


def _callers_branch(project: Project, task: Task, caller: Caller) -> str | None:
    """Return the branch that the caller has worked on outside any worktree that we made for it."""
    if not Workspace.of_worker(project, task):
        own_tree = own_worktree_here(project)
        branch = own_tree.git.current_branch() if own_tree else None
        if branch:
            return branch

    if caller == _OPERATOR:
        return None
    return branch_in_main_checkout(project, task)


def _facts_of(project: Project, task: Task, branch: str) -> BranchFacts:
    """Gather what git and the queue know about whether the work on this branch has landed."""
    repository = project.repository
    queue = project.store.read()
    space = Workspace.of(project, task)
    is_tasks_own = Workspace.of_worker(project, task) or branch == task.work.branch

    path: Path | None
    if is_tasks_own and space and space.state == "in_use":
        path = space.path
    else:
        path = repository.checkout_of(branch)
    tree = Worktree(path) if path and path != project.root else None

    commits = {repository.git.branch_head(branch)}
    if is_tasks_own:
        commits.add(work_exchange.pushed_work(project, task))
    if tree:
        commits.add(tree.git.commit_of("HEAD"))

    last_merged_as = None
    if not any(commits):  # The branch may have been deleted when it was merged.
        earlier = requests.last_merge(queue, branch, project.clone)
        if earlier:
            last_merged_as = earlier.commit

    own_commits = [commit for commit in commits if commit and commit != task.work.base]
    return BranchFacts(
        name=branch,
        heads=[_head(repository, project.destination, queue, commit) for commit in own_commits],
        worktree=str(path),
        uncommitted=tree.uncommitted() if tree else (),
        last_merged_as=last_merged_as,
    )


def _head(repository: Repository, route: Route, queue: Queue, commit: str) -> Head:
    """Return what this commit landed as, or else whether it has changes that the target lacks."""
    tip = repository.tip(route)
    landing = requests.pushed_as(queue).get(commit)
    if landing and landing.commit and repository.git.contains(tip, landing.commit):
        return Head(landed_as=landing.commit, has_changes=False)
    return Head(landed_as=None, has_changes=repository.has_changes_for(tip, commit))


def _drop_unused_worktree(project: Project, task: Task) -> None:
    """Remove the branch and the worktree that a completed task's worker was given."""
    space = Workspace.of(project, task)
    branch = task.work.branch
    if space is None or space.kind != "worker" or not branch:
        return
    if head := project.repository.git.branch_head(branch):
        cleanup.remove_branch(project, branch, head)
