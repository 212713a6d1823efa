"""Which pull request a piece of work belongs to."""

import posixpath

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
    """Then the forge's token is ours, and is kept from agents and checks."""
    return land != "push" or bool(queue.ledger.issues)


def mode_in_use(queue: Queue) -> Land | None:
    """Work goes on landing as it has, for as long as some of it waits in a pull request."""
    return next((pull.route.land for pull in reversed(open_ones(queue))), None)


def tasks_of(queue: Queue, pull: PullRequest) -> list[Task]:
    return in_order(
        task for task in queue.tasks.values() if task.proposal and task.proposal.pull == pull.branch
    )


def find(queue: Queue, route: Route, task: Task | None, branch: str = "") -> PullRequest | None:
    if route.land == "push":
        return None
    own = queue.ledger.pulls.get(task.proposal.pull) if task and task.proposal else None
    if own and own.is_live:
        return own
    live = (
        pull
        for pull in queue.ledger.pulls.values()
        if pull.is_live and pull.route.target == route.target
    )
    if route.land == "pr":
        return next((pull for pull in live if pull.kind == "list"), None)
    return next(
        (
            pull
            for pull in live
            if (pull.kind, pull.subject) == ("single", task.id if task else branch)
        ),
        None,
    )


def of_request(queue: Queue, request: LandingRequest) -> PullRequest | None:
    if request.pull:
        named = queue.ledger.pulls.get(request.pull)
        return named if named and named.is_live else None
    return find(
        queue, request.route, queue.find(request.task) if request.task else None, request.branch
    )


def builds_on(queue: Queue, route: Route, task: Task | None) -> Route:
    """The route, led to the branch that holds what this work must start from."""
    pull = find(queue, route, task)
    return to_branch(route, pull) if pull and pull.state == "open" else route


def to_branch(route: Route, pull: PullRequest) -> Route:
    return replace(route, target=pull.branch, land="push")


def can_share_a_check(queue: Queue, request: LandingRequest) -> bool:
    if request.route.land == "push":
        return True
    pull = of_request(queue, request)
    is_for_the_list = pull.kind == "list" if pull else request.route.land == "pr"
    return is_for_the_list and not request.takes_in_target


def place(queue: Queue, request: LandingRequest) -> PullRequest | None:
    """The pull request that it goes to, which is reserved if there is none. None if the one that it names has ended."""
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
    """Its branch has a name that is never used again, since after a squash the old one would bring old commits back."""
    for pull in list(queue.ledger.pulls.values()):
        if pull.state != "open" and queue.now - pull.changed_at > KEPT_SECONDS:
            del queue.ledger.pulls[pull.branch]
    branch = f"{PREFIX}{slug(name) or kind}-{digest(queue.now, queue.ledger.last_landing)[:6]}"
    return queue.put_pull(
        PullRequest(branch, kind, replace(route, prove=False), queue.now, subject)
    )


def record_opening(queue: Queue, branch: str, opened: Opened, posted: str) -> None:
    pull = queue.ledger.pulls[branch]
    if pull.opened:
        return
    queue.put_pull(replace(pull, opened=opened, posted=posted))
    for task in tasks_of(queue, pull):
        queue.change(task.id, proposal=task.proposal and replace(task.proposal, url=opened.url))
    queue.log(
        "pull_request_opened",
        pull.subject if isinstance(pull.subject, int) else None,
        detail=opened.url,
    )


def record_posting(queue: Queue, branch: str, posted: str) -> None:
    queue.put_pull(replace(queue.ledger.pulls[branch], posted=posted))
