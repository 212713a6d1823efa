"""The flags of a run that stay with its tasks.

Losing them would land or publish work unasked.
"""

from collections.abc import Collection, Mapping

from agent_queue.core.model.landing import Route
from agent_queue.core.model.status import ACTIVE, FINISHED
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue

Flags = Mapping[str, object]


def ask_for_reviews(queue: Queue, reviews: Collection[str]) -> None:
    """Give a run's `--review` to every task that waits, even those that this run will not reach."""
    for task in list(queue.tasks.values()):
        if task.status not in (*FINISHED, *ACTIVE) and not task.goal:
            _add_reviews(queue, task, reviews)


def drop_reviews(queue: Queue) -> None:
    """Take back the reviews that earlier runs asked for. Those from a list's marks stay."""
    for task in list(queue.tasks.values()):
        if task.status not in (*FINISHED, *ACTIVE):
            queue.change(task.id, asked_reviews=())


def _add_reviews(queue: Queue, task: Task, reviews: Collection[str]) -> Task:
    """Add these kinds of review to those that runs have asked for on the task."""
    asked = {*task.asked_reviews, *reviews} - {"none"}
    return queue.change(task.id, asked_reviews=tuple(sorted(asked)))


def note_claim(queue: Queue, task: Task, flags: Flags) -> Task:
    """Keep the flags under which a task has just been claimed."""
    reviews = flags.get("review")
    if isinstance(reviews, list | tuple):
        task = _add_reviews(queue, task, reviews)
    if "remote" in flags:
        return queue.change(task.id, begun_with="--no-push")
    if flags.get("land") == "push":
        return queue.change(task.id, begun_with=None)
    if "land" in flags:
        return queue.change(task.id, begun_with=f"--land {flags['land']}")
    return task


def would_overstep(task: Task, flags: Flags, destination: Route) -> bool:
    """Return whether a run would send the task's work further than the run that began it.

    A run that was given `--land` has been told to, and so does not overstep.
    """
    if task.begun_with is None or "land" in flags or destination.remote is None:
        return False
    return task.begun_with == "--no-push" or destination.land == "push"


def terms_of(task: Task) -> dict[str, object]:
    """Return the settings that a worker takes over with the task."""
    if task.begun_with is None:
        return {}
    if task.begun_with == "--no-push":
        return {"remote": "none"}
    return {"land": task.begun_with.removeprefix("--land ")}


def run_command(task: Task) -> str:
    """Return the command that goes on with this task."""
    if task.begun_with is None:
        return "agent-queue run"
    return f"agent-queue run {task.begun_with}"
