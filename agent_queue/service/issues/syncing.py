"""`add-issues`, and keeping the queue in step with the issues afterwards."""

from collections.abc import Collection, Sequence

from agent_queue.core.issues import intake
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.service import transaction
from agent_queue.service.forge import access, following
from agent_queue.service.issues.reading import ALL, Reader
from agent_queue.service.project.context import Project


def add(
    project: Project, numbers: Collection[int], labels: Sequence[str], draft: Queue | None = None
) -> list[Task]:
    """Returns the new tasks. With nothing named, it syncs what was asked for before, or else takes all."""
    queue = draft or project.store.read()
    if not numbers and not labels:
        labels = queue.ledger.issues.labels if queue.ledger.issues else [ALL]
    reader = Reader(access.forge_of(project).issues, queue, labels, numbers)
    reader.read_all()
    closed = [number for number in numbers if not reader.readings[number].issue.is_open]
    for number in closed:
        project.notify(f"#{number} is closed, so it is left out.")
    added = _take_in(project, draft, reader).added if draft else _apply(project, reader)
    project.notify(
        f"issues: {sum(each.issue.is_open for each in reader.readings.values())} open; {len(added)} new"
    )
    queue = draft or project.store.read()
    return [queue.get(task_id) for task_id in added]


def follow(project: Project, labels: Sequence[str], reads_all: bool) -> None:
    """New issues are taken only with these labels."""
    queue = project.store.read()
    if queue.ledger.issues is None:
        return
    reader = Reader(access.forge_of(project).issues, queue, labels)
    if reads_all:
        reader.read_all()
    else:
        reader.read_changes(queue.ledger.issues.read_until)
    if reader.readings or reader.gone or reader.read_until > queue.ledger.issues.read_until:
        _apply(project, reader)


def _apply(project: Project, reader: Reader) -> list[int]:
    closed = (
        reader.known.get(number)
        for number, each in reader.readings.items()
        if not each.issue.is_open
    )
    if any(
        task and task.awaits_merge for task in closed
    ):  # the merge of its pull request may have closed it
        following.look(project)
    return transaction.decide(project, lambda queue: _take_in(project, queue, reader)).added


def _take_in(project: Project, queue: Queue, reader: Reader) -> intake.IntakeResult:
    intake.note_sources(queue, reader.labels, reader.read_until)
    outcome = intake.sync(queue, list(reader.readings.values()), reader.gone)
    for note in outcome.notes:
        project.notify_once(note)
    return outcome
