"""Giving a new owner a base, a branch and what earlier owners did."""

from pathlib import Path

from agent_queue.core.commit_messages import UNFINISHED
from agent_queue.core.errors import QueueError
from agent_queue.core.model.record import replace
from agent_queue.core.model.task import Task, Work
from agent_queue.core.queue import Queue
from agent_queue.core.shared import work_refs
from agent_queue.core.tasks import graph, work
from agent_queue.core.text import slug
from agent_queue.git import candidate, objects
from agent_queue.git.marker import Marker, task_worktree_name, write_marker
from agent_queue.git.worktree import Worktree
from agent_queue.service.forge import pull_branches
from agent_queue.service.project import routes, run_options
from agent_queue.service.project.context import Project
from agent_queue.service.project.workspace import Workspace
from agent_queue.service.shared import work_exchange
from agent_queue.service.tasklists import list_merge
from agent_queue.service.worktrees.cleaning import sweep
from agent_queue.service.worktrees.provision import Provisioner
from agent_queue.service.worktrees.saving import save_or_set_aside
from agent_queue.service.worktrees.shell import Shell


def starting_point(project: Project, task: Task) -> str:
    """The target's tip. Offline, the last one seen will do if it holds what the task depends on."""
    repository, route = project.repository, project.destination
    queue = project.store.read()
    earlier = [
        queue.find(each) for member in graph.lineage(queue, task) for each in member.depends_on
    ]
    if project.builds_on(task) != route:
        return _start_on_pull_request(project, queue, task)
    if any(
        other and other.status != "completed" and graph.can_be_built_on(queue, other)
        for other in earlier
    ):
        raise QueueError(
            "unpushed",
            f"Task {task.id} needs work that is in a pull request.",
            "agent-queue run --land pr",
        )
    needed = [other.commit for other in earlier if other and other.commit]
    try:
        tip = repository.tip(route)
    except QueueError as error:
        known = repository.last_known_tip(route) if error.code == "remote_unreachable" else None
        if known is None or not all(repository.git.contains(known, commit) for commit in needed):
            raise
        project.notify(f"{error.message} Starting from the last commit fetched.")
        return known
    local = repository.git.branch_head(route.target) if needed and route.remote else None
    if local and set(needed).intersection(repository.git("rev-list", f"{tip}..{local}").split()):
        message = f"Task {task.id} needs work that landed only on your local {route.target}."
        raise QueueError("unpushed", message, repository.how_to_push(route))
    return tip


def _start_on_pull_request(project: Project, queue: Queue, task: Task) -> str:
    tip = pull_branches.tip(project, project.builds_on(task))
    if not task.work.takes_in_target:
        return tip
    target = project.repository.tip(project.destination)
    return candidate.draft_merge(
        project.repository.git, tip, target, list_merge.work_resolver(project, queue)
    )


def take_over_branch(project: Project, task: Task, path: Path) -> tuple[str, str | None]:
    """The branch for a new owner's work, and the commit that holds what earlier owners did."""
    assert task.claim is not None
    repository = project.repository
    if earlier := Workspace.of(project, task):
        save_or_set_aside(project, earlier)
    branch = task.work.branch or f"agent-queue/{task.id}-{slug(task.title)}".rstrip("-")
    head = repository.git.branch_head(branch)
    other_name = f"agent-queue/{task.id}-{task.claim.token[:6]}"
    if head and not task.work.branch:  # left by another queue
        return other_name, None
    if pushed := work_exchange.pushed_work(project, task):
        # What is on the branch here is older. It is replaced only if the other machines went on from it.
        is_free = head in (None, pushed, *task.work.resumed_from) and repository.checkout_of(
            branch
        ) in (None, path)
        branch = branch if is_free else other_name
        repository.git("update-ref", f"refs/heads/{branch}", pushed)
        return branch, pushed
    if head and repository.checkout_of(branch) not in (None, path):
        repository.git("update-ref", f"refs/heads/{other_name}", head)
        return other_name, head
    return branch, head


def record_place(
    project: Project, task: Task, path: Path, branch: str, base: str, confined: bool = False
) -> Task:
    assert task.claim is not None
    token = task.claim.token
    pushed = None if project.owns(task.work.clone) else work_refs.pushed_commit(task)
    place = Work(
        branch,
        str(path),
        base,
        project.clone,
        resumed_from=(pushed,) if pushed else (),
        confined=confined,
    )
    return project.store.update(lambda queue: work.record_place(queue, task.id, token, place))


def prepare_for_worker(project: Project, task: Task) -> Task:
    assert task.claim is not None
    repository, token = project.repository, task.claim.token
    path = project.worktrees.path(task_worktree_name(task.id, token))
    made = Workspace.at(path)
    if made and made.may_hold_work:  # the claim was repeated
        return task
    sweep(project)
    project = run_options.as_claimed(project, task)
    base = starting_point(project, task)
    branch, saved = take_over_branch(project, task, path)
    if saved and repository.git.contains(base, saved):
        saved = None
    task = record_place(project, task, path, branch, (task.work.base or base) if saved else base)
    resumed = objects.commits(repository.git, f"{task.work.base}..{saved}") if saved else []
    unvetted = any(commit.message.startswith(UNFINISHED) for commit in resumed)
    marker = Marker(project.name, task.id, token, branch, base=task.work.base, unvetted=unvetted)
    marker = replace(marker, target=project.destination.target)
    tree = Worktree(repository.ensure_worktree(path, base, marker))
    tree.reset(saved or base, branch)
    provisioner = Provisioner(Shell(project, tree, routes.for_task(project, task)), saved or base)
    write_marker(path, provisioner.provision(marker))
    return task
