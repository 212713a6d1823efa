"""Asking the forge about issues, as little as will do."""

from collections.abc import Collection, Sequence

from agent_queue.core.errors import QueueError
from agent_queue.core.issues import intake, outbox, trust
from agent_queue.core.issues.facts import Comment, Issue, Links
from agent_queue.core.issues.intake import Reading
from agent_queue.core.model.status import FINISHED
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.forge.tracker import Tracker

ALL = ""


class Reader:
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
        """This also finds what leaves no trace in the list of changes, such as a deletion or a new link."""
        for label in self.labels:
            self._seen |= {issue.number: issue for issue in self.tracker.open_issues(label or None)}
        # Not the later lookups': an earlier issue may change while they are made.
        self.read_until = max((issue.updated_at for issue in self._seen.values()), default=0)
        for number in (
            *self.named,
            *(number for number, task in self.known.items() if _is_followed(task)),
        ):
            if issue := self._get(number):
                self.read_until = self.read_until or issue.updated_at
            elif number in self.named:
                raise QueueError(
                    "no_issue", f"There is no issue {number}.", "agent-queue add-issues --help"
                )
            else:
                self.gone.append(number)
        for issue in list(self._seen.values()):
            self._take(issue)

    def read_changes(self, since: float) -> None:
        self._seen = {issue.number: issue for issue in self.tracker.changed_since(since)}
        self.read_until = max((issue.updated_at for issue in self._seen.values()), default=0)
        for issue in list(self._seen.values()):
            task = self.known.get(issue.number)
            if not (task and task.issue and task.issue.stamp == intake.stamp(issue)):
                self._take(issue)

    def _get(self, number: int) -> Issue | None:
        if number not in self._seen and (issue := self.tracker.issue(number)):
            self._seen[number] = issue
        return self._seen.get(number)

    def _take(self, issue: Issue, is_child: bool = False) -> None:
        earlier, task = self.readings.get(issue.number), self.known.get(issue.number)
        if earlier and (earlier.is_child or not is_child):
            return
        taken_for = [task.issue.label] if task and task.issue and task.issue.label else []
        label = intake.label_among(issue, [*self.labels, *taken_for])
        is_named = issue.number in self.named
        if not issue.is_open or (task and not _is_followed(task)):
            self.readings[issue.number] = Reading(issue, is_trusted=False)
            return
        if not (task or label or is_named or is_child or ALL in self.labels):
            return
        is_trusted = is_named or self._is_trusted(issue, task, label)
        links = self.tracker.links(issue.number) if is_trusted or task else Links()
        replies = self._replies(task) if task else ()
        self.readings[issue.number] = Reading(
            issue, is_trusted, label, links, is_named, is_child, replies
        )
        for child in links.children:
            if child.number and child.is_open and (found := self._get(child.number)):
                self._take(found, is_child=True)

    def _is_trusted(self, issue: Issue, task: Task | None, label: str | None) -> bool:
        if task and task.issue and task.issue.text == intake.text_of(issue):
            return True
        if not trust.is_vouched_for(
            issue, label, lambda: self.tracker.history(issue.number), self.tracker.can_write
        ):
            return False
        # Its history was read after its text, which could have been an earlier one that has been edited away since.
        again = issue if self.tracker.can_write(issue.author) else self.tracker.issue(issue.number)
        return again is not None and intake.text_of(again) == intake.text_of(issue)

    def _replies(self, task: Task) -> list[Comment]:
        link, question = task.issue, outbox.open_question(task)
        if not (link and question):
            return []
        later = (comment for comment in self.tracker.comments(link.number) if comment.id > question)
        own_words = (
            comment
            for comment in later
            if comment.text.strip() and not outbox.is_ours(comment.text)
        )
        return [comment for comment in own_words if self.tracker.can_write(comment.author)]


def _is_followed(task: Task) -> bool:
    return task.status not in FINISHED or bool(
        task.issue and task.issue.stopped_by and task.status == "cancelled"
    )
