"""Which branch work lands on, when that is in doubt or the branch is new."""

import logging
import shlex

from agent_queue.core.branch_names import near_match
from agent_queue.core.errors import QueueError, usage
from agent_queue.core.landing import requests
from agent_queue.core.model.landing import Merged, Route
from agent_queue.core.model.record import replace
from agent_queue.git.command import Git
from agent_queue.git.repository import Repository
from agent_queue.service.project.context import Project

log = logging.getLogger(__name__)


def require_chosen(project: Project) -> None:
    """Refuse to guess the target while the checkout has commits that the usual target lacks.

    The user may then mean either their own branch or the usual target.
    """
    route = project.destination
    git = project.repository.git
    branch = git.current_branch()
    if project.settings.target or branch == route.target or not git.commit_of("HEAD"):
        return

    tip = project.repository.last_known_tip(route)
    if not tip:
        return
    lacked = int(git("rev-list", "--count", f"{tip}..HEAD"))
    if not lacked:
        return

    place = branch or "a detached HEAD"
    message = (
        f"You are on {place}, which has {lacked} commits that {route.target} lacks, "
        "and no target is set."
    )
    here = shlex.quote(branch or "NEW_BRANCH")
    usual = shlex.quote(route.target)
    hint = f"add --target {here} to build on them, or --target {usual} to leave them out"
    raise QueueError("which_target", message, hint)


def make_if_new(project: Project, was_asked: bool) -> None:
    """Make the chosen target branch if it does not exist.

    One that has been deleted comes back only if the user has asked for it again.
    """
    route = project.destination
    repository = project.repository
    ref = f"refs/heads/{route.target}"
    if not repository.git.attempt("check-ref-format", ref).ok or route.target.startswith("-"):
        raise usage(f"{route.target!r} is not a branch name.", "git branch --all")

    try:
        repository.tip(route)
    except QueueError as error:
        was_there = repository.last_known_tip(route) is not None
        if error.code != "no_target" or not project.settings.target:
            raise
        if was_there and not was_asked:
            raise
        start = _starting_commit(repository, route)
        if start is None:
            raise
    else:
        if not route.remote:  # On a disk that ignores case, git finds `main` as `Main` too.
            _refuse_near_miss(repository, route)
        return

    _refuse_near_miss(repository, route)
    if route.remote:
        _require_published(repository.git, route, start)
        repository.remote(route.remote).create(start, ref)
    else:
        repository.git("update-ref", ref, start, "")
    repository.tip(route)

    log.info("Made the target %s at %.10s, since it was chosen and missing", route.target, start)
    where = f" on {route.remote}" if route.remote else ""
    project.notify(f"Made the branch {route.target}{where}, at {start[:10]}.")


def if_renamed(project: Project) -> QueueError | None:
    """Return the error for a target that has left a remote which has another default branch."""
    route = project.destination
    if not project.remote or project.repository.last_known_tip(route) is None:
        return None
    default = project.remote.default_branch()
    if default is None:
        return None
    message = f"{route.remote} no longer has {route.target}. Its default branch is {default}."
    return QueueError("no_target", message, f"agent-queue init --target {shlex.quote(default)}")


def _refuse_near_miss(repository: Repository, route: Route) -> None:
    """Refuse a new target whose name looks like a typo of an existing branch."""
    listed = repository.git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads")
    local = listed.splitlines()
    remote = repository.remote(route.remote).refs("refs/heads") if route.remote else []
    if route.target in local:  # The user has made a branch of this very name, so it is no slip.
        return

    names = [ref.removeprefix("refs/heads/") for ref in remote] + local
    if meant := near_match(route.target, names, route.remote):
        message = f"There is no branch {route.target}. Did you mean {meant}?"
        hint = (
            f"use --target {shlex.quote(meant)}; "
            f"or, if a new one is meant: git branch {shlex.quote(route.target)}"
        )
        raise QueueError("which_target", message, hint)


def _starting_commit(repository: Repository, route: Route) -> str | None:
    """Return the commit at which a new target starts.

    That is its local branch if there is one. Otherwise it is HEAD, as for `git branch`, unless the
    usual target has all of that.
    """
    if local := repository.git.branch_head(route.target):
        return local

    here = repository.git.commit_of("HEAD")
    try:
        usual = repository.tip(replace(route, target=repository.guess_target(route.remote)))
    except QueueError:
        return here

    if here is None or repository.git.contains(usual, here):
        return usual
    return here


def _require_published(git: Git, route: Route, start: str) -> None:
    """Refuse to make a branch on the remote if that would publish the user's unpushed commits."""
    known = (f"--remotes={route.remote}", f"--glob=refs/agent-queue/fetched/{route.remote}/*")
    unpushed = int(git("rev-list", "--count", start, "--not", *known))
    if not unpushed:
        return

    source = route.target
    if not git.branch_head(route.target):
        source = f"HEAD:refs/heads/{route.target}"
    message = (
        f"{route.remote} has no {route.target} yet, "
        f"and making it would publish {unpushed} commits of yours."
    )
    hint = f"git push {route.remote} {shlex.quote(source)}, or run with --no-push"
    raise QueueError("unpushed", message, hint)


def note_if_behind(project: Project) -> str | None:
    """Return a note if the local target lacks what has landed, with the last landing's reason."""
    route = project.destination
    repository = project.repository
    tip = repository.last_known_tip(route)
    local = repository.git.branch_head(route.target)
    if not tip or not local or repository.git.contains(local, tip):
        return None

    if merged := requests.merged(project.store.read()):
        last = merged[-1]
        is_same_target = last.request.route.target == route.target
        if is_same_target and isinstance(last.outcome, Merged) and last.outcome.note:
            return last.outcome.note
    return f"Your local {route.target} is behind {route.remote}. To catch up: git pull --rebase"
