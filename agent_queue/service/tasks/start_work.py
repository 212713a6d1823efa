"""Giving a new owner a base, a branch and what earlier owners did."""

import logging
from pathlib import Path

from agent_queue.core.commit_messages import UNFINISHED
from agent_queue.core.errors import QueueError
from agent_queue.core.model.landing import Route
from agent_queue.core.model.record import replace
from agent_queue.core.model.task import Task, Work
from agent_queue.core.queue import Queue
from agent_queue.core.shared import work_refs
from agent_queue.core.tasks import graph, work
from agent_queue.core.text import slug
from agent_queue.git import candidate, objects
from agent_queue.git.marker import Marker, task_worktree_name, write_marker
from agent_queue.git.repository import Repository
from agent_queue.git.worktree import Worktree
from agent_queue.service.forge import pull_branches
from agent_queue.service.merging import resolving
from agent_queue.service.project import routes, run_options
from agent_queue.service.project.context import Project
from agent_queue.service.project.workspace import Workspace
from agent_queue.service.shared import work_exchange
from agent_queue.service.worktrees.cleaning import sweep
from agent_queue.service.worktrees.provision import Provisioner
from agent_queue.service.worktrees.saving import save_or_set_aside
from agent_queue.service.worktrees.shell import Shell

log = logging.getLogger(__name__)


def starting_point(project: Project, task: Task) -> str:
    """Return the commit that the task's work starts from, which is usually the target's tip.

    Offline, the last tip seen will do if it holds what the task depends on.
    """
    repository = project.repository
    route = project.destination
    queue = project.store.read()
    if project.builds_on(task) != route:
        return _start_on_pull_request(project, queue, task)

    needed = _needed_commits(queue, task)
    try:
        tip = repository.tip(route)
    except QueueError as error:
        if error.code != "remote_unreachable":
            raise
        known = repository.last_known_tip(route)
        if known is None or not all(repository.git.contains(known, commit) for commit in needed):
            raise
        log.info("Task %d starts from %.10s, since the remote cannot be reached", task.id, known)
        project.notify(f"{error.message} Starting from the last commit fetched.")
        return known

    if _is_any_unpushed(repository, route, tip, needed):
        message = f"Task {task.id} needs work that landed only on your local {route.target}."
        raise QueueError("unpushed", message, repository.how_to_push(route))
    return tip


def _needed_commits(queue: Queue, task: Task) -> list[str]:
    """Return the commits of the tasks that this one, or a goal above it, depends on.

    Refuse if the work of one is still in a pull request, and so is not on the target.
    """
    commits = []
    for member in graph.lineage(queue, task):
        for other_id in member.depends_on:
            other = queue.find(other_id)
            if other is None:
                continue
            if other.status != "completed" and graph.can_be_built_on(queue, other):
                message = f"Task {task.id} needs work that is in a pull request."
                raise QueueError("unpushed", message, "agent-queue run --land pr")
            if other.commit:
                commits.append(other.commit)
    return commits


def _is_any_unpushed(repository: Repository, route: Route, tip: str, commits: list[str]) -> bool:
    """Return whether any of the commits is on the local target, but not in the remote's `tip`."""
    if not commits or not route.remote:
        return False
    local = repository.git.branch_head(route.target)
    if not local:
        return False
    unpushed = repository.git("rev-list", f"{tip}..{local}").split()
    return not set(commits).isdisjoint(unpushed)


def _start_on_pull_request(project: Project, queue: Queue, task: Task) -> str:
    """Return the tip of the pull request that the task builds on.

    If the task is to bring the target into that pull request, return a draft of that merge.
    """
    tip = pull_branches.tip(project, project.builds_on(task))
    if not task.work.takes_in_target:
        return tip

    target = project.repository.tip(project.destination)
    route = routes.for_task(project, task)
    resolver = resolving.work_resolver(project, queue, route, is_for_agent=True)
    return candidate.draft_merge(project.repository.git, tip, target, resolver)


def take_over_branch(project: Project, task: Task, path: Path) -> tuple[str, str | None]:
    """Return the branch for a new owner's work, and the commit with what earlier owners did.

    If the task's usual branch cannot safely be used at `path`, the owner gets one of its own.
    """
    assert task.claim is not None
    repository = project.repository
    if earlier := Workspace.of(project, task):
        save_or_set_aside(project, earlier)

    branch = task.work.branch or f"agent-queue/{task.id}-{slug(task.title)}".rstrip("-")
    other_name = f"agent-queue/{task.id}-{task.claim.token[:6]}"
    head = repository.git.branch_head(branch)
    if head and not task.work.branch:
        log.info("Task %d gets a new branch, since another queue left one of its name", task.id)
        return other_name, None

    if pushed := work_exchange.pushed_work(project, work_exchange.settle_push(project, task)):
        # What is on the branch here is older. It is replaced only if the other machines went on
        # from it.
        is_superseded = head in (None, pushed, *task.work.resumed_from)
        if not is_superseded or repository.checkout_of(branch) not in (None, path):
            branch = other_name
        repository.git("update-ref", f"refs/heads/{branch}", pushed)
        log.info("Task %d goes on from the work that was pushed, at %.10s", task.id, pushed)
        return branch, pushed

    if head and repository.checkout_of(branch) not in (None, path):
        log.info("Task %d gets a new branch, since its own is checked out elsewhere", task.id)
        repository.git("update-ref", f"refs/heads/{other_name}", head)
        return other_name, head
    return branch, head


def record_place(
    project: Project,
    task: Task,
    path: Path,
    branch: str,
    base: str,
    saved: str | None,
    confined: bool = False,
) -> Task:
    """Record in the queue the worktree, branch and base on which the task's owner works."""
    assert task.claim is not None
    token = task.claim.token

    resumed_from: tuple[str, ...] = ()
    if not project.owns(task.work.clone):
        # The task is read again, since taking over its branch may have found a later push.
        pushed = work_refs.pushed_commit(project.store.read().get(task.id))
        if pushed:
            resumed_from = (pushed,)

    place = Work(
        branch, str(path), base, project.clone, resumed_from=resumed_from, confined=confined
    )
    if not saved:
        place = replace(place, first_base=base)
    return project.store.update(lambda queue: work.record_place(queue, task.id, token, place))


def prepare_for_worker(project: Project, task: Task) -> Task:
    """Make the worktree for `claim --worktree`, with any earlier work, and return the task."""
    assert task.claim is not None
    repository = project.repository
    token = task.claim.token
    path = project.worktrees.path(task_worktree_name(task.id, token))
    made = Workspace.at(path)
    if made and made.may_hold_work:  # The claim was repeated.
        return task

    sweep(project)
    project = run_options.as_claimed(project, task)
    start = starting_point(project, task)
    branch, saved = take_over_branch(project, task, path)
    if saved and repository.git.contains(start, saved):
        saved = None

    base = start
    if saved and task.work.base:  # Earlier work stays on the commit that it was begun on.
        base = task.work.base
    task = record_place(project, task, path, branch, base, saved)

    needs_validation = False
    if saved:
        resumed = objects.commits(repository.git, f"{task.work.base}..{saved}")
        needs_validation = any(commit.message.startswith(UNFINISHED) for commit in resumed)
    marker = Marker(
        project.name,
        task.id,
        token,
        branch,
        base=task.work.base,
        unvetted=needs_validation,
        target=project.destination.target,
    )

    head = saved or start
    tree = Worktree(repository.ensure_worktree(path, start, marker))
    tree.reset(head, branch)
    provisioner = Provisioner(Shell(project, tree, routes.for_task(project, task)), head)
    write_marker(path, provisioner.provision(marker))
    return task
