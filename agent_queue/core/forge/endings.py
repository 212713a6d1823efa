"""This module decides what becomes of a pull request's tasks when it is merged or closed."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from agent_queue.core.errors import QueueError
from agent_queue.core.forge import proposals, pulls
from agent_queue.core.forge.repairs import ACTOR
from agent_queue.core.model.landing import Publishing
from agent_queue.core.model.pull_request import PullRequest
from agent_queue.core.model.record import replace
from agent_queue.core.model.status import FINISHED, NeedsPerson
from agent_queue.core.model.task import Completion, Landed, Task, Work
from agent_queue.core.queue import Queue
from agent_queue.core.tasklists import due_ticks
from agent_queue.core.tasks import completion, graph, inbox, lifecycle, steering, undoing
from agent_queue.core.tasks.callers import Caller
from agent_queue.core.tasks.transitions import transition


class Arrived(NamedTuple):
    """A task's work is on the target."""

    commit: str  # there: its own, or the one that the merge made
    span: tuple[str, str] | None  # the change itself, which may be on no branch


class Undone(NamedTuple):
    """Someone took a task's work out again before the merge."""

    work: Work


# For work that is not on the target: where it has been put for its next owner.
Fates = Mapping[int, Arrived | Undone | Work]


def record_merge(
    queue: Queue, branch: str, commit: str, fates: Fates, unreverted: Collection[int] = ()
) -> None:
    """Record that a pull request was merged, and complete or requeue each of its tasks.

    It was merged without its reverts of the tasks in `unreverted`.
    """
    pull = _end(queue, branch, fates)
    if pull is None:
        return
    queue.put_pull(replace(pull, state="merged", merge_commit=commit))
    queue.log("pull_request_merged", detail=pull.url)

    all_arrived = all(isinstance(fate, Arrived) for fate in fates.values())
    for task in pulls.tasks_of(queue, pull):
        if task.status not in FINISHED:
            _follow_merge(queue, pull, task, fates.get(task.id), all_arrived)

    # A checkout gets these ticks with the commit.
    for task in map(queue.get, pull.ticked):
        if task.status == "completed" and task.source:
            due_ticks.record(queue, task.id)
    for task_id in pull.reverts:
        if task_id in unreverted:
            completion.release_held_for(queue, task_id)
        else:
            undoing.record_revert(queue, task_id, commit)
    stop_what_stood_on_it(queue)


def record_closing(queue: Queue, branch: str, why: str, fates: Fates) -> None:
    """Record that a pull request was closed unmerged, and leave its tasks for a person to decide.

    A repair task that has no commits yet is cancelled instead.
    """
    pull = _end(queue, branch, fates)
    if pull is None:
        return
    queue.put_pull(replace(pull, state="closed"))
    queue.log("pull_request_closed", detail=pull.url)
    for task_id in pull.reverts:
        completion.release_held_for(queue, task_id)

    text = f"{pull.url} {why}"
    if pull.kind == "list":
        text += ". Commits that people added stay there"
    tasks = _unfinished_tasks(queue, pull)
    for task in tasks:
        if task.id in pull.repairs:
            if task.id not in fates:
                lifecycle.cancel_alone(queue, task.id, ACTOR, "its pull request was closed")
                continue
            # A repair builds on the work that came before it.
            earlier = tuple(other.id for other in tasks if other.id < task.id and other.id in fates)
            queue.change(task.id, depends_on=earlier)
        inbox.wait_for_person(queue, task.id, Caller(), NeedsPerson("help", text))
        kept = fates.get(task.id)
        if isinstance(kept, Work):
            queue.change(task.id, work=kept)
    stop_what_stood_on_it(queue)


def may_reopen(queue: Queue, pull: PullRequest) -> bool:
    """Return whether we would take a closed pull request up again if a person reopened it.

    We would until someone has answered for one of its tasks, or another has taken its place.
    """
    if pull.state != "closed":
        return False
    if pull.kind == "list" and pulls.find(queue, pull.route, None) is not None:
        return False
    tasks = _unfinished_tasks(queue, pull)
    return bool(tasks) and all(task.needs for task in tasks)


def record_reopening(queue: Queue, branch: str) -> None:
    """Record that a closed pull request is open again, so that its tasks wait for its merge."""
    pull = queue.ledger.pulls[branch]
    if not may_reopen(queue, pull):
        return
    pull = queue.put_pull(replace(pull, state="open"))
    for task in pulls.tasks_of(queue, pull):
        if task.needs and task.proposal:
            proposals.wait_for_merge(queue, task.id, pull, task.proposal, None)
            queue.change(task.id, proposal=replace(task.proposal, waits=True))


def _end(queue: Queue, branch: str, fates: Fates) -> PullRequest | None:
    """Return the open pull request to end, or None if another process has ended it already.

    Raise `busy` if work is being pushed to it, or has been since `fates` was worked out.
    """
    pull = queue.ledger.pulls[branch]
    if pull.state != "open":
        return None
    being_pushed = (each for each in queue.open_landings() if isinstance(each.state, Publishing))
    is_pushed_to = any(pulls.of_request(queue, each.request) == pull for each in being_pushed)
    has_news = any(task.id not in fates for task in with_commits(queue, pull))
    if is_pushed_to or has_news:
        raise QueueError("busy", f"{branch} is being pushed to right now.", "agent-merge status")
    return replace(pull, changed_at=queue.now)


def with_commits(queue: Queue, pull: PullRequest) -> list[Task]:
    """Return the unfinished tasks that have a commit in the pull request."""
    tasks = _unfinished_tasks(queue, pull)
    return [task for task in tasks if task.proposal and task.proposal.commit]


def _unfinished_tasks(queue: Queue, pull: PullRequest) -> list[Task]:
    return [task for task in pulls.tasks_of(queue, pull) if task.status not in FINISHED]


def _follow_merge(
    queue: Queue,
    pull: PullRequest,
    task: Task,
    fate: Arrived | Undone | Work | None,
    all_arrived: bool,
) -> None:
    """Complete, requeue, hold or cancel a task, by what the merge did with its work.

    A task with no `fate` has no commit, and completes only if all of the others' work has arrived.
    """
    part = task.proposal
    assert part is not None
    if task.id in pull.repairs and not (task.awaits_merge and fate):
        lifecycle.cancel_alone(queue, task.id, ACTOR, "its pull request was merged")
    elif isinstance(fate, Undone):
        hold_as_undone(queue, task, fate.work, f"{pull.url} was merged with it undone")
    elif isinstance(fate, Work) or (fate is None and not all_arrived):
        send_back(queue, task.id, "its pull request was merged without it")
        queue.change(task.id, work=fate or Work(), proposal=None)
    elif part.wording != proposals.wording(task):
        if fate and part.commit:
            base, head = fate.span or (part.base, part.commit)
            earlier = (*task.landed_before, Landed(fate.commit, base, head))
            queue.change(task.id, landed_before=earlier)
        queue.change(task.id, proposal=None)
        note = "Its work for an earlier wording of this task has been merged."
        steering.add_note(queue, task.id, note)
    elif fate is None:
        completion.finish(queue, task.id, ACTOR)
    else:
        if fate.span:
            base, commit = fate.span
            queue.change(task.id, proposal=replace(part, base=base, commit=commit))
        landed = Completion(queue.now, commit=fate.commit, landed_from=part.landed_from)
        completion.finish(queue, task.id, ACTOR, completion=landed)

    if queue.get(task.id).status == "completed" and task.source and task.id not in pull.ticked:
        queue.ledger.owed_ticks = (*queue.ledger.owed_ticks, task.id)


def hold_as_undone(queue: Queue, task: Task, work: Work, why: str) -> None:
    """Put a task whose work someone has taken out in the inbox, with that work."""
    inbox.wait_for_person(queue, task.id, Caller(), NeedsPerson("help", why))
    # Its tick may be merged without it.
    source = task.source and replace(task.source, tick=None, unticked=True)
    queue.change(task.id, work=work, proposal=None, source=source)


def stop_what_stood_on_it(queue: Queue) -> None:
    """Requeue active tasks that were building on work which has not been merged after all."""
    for task in queue.active():
        if graph.unmet(queue, task) and not steering.is_being_pushed(queue, task.id):
            send_back(queue, task.id, "what it depends on has not been merged")


def send_back(queue: Queue, task_id: int, why: str) -> None:
    transition(queue, task_id, "pending", reason=why)
    queue.log("sent_back", task_id, ACTOR, why)
