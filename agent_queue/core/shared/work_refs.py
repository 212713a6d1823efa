"""The refs in which unlanded work travels between machines. Each is written once, so none needs a forced push."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from agent_queue.core.model.record import replace
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.tasks.callers import Caller, authorise
from agent_queue.core.tasks.transitions import require

UNREQUESTED_SECONDS = (
    3600  # its pusher was killed before asking for it to land, and still has the branch
)
CANCELLED_SECONDS = 7 * 86400


class WorkRef(NamedTuple):
    task: int  # 0 for a branch that is no task's
    at: int  # milliseconds
    commit: str


def namespace(queue: Queue) -> str:
    return f"refs/agent-queue/work/{queue.ledger.id}"


def name(queue: Queue, task_id: int | None, commit: str) -> str:
    return f"{namespace(queue)}/{task_id or 0}-{queue.now * 1000:.0f}-{commit}"


def parse(ref: str | None) -> WorkRef | None:
    found = re.search(r"/(\d+)-(\d+)-([0-9a-f]{40,64})$", ref or "")
    return WorkRef(int(found[1]), int(found[2]), found[3]) if found else None


def pushed_commit(task: Task) -> str | None:
    return ref.commit if (ref := parse(task.work.pushed)) else None


def record(queue: Queue, task_id: int, token: str, ref: str) -> None:
    """Make this what the task's next owner starts from, unless later work is on record."""
    task = queue.get(task_id)
    authorise(task, Caller(token))
    old, new = parse(require(task, ("in-progress",), "saved").work.pushed), parse(ref)
    if old is None or (new and new.at >= old.at):
        queue.change(task_id, work=replace(task.work, pushed=ref))


def adopt(queue: Queue, task_id: int, clone: str, ref: str) -> None:
    """Say whose work this is, which a queue that was not shared had no need to."""
    task = queue.get(task_id)
    work = replace(task.work, clone=clone, pushed=ref)
    queue.put(replace(task, work=work, claim=task.claim and replace(task.claim, clone=clone)))


def name_queue(queue: Queue, random_id: str) -> Queue:
    queue.ledger.id = queue.ledger.id or random_id
    return queue


def obsolete(queue: Queue, refs: Iterable[str]) -> list[str]:
    """Those that nobody will need again."""
    waiting = {landing.request.ref for landing in queue.open_landings()}
    judged = {landing.request.ref for landing in queue.ledger.landings.values()}

    def is_obsolete(text: str, ref: WorkRef) -> bool:
        if not ref.task:
            return text in judged or queue.now - ref.at / 1000 > UNREQUESTED_SECONDS
        task = queue.find(ref.task)
        if task is None:
            return False
        abandoned = task.status == "cancelled" and queue.now - task.updated_at > CANCELLED_SECONDS
        latest = parse(task.work.pushed)
        return task.status == "completed" or abandoned or bool(latest and ref.at < latest.at)

    return [
        text
        for text in refs
        if text not in waiting and (ref := parse(text)) and is_obsolete(text, ref)
    ]


def landed_work(task: Task) -> list[str | None]:
    """The saved commits that went into what the task landed, on whichever machine."""
    return (
        [task.completion.landed_from, *task.work.resumed_from]
        if task.completion and task.commit
        else []
    )
