"""These steps come first whenever a worker says that it has finished, with a branch or without."""

import logging

from agent_queue.core import relays
from agent_queue.core.errors import QueueError
from agent_queue.core.model.record import replace
from agent_queue.core.model.status import ACTIVE, NeedsPerson
from agent_queue.core.model.task import Task
from agent_queue.core.tasks import accounts, agent_verdicts, closing, graph, inbox, steering
from agent_queue.core.tasks.agent_verdicts import Statement
from agent_queue.core.tasks.callers import Caller
from agent_queue.service import transaction
from agent_queue.service.project.context import Project
from agent_queue.service.shared import work_exchange
from agent_queue.service.tasklists import list_sync

log = logging.getLogger(__name__)


def read_result(project: Project, task: Task, result: str | None) -> Statement:
    """Read what a worker says of its task, which may repeat what its claim told it."""
    if not result:
        return agent_verdicts.SILENCE
    told = [
        task.title,
        task.description,
        graph.earlier_results(project.store.read(), task),
        *task.notes,
    ]
    result = closing.without_folder(result, task.work.worktree)
    return agent_verdicts.of_author(result, "\n".join(told), project.redact)


def keep_words(
    project: Project,
    task: Task,
    caller: Caller,
    said: Statement,
    message: str | None = None,
    keeps_message: bool = False,
) -> Task:
    """Add what a worker has said to its task's account, and return the task.

    `message` is its own for the commit. Whatever it did before is in commits of its own.
    """
    own_messages = [project.redact(message)] if message else []
    words = accounts.Words(said.summary, task.agent, not said.is_echo, own_messages)
    is_same_commit = keeps_message or not (said.summary or message)
    described = accounts.with_words(task, words, is_same_commit)
    return project.store.update(lambda queue: accounts.keep(queue, task.id, caller, described))


def ask(
    project: Project, task_id: int, caller: Caller, need: NeedsPerson, result: str | None = None
) -> Task:
    """Save the task's work for other machines, and leave the task waiting for a person."""
    work_exchange.checkpoint(project, task_id)
    need = replace(need, text=project.redact(need.text))
    return transaction.decide(project, inbox.wait_for_person, task_id, caller, need, result)


def require_current(project: Project, task_id: int) -> Task:
    """Return the task, or raise if it has changed since its worker was given it.

    Its list is synced first, since without a run nothing else does that.
    """
    task = project.store.read().get(task_id)
    if task.source and task.status in ACTIVE:
        list_sync.sync_if_it_steers(project, task)
        task = project.store.read().get(task_id)
    if task.work.unread:
        log.info("Task %d is not accepted yet, since its worker has not seen a change", task_id)
        raise project.store.update(lambda queue: steering.tell_worker(queue, task_id))
    return task


def require_quality(project: Project, task_id: int, caller: Caller, said: Statement) -> None:
    """Record the shortfall and raise, if a relay's step reports less quality than it must."""
    queue = project.store.read()
    task = queue.get(task_id)
    if task.status not in ("pending", "held", "in-progress"):
        return
    if not relays.shortfall(queue, task, said.quality):
        return
    max_attempts = project.settings.max_attempts
    why = transaction.decide(project, relays.gate, task_id, caller, said, max_attempts)
    log.info("Task %d is not accepted: %s", task_id, why)
    hint = "do the step again, and end its result with a line such as QUALITY: 0.9"
    raise QueueError(relays.LOW_QUALITY, f"Task {task_id} is not accepted: {why}.", hint)
