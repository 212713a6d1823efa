"""`done` and `complete`: the two ways in which a task ends well."""

from collections.abc import Callable

from agent_queue.core import commit_messages, landings, lifecycle
from agent_queue.core.errors import QueueError
from agent_queue.core.lifecycle import Caller
from agent_queue.core.model import ACTIVE, Landing, Task
from agent_queue.core.values import listing
from agent_queue.core.views import Json
from agent_queue.git import committing, layout, objects
from agent_queue.git.worktree import Worktree
from agent_queue.service import merging, sharing, stacking, tasks, tidying, vetting, workspaces
from agent_queue.service.checks import routes
from agent_queue.service.project import Project


def commit_work(project: Project, tree: Worktree, task: Task, base: str, proposed: str | None) -> str | None:
    stacking.drop_ticks(tree, base, stacking.task_lists(project.store.read()))
    message = commit_messages.for_task(task, proposed, project.settings.commit_message)
    return committing.commit_all(tree, message, base)


def _commit_for_worker(project: Project, tree: Worktree, task: Task, base: str, proposed: str | None) -> None:
    """With nothing left to commit, a proposed message rewords the worker's last commit."""
    if commit_work(project, tree, task, base, proposed or task.message) or not proposed:
        return
    last = objects.read_commit(tree.git, "HEAD")
    if last.id != base and not last.message.startswith(proposed.strip()):
        committing.reword(
            tree, commit_messages.for_task(task, commit_messages.keep_trailers(proposed, last.message), None)
        )


def done(
    project: Project,
    task_id: int | None,
    caller: Caller,
    result: str | None,
    wait: float,
    cancelled: Callable[[], bool] = bool,
    message: str | None = None,
) -> Json:
    if task_id is None:
        raise QueueError("usage", "This is not a task's worktree, so name the task.", "agent-queue done ID")
    queue = project.store.read()
    task = queue.get(task_id)
    lifecycle.authorise(task, caller)
    if task.status == "completed":
        if earlier := [
            each for each in queue.ledger.landings.values() if each.task == task_id and each.status == "merged"
        ]:
            return merging.await_outcome(project, earlier[-1], 0)
        return {"status": "completed", "id": task_id}
    tree = _worktree_of(project, lifecycle.require(task, ACTIVE, "finished"))
    branch = tree.git.current_branch() if tree else None
    if tree and (tree.unfinished_operation() or not branch):
        message = f"{tree.path} is in the middle of a rebase or merge, or on no branch."
        raise QueueError("unfinished_git", message, "git status")
    if tree and layout.read_marker(tree.path) and branch != task.branch:
        raise QueueError(
            "wrong_branch", f"The worktree is on {branch}.", f"git switch {task.branch} && git merge {branch}"
        )
    if tree and branch:
        route = routes.for_task(project, task)
        project.repository.require_identity()
        tip = project.repository.last_known_tip(route) or project.repository.tip(route)
        base = vetting.own_work_begins(project, task, tree.git("rev-parse", "HEAD")) or tip
        _commit_for_worker(project, tree, task, base, (message or "").strip() or commit_messages.proposal(result))
        head, content, base_content = tree.git("rev-parse", "HEAD", "HEAD^{tree}", f"{base}^{{tree}}").split()
        if content != base_content or head in landings.pushed_as(queue) or has_pushed(project, tree, task.base):
            wanted = Landing(branch, head, route, task=task_id, result=result, delete_branch=True)
            return merging.await_outcome(project, merging.submit(project, wanted, caller), wait, cancelled)
    if not (task.needs_no_change or lifecycle.declares_no_change(result)):
        raise merging.nothing_to_land(task)
    return {"status": "completed", "id": complete(project, task_id, caller, result).id}


def has_pushed(project: Project, tree: Worktree, base: str | None, moves_before: int = 0) -> bool:
    """Whether the agent has put its commits on the target itself, as it was told not to."""
    made = tree.commits_made(moves_before) if base else set()
    if not made:
        return False
    arrived = tree.git("rev-list", f"{base}..{project.repository.tip(project.destination)}").split()
    return not made.isdisjoint(arrived)


def _worktree_of(project: Project, task: Task) -> Worktree | None:
    if task.claim and task.claim.runner:
        raise QueueError(
            "illegal_state", f"Task {task.id} is the runner's, which lands it itself.", "agent-queue status"
        )
    _require_here(project, task)
    if path := workspaces.of_claim(project, task):
        return Worktree(path)
    if here := _own_worktree_here(project):
        return here
    # One with our marker is a former owner's.
    path = project.repository.checkout_of(task.branch) if task.branch else None
    if path and path != project.root and not layout.read_marker(path):
        return Worktree(path)
    if branch := _branch_in_main_checkout(project, task):
        message = f"{branch} is in the main checkout, where nothing is committed for you."
        raise QueueError("main_checkout", message, f"agent-merge {branch} && agent-queue complete {task.id}")
    return None


def _require_here(project: Project, task: Task) -> None:
    if task.claim and task.worktree and not project.owns(task.claim.clone):
        message = f"Task {task.id} is being worked on at {task.claim.host}, whose worktree cannot be seen from here."
        raise QueueError("not_landed", message, f"run this there, or: agent-queue release {task.id}")


def _branch_in_main_checkout(project: Project, task: Task) -> str | None:
    """For a claim without a worktree: the branch there, if it has had a commit since."""
    git = project.repository.git
    if not task.claim or task.worktree or (branch := git.current_branch()) in (None, project.destination.target):
        return None
    return branch if int(git("log", "-1", "--format=%ct")) >= int(task.claim.started_at) else None


def _own_worktree_here(project: Project) -> Worktree | None:
    """A worktree that the agent made itself, if it is calling from one."""
    here = layout.find_checkout(layout.working_directory())
    if not here or not here.linked or not project.main or here.common_dir != project.main.common_dir:
        return None
    tree = Worktree(here.top)
    return None if layout.read_marker(here.top) or tree.git.current_branch() == project.destination.target else tree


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
        tasks.require_quality(project, task_id, caller, result)
    if task.status != "completed" and project.main and not force:
        _require_here(project, task)
        here = None if workspaces.of_claim(project, task) else _own_worktree_here(project)
        own = here.git.current_branch() if here else None
        own = own or (_branch_in_main_checkout(project, task) if caller != Caller() else None)
        if branch and own and not project.repository.git.branch_head(branch):  # perhaps mistyped
            _require_landed(project, task, own)
        is_inherited = task.claim and not task.claim.runner and task.worktree  # from a former owner
        if branch := branch or (own if is_inherited else None) or task.branch or own:
            fields = {"branch": branch, "commit": _require_landed(project, task, branch)}
    task = tasks.decide(project, lifecycle.complete, task_id, caller, result, **fields)
    if clean:
        from agent_queue.service import ticks

        ticks.remove_item(project, task)
    if task.worktree and task.branch and project.main and not force:
        _drop_unused_worktree(project, task, task.branch)
    return task


def _require_landed(project: Project, task: Task, branch: str) -> str | None:
    """The commit that the branch landed as, if we know it."""
    repository, queue = project.repository, project.store.read()
    marker = layout.read_marker(project.root / task.worktree) if task.worktree else None
    is_its_branch = workspaces.of_claim(project, task) or branch == task.branch
    ours = is_its_branch and marker and marker.task == task.id and marker.branch and marker.ready
    path = project.root / str(task.worktree) if ours else repository.checkout_of(branch)
    heads = [repository.git.branch_head(branch), sharing.pushed_work(project, task) if is_its_branch else None]
    if path and path != project.root:
        heads.append(Worktree(path).git.commit_of("HEAD"))
        if left := Worktree(path).uncommitted():
            raise QueueError("not_landed", f"{listing(left)} in {path} has not landed.", f"agent-queue done {task.id}")
    if not any(heads):
        earlier = landings.last_merge(queue, branch, project.clone)
        return earlier.commit if earlier else None
    commit = None
    for head in set(filter(None, heads)) - {task.base}:
        tip, pushed = repository.tip(project.destination), landings.pushed_as(queue).get(head)
        if pushed and repository.git.contains(tip, str(pushed.commit)):
            commit = pushed.commit
        elif repository.has_changes_for(tip, head):
            message = f"{branch} holds commits that have not landed. (--force completes it anyway.)"
            raise QueueError("not_landed", message, f"agent-merge {branch}")
    return commit


def _drop_unused_worktree(project: Project, task: Task, branch: str) -> None:
    marker = layout.read_marker(project.root / str(task.worktree))
    if marker and marker.token and marker.task == task.id and (head := project.repository.git.branch_head(branch)):
        tidying.tidy(project, Landing(branch, head, project.destination, delete_branch=True))
