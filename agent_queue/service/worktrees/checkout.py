"""Letting the user's checkout follow the target. What cannot be done now is remembered, and tried again."""

from contextlib import AbstractContextManager, suppress
from pathlib import Path

from agent_queue.core.errors import QueueError
from agent_queue.core.landing import requests
from agent_queue.core.model.landing import Route
from agent_queue.core.model.record import Record
from agent_queue.git import discovery, fast_forward
from agent_queue.git.worktree import Worktree
from agent_queue.service.project.context import Project
from agent_queue.service.tasklists import list_merge
from agent_queue.system import error_log, files
from agent_queue.system.locks import locked


class Due(Record, frozen=True):
    """The target that the checkout has yet to catch up with."""

    target: str
    remote: str | None = None


def turn(project: Project) -> AbstractContextManager[None]:
    """Whoever changes the checkout, or must see it settled, holds this."""
    return locked(project.folder / "checkout.lock")


def _due_path(project: Project) -> Path:
    return project.folder / "checkout-due.json"


def note_due(project: Project, route: Route) -> None:
    with suppress(OSError):  # it only serves a later try
        files.write_record(_due_path(project), Due(route.target, route.remote))


def follow(project: Project, branch: str, tip: str) -> str | None:
    """Fast-forward the local target. Returns a note if it stays behind. The caller has the turn."""
    why: str | None = None
    for _ in range(2):
        try:
            old = project.repository.git.branch_head(branch)
            new = _last_landed(project, old, tip) if old else None
            why = move(project, branch, old, new) if old and new else None
            _due_path(project).unlink(missing_ok=True)
            break
        except Exception as error:
            why = error_log.caught(error, f"updating the local {branch}").message
    return (
        why
        and f"Your local {branch} stays behind, since {why.rstrip('.')}. To catch up: git pull --rebase"
    )


def _last_landed(project: Project, old: str, tip: str) -> str | None:
    """What others have pushed on top may yet be forced off, and would then pass for the user's own commits."""
    queue = project.store.read()
    landed = {landing.commit for landing in requests.merged(queue)}
    landed |= {pull.merge_commit for pull in queue.ledger.pulls.values()}
    news = project.repository.git("rev-list", "--topo-order", f"{old}..{tip}").split()
    return next((commit for commit in news if commit in landed), None)


def move(project: Project, branch: str, old: str, new: str) -> str | None:
    """Returns why the branch stays where it is, if it does. The caller has the turn."""
    repository = project.repository
    if path := repository.checkout_of(branch):
        queue, tree = project.store.read(), Worktree(path)
        # A hook such as "install after a pull" would run what confined agents wrote.
        runs_hooks = not queue.ledger.has_confined_work or project.settings.sandbox == "off"
        why = fast_forward.advance(
            tree,
            new,
            list_merge.list_resolver(project, queue),
            runs_hooks,
            project.hidden_variables(),
        )
        return why and f"in {path}: {why}"
    if repository.git.contains(old, new):
        return None
    if not repository.git.contains(new, old):
        return "it has commits of its own"
    moved = repository.git.attempt(
        "update-ref", "-m", "agent-merge", f"refs/heads/{branch}", new, old
    )
    return None if moved.ok else moved.complaint


def half_updated(project: Project) -> list[Path]:
    main = project.repository.main
    return [
        each.top
        for each in (main, *discovery.linked_checkouts(main.common_dir))
        if fast_forward.is_half_done(each.top)
    ]


def repair(project: Project) -> str | None:
    """Wait for an update that is under way, and finish one that failed. Returns a note if that fails again."""
    if not project.main or not project.folder.is_dir():
        return None
    with turn(project):
        try:
            for top in half_updated(project):
                fast_forward.recover(
                    Worktree(top), list_merge.list_resolver(project, project.store.read()).merge
                )
            due = files.read_record(_due_path(project), Due)
            tip = project.repository.last_known_tip(Route(due.target, due.remote)) if due else None
        except (QueueError, OSError) as error:
            return f"Your checkout is half updated: {error_log.caught(error, 'mending the checkout').message}"
        return follow(project, due.target, tip) if due and tip else None
