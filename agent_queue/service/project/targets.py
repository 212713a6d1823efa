"""Which branch work lands on, when that is in doubt or the branch is new."""

import shlex

from agent_queue.core.branch_names import near_match
from agent_queue.core.errors import QueueError, usage
from agent_queue.core.landing import requests
from agent_queue.core.model.landing import Merged, Route
from agent_queue.core.model.record import replace
from agent_queue.service.project.context import Project


def require_chosen(project: Project) -> None:
    """Someone on a branch with commits of its own may mean either that branch or the usual target."""
    route, git = project.destination, project.repository.git
    branch = git.current_branch()
    if project.settings.target or branch == route.target or not git.commit_of("HEAD"):
        return
    tip = project.repository.last_known_tip(route)
    lacked = int(git("rev-list", "--count", f"{tip}..HEAD")) if tip else 0
    if lacked:
        place = branch or "a detached HEAD"
        message = f"You are on {place}, which has {lacked} commits that {route.target} lacks, and no target is set."
        here, usual = (
            f"--target {shlex.quote(name)}" for name in (branch or "NEW_BRANCH", route.target)
        )
        raise QueueError(
            "which_target", message, f"add {here} to build on them, or {usual} to leave them out"
        )


def make_if_new(project: Project, was_asked: bool) -> None:
    """One that has been deleted comes back only if the user asks for it again."""
    route, repository = project.destination, project.repository
    if not repository.git.attempt(
        "check-ref-format", f"refs/heads/{route.target}"
    ).ok or route.target.startswith("-"):
        raise usage(f"{route.target!r} is not a branch name.", "git branch --all")
    try:
        repository.tip(route)
        return
    except QueueError as error:
        was_there = repository.last_known_tip(route) is not None
        if (
            error.code != "no_target"
            or not project.settings.target
            or (was_there and not was_asked)
        ):
            raise
        start = _starting_commit(project, route)
        if start is None:
            raise
    _refuse_near_miss(project, route)
    if route.remote:
        _require_published(project, route, start)
        repository.remote(route.remote).create(start, f"refs/heads/{route.target}")
    else:
        repository.git("update-ref", f"refs/heads/{route.target}", start, "")
    repository.tip(route)
    project.notify(
        f"Made the branch {route.target}{f' on {route.remote}' if route.remote else ''}, at {start[:10]}."
    )


def _refuse_near_miss(project: Project, route: Route) -> None:
    """A branch that the user has made under this very name shows that it is no slip."""
    repository = project.repository
    local = repository.git(
        "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads"
    ).splitlines()
    remote = repository.remote(route.remote).refs("refs/heads") if route.remote else []
    if route.target in local:
        return
    names = [*(ref.removeprefix("refs/heads/") for ref in remote), *local]
    if meant := near_match(route.target, names, route.remote):
        message = f"There is no branch {route.target}. Did you mean {meant}?"
        hint = f"use --target {shlex.quote(meant)}; or, if a new one is meant: git branch {shlex.quote(route.target)}"
        raise QueueError("which_target", message, hint)


def _starting_commit(project: Project, route: Route) -> str | None:
    """Where `git branch` would start it, unless the usual target has all of that and more."""
    repository = project.repository
    if local := repository.git.branch_head(route.target):
        return local
    here = repository.git.commit_of("HEAD")
    try:
        usual = repository.tip(replace(route, target=repository.guess_target(route.remote)))
    except QueueError:
        return here
    return usual if here is None or repository.git.contains(usual, here) else here


def _require_published(project: Project, route: Route, start: str) -> None:
    git = project.repository.git
    known = (f"--remotes={route.remote}", f"--glob=refs/agent-queue/fetched/{route.remote}/*")
    if count := int(git("rev-list", "--count", start, "--not", *known)):
        source = (
            route.target if git.branch_head(route.target) else f"HEAD:refs/heads/{route.target}"
        )
        message = f"{route.remote} has no {route.target} yet, and making it would publish {count} commits of yours."
        raise QueueError(
            "unpushed",
            message,
            f"git push {route.remote} {shlex.quote(source)}, or run with --no-push",
        )


def note_if_behind(project: Project) -> str | None:
    """That the local target lacks what has landed, with the reason that its last landing gave."""
    route, repository = project.destination, project.repository
    tip, local = repository.last_known_tip(route), repository.git.branch_head(route.target)
    if not tip or not local or repository.git.contains(local, tip):
        return None
    for landing in requests.merged(project.store.read())[-1:]:
        if (
            isinstance(landing.outcome, Merged)
            and landing.outcome.note
            and landing.request.route.target == route.target
        ):
            return landing.outcome.note
    return f"Your local {route.target} is behind {route.remote}. To catch up: git pull --rebase"
