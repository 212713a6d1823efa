"""Writing on issues. A run does that as it goes. Otherwise a detached process does, so that no caller waits for it."""

import time
from functools import partial

from agent_queue.core.errors import QueueError
from agent_queue.core.issues import outbox
from agent_queue.core.issues.outbox import Close, Reopen, Write
from agent_queue.forge.tracker import Tracker
from agent_queue.service.forge import access, descriptions
from agent_queue.service.processes import detached_processes
from agent_queue.service.project.context import Project
from agent_queue.system import files
from agent_queue.system.locks import locked

RETRY_SECONDS = 60


def write_all(project: Project) -> bool:
    """False if some of it must wait."""
    is_done = True
    with locked(project.folder / "issues.lock"):
        for task, write in outbox.due(project.store.read()):
            assert task.issue is not None
            if not project.store.update(
                partial(outbox.take_turn, task_id=task.id, write=write, clone=project.clone)
            ):
                is_done = False
                continue
            try:
                comment = _write(project, access.forge_of(project).issues, task.issue.number, write)
            except QueueError as error:
                if error.code != "forge_refused":
                    raise
                project.notify_once(
                    f"{task.issue.url} could not be written to yet. {error.message}"
                )
                is_done = False
                continue
            project.store.update(
                partial(outbox.record, task_id=task.id, write=write, comment=comment)
            )
    return is_done


def _write(project: Project, tracker: Tracker, number: int, write: Write) -> int | None:
    """Returns the comment's id."""
    if tracker.issue(number) is None:
        return None
    if isinstance(write, Reopen):
        tracker.set_open(number, True)
        return None
    marked = (
        comment for comment in tracker.comments(number) if comment.text.startswith(write.mark)
    )
    posted = next((comment.id for comment in marked), None)
    posted = posted or tracker.comment(
        number, f"{write.mark}\n{descriptions.screened(project, write.text)}"
    )
    if isinstance(write, Close) and not any(
        child.is_open for child in tracker.links(number).children
    ):
        tracker.set_open(number, False)
    return posted


def _work(project: Project) -> None:
    try:
        if write_all(project):
            return
    except QueueError as error:
        print(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {error.message}", flush=True)
    # After that, a later command starts us again.
    files.write_record(detached_processes.issue_pause_path(project), time.time() + RETRY_SECONDS)


if __name__ == "__main__":
    detached_processes.ISSUE_WRITER.serve(_work)
