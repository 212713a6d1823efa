"""This module asks the forge about issues, with as few requests as will do."""

from collections.abc import Collection, Sequence
from functools import partial

from agent_queue.core.errors import QueueError
from agent_queue.core.issues import intake, outbox, trust
from agent_queue.core.issues.facts import Comment, Issue, Links
from agent_queue.core.issues.intake import Reading
from agent_queue.core.model.status import FINISHED
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.forge.tracker import Tracker

ALL = ""  # As a label, this selects every open issue.


class Reader:
    """This collects a `Reading` of each issue that has a task, or is to get one.

    It changes nothing in the queue, so that no request is made under the queue's lock.
    """

    def __init__(
        self, tracker: Tracker, queue: Queue, labels: Sequence[str], named: Collection[int] = ()
    ) -> None:
        self.tracker = tracker
        self.labels = labels
        self.named = named
        self.known = intake.by_number(queue)
        self.readings: dict[int, Reading] = {}
        self.gone: list[int] = []
        self.read_until = 0.0
        self._seen: dict[int, Issue] = {}

    def read_all(self) -> None:
        """Read every issue that has one of the labels, is named, or is followed already.

        This also finds what leaves no trace in the list of changes, such as a deletion or a new
        link.
        """
        for label in self.labels:
            self._seen |= {issue.number: issue for issue in self.tracker.open_issues(label or None)}
        # The lookups below do not count, since an earlier issue may change while they are made.
        self.read_until = max((issue.updated_at for issue in self._seen.values()), default=0)

        followed = [number for number, task in self.known.items() if _is_followed(task)]
        for number in (*self.named, *followed):
            if issue := self._get(number):
                self.read_until = self.read_until or issue.updated_at
            elif number in self.named:
                message = f"There is no issue {number}."
                raise QueueError("no_issue", message, "agent-queue add-issues --help")
            else:
                self.gone.append(number)

        for issue in list(self._seen.values()):
            self._take(issue)

    def read_changes(self, since: float) -> None:
        """Read the issues that changed since that time, unless their tasks have the change."""
        self._seen = {issue.number: issue for issue in self.tracker.changed_since(since)}
        self.read_until = max((issue.updated_at for issue in self._seen.values()), default=0)
        for issue in list(self._seen.values()):
            task = self.known.get(issue.number)
            if not (task and task.issue and task.issue.stamp == intake.stamp(issue)):
                self._take(issue)

    def _get(self, number: int) -> Issue | None:
        """Return the issue, asking the forge only if it has not been seen yet."""
        if number not in self._seen:
            issue = self.tracker.issue(number)
            if issue is None:
                return None
            self._seen[number] = issue
        return self._seen[number]

    def _take(self, issue: Issue, is_child: bool = False) -> None:
        """Add a reading of the issue, if it concerns the queue, and of its open sub-issues."""
        earlier = self.readings.get(issue.number)
        if earlier and (earlier.is_child or not is_child):
            return
        task = self.known.get(issue.number)
        if not issue.is_open or (task and not _is_followed(task)):
            self.readings[issue.number] = Reading(issue, is_trusted=False)
            return

        wanted_labels = list(self.labels)
        if task and task.issue and task.issue.label:
            wanted_labels.append(task.issue.label)
        label = intake.label_among(issue, wanted_labels)
        is_named = issue.number in self.named
        if not (task or label or is_named or is_child or ALL in self.labels):
            return

        is_trusted = is_named or self._is_trusted(issue, task, label)
        links = Links()
        if is_trusted or task:
            links = self.tracker.links(issue.number)
        replies = self._replies(task) if task else ()
        reading = Reading(issue, is_trusted, label, links, is_named, is_child, replies)
        self.readings[issue.number] = reading

        for child in links.children:
            if not child.number or not child.is_open:
                continue
            if found := self._get(child.number):
                self._take(found, is_child=True)

    def _is_trusted(self, issue: Issue, task: Task | None, label: str | None) -> bool:
        """Return whether the issue's text is what its task has, or a writer stands behind it."""
        if task and task.issue and task.issue.text == intake.text_of(issue):
            return True
        history = partial(self.tracker.history, issue.number)
        if not trust.is_vouched_for(issue, label, history, self.tracker.can_write):
            return False
        if self.tracker.can_write(issue.author):
            return True
        # Its history was read after its text, which could have been an earlier one that has been
        # edited away since.
        again = self.tracker.issue(issue.number)
        return again is not None and intake.text_of(again) == intake.text_of(issue)

    def _replies(self, task: Task) -> list[Comment]:
        """Return what people with write access have commented since the task's open question."""
        question = outbox.open_question(task)
        if not (task.issue and question):
            return []
        return [
            comment
            for comment in self.tracker.comments(task.issue.number)
            if trust.is_trusted_reply(comment, question, self.tracker.can_write)
        ]


def _is_followed(task: Task) -> bool:
    """Return whether the task is unfinished, or would come back if its issue did."""
    if task.status not in FINISHED:
        return True
    return task.status == "cancelled" and bool(task.issue and task.issue.stopped_by)
