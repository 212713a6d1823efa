"""This module finds the changes that a branch makes to the marks in task lists."""

import re

from agent_queue.core.errors import QueueError
from agent_queue.core.gate import permissions
from agent_queue.core.gate.findings import Finding
from agent_queue.core.model.source import TaskFile
from agent_queue.core.queue import Queue
from agent_queue.core.tasklists.items import Item
from agent_queue.git import changes
from agent_queue.git.command import Git
from agent_queue.git.objects import Entry
from agent_queue.taskfile import outline, reader

_MARK = re.compile(r"(?i)[(（]\s*(?:may-change|review)\s*[:：]")
_LIKE_A_LIST = re.compile(r"(?i)\.(?:md|mdx|markdown|txt)$|(?:^|/)(?:todo|tasks|roadmap)$")


def findings(git: Git, queue: Queue, since: str, head: str) -> list[Finding]:
    """Return a finding for each task list whose `may-change` or `review` marks are changed.

    Lists that are not queued count too, since a person may queue one without knowing who wrote it.
    """
    known = queue.ledger.task_files
    found = []
    for path, old, new in changes.between(git, since, head):
        if path in known and new and not new.is_file:
            text = f"{path} is a task list, and would no longer be a plain file"
            found.append(Finding("marks", path, text))
        elif path in known or _LIKE_A_LIST.search(path):
            before, after = _marked_text(git, old), _marked_text(git, new)
            found += _of_list(path, before, after, known.get(path))
    return found


def _of_list(path: str, before: str, after: str, queued: TaskFile | None) -> list[Finding]:
    """Return a finding if the marks differ in any way in which a sync may read the list."""
    options = queued or TaskFile()
    # A file that is not queued may be read by its bullets or labels once it is.
    ways = (False,) if queued else (False, True)
    for is_new in ways:
        old = _items(before, path, options, is_new)
        new = _items(after, path, options, is_new)
        if found := permissions.list_findings(path, old, new):
            return found
    return []


def _marked_text(git: Git, entry: Entry | None) -> str:
    """Return one version of a file, or an empty string if a sync would take no mark from it."""
    if entry is None or not entry.is_file:
        return ""
    if changes.sizes(git, [entry.blob])[entry.blob] > outline.MAX_BYTES:
        return ""
    text = changes.texts(git, [entry.blob])[entry.blob]
    return text if _MARK.search(text) else ""


def _items(text: str, path: str, options: TaskFile, is_new: bool) -> list[Item]:
    """Return the tasks of a text, or none if it cannot be read."""
    if not text:
        return []
    try:
        return reader.read(text, path, options, is_new).items
    except QueueError:
        return []
