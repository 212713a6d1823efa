"""This module writes questions and results on issues, and closes or reopens them.

A run does that as it goes. Otherwise a detached process does, so that no caller waits for it.
"""

import logging
import time
from functools import partial

from agent_queue.core.errors import QueueError
from agent_queue.core.issues import outbox
from agent_queue.core.issues.outbox import Close, Reopen, Write
from agent_queue.core.model.task import Task
from agent_queue.forge.tracker import Tracker
from agent_queue.service.forge import access, descriptions
from agent_queue.service.processes import detached_processes
from agent_queue.service.project.context import Project
from agent_queue.system import files
from agent_queue.system.locks import locked

log = logging.getLogger("agent_queue.service.issues.writing_back")  # It also runs as `__main__`.

RETRY_SECONDS = 60


def write_all(project: Project) -> bool:
    """Make every write that is due, and return False if some must wait."""
    is_done = True
    with locked(project.folder / "issues.lock"):
        for task, write in outbox.due(project.store.read()):
            if not _try_to_write(project, task, write):
                is_done = False
    return is_done


def _try_to_write(project: Project, task: Task, write: Write) -> bool:
    """Make and record one write. Return False if it is not our turn, or the forge refuses."""
    assert task.issue is not None
    take_turn = partial(outbox.take_turn, task_id=task.id, write=write, clone=project.clone)
    if not project.store.update(take_turn):
        return False

    try:
        comment = _write(project, access.forge_of(project).issues, task.issue.number, write)
    except QueueError as error:
        if error.code != "forge_refused":
            raise
        project.notify_once(f"{task.issue.url} could not be written to yet. {error.message}")
        return False
    project.store.update(partial(outbox.record, task_id=task.id, write=write, comment=comment))
    return True


def _write(project: Project, tracker: Tracker, number: int, write: Write) -> int | None:
    """Comment on, close or reopen the issue, and return the id of our comment if there is one."""
    if tracker.issue(number) is None:
        log.info("Nothing is written on issue #%d, since it was deleted or moved", number)
        return None
    if isinstance(write, Reopen):
        tracker.set_open(number, True)
        log.info("Reopened issue #%d, since its task is no longer completed", number)
        return None

    posted = _find_comment(tracker, number, write.mark)
    if not posted:
        text = descriptions.screened(project, write.text)
        posted = tracker.comment(number, f"{write.mark}\n{text}")

    if not isinstance(write, Close):
        log.info("Asked on issue #%d, since its task waits for a person", number)
    elif any(child.is_open for child in tracker.links(number).children):
        log.info("Issue #%d stays open with its task completed: it has open sub-issues", number)
    else:
        tracker.set_open(number, False)
        log.info("Closed issue #%d, since its task is completed", number)
    return posted


def _find_comment(tracker: Tracker, number: int, mark: str) -> int | None:
    """Return the id of the comment with this marker, which a killed process may have posted."""
    for comment in tracker.comments(number):
        if comment.text.startswith(mark):
            return comment.id
    return None


def _work(project: Project) -> None:
    """Make the due writes in the detached process, and pause further tries if any is left."""
    try:
        if write_all(project):
            return
    except QueueError as error:
        print(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {error.message}", flush=True)
    # After that, a later command starts us again.
    files.write_record(detached_processes.issue_pause_path(project), time.time() + RETRY_SECONDS)


if __name__ == "__main__":
    detached_processes.ISSUE_WRITER.serve(_work)
