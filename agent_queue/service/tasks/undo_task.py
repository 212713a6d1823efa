"""`reopen` and `revert`."""

from collections.abc import Sequence
from contextlib import suppress

from agent_queue.core.errors import QueueError
from agent_queue.core.model.landing import Landing, LandingRequest
from agent_queue.core.model.task import Landed, Task
from agent_queue.core.queue import Queue
from agent_queue.core.tasks import completion, graph, undoing
from agent_queue.core.tasks.callers import Caller
from agent_queue.core.tasks.paths import is_outside
from agent_queue.core.text import listing, one_line
from agent_queue.core.views import Json
from agent_queue.git import committing, objects, three_way
from agent_queue.git.command import Git
from agent_queue.git.repository import Repository
from agent_queue.service import transaction
from agent_queue.service.forge import access
from agent_queue.service.landing import cleanup, submission
from agent_queue.service.project import routes, run_options
from agent_queue.service.project.caller import require_person
from agent_queue.service.project.context import Project
from agent_queue.service.tasklists import list_merge, ticks
from agent_queue.service.tasks import diffs
from agent_queue.service.worktrees import validation
from agent_queue.service.worktrees.abandoned_branches import REVERT_PREFIX
from agent_queue.system.settings import NONE


def reopen(project: Project, task_id: int) -> Task:
    """Put a finished task back in the queue and clear its box. Its commits stay on the target."""
    gone = _reverted_with_git(project, task_id)
    task = transaction.decide(project, undoing.reopen, task_id, gone)
    ticks.untick_on_disk(project, task_id)
    return task


def _reverted_with_git(project: Project, task_id: int) -> list[Landed]:
    """Return those of the task's changes that a person has reverted on the target."""
    queue = project.store.read()
    task = queue.get(task_id)
    landed = undoing.all_landed(queue, task)
    if landed and project.main:
        with suppress(QueueError):  # Reopening works without the remote too.
            repository = project.repository
            tip = repository.tip(_landing_as_it_did(project, task, landed).destination)
            return [each for each in landed if _revert_of(repository.git, each.commit, tip)]
    return []


def _revert_of(git: Git, commit: str, tip: str) -> str | None:
    """Return the commit by which `git revert` has undone this one, unless it was undone in turn."""
    found = git.attempt(
        "rev-list", "-F", f"--grep=This reverts commit {commit}", f"{commit}..{tip}"
    )
    return next((each for each in found.out.split() if not _revert_of(git, each, tip)), None)


def preview(project: Project, task_id: int) -> Json:
    """Return what a revert would undo, which tasks it would hold, and which have landed on it."""
    queue = project.store.read()
    landed = _require_landed(queue, queue.get(task_id))
    return {"commits": [each.commit for each in landed]} | _dependants(queue, task_id)


def revert(project: Project, task_id: int, wait: float) -> Json:
    """Land a commit that undoes all of the task's work, and wait up to `wait` seconds for that.

    It is a person's word, so it passes no gate. It must still pass the check.
    """
    require_person(project, "revert")
    queue = project.store.read()
    task = queue.get(task_id)
    landing = _earlier_revert(queue, task)
    if landing is None:
        landed = _require_landed(queue, task)
        project = _landing_as_it_did(project, task, landed)
        access.require_way_to_land(project)
        request = _request(project, queue, task, landed)
        if request is None:
            return _record_git_revert(project, task, landed)
        landing = _enqueue(project, request, task_id, landed)

    answer = submission.await_outcome(project, landing, wait)
    queue = project.store.read()
    if answer["status"] in ("conflict", "check_failed") and not answer.get("target_red"):
        answer["hint"] = _by_hand(queue, task)
    dependants = _dependants(queue, task_id)
    if "error" in answer:
        return answer | dependants | {"held": []}
    held = [each for each in dependants["held"] if queue.get(each["id"]).status == "held"]
    return answer | dependants | {"held": held}


def _record_git_revert(project: Project, task: Task, landed: Sequence[Landed]) -> Json:
    """Treat a task that a person has undone with `git revert` as one that we have reverted."""
    route = project.destination
    tip = project.repository.tip(route)
    commit = _revert_of(project.repository.git, landed[-1].commit, tip)
    if commit is None:
        raise _nothing_to_revert(task, f"The work of task {task.id} has been undone already.")

    def record(queue: Queue) -> None:
        undoing.begin_revert(queue, task.id, landed)
        undoing.record_revert(queue, task.id, commit)

    transaction.decide(project, record)
    ticks.untick_on_disk(project, task.id)
    answer = {"status": "merged", "into": route.target, "commit": commit}
    return answer | _dependants(project.store.read(), task.id)


def _dependants(queue: Queue, task_id: int) -> Json:
    def named(tasks: Sequence[Task]) -> list[Json]:
        return [{"id": each.id, "title": each.title} for each in tasks]

    return {
        "id": task_id,
        "dependants": named(undoing.landed_dependants(queue, task_id)),
        "held": named(undoing.to_hold(queue, task_id)),
    }


def _require_landed(queue: Queue, task: Task) -> tuple[Landed, ...]:
    """Return what the task has landed, or raise if that is nothing."""
    if landed := undoing.all_landed(queue, task):
        return landed
    undoing.require_undoable(task, "reverted")
    raise _nothing_to_revert(task, f"Task {task.id} landed no commit.")


def _landing_as_it_did(project: Project, task: Task, landed: Sequence[Landed]) -> Project:
    """Return the project set to land the revert as the work came: unpushed, or by pull request."""
    route = project.destination
    git = project.repository.git
    commit = landed[-1].commit
    is_here = git.contains(f"refs/heads/{route.target}", commit)
    if route.remote and is_here and not git.contains(project.repository.tip(route), commit):
        return project.with_settings(remote=NONE)

    project = run_options.landing_like_the_run(project)
    came_by_pull_request = task.proposal or any(each.head != each.commit for each in landed)
    if came_by_pull_request and not project.settings.land and project.destination.land == "push":
        return project.with_settings(land="pr-per-task")
    return project


def _earlier_revert(queue: Queue, task: Task) -> Landing | None:
    """Return the revert that a repeated command asks about: one under way, or one just landed."""
    reverts = [each for each in queue.ledger.landings.values() if each.request.reverts == task.id]
    if not reverts:
        return None

    last = reverts[-1]
    if task.id in undoing.being_reverted(queue) or (undoing.is_reverted(task) and last.commit):
        return last
    return None


def _enqueue(
    project: Project, request: LandingRequest, task_id: int, landed: Sequence[Landed]
) -> Landing:
    """Hold the task's dependants, so that none lands behind the revert, and queue that."""
    transaction.decide(project, undoing.begin_revert, task_id, landed)
    try:
        return submission.enqueue(project, request, Caller())
    except QueueError:
        transaction.decide(project, completion.release_held_for, task_id)
        raise


def _request(
    project: Project, queue: Queue, task: Task, landed: Sequence[Landed]
) -> LandingRequest | None:
    """Commit the opposite of the task's work and return its request, or None if it is gone."""
    repository = project.repository
    git = repository.git
    route = routes.for_task(project, task)
    repository.require_identity()
    tip = repository.tip(project.builds_on(None))
    spans = [diffs.span_of_landed(project, task, each) for each in landed]

    undone = tip
    for each, span in reversed(list(zip(landed, spans, strict=True))):
        if not git.contains(tip, each.commit):
            raise _nothing_to_revert(task, f"The work of task {task.id} is not on {route.target}.")
        undoing.require_alone(queue, task, set(git("rev-list", "..".join(span)).split()))
        try:
            undone = _without(repository, queue, task, span, undone)
        except QueueError as error:
            # A person who has reverted it with git has settled this conflict already.
            if error.code != "conflict" or not _revert_of(git, each.commit, tip):
                raise

    subject = one_line(objects.read_commit(git, spans[0].head).message.partition("\n")[0])
    body = "\n".join(
        f"This reverts commit {span.head}, which was task {task.id}." for span in spans
    )
    with validation.place_for_hooks(project, tip, route) as tree:
        tree.stage_tree(git("rev-parse", f"{undone}^{{tree}}"))
        # A goal was ticked by the commit of its last task, which may be another one.
        for name, members in ticks.by_file(list(graph.lineage(queue, task))).items():
            if not is_outside(name):
                ticks.untick_file(queue, tree.path / name, name, members)
        head = committing.commit_all(tree, f'Revert "{subject}"\n\n{body}\n', tip)
    if head is None:
        return None

    branch = _free_branch(project, queue, task, head)
    git("update-ref", f"refs/heads/{branch}", head)
    return LandingRequest(
        branch,
        head,
        route,
        since=tip,
        delete_branch=True,
        host=project.host,
        clone=project.clone,
        reverts=task.id,
    )


def _free_branch(project: Project, queue: Queue, task: Task, head: str) -> str:
    """Return a name for the revert's branch. One that failed goes, unless a person has used it."""
    for landing in queue.ledger.landings.values():
        if landing.request.reverts == task.id:
            cleanup.delete_free_branch(project, landing.request)
    branch = f"{REVERT_PREFIX}{task.id}"
    if project.repository.git.branch_head(branch):
        return f"{branch}-{head[:10]}"
    return branch


def _without(repository: Repository, queue: Queue, task: Task, span: diffs.Span, tip: str) -> str:
    """Return a commit on `tip` that undoes one change of the task, or raise `conflict`."""
    # The opposite is a commit on top of the task's own, so it can be applied like any other change.
    git = repository.git
    before = f"{span.base}^{{tree}}"
    opposite = objects.write_commit(git, before, [span.head], "The opposite of a task")
    resolver = list_merge.list_resolver(repository, queue)
    undone = three_way.apply(git, tip, span.head, opposite, resolver)
    if undone.conflicts is not None:
        message = f"Later work has changed the same lines in {listing(undone.conflicts)}."
        raise QueueError("conflict", message, _by_hand(queue, task))
    return objects.write_commit(git, undone.tree, [tip], "A step of a revert")


def _nothing_to_revert(task: Task, message: str) -> QueueError:
    return QueueError("nothing_to_revert", message, undoing.way_to_queue_again(task))


def _by_hand(queue: Queue, task: Task) -> str:
    """Return a hint on what the user can do about a task that cannot be reverted as it is."""
    if later := undoing.to_revert_first(queue, task.id):
        return f"task {later.id} was built on it, so first: agent-queue revert {later.id}"
    return f"undo it with `git revert` and push, then: agent-queue revert {task.id}"
