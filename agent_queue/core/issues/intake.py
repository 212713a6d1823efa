"""This module brings the queue into line with the forge's issues."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from agent_queue.core.errors import QueueError
from agent_queue.core.issues import outbox, trust
from agent_queue.core.issues.facts import Comment, Issue, Link, Links
from agent_queue.core.model.issue import IssueLink, IssueSources
from agent_queue.core.model.record import replace
from agent_queue.core.model.status import ACTIVE, FINISHED, HeldByMark, Standing
from agent_queue.core.model.task import Task, Wording
from agent_queue.core.parse import as_tag
from agent_queue.core.queue import Queue
from agent_queue.core.tasks import completion, editing, graph, inbox, lifecycle, steering
from agent_queue.core.tasks.transitions import restore
from agent_queue.core.text import MAX_TEXT, clipped, digest, listing, one_line, printable, unique

ACTOR = "sync"
_MAX_TITLE = 1000
_MAX_DESCRIPTION = MAX_TEXT - 2000
_MAX_REPLY = MAX_TEXT - 100


class Reading(NamedTuple):
    """This is what was read from the forge about one issue."""

    issue: Issue
    is_trusted: bool  # its text, as it is here
    label: str | None = None  # of those that were asked for
    links: Links = Links()
    is_named: bool = False
    is_child: bool = False
    replies: Sequence[Comment] = ()  # by writers, to our open question


class IntakeResult(NamedTuple):
    """A sync has added these tasks, and has these notes for the user."""

    added: list[int]
    notes: list[str]


def stamp(issue: Issue) -> str:
    """Return a digest of the whole issue, to tell later whether anything in it has changed."""
    return digest(*issue)


def text_of(issue: Issue) -> str:
    """Return a digest of the issue's title and body, to tell later whether it was edited."""
    return digest(issue.title, issue.body)


def by_number(queue: Queue) -> dict[int, Task]:
    """Return every task that came from an issue, by the issue's number."""
    return {task.issue.number: task for task in queue.everything() if task.issue}


def label_among(issue: Issue, wanted: Sequence[str]) -> str | None:
    """Return the first of the wanted labels that the issue has, in any letter case."""
    present = {label.casefold() for label in issue.labels}
    for label in wanted:
        if label.casefold() in present:
            return label
    return None


def note_sources(queue: Queue, labels: Sequence[str], read_until: float) -> None:
    """Remember which labels have been asked for, and up to what time the issues are read."""
    known = queue.ledger.issues or IssueSources()
    all_labels = unique((*known.labels, *labels))
    queue.ledger.issues = IssueSources(all_labels, max(known.read_until, read_until))


def sync(queue: Queue, readings: Sequence[Reading], gone: Sequence[int]) -> IntakeResult:
    """Add, update and cancel tasks to match the issues, and then link them as the issues are.

    `gone` holds the numbers of issues that were deleted or moved away.
    """
    outcome = IntakeResult([], [])
    known = by_number(queue)
    for number in gone:
        _stop(queue, queue.get(known[number].id), "its issue was deleted or moved", outcome)
    for reading in sorted(readings, key=lambda each: each.issue.number):
        with _noted(reading, outcome):
            if task := known.get(reading.issue.number):
                _update(queue, queue.get(task.id), reading, outcome)
            elif task := _add(queue, reading, outcome):
                known[reading.issue.number] = task

    ids = {number: task.id for number, task in known.items()}
    for reading in readings:
        if reading.issue.number in ids and reading.issue.is_open:
            with _noted(reading, outcome):
                _link(queue, queue.get(ids[reading.issue.number]), reading.links, ids)
    for reading in readings:
        if not reading.issue.is_open:
            _unblock(queue, reading.issue.number, ids.get(reading.issue.number))
    _resolve_blockers(queue, ids)
    _hold_empty_goals(queue)

    _, cycles = graph.untangle(graph.edges(queue))
    for cycle in cycles:
        outcome.notes.append(
            f"tasks {listing(cycle[1:])} wait for each other: remove one of the links between them"
        )
    return outcome


@contextmanager
def _noted(reading: Reading, outcome: IntakeResult) -> Iterator[None]:
    """Turn an error about one issue into a note, so that it stops no other issue."""
    try:
        yield
    except QueueError as error:
        outcome.notes.append(f"#{reading.issue.number}: {error.message}")


def _hold_empty_goals(queue: Queue) -> None:
    """Hold each goal whose sub-issues are all cancelled, and make it an ordinary task.

    Whether anything is left to do there is for a person to say.
    """
    for task in list(queue.tasks.values()):
        is_open_goal = task.issue and task.goal and task.status == "pending"
        if is_open_goal and all(child.status == "cancelled" for child in queue.children(task.id)):
            queue.change(task.id, goal=False)
            lifecycle.hold(queue, task.id, actor=ACTOR, reason="none of its sub-issues is left")


def _wording(issue: Issue) -> Wording:
    """Return the issue's title and body, cleaned and cut to fit a task."""
    title = one_line(issue.title, _MAX_TITLE) or f"Issue {issue.number}"
    description = clipped(printable(issue.body).strip(), _MAX_DESCRIPTION)
    return Wording(title=title, description=description)


def _link_of(task: Task) -> IssueLink:
    assert task.issue is not None
    return task.issue


def _add(queue: Queue, reading: Reading, outcome: IntakeResult) -> Task | None:
    """Create and return the task for a new issue, unless it is closed or not trusted."""
    issue = reading.issue
    if not issue.is_open:
        return None
    if not reading.is_trusted:
        outcome.notes.append(f"#{issue.number} is left out: {trust.why_not(issue.number)}")
        if not reading.is_child:
            return None

    # Its parent must not complete without it, so even a child that is left out has a task, with
    # none of its text.
    task = editing.create(queue, ACTOR, Wording(title=f"Issue {issue.number}"))
    task = queue.change(task.id, issue=IssueLink(issue.number, issue.url, reading.label))
    if not reading.is_trusted:
        task = lifecycle.hold(queue, task.id, HeldByMark(), ACTOR, trust.why_not(issue.number))
    outcome.added.append(task.id)
    _update(queue, task, reading, IntakeResult([], []))
    return queue.get(task.id)


def _update(queue: Queue, task: Task, reading: Reading, outcome: IntakeResult) -> None:
    """Cancel the task if its issue was closed or lost its label, and else follow the issue."""
    issue = reading.issue
    link = _link_of(task)
    if task.status == "completed" or steering.is_being_pushed(queue, task.id):
        return

    label = link.label
    if label:
        label = label_among(issue, [label]) or reading.label
    is_wanted = label or not link.label or reading.is_named or task.parent
    if not issue.is_open:
        if not link.was_closed:  # Otherwise we closed it, and have yet to open it again.
            _stop(queue, task, "its issue was closed", outcome)
    elif not is_wanted:
        _stop(queue, task, f"its issue lost the label {link.label}", outcome)
    else:
        queue.change(task.id, issue=replace(link, label=label))
        _revive(queue, task)
        if queue.get(task.id).status not in FINISHED:
            _update_task_from_issue(queue, queue.get(task.id), reading, outcome)

    link = _link_of(queue.get(task.id))
    queue.change(task.id, issue=replace(link, stamp=stamp(issue)))


def _update_task_from_issue(
    queue: Queue, task: Task, reading: Reading, outcome: IntakeResult
) -> None:
    """Give the task the issue's trusted text, its labels, and any replies to its question."""
    issue = reading.issue
    link = _link_of(task)
    if text_of(issue) != link.text and reading.is_trusted:
        editing.rewrite(queue, task.id, _wording(issue))
        link = replace(link, text=text_of(issue))
        if task.hold == HeldByMark():
            lifecycle.lift_hold(queue, task.id)
    elif text_of(issue) != link.text and link.text:
        outcome.notes.append(
            f"#{issue.number} was edited, and keeps its earlier text: {trust.why_not(issue.number)}"
        )

    labels = tuple(as_tag(one_line(label)) for label in issue.labels)
    if labels != link.labels:
        by_hand = [tag for tag in task.tags if tag not in link.labels]
        editing.rewrite(queue, task.id, Wording(tags=(*labels, *by_hand)))
    queue.change(task.id, issue=replace(link, labels=labels))

    question = outbox.open_question(queue.get(task.id))
    replies = [reply.text for reply in reading.replies if question and reply.id > question]
    if replies:
        inbox.reply(queue, task.id, clipped("\n\n".join(replies), _MAX_REPLY))


def _stop(queue: Queue, task: Task, why: str, outcome: IntakeResult) -> None:
    """Cancel the task and those below it, and remember how they stood in case it comes back."""
    if _link_of(task).stopped_by:  # it no longer comes back with its goal
        queue.change(task.id, issue=replace(_link_of(task), stopped_by=task.id))
    if task.status in FINISHED or steering.is_being_pushed(queue, task.id):
        return
    for member in (task, *graph.descendants(queue, task)):
        if member.status not in FINISHED and not steering.is_being_pushed(queue, member.id):
            left_as = Standing() if member.status in ACTIVE else member.standing
            lifecycle.cancel_alone(queue, member.id, ACTOR, why)
            link = member.issue
            if link:
                link = replace(link, stopped_by=task.id, left_as=left_as)
            queue.change(member.id, issue=link)
    outcome.notes.append(f"task {task.id} is cancelled: {why}")


def _revive(queue: Queue, task: Task) -> None:
    """Restore the tasks that were cancelled because this task's issue was closed or unlabelled.

    They come back as they were: an issue's author can close and reopen it, which must lift no hold.
    """
    for member in (queue.get(task.id), *graph.descendants(queue, task)):
        link = member.issue
        if link and link.stopped_by == task.id:
            queue.change(member.id, issue=replace(link, stopped_by=None, left_as=None))
            if member.status == "cancelled":
                completion.reopen_goals_above(queue, member, ("completed",))
                restore(queue, member.id, link.left_as or Standing())
                queue.log("retried", member.id, ACTOR)


def _link(queue: Queue, task: Task, links: Links, ids: dict[int, int]) -> None:
    """Make the issue's blockers the task's dependencies, and its sub-issues the task's children.

    `ids` gives the task id for each issue number. Dependencies that were added by hand stay.
    """
    if task.status in FINISHED:
        return
    wanted, unknown = _dependencies(queue, links.blockers, ids)

    children = [
        queue.get(ids[child.number])
        for child in links.children
        if child.number and child.number in ids
    ]
    open_children = [child for child in children if child.status not in FINISHED]
    if open_children and task.status in ("pending", "held") and not task.needs:
        queue.change(task.id, goal=True)
        for child in open_children:
            editing.set_parent(queue, child.id, task.id)

    link = _link_of(task)
    by_hand = [other for other in task.depends_on if other not in link.depends_on]
    queue.change(
        task.id,
        depends_on=tuple(dict.fromkeys((*by_hand, *wanted))),
        unknown_dependencies=tuple(unknown),
        issue=replace(link, depends_on=tuple(wanted)),
    )


def _dependencies(
    queue: Queue, blockers: Sequence[Link], ids: dict[int, int]
) -> tuple[list[int], list[str]]:
    """Return the tasks that stand for these blockers, and the names of open ones that have none."""
    task_ids = []
    unknown = []
    for blocker in blockers:
        other = None
        if blocker.number and blocker.number in ids:
            other = queue.recall(ids[blocker.number])
        if other and blocker.is_open and _link_of(other).was_closed:  # A person has reopened it.
            unknown.append(blocker.name)
        elif other and (blocker.is_open or other.status == "completed"):
            task_ids.append(other.id)
        elif blocker.is_open:
            unknown.append(blocker.name)
    return task_ids, unknown


def _unblock(queue: Queue, number: int, task_id: int | None) -> None:
    """Remove the dependencies on an issue that a person has closed, since it blocks no more."""
    dropped = None
    if task_id and queue.get(task_id).status == "cancelled":
        dropped = task_id
    for task in list(queue.tasks.values()):
        if task.issue and task.status not in FINISHED:
            depends_on = tuple(other for other in task.depends_on if other != dropped)
            unknown = tuple(name for name in task.unknown_dependencies if name != f"#{number}")
            queue.change(task.id, depends_on=depends_on, unknown_dependencies=unknown)


def _resolve_blockers(queue: Queue, ids: dict[int, int]) -> None:
    """Turn blockers that were known only by name into dependencies, once they have tasks.

    A blocker may be queued after the issue that it blocks.
    """
    names = {
        f"#{number}": task_id
        for number, task_id in ids.items()
        if not _link_of(queue.get(task_id)).was_closed
    }
    for task in list(queue.tasks.values()):
        found = tuple(names[name] for name in task.unknown_dependencies if name in names)
        if task.issue and found:
            unknown = tuple(name for name in task.unknown_dependencies if name not in names)
            queue.change(
                task.id,
                depends_on=task.depends_on + found,
                unknown_dependencies=unknown,
                issue=replace(task.issue, depends_on=task.issue.depends_on + found),
            )
