"""The refs in which unlanded work travels between machines.

Each is written once, so none needs a forced push.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from agent_queue.core.model.record import replace
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.tasks.callers import Caller, authorise, last_token
from agent_queue.core.tasks.transitions import require

# After so long, a ref's pusher was killed before asking for it to land. It still has the branch.
UNREQUESTED_SECONDS = 3600
CANCELLED_SECONDS = 7 * 86400


class WorkRef(NamedTuple):
    """These are the parts of a work ref's name."""

    task: int  # 0 for a branch that is no task's
    at: int  # milliseconds
    commit: str


def namespace(queue: Queue) -> str:
    """Return the prefix of all of this queue's work refs on the remote."""
    return f"refs/agent-queue/work/{queue.ledger.id}"


def name(queue: Queue, task_id: int | None, commit: str) -> str:
    """Return the name of a new ref for this commit of the task's work."""
    return f"{namespace(queue)}/{task_id or 0}-{queue.now * 1000:.0f}-{commit}"


def parse(ref: str | None) -> WorkRef | None:
    """Return the parts of a work ref's name, or None if it is no such name."""
    found = re.search(r"/(\d+)-(\d+)-([0-9a-f]{40,64})$", ref or "")
    if not found:
        return None
    return WorkRef(task=int(found[1]), at=int(found[2]), commit=found[3])


def pushed_commit(task: Task) -> str | None:
    """Return the latest commit of the task's work that is on the remote, if any is."""
    ref = parse(task.work.pushed)
    return ref.commit if ref else None


def announce(queue: Queue, task_id: int, token: str, ref: str) -> None:
    """Say which ref is about to be pushed, so that it is found if its pusher dies after that."""
    task = queue.get(task_id)
    if task.status == "in-progress" and last_token(task) == token:
        queue.change(task_id, work=replace(task.work, pushing=ref))


def record(queue: Queue, task_id: int, token: str, ref: str) -> Task:
    """Make this what the task's next owner starts from, unless later work is on record."""
    task = queue.get(task_id)
    authorise(task, Caller(token))
    require(task, ("in-progress",), "saved")

    work = task.work
    if work.pushing == ref:
        work = replace(work, pushing=None)

    old = parse(work.pushed)
    new = parse(ref)
    if old is None or (new and new.at >= old.at):
        work = replace(work, pushed=ref)
    return queue.change(task_id, work=work)


def adopt(queue: Queue, task_id: int, clone: str, ref: str) -> None:
    """Record which clone has the task's work and claim, which an unshared queue left out."""
    task = queue.get(task_id)
    task = replace(task, work=replace(task.work, clone=clone, pushed=ref))
    if task.claim:
        task = replace(task, claim=replace(task.claim, clone=clone))
    queue.put(task)


def name_queue(queue: Queue, random_id: str) -> Queue:
    """Give the queue the id that names its refs, unless it has one."""
    queue.ledger.id = queue.ledger.id or random_id
    return queue


def obsolete(queue: Queue, refs: Iterable[str]) -> list[str]:
    """Return those of the work refs that nobody will need again."""
    waiting = {landing.request.ref for landing in queue.open_landings()}
    judged = {landing.request.ref for landing in queue.ledger.landings.values()}
    found = []
    for text in refs:
        ref = parse(text)
        if ref is None or text in waiting:
            continue
        if ref.task:
            is_obsolete = _is_superseded(queue, ref)
        else:
            is_obsolete = text in judged or queue.now - ref.at / 1000 > UNREQUESTED_SECONDS
        if is_obsolete:
            found.append(text)
    return found


def _is_superseded(queue: Queue, ref: WorkRef) -> bool:
    """Return whether the ref's task is completed, was cancelled long ago, or has later work."""
    task = queue.find(ref.task)
    if task is None:
        return False
    if task.status == "completed":
        return True
    if task.status == "cancelled" and queue.now - task.updated_at > CANCELLED_SECONDS:
        return True
    latest = parse(task.work.pushed)
    return latest is not None and ref.at < latest.at


def landed_work(task: Task) -> list[str | None]:
    """Return the saved commits that went into what the task landed, on whichever machine."""
    if not task.completion or not task.commit:
        return []
    return [task.completion.landed_from, *task.work.resumed_from]
