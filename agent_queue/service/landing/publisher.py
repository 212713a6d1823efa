"""Moving the target to a checked commit."""

import time

from agent_queue.core.errors import QueueError
from agent_queue.core.model import Route
from agent_queue.git.worktree import Worktree
from agent_queue.service import checkout
from agent_queue.service.project.context import Project

PAUSES = (1, 3)  # after a push that the server fumbled


def publish(project: Project, route: Route, base: str, commit: str, tree: Worktree) -> bool:
    """True once the commit is read back from the target. False if the target is no longer at `base`."""
    repository = project.repository
    # A plain push would also succeed on a target that someone has wound back, and bring back what they removed.
    tip = repository.tip(route)
    pauses = iter(PAUSES)
    while tip == base != commit:
        project.store.read()  # raises if the merge lock was lost meanwhile
        try:
            _move_target(project, route, base, commit, tree)
            return repository.git.contains(repository.tip(route), commit)
        except QueueError as error:
            # Even a push that failed may have arrived, with only its answer lost.
            tip = repository.tip(route)
            pause = next(pauses, None) if error.code in ("push_failed", "git_killed") else None
            if tip == base and pause is None:
                raise
            time.sleep(pause or 0)
            tip = repository.tip(route)
    return repository.git.contains(tip, commit)


def _move_target(project: Project, route: Route, base: str, commit: str, tree: Worktree) -> None:
    if route.remote:
        project.repository.remote(route.remote).push(commit, f"refs/heads/{route.target}", tree.path)
        return
    with checkout.turn(project):
        why = checkout.move(project, route.target, base, commit)
    if why:
        message = f"{route.target} cannot move, since {why}"
        raise QueueError("checkout_in_the_way", message, "commit or stash those edits, then run this again")
