"""Tasks that wait for a person. They hold no claim, and cost no attempt."""

import logging
from itertools import pairwise

from agent_queue.core.errors import QueueError, usage
from agent_queue.core.model.record import replace
from agent_queue.core.model.status import ACTIVE, UNFINISHED, NeedsPerson
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue, in_order
from agent_queue.core.tasks import lifecycle, steering
from agent_queue.core.tasks.callers import OPERATOR, Caller, authorise
from agent_queue.core.tasks.transitions import require, require_not_goal, transition
from agent_queue.core.text import MAX_TEXT, one_line, tail_of

log = logging.getLogger(__name__)

NEEDS_YOU = "needs_you"
_PERSON_SAYS = "A person says: "
_INTRODUCTIONS = {
    "answer": "The agent asked",
    "help": "The agent was blocked",
    "approval": "It waited for approval",
}


def waiting(queue: Queue) -> list[Task]:
    """Return the tasks that wait for a person, in queue order."""
    return in_order(task for task in queue.tasks.values() if task.needs)


def wait_for_person(
    queue: Queue, task_id: int, caller: Caller, need: NeedsPerson, result: str | None = None
) -> Task:
    """Hold a task in the inbox until a person answers, helps or approves."""
    task = queue.get(task_id)
    actor = authorise(task, caller)
    require(task, UNFINISHED, "put in the inbox")
    require_not_goal(task)
    _require_text(need.text, f'agent-queue ask {task_id} "Which API version?"')

    queue.change(task_id, delay=None, work=replace(task.work, finished_head=None))
    if result:
        queue.change(task_id, result=tail_of(result))
    queue.log(NEEDS_YOU, task_id, actor, f"{need.kind}: {one_line(need.text, 400)}")

    reason = f"needs {need.kind}: {one_line(need.text)}"
    task = transition(queue, task_id, "held", reason=reason, hold=replace(need, since=queue.now))
    log.info("Task %d is held for a person's %s, and loses no attempt", task_id, need.kind)
    return task


def reply(queue: Queue, task_id: int, text: str) -> Task:
    """Give a person's text to the task's next agent, which goes on from the work so far.

    The task may have any unfinished status. Earlier approvals of its work no longer count.
    """
    task = require(queue.get(task_id), UNFINISHED, "replied to")
    require_not_goal(task)
    _require_text(text, f'agent-queue reply {task_id} "Use version 2"')
    if task.takeover:
        message = f"Task {task_id} has been taken over by hand, so no agent would read that."
        raise QueueError("illegal_state", message, f"agent-queue release {task_id}")

    if task.needs:
        steering.add_note(queue, task_id, f"{_INTRODUCTIONS[task.needs.kind]}: {task.needs.text}")
    steering.add_note(queue, task_id, f"{_PERSON_SAYS}{text.strip()}")
    queue.change(
        task_id, gate=replace(task.gate, approved=None, cleared=None, reviewed=None, rounds=0)
    )
    queue.log("replied", task_id, OPERATOR, one_line(text))

    if task.status in ACTIVE or task.needs:
        steering.redirect(queue, task_id, "a person has replied")
        return queue.get(task_id)
    return lifecycle.requeue(queue, task_id, Caller())


def answers(task: Task) -> list[tuple[str, str]]:
    """Return each question of the task's agents, or what blocked them, with a person's answer."""
    found = []
    for note, following in pairwise(task.notes):
        introduction, _, question = note.partition(": ")
        was_asked = introduction in (_INTRODUCTIONS["answer"], _INTRODUCTIONS["help"])
        if was_asked and following.startswith(_PERSON_SAYS):
            found.append((question, following.removeprefix(_PERSON_SAYS)))
    return found


def reply_to_shown(queue: Queue, task_id: int, text: str, question: str) -> Task:
    """Reply only if the task still asks this question.

    A page may have been open since before someone else answered.
    """
    needs = queue.get(task_id).needs
    asked = needs.text if needs else ""
    if question != asked:
        raise QueueError(
            "illegal_state",
            "What it asks has changed since it was shown. Read it again.",
            "agent-queue inbox",
        )
    return reply(queue, task_id, text)


def _require_text(text: str, example: str) -> None:
    """Raise if the text is blank or too long."""
    if not text.strip():
        raise usage("The text is empty.", example)
    if len(text) > MAX_TEXT:
        raise QueueError(
            "too_large",
            f"The text is limited to {MAX_TEXT:,} characters.",
            "link to a file instead",
        )
