"""This module tells what a person has let a task change.

Only an explicit mark grants that, and never the words of a task.
"""

from collections.abc import Iterator, Sequence

from agent_queue.core.gate import paths
from agent_queue.core.gate.findings import Finding
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.tasklists.items import Item
from agent_queue.core.tasks import graph, steering

_PERMISSIBLE = ("hooks", "ci", "check", "protected")


def may_change(queue: Queue, task: Task, path: str) -> bool:
    """Return whether a person has let this task change `path`, given from the repository's root."""
    if paths.is_settings(path):
        return False
    return paths.is_matched(path, graph.permitted_globs(queue, task))


def applied(queue: Queue, task: Task, findings: Sequence[Finding]) -> list[Finding]:
    """Return the findings, with those that the task's marks cover turned into permitted ones."""
    result = []
    for finding in findings:
        if finding.kind in _PERMISSIBLE and may_change(queue, task, finding.path):
            result.append(finding._replace(kind="permitted"))
        else:
            result.append(finding)
    return result


def list_findings(path: str, before: Sequence[Item], after: Sequence[Item]) -> list[Finding]:
    """Return a finding if an edit of a task list changes a mark, or a task that has one.

    A list that lands is synced as a person's word, so a person must approve such a change.
    """
    if sorted(_marked_tasks(before)) == sorted(_marked_tasks(after)):
        return []
    text = f"{path} changes a `may-change` or `review` mark, or a task that has one"
    return [Finding("marks", path, text)]


def _marked_tasks(items: Sequence[Item]) -> Iterator[tuple[str, list[str]]]:
    """Yield the text of each task that has marks, its goals' included, with those marks."""
    for item in items:
        marks = [mark for member in _lineage(items, item) for mark in _marks_of(member)]
        if marks:
            yield steering.meaning_of(item.title, item.description), marks


def _lineage(items: Sequence[Item], item: Item) -> Iterator[Item]:
    """Yield the item, and then each goal above it."""
    yield item
    if item.parent is not None:
        yield from _lineage(items, items[item.parent])


def _marks_of(item: Item) -> list[str]:
    """Return the item's own `may-change` and `review` marks, as they are written."""
    marks = [f"may-change: {glob}" for glob in item.may_change]
    if item.review:
        marks.append(f"review: {item.review}")
    return marks
