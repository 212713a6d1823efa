"""What may leave this machine: a task's own changes, once the hooks have seen them, and nothing that we copied in."""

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

WORKTREE = "push"
_COMMIT_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg")


class Unvetted(NamedTuple):
    tree: str  # what the work comes to, without the copies
    messages: list[str]


def own_work_begins(
    project: Project, task: Task | None, head: str, is_agents: bool = True
) -> str | None:
    """The commit after which a branch holds only its own changes. `is_agents`: whether the agent made `head`."""
    repository, route = project.repository, project.builds_on(task)
    if task is None or task.work.base is None:
        # Someone may commit on their local target, branch off and wind it back, so its reflog says nothing here.
        return repository.fork_point(route, head, by_reflog=route.remote is not None)
    local = repository.git.branch_head(route.target)
    # The local target holds the user's unpushed commits, unless the agent has merged its own work there.
    has_merged = local and is_agents and repository.git.contains(local, head)
    if task.work.takes_in_target and repository.git.contains(head, task.work.base):
        return task.work.base
    return repository.fork_point(route, head, also=[task.work.base, None if has_merged else local])


def for_landing(project: Project, task: Task, since: str, head: str) -> str | None:
    """`head`, or else one commit in place of a history that must not be published. None if nothing is left."""
    unvetted = _unvetted(project, task, since, head)
    if unvetted is None:
        return head
    proposed = commit_messages.proposal(None, unvetted.messages) or task.work.message
    message = commit_messages.for_task(task, proposed, project.settings.commit_message)
    git = project.repository.git
    if any(map(project.repository.has_hook, _COMMIT_HOOKS)):
        with place_for_hooks(project, since, routes.for_task(project, task)) as tree:
            tree.stage_tree(unvetted.tree)
            return committing.commit_all(tree, message, since)
    if unvetted.tree == objects.read_commit(git, since).tree:
        return None
    return objects.write_commit(
        git, unvetted.tree, [since], message, signed=objects.wants_signing(git)
    )


def note_validated(project: Project, task: Task) -> None:
    """Once its branch is at what `for_landing` gave."""
    space = Workspace.of(project, task)
    if space and space.marker.unvetted:
        write_marker(space.path, replace(space.marker, unvetted=False))


def for_sharing(project: Project, task: Task, head: str) -> str:
    """Unfinished work, as other machines may have it. Raises `commit_refused` or `gate_refused`."""
    repository = project.repository
    since = own_work_begins(project, task, head)
    unvetted = _unvetted(project, task, since, head) if since else None
    if since and unvetted and repository.has_hook("pre-commit"):
        with place_for_hooks(project, since, routes.for_task(project, task)) as tree:
            tree.stage_tree(unvetted.tree)
            committing.run_pre_commit(tree)
    if since and unvetted:
        head = objects.write_commit(
            repository.git, unvetted.tree, [since], f"{UNFINISHED} {task.id}"
        )
    if since and (unfit := inspection.unfit_to_publish(repository.git, since, head)):
        raise QueueError("gate_refused", f"{unfit[0].text}.")
    return head


def require_working_hook(
    project: Project, route: Route, base: str, refused_in: Path, refusal: QueueError
) -> None:
    """A hook that says the same with nothing staged on the bare target is not judging the agent's work."""
    with place_for_hooks(project, base, route) as tree:
        said = tree.git_with_hooks.attempt("hook", "run", "--ignore-missing", "pre-commit")
    cause = tail_of(said.out + said.err).rpartition("\n")[2]
    if (
        not said.ok
        and cause
        and refusal.message.endswith(cause.replace(str(tree.path), str(refused_in)))
    ):
        message = f"The pre-commit hook fails in any fresh worktree: {cause}"
        raise QueueError(
            "hook_broken",
            message,
            "install what it needs in `setup`, or name it in .worktreeinclude",
        )


def _unvetted(project: Project, task: Task, since: str, head: str) -> Unvetted | None:
    """None if every commit went through the hooks, and none holds a copy, or a key that a later one took out."""
    git = project.repository.git
    own = objects.commits(git, f"{since}..{head}")
    messages = [commit.message for commit in own if len(commit.parents) == 1]
    has_unfit_history = len(own) > 1 and bool(inspection.unfit_to_publish(git, since, head))
    if not own or not task.work.worktree:
        return Unvetted(own[-1].tree, messages) if has_unfit_history else None
    space = Workspace.of(project, task)
    names = {*copied_files.ignored_names(project.root), *(space.marker.copied if space else ())}
    touched = names & objects.changed_paths(git, own) if names else set()
    copies = touched - objects.entries(git, since).keys() if touched else set()
    has_saved_work = any(commit.message.startswith(UNFINISHED) for commit in own)
    if not (copies or has_saved_work or has_unfit_history or (space and space.marker.unvetted)):
        return None
    tree = (
        objects.changed_tree(git, own[-1].tree, dict.fromkeys(copies)) if copies else own[-1].tree
    )
    return Unvetted(tree, messages)


@contextmanager
def place_for_hooks(project: Project, commit: str, route: Route) -> Iterator[Worktree]:
    """A hook may stash and restore files, so it never runs where someone is editing."""
    with spare_worktree(project, commit, route) as provisioner:
        yield provisioner.tree


@contextmanager
def spare_worktree(project: Project, commit: str, route: Route) -> Iterator[Provisioner]:
    """Yield a worktree of this commit that is ready for the project's tools, and that nobody edits."""
    with locked(project.worktrees.lock(WORKTREE)), ExitStack() as held:
        marker = Marker(project.name)
        tree = Worktree(
            project.repository.ensure_worktree(project.worktrees.path(WORKTREE), commit, marker)
        )
        tree.reset(commit)
        shell = Shell(
            project, tree, route, {"AGENT_QUEUE_PORT": str(held.enter_context(ports.reserved()))}
        )
        shell.daemons = held.enter_context(build_daemons.ended_afterwards(project, WORKTREE))
        provisioner = Provisioner(shell, commit)

        def start_services() -> None:
            held.enter_context(services.running(shell, provisioner.environment()))

        write_marker(tree.path, provisioner.provision(marker, then=start_services))
        yield provisioner
