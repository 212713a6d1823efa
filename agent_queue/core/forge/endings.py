"""What becomes of a pull request's tasks when it is merged or closed."""

from collections.abc import Mapping
from typing import NamedTuple

from agent_queue.core.errors import QueueError
from agent_queue.core.forge import proposals, pulls
from agent_queue.core.forge.repairs import ACTOR
from agent_queue.core.model.landing import Publishing
from agent_queue.core.model.pull_request import PullRequest
from agent_queue.core.model.record import replace
from agent_queue.core.model.status import FINISHED, NeedsPerson
from agent_queue.core.model.task import Completion, Task, Work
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
    """Someone took it out again before the merge."""

    work: Work


# For work that is not on the target: where it has been put for its next owner.
Fates = Mapping[int, Arrived | Undone | Work]


def record_merge(queue: Queue, branch: str, commit: str, fates: Fates) -> None:
    pull = _end(queue, branch, fates)
    if pull is None:
        return
    queue.put_pull(replace(pull, state="merged", merge_commit=commit))
    queue.log("pull_request_merged", detail=pull.url)
    for task in pulls.tasks_of(queue, pull):
        if task.status not in FINISHED:
            _follow_merge(queue, pull, task, fates.get(task.id), all_arrived=_all_arrived(fates))
    for task in map(queue.get, pull.ticked):
        if (
            task.status == "completed" and task.source
        ):  # a checkout gets these ticks with the commit
            due_ticks.record(queue, task.id)
    for task_id in pull.reverts:
        undoing.record_revert(queue, task_id, commit)
    _stop_what_stood_on_it(queue)


def record_closing(queue: Queue, branch: str, why: str, fates: Fates) -> None:
    pull = _end(queue, branch, fates)
    if pull is None:
        return
    queue.put_pull(replace(pull, state="closed"))
    queue.log("pull_request_closed", detail=pull.url)
    tasks = [task for task in pulls.tasks_of(queue, pull) if task.status not in FINISHED]
    text = f"{pull.url} {why}" + (
        ". Commits that people added stay there" if pull.kind == "list" else ""
    )
    for task in tasks:
        if task.id in pull.repairs and task.id not in fates:
            lifecycle.cancel_alone(queue, task.id, ACTOR, "its pull request was closed")
            continue
        if task.id in pull.repairs:  # it mends what came before it
            queue.change(
                task.id,
                depends_on=tuple(
                    other.id for other in tasks if other.id < task.id and other.id in fates
                ),
            )
        inbox.wait_for_person(queue, task.id, Caller(), NeedsPerson("help", text))
        if isinstance(kept := fates.get(task.id), Work):
            queue.change(task.id, work=kept)
    _stop_what_stood_on_it(queue)


def may_reopen(queue: Queue, pull: PullRequest) -> bool:
    """Until someone has answered for one of its tasks, or another has taken its place."""
    tasks = [task for task in pulls.tasks_of(queue, pull) if task.status not in FINISHED]
    is_replaced = pull.kind == "list" and pulls.find(queue, pull.route, None) is not None
    return (
        pull.state == "closed"
        and bool(tasks)
        and all(task.needs for task in tasks)
        and not is_replaced
    )


def record_reopening(queue: Queue, branch: str) -> None:
    pull = queue.ledger.pulls[branch]
    if not may_reopen(queue, pull):
        return
    pull = queue.put_pull(replace(pull, state="open"))
    for task in pulls.tasks_of(queue, pull):
        if task.needs and task.proposal:
            proposals.wait_for_merge(queue, task.id, pull, task.proposal, None)
            queue.change(task.id, proposal=replace(task.proposal, waits=True))


def _end(queue: Queue, branch: str, fates: Fates) -> PullRequest | None:
    """None if another process has recorded that already."""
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
    tasks = pulls.tasks_of(queue, pull)
    return [
        task
        for task in tasks
        if task.status not in FINISHED and task.proposal and task.proposal.commit
    ]


def _all_arrived(fates: Fates) -> bool:
    return all(isinstance(fate, Arrived) for fate in fates.values())


def _follow_merge(
    queue: Queue,
    pull: PullRequest,
    task: Task,
    fate: Arrived | Undone | Work | None,
    all_arrived: bool,
) -> None:
    part = task.proposal
    assert part is not None
    if task.id in pull.repairs and not (task.awaits_merge and fate):
        lifecycle.cancel_alone(queue, task.id, ACTOR, "its pull request was merged")
    elif isinstance(fate, Undone):
        inbox.wait_for_person(
            queue, task.id, Caller(), NeedsPerson("help", f"{pull.url} was merged with it undone")
        )
        queue.change(task.id, work=fate.work, proposal=None)
    elif isinstance(fate, Work) or (fate is None and not all_arrived):
        transition(queue, task.id, "pending", reason="its pull request was merged without it")
        queue.change(task.id, work=fate or Work(), proposal=None)
    elif part.wording != proposals.wording(task):
        queue.change(task.id, proposal=None)
        steering.add_note(
            queue, task.id, "Its work for an earlier wording of this task has been merged."
        )
    elif fate is None:
        completion.finish(queue, task.id, ACTOR)
    else:
        if fate.span:
            queue.change(task.id, proposal=replace(part, base=fate.span[0], commit=fate.span[1]))
        landed = Completion(queue.now, commit=fate.commit, landed_from=part.landed_from)
        completion.finish(queue, task.id, ACTOR, completion=landed)
    if queue.get(task.id).status == "completed" and task.source and task.id not in pull.ticked:
        queue.ledger.owed_ticks = (*queue.ledger.owed_ticks, task.id)


def _stop_what_stood_on_it(queue: Queue) -> None:
    for task in queue.active():
        if graph.unmet(queue, task) and not steering.is_being_pushed(queue, task.id):
            transition(queue, task.id, "pending", reason="what it depends on has not been merged")
