"""Moving the target to a checked commit, and letting the user's checkout follow."""

from agent_queue.core.errors import QueueError
from agent_queue.core.model import Route
from agent_queue.git import fast_forward
from agent_queue.git.worktree import Worktree
from agent_queue.service import stacking
from agent_queue.service.project import Project
from agent_queue.system.locks import locked


def publish(project: Project, route: Route, base: str, commit: str, tree: Worktree) -> bool:
    """True once the commit is read back from the target. False if the target is no longer at `base`."""
    repository = project.repository
    # A plain push would also succeed on a target that someone has wound back, and bring back what they removed.
    if (tip := repository.tip(route)) != base:
        return repository.git.contains(tip, commit)
    project.store.read()  # raises if the merge lock was lost during that fetch
    failure = None
    try:
        if route.remote:
            repository.remote(route.remote).push(commit, f"refs/heads/{route.target}", tree.path)
        elif why := _move_local_branch(project, route.target, base, commit):
            message = f"{route.target} cannot move, since {why}"
            raise QueueError("checkout_in_the_way", message, "commit or stash those edits, then run this again")
    except QueueError as error:
        failure = error
    # Even a push that failed may have arrived, with only its answer lost.
    tip = repository.tip(route)
    if failure and tip == base:
        raise failure
    return repository.git.contains(tip, commit)


def update_checkout(project: Project, route: Route, commit: str) -> str | None:
    """Fast-forward the local target after a push. Returns a note if it stays behind."""
    try:
        old = project.repository.git.branch_head(route.target)
        why = _move_local_branch(project, route.target, old, commit) if old else None
    except (QueueError, OSError) as error:
        why = str(error)
    return why and f"Your local {route.target} stays behind, since {why.rstrip('.')}. To catch up: git pull --rebase"


def _move_local_branch(project: Project, branch: str, old: str, new: str) -> str | None:
    repository = project.repository
    with locked(project.folder / "checkout.lock"):
        if path := repository.checkout_of(branch):
            lists, merge = stacking.list_resolver(project, project.store.read())
            why = fast_forward.advance(Worktree(path), new, lists, merge)
            return why and f"in {path}: {why}"
        if repository.git.contains(old, new):
            return None
        if not repository.git.contains(new, old):
            return "it has commits of its own"
        moved = repository.git.attempt("update-ref", "-m", "agent-merge", f"refs/heads/{branch}", new, old)
        return None if moved.ok else moved.complaint
