"""Requests to land a branch, from arrival to outcome."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from agent_queue.core import breakers
from agent_queue.core.errors import CLAIM_AGAIN, QueueError
from agent_queue.core.model import ACTIVE, Landing, LandingStatus, Setback, Task
from agent_queue.core.queue import Queue
from agent_queue.core.scheduling import claims
from agent_queue.core.tasks import graph, lifecycle
from agent_queue.core.tasks.lifecycle import Caller
from agent_queue.core.text import listing

MAX_RESTARTS = 8
PASSED_ON_SECONDS = 30
KEPT_OUTCOMES = 50
KEPT_FOR_LIVE_BRANCHES = 500


def task_of_branch(queue: Queue, branch: str, clone: str) -> Task | None:
    named = (task for task in queue.tasks.values() if task.branch == branch and task.clone in ("", clone))
    owners = [task for task in named if task.status != "completed"]
    return max(owners, key=lambda task: (task.status in ACTIVE, task.updated_at), default=None)


def of_branch(queue: Queue, branch: str, clone: str) -> list[Landing]:
    """Another clone's branch of the same name is another branch."""
    return [each for each in queue.ledger.landings.values() if each.branch == branch and each.clone in ("", clone)]


def last_merge(queue: Queue, branch: str, clone: str) -> Landing | None:
    return next((each for each in reversed(of_branch(queue, branch, clone)) if each.status == "merged"), None)


def is_for_another(landing: Landing, clone: str) -> bool:
    """Whether it was asked for by another clone of a shared queue."""
    return bool(clone) and landing.clone not in ("", clone)


def landable_from(queue: Queue, clone: str) -> list[Landing]:
    def is_landable(landing: Landing) -> bool:
        if not is_for_another(landing, clone):
            return True
        passer, at = landing.passed_on or ("", 0)
        # Without a remote, it moves a branch that only its own clone has.
        return bool(landing.route.remote) and (passer != clone or queue.now > at + PASSED_ON_SECONDS)

    return list(filter(is_landable, queue.open_landings()))


def pass_on(queue: Queue, landing_id: int, clone: str) -> bool:
    """Leave another clone's request to others, since the fault may be this machine's. False if it has had its turns."""
    landing = queue.ledger.landings[landing_id]
    if not is_for_another(landing, clone) or landing.restarts >= MAX_RESTARTS:
        return False
    queue.change_landing(landing_id, status="queued", restarts=landing.restarts + 1, passed_on=(clone, queue.now))
    return True


def same_request(queue: Queue, wanted: Landing, caller: Caller) -> Landing | None:
    """One made earlier, whose outcome nobody has heard."""
    for landing in of_branch(queue, wanted.branch, wanted.clone):
        same = (landing.head, landing.route, landing.rebase) == (wanted.head, wanted.route, wanted.rebase)
        unseen = landing.status != "cancelled" and not landing.delivered
        if same and (landing.open or unseen) and caller.token in (None, landing.token):
            return landing
    return None


def request(queue: Queue, wanted: Landing, caller: Caller) -> Landing:
    """Record a request, or attach to the same one."""
    if earlier := same_request(queue, wanted, caller):
        return earlier
    task = queue.get(wanted.task) if wanted.task else None
    if task:
        lifecycle.authorise(task, caller)
        lifecycle.require(task, ("pending", "held", "failed", *ACTIVE), "merged")
    for landing in of_branch(queue, wanted.branch, wanted.clone):
        if landing.open:
            cancel(queue, landing)
    if task:
        queue.change(task.id, status="merging", branch=wanted.branch, clone=wanted.clone, pushed=wanted.ref)
    queue.ledger.last_landing += 1
    token = task.claim.token if task and task.claim else None
    landing = replace(wanted, id=queue.ledger.last_landing, token=token, requested_at=queue.now)
    queue.ledger.landings[landing.id] = landing
    queue.log("merge_requested", wanted.task, task.agent if task else None, wanted.branch)
    return landing


def cancel(queue: Queue, landing: Landing) -> Landing:
    if landing.status == "publishing":
        raise QueueError("busy", f"{landing.branch} is being pushed right now.", "agent-merge status")
    return close(queue, landing.id, "cancelled")


def is_open(queue: Queue, landing_id: int) -> bool:
    return landing_id in queue.ledger.landings and queue.ledger.landings[landing_id].open


def begin_publishing(queue: Queue, built: Sequence[Landing]) -> bool:
    """Record the candidates before a push. False if one was withdrawn, which spoils those stacked on it."""
    if not all(is_open(queue, landing.id) for landing in built):
        return False
    for landing in built:
        fields = {"base": landing.base, "commit": landing.commit, "ticked": landing.ticked, "flaky": landing.flaky}
        earlier = tries(queue.ledger.landings[landing.id])
        queue.change_landing(landing.id, status="publishing", earlier_tries=earlier, **fields)
    return True


def tries(landing: Landing) -> tuple[tuple[str, str], ...]:
    """The base and commit of every push that was begun for it."""
    return (*landing.earlier_tries, *([(landing.base or "", landing.commit)] if landing.commit else []))


def restart(queue: Queue, landing_id: int) -> None:
    """Queue a request again because the target moved, unless that keeps happening."""
    landing = queue.change_landing(landing_id, status="queued", restarts=queue.ledger.landings[landing_id].restarts + 1)
    if landing.restarts >= MAX_RESTARTS:
        message = f"{landing.route.target} moved during each of {MAX_RESTARTS} tries."
        close(queue, landing_id, "error", error="target_busy", message=message, hint="run the same command again")


def close(queue: Queue, landing_id: int, status: LandingStatus, max_attempts: int = 0, **outcome: Any) -> Landing:
    """Record a request's outcome, and what that means for its task."""
    landing = queue.change_landing(landing_id, status=status, finished_at=queue.now, **outcome)
    _forget_old(queue)
    task = queue.find(landing.task) if landing.task else None
    if task is None:
        queue.log(status, detail=landing.branch)
    elif status == "merged":
        if task.agent and task.claim and not task.claim.runner:
            breakers.record_success(queue, task.agent)
        queue.change(task.id, landed_from=landing.head if landing.delete_branch else None)
        lifecycle.finish(queue, task, task.agent or "merge", landing.result, commit=landing.commit, base=landing.base)
    else:
        _hand_back(queue, task, landing, max_attempts)
    if landing.flaky:
        queue.log("flake", landing.task, detail=f"the check failed, then passed, on {landing.branch}")
    return landing


def add_note(queue: Queue, closed: Sequence[Landing], clone: str, note: str) -> None:
    """For those who asked from this clone."""
    for landing in closed:
        if landing.id in queue.ledger.landings and landing.clone in ("", clone):
            queue.change_landing(landing.id, notes=(note,))


def give_up(queue: Queue, waiting: Sequence[Landing], error: QueueError) -> None:
    for landing in waiting:
        if is_open(queue, landing.id):
            close(queue, landing.id, "error", error=error.code, message=error.message, hint=error.hint)


def _hand_back(queue: Queue, task: Task, landing: Landing, max_attempts: int) -> None:
    queue.change(task.id, status="in-progress" if task.claim else "pending")
    if task.claim:
        claims.heartbeat(queue, task.id, Caller())
    reason = summary(landing)
    setback = Setback(landing.status, landing.tail or "", landing.files, queue.now)
    if landing.status in ("conflict", "check_failed") and not landing.target_red:
        lifecycle.charge(queue, task.id, setback, reason, max_attempts)
    else:
        kind = "target_red" if landing.target_red else landing.error or "merge_cancelled"
        if task.claim and task.claim.runner:
            setback = replace(setback, finished_head=landing.head)
            queue.change(task.id, result=landing.result)
        clone = landing.clone if landing.error else ""
        lifecycle.excuse(queue, task.id, replace(setback, kind=kind, hint=landing.hint, clone=clone), reason)


def summary(landing: Landing) -> str:
    target = landing.route.target
    if landing.target_red:
        return f"the check fails on {target} itself, so {landing.branch} is not to blame"
    return {
        "merged": f"{landing.branch} is on {target}",
        "conflict": f"conflicts with {target} in {listing(landing.files)}",
        "check_failed": f"the check failed on top of {target}",
        "cancelled": "the request to merge was cancelled",
        "error": landing.message or "",
    }.get(landing.status, f"{landing.branch} is waiting to land")


def _forget_old(queue: Queue) -> None:
    closed = [each for each in queue.ledger.landings.values() if not each.open]
    closed.sort(key=lambda each: each.finished_at or 0, reverse=True)
    for age, landing in enumerate(closed[KEPT_OUTCOMES:]):
        # A rebased branch that lives on can be told from an unmerged one only by its record.
        still_useful = (landing.status == "merged" and not landing.delete_branch) or not landing.delivered
        if not still_useful or age >= KEPT_FOR_LIVE_BRANCHES:
            del queue.ledger.landings[landing.id]


def pushed_as(queue: Queue) -> dict[str, Landing]:
    """Branch tips for which a push was begun. Each has landed if its `commit` is on the target."""
    return {each.head: each for each in queue.ledger.landings.values() if each.commit}


def completed_by(queue: Queue, task_id: int, landing_first: Sequence[int]) -> list[Task]:
    """The task, and the goals that complete when it lands behind those others."""
    done: list[Task] = []
    for each in graph.lineage(queue, queue.get(task_id)):
        ids = [*landing_first, *(task.id for task in done)]
        if done and not lifecycle.is_fulfilled(queue.children(each.id), ids):
            break
        done.append(each)
    return done


def task_of_token(queue: Queue, token: str | None) -> Task | None:
    if token is None:
        return None
    for task in queue.tasks.values():
        if token in (task.claim and task.claim.token, task.last_token):
            return task if task.claim else None
    raise QueueError("claim_lost", "That token belongs to no live claim.", CLAIM_AGAIN)
