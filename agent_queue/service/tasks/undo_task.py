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
from agent_queue.git.repository import Repository
from agent_queue.service import transaction
from agent_queue.service.forge import access
from agent_queue.service.landing import submission
from agent_queue.service.project import routes, run_options
from agent_queue.service.project.caller import require_person
from agent_queue.service.project.context import Project
from agent_queue.service.tasklists import list_merge, ticks
from agent_queue.service.tasks import diffs
from agent_queue.service.worktrees import validation
from agent_queue.system.settings import NONE


def reopen(project: Project, task_id: int) -> Task:
    """Put a finished task back in the queue and clear its box. Its commits stay on the target."""
    task = transaction.decide(project, undoing.reopen, task_id)
    ticks.untick_on_disk(project, task_id)
    return task


def revert(project: Project, task_id: int, wait: float) -> Json:
    """Land a commit that undoes the task's work, and wait up to `wait` seconds for the answer.

    It is a person's word, so it passes no gate. It must still pass the check.
    """
    require_person(project, "revert")
    queue = project.store.read()
    task = queue.get(task_id)
    if _landed_only_here(project, task):  # So its revert must not be pushed either.
        project = project.with_settings(remote=NONE)
    project = run_options.landing_like_the_run(project)
    if task.proposal and not project.settings.land and project.destination.land == "push":
        # It came by pull request, and so does its undoing.
        project = project.with_settings(land="pr-per-task")

    landing = _earlier_revert(queue, task)
    if landing is None:
        access.require_way_to_land(project)
        landing = _request(project, queue, undoing.require_undoable(task, "reverted"))

    answer = submission.await_outcome(project, landing, wait)
    if answer["status"] in ("conflict", "check_failed") and not answer.get("target_red"):
        answer["hint"] = _by_hand(queue, task)

    dependants = undoing.landed_dependants(queue, task_id)
    return answer | {
        "id": task_id,
        "dependants": [{"id": each.id, "title": each.title} for each in dependants],
    }


def _landed_only_here(project: Project, task: Task) -> bool:
    """Return whether the task is on the local target but not on the remote's, as by `--no-push`."""
    route = project.destination
    if not (task.commit and route.remote):
        return False
    git = project.repository.git
    is_here = git.contains(f"refs/heads/{route.target}", task.commit)
    return is_here and not git.contains(project.repository.tip(route), task.commit)


def _earlier_revert(queue: Queue, task: Task) -> Landing | None:
    """Return the revert that a repeated command asks about: one under way, or one just landed."""
    reverts = [each for each in queue.ledger.landings.values() if each.request.reverts == task.id]
    if not reverts:
        return None

    last = reverts[-1]
    is_still_reverted = task.status == "held" and not task.work.branch and last.commit
    if last.is_open or is_still_reverted:
        return last
    return None


def _request(project: Project, queue: Queue, task: Task) -> Landing:
    """Commit the opposite of the task's work on a branch of its own, and queue that to land."""
    span = diffs.span_of(project, queue, task)
    if span is None or span.base == span.head:
        raise _nothing_to_revert(task, f"Task {task.id} landed no commit.")

    repository = project.repository
    git = repository.git
    route = routes.for_task(project, task)
    repository.require_identity()
    tip = repository.tip(project.builds_on(None))
    if not git.contains(tip, task.commit or span.head):
        raise _nothing_to_revert(task, f"The work of task {task.id} is not on {route.target}.")
    undoing.require_alone(queue, task, set(git("rev-list", f"{span.base}..{span.head}").split()))

    undone = _tree_without(repository, queue, task, span, tip)
    subject = one_line(objects.read_commit(git, span.head).message.partition("\n")[0])
    message = f'Revert "{subject}"\n\nThis reverts commit {span.head}, which was task {task.id}.\n'
    with validation.place_for_hooks(project, tip, route) as tree:
        tree.stage_tree(undone)
        # A goal was ticked by the commit of its last task, which may be another one.
        for name, members in ticks.by_file(list(graph.lineage(queue, task))).items():
            if not is_outside(name):
                ticks.untick_file(queue, tree.path / name, name, members)
        head = committing.commit_all(tree, message, tip)
    if head is None:
        raise _nothing_to_revert(task, f"The work of task {task.id} has been undone already.")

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


def _tree_without(
    repository: Repository, queue: Queue, task: Task, span: diffs.Span, tip: str
) -> str:
    """Return the tree of `tip` with the task's change undone, or raise `conflict`."""
    # The opposite is a commit on top of the task's own, so it can be applied like any other change.
    git = repository.git
    before = f"{span.base}^{{tree}}"
    opposite = objects.write_commit(git, before, [span.head], "The opposite of a task")

    resolver = list_merge.list_resolver(repository, queue)
    undone = three_way.apply(git, tip, span.head, opposite, resolver)
    if undone.conflicts is not None:
        message = f"Later work has changed the same lines in {listing(undone.conflicts)}."
        raise QueueError("conflict", message, _by_hand(queue, task))
    return undone.tree


def _nothing_to_revert(task: Task, message: str) -> QueueError:
    return QueueError("nothing_to_revert", message, f"agent-queue reopen {task.id}")


def _by_hand(queue: Queue, task: Task) -> str:
    """Return a hint on what the user can do about a task that cannot be reverted as it is."""
    later = [each for each in undoing.landed_dependants(queue, task.id) if each.commit]
    if not later:
        return f"undo it with git, then: agent-queue reopen {task.id}"
    later_ids = listing(each.id for each in later)
    return f"tasks {later_ids} were built on it, so first: agent-queue revert {later[-1].id}"
