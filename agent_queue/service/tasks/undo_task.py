"""`reopen` and `revert`."""

from agent_queue.core.errors import QueueError
from agent_queue.core.model.landing import Landing, LandingRequest
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.tasks import graph, undoing
from agent_queue.core.tasks.callers import Caller
from agent_queue.core.tasks.paths import is_outside
from agent_queue.core.text import listing, one_line
from agent_queue.core.views import Json
from agent_queue.git import committing, objects, three_way
from agent_queue.service import transaction
from agent_queue.service.landing import submission
from agent_queue.service.project import routes
from agent_queue.service.project.caller import require_person
from agent_queue.service.project.context import Project
from agent_queue.service.tasklists import list_merge, ticks
from agent_queue.service.tasks import diffs
from agent_queue.service.worktrees import validation


def reopen(project: Project, task_id: int) -> Task:
    task = transaction.decide(project, undoing.reopen, task_id)
    ticks.untick_on_disk(project, task_id)
    return task


def revert(project: Project, task_id: int, wait: float) -> Json:
    """It is a person's word, so it passes no gate. It must still pass the check."""
    require_person(project, "revert")
    queue = project.store.read()
    task = queue.get(task_id)
    earlier = [
        landing for landing in queue.ledger.landings.values() if landing.request.reverts == task_id
    ]
    is_repeated = earlier and (
        earlier[-1].is_open
        or (task.status == "held" and not task.work.branch and earlier[-1].commit)
    )
    landing = (
        earlier[-1]
        if is_repeated
        else _request(project, queue, undoing.require_undoable(task, "reverted"))
    )
    outcome = submission.await_outcome(project, landing, wait)
    dependants = [
        {"id": each.id, "title": each.title} for each in undoing.landed_dependants(queue, task_id)
    ]
    if outcome["status"] in ("conflict", "check_failed") and not outcome.get("target_red"):
        outcome["hint"] = _by_hand(queue, task)
    return outcome | {"id": task_id, "dependants": dependants}


def _request(project: Project, queue: Queue, task: Task) -> Landing:
    span = diffs.span_of(project, queue, task)
    if span is None or span.base == span.head:
        raise QueueError(
            "nothing_to_revert",
            f"Task {task.id} landed no commit.",
            f"agent-queue reopen {task.id}",
        )
    repository, route = project.repository, routes.for_task(project, task)
    repository.require_identity()
    git, tip = repository.git, repository.tip(project.builds_on(None))
    if not git.contains(tip, task.commit or span.head):
        message = f"The work of task {task.id} is not on {route.target}."
        raise QueueError("nothing_to_revert", message, f"agent-queue reopen {task.id}")
    undoing.require_alone(queue, task, set(git("rev-list", f"{span.base}..{span.head}").split()))
    # As a commit on top of the task's own, so that it can be applied like any other change.
    opposite = objects.write_commit(
        git, f"{span.base}^{{tree}}", [span.head], "The opposite of a task"
    )
    undone = three_way.apply(
        git, tip, span.head, opposite, list_merge.list_resolver(project, queue)
    )
    if undone.conflicts is not None:
        message = f"Later work has changed the same lines in {listing(undone.conflicts)}."
        raise QueueError("conflict", message, _by_hand(queue, task))
    subject = one_line(objects.read_commit(git, span.head).message.partition("\n")[0])
    message = f'Revert "{subject}"\n\nThis reverts commit {span.head}, which was task {task.id}.\n'
    with validation.place_for_hooks(project, tip, route) as tree:
        tree.stage_tree(undone.tree)
        for name, members in ticks.by_file(list(graph.lineage(queue, task))).items():
            if not is_outside(
                name
            ):  # a goal was ticked by its last task's commit, which may be another
                ticks.untick_file(queue, tree.path / name, name, members)
        head = committing.commit_all(tree, message, tip)
    if head is None:
        message = f"The work of task {task.id} has been undone already."
        raise QueueError("nothing_to_revert", message, f"agent-queue reopen {task.id}")
    branch = f"agent-queue/revert-{task.id}"
    git("update-ref", f"refs/heads/{branch}", head)
    request = LandingRequest(
        branch,
        head,
        route,
        since=tip,
        delete_branch=True,
        host=project.host,
        clone=project.clone,
        reverts=task.id,
    )
    return submission.enqueue(project, request, Caller())


def _by_hand(queue: Queue, task: Task) -> str:
    if later := [each for each in undoing.landed_dependants(queue, task.id) if each.commit]:
        return f"tasks {listing(each.id for each in later)} were built on it, so first: agent-queue revert {later[-1].id}"
    return f"undo it with git, then: agent-queue reopen {task.id}"
