"""The landings that we ask for ourselves: a pull request's updates, and the ticks that single ones left out."""

from collections.abc import Sequence

from agent_queue.core.forge import pulls
from agent_queue.core.landing import progress, requests
from agent_queue.core.model.landing import LandingRequest, Merged, Route
from agent_queue.core.model.pull_request import Try
from agent_queue.core.model.record import replace
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.scheduling import ranking
from agent_queue.core.tasks import graph
from agent_queue.core.tasks.callers import Caller

RETRY_SECONDS = 600


def request_update(
    queue: Queue, branch: str, attempt: Try, target_tip: str, route: Route, clone: str
) -> None:
    pull = queue.ledger.pulls[branch]
    if pull.state != "open" or any(each.request.pull == branch for each in queue.open_landings()):
        return
    queue.put_pull(replace(pull, last_update=attempt))
    request = LandingRequest(
        branch, target_tip, route, delete_branch=True, clone=clone, awaited=False
    )
    requests.request(queue, replace(request, pull=branch, takes_in_target=True), Caller())


def ticks_to_propose(queue: Queue, shared_files: Sequence[str]) -> list[Task]:
    """They go in one pull request once all else is at rest, since ticks on neighbouring lines would conflict."""
    if (
        not queue.ledger.owed_ticks
        or pulls.open_ones(queue)
        or queue.active()
        or queue.open_landings()
    ):
        return []
    tried = (
        pull
        for pull in queue.ledger.pulls.values()
        if pull.kind == "ticks" and pull.state == "closed"
    )
    if any(not pull.opened and queue.now - pull.changed_at < RETRY_SECONDS for pull in tried):
        return []
    if ranking.survey(queue, shared_files).ready:
        return []
    owed = (
        member
        for task_id in queue.ledger.owed_ticks
        for member in graph.lineage(queue, queue.get(task_id))
    )
    done = {task.id: task for task in owed if task.status == "completed"}
    return list(done.values())


def note_on_ticks(queue: Queue) -> str | None:
    """If their pull request could not be made."""
    pull_of = queue.ledger.pulls.get
    tries = [
        each
        for each in queue.ledger.landings.values()
        if (pull := pull_of(each.request.branch)) and pull.kind == "ticks"
    ]
    if (
        not queue.ledger.owed_ticks
        or not tries
        or tries[-1].is_open
        or isinstance(tries[-1].outcome, Merged)
    ):
        return None
    return f"The ticks are not on the target yet, and a later run tries again: {progress.summary(tries[-1])}"


def request_ticks(queue: Queue, owed: tuple[int, ...], wanted: LandingRequest | None) -> None:
    """Without a request, the target has them already."""
    if queue.ledger.owed_ticks != owed:  # another machine was quicker
        return
    queue.ledger.owed_ticks = ()
    if wanted:
        pull = pulls.reserve(queue, "ticks", wanted.route, "", "ticks")
        queue.put_pull(replace(pull, ticked=owed))
        requests.request(queue, replace(wanted, branch=pull.branch, pull=pull.branch), Caller())
