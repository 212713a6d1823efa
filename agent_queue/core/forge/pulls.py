"""This module finds or reserves the pull request that a piece of work belongs to."""

import posixpath

from agent_queue.core.forge.authorship import Heading
from agent_queue.core.model.landing import Land, LandingRequest, Route
from agent_queue.core.model.pull_request import Kind, Opened, PullRequest
from agent_queue.core.model.record import replace
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue, in_order
from agent_queue.core.text import digest, slug

PREFIX = "agent-queue/pr/"
KEPT_SECONDS = 14 * 86400  # one that has ended, or was never pushed
GONE = "pull_request_ended"


def open_ones(queue: Queue) -> list[PullRequest]:
    return [pull for pull in queue.ledger.pulls.values() if pull.state == "open"]


def needs_token(queue: Queue, land: Land) -> bool:
    """Return whether we use the forge's token, which is then kept from agents and checks."""
    return land != "push" or bool(queue.ledger.issues)


def mode_in_use(queue: Queue) -> Land | None:
    """Return the landing mode of the newest open pull request, if there is one.

    Work goes on landing as it has, for as long as some of it waits in a pull request.
    """
    open_pulls = open_ones(queue)
    return open_pulls[-1].route.land if open_pulls else None


def tasks_of(queue: Queue, pull: PullRequest) -> list[Task]:
    return in_order(
        task for task in queue.tasks.values() if task.proposal and task.proposal.pull == pull.branch
    )


def own_task(queue: Queue, pull: PullRequest) -> Task | None:
    """Return the task that the pull request was opened for, if it is for a single task."""
    for task in tasks_of(queue, pull):
        if task.id == pull.subject:
            return task
    return None


def find(queue: Queue, route: Route, task: Task | None, branch: str = "") -> PullRequest | None:
    """Return the live pull request that takes the work of this task or branch, if there is one."""
    if route.land == "push":
        return None
    if task and task.proposal:
        own = queue.ledger.pulls.get(task.proposal.pull)
        if own and own.is_live:
            return own

    subject = task.id if task else branch
    for pull in queue.ledger.pulls.values():
        if not pull.is_live or pull.route.target != route.target:
            continue
        if route.land == "pr":
            if pull.kind == "list":
                return pull
        elif pull.kind == "single" and pull.subject == subject:
            return pull
    return None


def of_request(queue: Queue, request: LandingRequest) -> PullRequest | None:
    """Return the live pull request that a landing goes to, if there is one yet."""
    if request.pull:
        named = queue.ledger.pulls.get(request.pull)
        if named and named.is_live:
            return named
        return None
    task = queue.find(request.task) if request.task else None
    return find(queue, request.route, task, request.branch)


def builds_on(queue: Queue, route: Route, task: Task | None) -> Route:
    """Return the route to the branch that this work must start from.

    That is the branch of its pull request while that is open, and otherwise the target.
    """
    pull = find(queue, route, task)
    if pull and pull.state == "open":
        return to_branch(route, pull)
    return route


def to_branch(route: Route, pull: PullRequest) -> Route:
    """Return the route changed to push straight to the pull request's branch."""
    return replace(route, target=pull.branch, land="push")


def can_share_a_check(queue: Queue, request: LandingRequest) -> bool:
    """Return whether the landing may be checked in one batch with others for the same branch."""
    if request.route.land == "push":
        return True
    pull = of_request(queue, request)
    is_for_the_list = pull.kind == "list" if pull else request.route.land == "pr"
    return is_for_the_list and not request.takes_in_target


def place(queue: Queue, request: LandingRequest) -> PullRequest | None:
    """Return the pull request that a landing goes to, and reserve one if there is none.

    Return None if the landing names a pull request that has ended.
    """
    pull = of_request(queue, request)
    if pull or request.pull:
        return pull
    task = queue.find(request.task) if request.task else None
    if request.route.land == "pr":
        name = task.source.file if task and task.source else "tasks"
        return reserve(queue, "list", request.route, name, posixpath.splitext(name)[0])
    if task:
        return reserve(queue, "single", request.route, task.id, f"{task.id} {task.title}")
    return reserve(queue, "single", request.route, request.branch, request.branch)


def reserve(queue: Queue, kind: Kind, route: Route, subject: int | str, name: str) -> PullRequest:
    """Record a pull request that is yet to be pushed, and forget those that ended long ago.

    Its branch has a name that is never used again, since after a squash the old one would bring old
    commits back.
    """
    for pull in list(queue.ledger.pulls.values()):
        if pull.state != "open" and queue.now - pull.changed_at > KEPT_SECONDS:
            del queue.ledger.pulls[pull.branch]

    suffix = digest(queue.now, queue.ledger.last_landing)[:6]
    branch = f"{PREFIX}{slug(name) or kind}-{suffix}"
    reserved = PullRequest(branch, kind, replace(route, prove=False), queue.now, subject)
    return queue.put_pull(reserved)


def record_opening(
    queue: Queue, branch: str, opened: Opened, posted: str, heading: Heading
) -> None:
    """Record that the forge has opened the pull request, and give its tasks the address."""
    pull = queue.ledger.pulls[branch]
    if pull.opened:
        return
    title, is_draft = heading
    queue.put_pull(
        replace(pull, opened=opened, posted=posted, posted_title=title, posted_draft=is_draft)
    )
    for task in tasks_of(queue, pull):
        assert task.proposal is not None
        queue.change(task.id, proposal=replace(task.proposal, url=opened.url))
    task_id = pull.subject if isinstance(pull.subject, int) else None
    queue.log("pull_request_opened", task_id, detail=opened.url)


def record_renaming(queue: Queue, branch: str, target: str) -> None:
    """Record that the pull request's target has a new name."""
    pull = queue.ledger.pulls[branch]
    route = replace(pull.route, target=target)
    queue.put_pull(replace(pull, route=route, renamed_from=pull.renamed_from or pull.route.target))
