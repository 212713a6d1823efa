"""Validating work before it is pushed.

Only a task's own changes may leave this machine, once the hooks have seen them, and without the
files that we copied into its worktree.
"""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from agent_queue.core import commit_messages
from agent_queue.core.commit_messages import UNFINISHED
from agent_queue.core.errors import QueueError
from agent_queue.core.model.landing import Route
from agent_queue.core.model.record import replace
from agent_queue.core.model.task import Task
from agent_queue.core.text import tail_of
from agent_queue.git import committing, copied_files, objects
from agent_queue.git.marker import Marker, write_marker
from agent_queue.git.worktree import Worktree
from agent_queue.service.gate import inspection
from agent_queue.service.processes import build_daemons
from agent_queue.service.project import routes
from agent_queue.service.project.context import Project
from agent_queue.service.project.workspace import Workspace
from agent_queue.service.worktrees import services
from agent_queue.service.worktrees.provision import Provisioner
from agent_queue.service.worktrees.shell import Shell
from agent_queue.system import ports
from agent_queue.system.locks import locked

log = logging.getLogger(__name__)

WORKTREE = "push"
_COMMIT_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg")


class _Squash(NamedTuple):
    """Holds what is needed to replace a history that must not be published with one commit."""

    tree: str  # what the work comes to, without the copied files
    messages: list[str]
    why: str


def own_work_begins(
    project: Project, task: Task | None, head: str, is_agents: bool = True
) -> str | None:
    """Return the commit after which a branch holds only its own changes.

    `is_agents` says whether the agent made the commit `head`.
    """
    repository = project.repository
    route = project.builds_on(task)
    if task is None or task.work.base is None:
        # Someone may commit on their local target, branch off and wind it back. So the reflog of a
        # local target says nothing here.
        return repository.fork_point(route, head, by_reflog=route.remote is not None)

    if task.work.takes_in_target and repository.git.contains(head, task.work.base):
        return task.work.base

    # The local target holds the user's unpushed commits, unless the agent merged its work there.
    local = repository.git.branch_head(route.target)
    if local and is_agents and repository.git.contains(local, head):
        local = None
    return repository.fork_point(route, head, also=[task.work.base, local])


def for_landing(project: Project, task: Task, since: str, head: str) -> str | None:
    """Return `head`, or else one commit in place of a history that must not be published.

    Return None if no change is left.
    """
    squash = _needed_squash(project, task, since, head)
    if squash is None:
        return head
    log.info("Squashing the commits of task %d before it lands, since %s", task.id, squash.why)

    proposed = commit_messages.proposal(None, squash.messages) or task.work.message
    message = commit_messages.for_task(task, proposed, project.settings.commit_message)
    if any(map(project.repository.has_hook, _COMMIT_HOOKS)):
        with place_for_hooks(project, since, routes.for_task(project, task)) as tree:
            tree.stage_tree(squash.tree)
            return committing.commit_all(tree, message, since)

    git = project.repository.git
    if squash.tree == objects.read_commit(git, since).tree:
        return None
    signed = objects.wants_signing(git)
    return objects.write_commit(git, squash.tree, [since], message, signed=signed)


def note_validated(project: Project, task: Task) -> None:
    """Record that the task's branch is validated, once it is at what `for_landing` returned."""
    space = Workspace.of(project, task)
    if space and space.marker.unvetted:
        write_marker(space.path, replace(space.marker, unvetted=False))


def for_sharing(project: Project, task: Task, head: str) -> str:
    """Return a commit of the task's unfinished work that other machines may have.

    Raise `commit_refused` or `gate_refused` if the work must not be published.
    """
    repository = project.repository
    since = own_work_begins(project, task, head)
    if not since:
        return head

    if squash := _needed_squash(project, task, since, head):
        if repository.has_hook("pre-commit"):
            with place_for_hooks(project, since, routes.for_task(project, task)) as tree:
                tree.stage_tree(squash.tree)
                committing.run_pre_commit(tree)
        head = objects.write_commit(repository.git, squash.tree, [since], f"{UNFINISHED} {task.id}")

    if unfit := inspection.unfit_to_publish(repository.git, since, head):
        raise QueueError("gate_refused", f"{unfit[0].text}.")
    return head


def require_working_hook(
    project: Project, route: Route, base: str, refused_in: Path, refusal: QueueError
) -> None:
    """Raise `hook_broken` if the pre-commit hook gives the same refusal on the bare target.

    A hook that fails with nothing staged is not judging the agent's work.
    """
    with place_for_hooks(project, base, route) as tree:
        said = tree.git_with_hooks.attempt("hook", "run", "--ignore-missing", "pre-commit")

    last_line = tail_of(said.out + said.err).rpartition("\n")[2]
    if said.ok or not last_line:
        return
    if refusal.message.endswith(last_line.replace(str(tree.path), str(refused_in))):
        message = f"The pre-commit hook fails in any fresh worktree: {last_line}"
        hint = "install what it needs in `setup`, or name it in .worktreeinclude"
        raise QueueError("hook_broken", message, hint)


def _needed_squash(project: Project, task: Task, since: str, head: str) -> _Squash | None:
    """Return what to publish in place of these commits, or None if they can go as they are.

    They can if each went through the hooks, and none holds a file that we copied in, or a key that
    a later commit took out.
    """
    git = project.repository.git
    own = objects.commits(git, f"{since}..{head}")
    if not own:
        return None

    tree = own[-1].tree
    messages = [commit.message for commit in own if len(commit.parents) == 1]
    for_unfit_history = None
    if len(own) > 1 and inspection.unfit_to_publish(git, since, head):
        for_unfit_history = _Squash(tree, messages, "one holds what must not be published")
    if not task.work.worktree:
        return for_unfit_history

    space = Workspace.of(project, task)
    copies = set(copied_files.ignored_names(project.root))
    if space:
        copies.update(space.marker.copied)
    # Only the copies that these commits added matter. Git is not asked when there are none.
    if copies:
        copies &= objects.changed_paths(git, own)
    if copies:
        copies -= objects.entries(git, since).keys()
    if copies:
        without_copies = objects.changed_tree(git, tree, dict.fromkeys(copies))
        return _Squash(without_copies, messages, "they hold files that we copied in")

    has_saved_work = any(commit.message.startswith(UNFINISHED) for commit in own)
    if has_saved_work or (space and space.marker.unvetted):
        return _Squash(tree, messages, "they hold saved work that no hook has seen")
    return for_unfit_history


@contextmanager
def place_for_hooks(project: Project, commit: str, route: Route) -> Iterator[Worktree]:
    """Yield a worktree of this commit in which to run hooks.

    A hook may stash and restore files, so it never runs where someone is editing.
    """
    with spare_worktree(project, commit, route) as provisioner:
        yield provisioner.tree


@contextmanager
def spare_worktree(project: Project, commit: str, route: Route) -> Iterator[Provisioner]:
    """Yield a worktree of this commit that is ready for the project's tools. Nobody edits it."""
    with locked(project.worktrees.lock(WORKTREE)), ExitStack() as held:
        marker = Marker(project.name)
        path = project.repository.ensure_worktree(project.worktrees.path(WORKTREE), commit, marker)
        tree = Worktree(path)
        tree.reset(commit)

        port = held.enter_context(ports.reserved())
        shell = Shell(project, tree, route, {"AGENT_QUEUE_PORT": str(port)})
        shell.daemons = held.enter_context(build_daemons.ended_afterwards(project, WORKTREE))
        provisioner = Provisioner(shell, commit)

        def start_services() -> None:
            held.enter_context(services.running(shell, provisioner.environment()))

        write_marker(tree.path, provisioner.provision(marker, then=start_services))
        yield provisioner
