"""Letting the user's checkout follow the target. An update that fails is tried again later."""

import logging
from contextlib import AbstractContextManager, suppress
from functools import lru_cache
from pathlib import Path

from agent_queue.core.errors import QueueError
from agent_queue.core.landing import requests
from agent_queue.core.model.landing import Route
from agent_queue.core.model.record import Record
from agent_queue.core.queue import Queue
from agent_queue.git import discovery, fast_forward
from agent_queue.git.command import Git
from agent_queue.git.discovery import Checkout
from agent_queue.git.worktree import Worktree
from agent_queue.service.project.context import Project
from agent_queue.service.tasklists import list_merge
from agent_queue.system import error_log, files
from agent_queue.system.locks import locked

log = logging.getLogger(__name__)

_DUE_FILE = "checkout-due.json"
_ATTEMPTS = 2


class Due(Record, frozen=True):
    """Names the target that the checkout has yet to catch up with."""

    target: str
    remote: str | None = None


def turn(project: Project) -> AbstractContextManager[None]:
    """Return the lock held by whoever changes the checkout, or must see it settled."""
    return locked(project.checkout_lock)


def note_due(project: Project, route: Route) -> None:
    """Record that the checkout must follow this target, in case the update fails or is killed."""
    with suppress(OSError):  # The record only serves a later try.
        files.write_record(project.folder / _DUE_FILE, Due(route.target, route.remote))


def follow(project: Project, branch: str, tip: str) -> str | None:
    """Fast-forward the local target, and return a note for the user if it stays behind.

    The caller holds the checkout's lock.
    """
    why = None
    for _ in range(_ATTEMPTS):
        try:
            why = _move_to_last_landed(project, branch, tip)
            (project.folder / _DUE_FILE).unlink(missing_ok=True)
            break
        except Exception as error:
            why = error_log.caught(error, f"updating the local {branch}").message

    if not why:
        return None
    _log_once("The local %s stays behind: %s", branch, why)
    return (
        f"Your local {branch} stays behind, since {why.rstrip('.')}. To catch up: git pull --rebase"
    )


@lru_cache(maxsize=4)
def _log_once(template: str, *values: str) -> None:
    """Log a line unless it has just been logged, since a shared queue asks every few seconds."""
    log.info(template, *values)


def _move_to_last_landed(project: Project, branch: str, tip: str) -> str | None:
    """Move the local branch to our newest landing up to `tip`. Return why not, if it cannot."""
    git = project.repository.git
    old = git.branch_head(branch)
    if not old:
        _log_once("There is no local %s to update", branch)
        return None

    new = _last_landed(git, project.store.read(), old, tip)
    if not new:
        _log_once("The local %s needs no update: at %.10s it has all our landings", branch, old)
        return None

    why = move(project, branch, old, new)
    if not why:
        log.info("The local %s followed the target from %.10s to %.10s", branch, old, new)
    return why


def _last_landed(git: Git, queue: Queue, old: str, tip: str) -> str | None:
    """Return the newest commit between `old` and `tip` that this queue has landed.

    What others have pushed on top may yet be forced off, and would then pass for the user's own
    commits.
    """
    landed = {landing.commit for landing in requests.merged(queue)}
    landed |= {pull.merge_commit for pull in queue.ledger.pulls.values()}
    for commit in git("rev-list", "--topo-order", f"{old}..{tip}").split():
        if commit in landed:
            return commit
    return None


def move(project: Project, branch: str, old: str, new: str) -> str | None:
    """Fast-forward a local branch and any checkout of it. Return why not, if it cannot.

    The caller holds the checkout's lock.
    """
    repository = project.repository
    if path := repository.checkout_of(branch):
        return _advance_checkout(project, path, new)

    if repository.git.contains(old, new):
        return None
    if not repository.git.contains(new, old):
        return "it has commits of its own"

    ref = f"refs/heads/{branch}"
    moved = repository.git.attempt("update-ref", "-m", "agent-merge", ref, new, old)
    if not moved.ok:
        return moved.complaint
    return None


def _advance_checkout(project: Project, path: Path, new: str) -> str | None:
    """Fast-forward the checkout at this path, with its files. Return why not, if it cannot."""
    queue = project.store.read()
    tree = Worktree(path)
    # A hook such as "install after a pull" would run what sandboxed agents wrote.
    runs_hooks = not queue.ledger.has_confined_work or project.settings.sandbox == "off"
    resolver = list_merge.list_resolver(project.repository, queue)

    why = fast_forward.advance(tree, new, resolver, runs_hooks, project.hidden_variables())
    if why:
        return f"in {path}: {why}"
    return None


def _half_updated(main: Checkout) -> list[Path]:
    """Return the repository's checkouts in which a fast-forward was interrupted."""
    checkouts = (main, *discovery.linked_checkouts(main.common_dir))
    return [each.top for each in checkouts if fast_forward.is_half_done(each.top)]


def repair(project: Project) -> str | None:
    """Wait for an update of the checkout that is under way, and finish one that failed.

    Return a note for the user if it fails again.
    """
    if not project.main or not project.folder.is_dir():
        return None

    with turn(project):
        try:
            repository = project.repository
            for top in _half_updated(repository.main):
                log.info("Finishing the interrupted update of %s", top)
                resolver = list_merge.list_resolver(repository, project.store.read())
                fast_forward.recover(Worktree(top), resolver.merge)

            due = files.read_record(project.folder / _DUE_FILE, Due)
            if due is None:
                return None
            tip = repository.last_known_tip(Route(due.target, due.remote))
        except (QueueError, OSError) as error:
            failure = error_log.caught(error, "repairing the checkout")
            return f"Your checkout is half updated: {failure.message}"

        if not tip:
            return None
        return follow(project, due.target, tip)
