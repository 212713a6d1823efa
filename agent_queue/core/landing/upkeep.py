"""Asks for our own landings: a pull request's updates, and the ticks that were left out."""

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
    """Ask for the target to be merged into an open pull request that has no landing under way."""
    pull = queue.ledger.pulls[branch]
    if pull.state != "open" or any(each.request.pull == branch for each in queue.open_landings()):
        return
    queue.put_pull(replace(pull, last_update=attempt))
    request = LandingRequest(
        branch, target_tip, route, delete_branch=True, clone=clone, awaited=False
    )
    requests.request(queue, replace(request, pull=branch, takes_in_target=True), Caller())


def ticks_to_propose(queue: Queue, shared_files: Sequence[str]) -> list[Task]:
    """Return the completed tasks whose ticks should now go into a pull request.

    They go in one, once all else is at rest, since ticks on neighbouring lines would conflict.
    """
    if not queue.ledger.owed_ticks:
        return []
    if pulls.open_ones(queue) or queue.active() or queue.open_landings():
        return []
    for pull in queue.ledger.pulls.values():
        has_failed = pull.kind == "ticks" and pull.state == "closed" and not pull.opened
        if has_failed and queue.now - pull.changed_at < RETRY_SECONDS:
            return []
    if ranking.survey(queue, shared_files).ready:
        return []

    done = {}
    for task_id in queue.ledger.owed_ticks:
        for task in graph.lineage(queue, queue.get(task_id)):
            if task.status == "completed":
                done[task.id] = task
    return list(done.values())


def note_on_ticks(queue: Queue) -> str | None:
    """Return a note for the user if the last pull request of ticks could not be made."""
    if not queue.ledger.owed_ticks:
        return None
    last = None
    for landing in queue.ledger.landings.values():
        pull = queue.ledger.pulls.get(landing.request.branch)
        if pull and pull.kind == "ticks":
            last = landing
    if last is None or last.is_open or isinstance(last.outcome, Merged):
        return None
    why = progress.summary(last)
    return f"The ticks are not on the target yet, and a later run tries again: {why}"


def request_ticks(queue: Queue, owed: tuple[int, ...], wanted: LandingRequest | None) -> None:
    """Settle the owed ticks by asking for their pull request.

    Without `wanted`, the target has them already.
    """
    if queue.ledger.owed_ticks != owed:  # another machine was quicker
        return
    queue.ledger.owed_ticks = ()
    if wanted:
        pull = pulls.reserve(queue, "ticks", wanted.route, "", "ticks")
        queue.put_pull(replace(pull, ticked=owed))
        requests.request(queue, replace(wanted, branch=pull.branch, pull=pull.branch), Caller())
