"""Asks for a branch to land, and finds the requests that have been made."""

from agent_queue.core.errors import QueueError
from agent_queue.core.landing import progress
from agent_queue.core.model.landing import (
    Closed,
    Landing,
    LandingRequest,
    Merged,
    Publishing,
    Queued,
    Withdrawn,
)
from agent_queue.core.model.record import replace
from agent_queue.core.model.status import ACTIVE, UNFINISHED, Standing
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.tasks import completion, undoing
from agent_queue.core.tasks.callers import Caller, authorise
from agent_queue.core.tasks.transitions import require, transition

PASSED_ON_SECONDS = 30


def request(queue: Queue, wanted: LandingRequest, caller: Caller) -> Landing:
    """Record a request and return its landing, or that of the same request if it was made.

    It takes the place of any other open request for its task or its branch.
    """
    if earlier := same_request(queue, wanted, caller):
        return earlier
    if wanted.task:
        authorise(queue.get(wanted.task), caller)
        require(queue.get(wanted.task), UNFINISHED, "merged")
        completion.require_children_done(queue, queue.get(wanted.task))
        undoing.require_foundation(queue, queue.get(wanted.task))

    for landing in queue.open_landings():
        is_same_task = wanted.task and landing.request.task == wanted.task
        if is_same_task or _is_of(landing, wanted.branch, wanted.clone):
            withdraw(queue, landing)

    if wanted.task and queue.get(wanted.task).work.takes_in_target:
        wanted = replace(wanted, takes_in_target=True)
    queue.ledger.last_landing += 1
    landing = Landing(queue.ledger.last_landing, wanted, queue.now)
    task = queue.get(wanted.task) if wanted.task else None
    if task:
        if task.claim:
            landing = replace(landing, token=task.claim.token)
        elif task.needs and task.needs.kind == "approval":
            landing = replace(landing, task_was=Standing())
        else:
            landing = replace(landing, task_was=task.standing)
        transition(queue, task.id, "merging")
        work = replace(
            task.work, branch=wanted.branch, clone=wanted.clone, pushed=wanted.ref, pushing=None
        )
        queue.change(task.id, work=work)
    queue.log("merge_requested", wanted.task, task.agent if task else None, wanted.branch)
    return queue.put_landing(landing)


def same_request(queue: Queue, wanted: LandingRequest, caller: Caller) -> Landing | None:
    """Return the landing of the same request, made earlier, if nobody has heard its outcome."""
    for landing in of_branch(queue, wanted.branch, wanted.clone):
        asked = landing.request
        if (asked.head, asked.route, asked.rebase) != (wanted.head, wanted.route, wanted.rebase):
            continue
        state = landing.state
        if isinstance(state, Closed) and (state.delivered or isinstance(state.outcome, Withdrawn)):
            continue
        if caller.token in (None, landing.token):
            return landing
    return None


def withdraw(queue: Queue, landing: Landing) -> Landing:
    """Close a landing as cancelled. That is refused while it is being pushed."""
    if isinstance(landing.state, Publishing):
        raise QueueError(
            "busy", f"{landing.request.branch} is being pushed right now.", "agent-merge status"
        )
    return progress.close(queue, landing, Withdrawn())


def withdraw_branch(queue: Queue, branch: str, clone: str) -> Landing:
    """Withdraw a branch's request: this clone's, if several have a branch of that name."""
    waiting = [landing for landing in queue.open_landings() if landing.request.branch == branch]
    if not waiting:
        raise QueueError("not_queued", f"{branch} is not waiting to land.", "agent-merge status")
    return withdraw(
        queue, min(waiting, key=lambda landing: progress.is_for_another(landing, clone))
    )


def task_of_branch(queue: Queue, branch: str, clone: str) -> Task | None:
    """Return the unfinished task of this branch. An active one wins, and then the newest."""
    named = (
        task
        for task in queue.tasks.values()
        if task.work.branch == branch and task.work.clone in ("", clone)
    )
    owners = [task for task in named if task.status != "completed"]
    return max(owners, key=lambda task: (task.status in ACTIVE, task.updated_at), default=None)


def of_branch(queue: Queue, branch: str, clone: str) -> list[Landing]:
    return [landing for landing in queue.ledger.landings.values() if _is_of(landing, branch, clone)]


def _is_of(landing: Landing, branch: str, clone: str) -> bool:
    """Return whether the landing is of this branch, and not of another clone's of that name."""
    return landing.request.branch == branch and landing.request.clone in ("", clone)


def merged(queue: Queue) -> list[Landing]:
    return [
        landing for landing in queue.ledger.landings.values() if isinstance(landing.outcome, Merged)
    ]


def last_merge(queue: Queue, branch: str, clone: str) -> Landing | None:
    for landing in reversed(merged(queue)):
        if _is_of(landing, branch, clone):
            return landing
    return None


def pushed_as(queue: Queue) -> dict[str, Landing]:
    """Return the landings for which a push was begun, by the head of their branch.

    Each has landed if its `commit` is on the target.
    """
    pushed = (landing for landing in queue.ledger.landings.values() if landing.commit)
    return {landing.request.head: landing for landing in pushed if not landing.request.is_update}


def landable_from(queue: Queue, clone: str) -> list[Landing]:
    """Return the open landings that this clone's merge worker may take."""
    return [landing for landing in queue.open_landings() if _is_landable(landing, clone, queue.now)]


def _is_landable(landing: Landing, clone: str, now: float) -> bool:
    """Return whether the clone may land this.

    Another clone's request needs a remote, and waits a while if this clone has just passed it on.
    """
    if not progress.is_for_another(landing, clone):
        return True
    if not landing.request.route.remote:  # it moves a branch that only its own clone has
        return False
    if not isinstance(landing.state, Queued) or landing.state.passed_on is None:
        return True
    passed_on_by, passed_on_at = landing.state.passed_on
    return passed_on_by != clone or now > passed_on_at + PASSED_ON_SECONDS
