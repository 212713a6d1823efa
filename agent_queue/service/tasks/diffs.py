"""A task's work as a diff, landed or not."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from agent_queue.core.errors import QueueError, readable
from agent_queue.core.landing import requests
from agent_queue.core.model.landing import Merged, Route
from agent_queue.core.model.pull_request import Proposal
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.text import clipped, printable
from agent_queue.core.views import Json
from agent_queue.git.command import Git
from agent_queue.git.repository import Repository
from agent_queue.service.project.context import Project
from agent_queue.service.shared import work_exchange
from agent_queue.service.worktrees import validation

_PLAIN_DIFF = ("--no-color", "--no-ext-diff", "--no-textconv")
_MAX_BYTES_PER_CHARACTER = 4


class Span(NamedTuple):
    """Names the two commits that a change lies between."""

    base: str
    head: str


def span_of(project: Project, queue: Queue, task: Task) -> Span | None:
    """Return the commits around the task's work, whether it is proposed, landed or unfinished."""
    if not project.main:
        return None
    if task.proposal and (task.awaits_merge or task.status == "completed"):
        return _proposed(project.repository, project.destination, queue, task.proposal)
    if task.status == "completed":
        return _landed(project, queue, task)

    head = work_exchange.pushed_work(project, task) or work_exchange.work_so_far(project, task)
    if not head:
        return None
    base = validation.own_work_begins(project, task, head)
    if not base:
        return None
    return Span(base, head)


def _proposed(repository: Repository, route: Route, queue: Queue, part: Proposal) -> Span | None:
    """Return the commits around a task's part of a pull request, and fetch them if need be."""
    if part.commit is None:
        return None
    if not repository.git.commit_of(part.commit) and route.remote and part.url:
        number = int(part.url.rpartition("/")[2])
        repository.pull_request_head(route.remote, number)

    base = part.base or f"{part.commit}^"
    pull = queue.ledger.pulls.get(part.pull)
    if pull and pull.state == "open" and pull.kind == "single":
        # The target may have been merged into it since.
        target = repository.last_known_tip(route) or base
        base = repository.git("merge-base", part.commit, target)
    return Span(repository.git("rev-parse", base), part.commit)


def _landed(project: Project, queue: Queue, task: Task) -> Span | None:
    """Return the commits around what a completed task landed, or None if it landed nothing."""
    if not task.commit:
        return None
    assert task.completion is not None

    git = project.repository.git
    if not git.commit_of(task.commit):  # It landed from another machine, so fetch it.
        project.repository.tip(project.destination)

    recorded_base = _base_of_merge(queue, task.commit) or task.completion.base
    base = git.commit_of(recorded_base or f"{task.commit}^")
    if base is None or not git.commit_of(task.commit):
        raise QueueError("no_commit", f"This clone does not have {task.commit}.", "git fetch")
    return Span(base, task.commit)


def _base_of_merge(queue: Queue, commit: str) -> str | None:
    """Return where the target stood before this commit landed, if the queue still records that."""
    for landing in requests.merged(queue):
        merge = landing.outcome
        if isinstance(merge, Merged) and merge.commit == commit and merge.base:
            return merge.base
    return None


def patch(project: Project, base: str, head: str, limit: int) -> str:
    """Return the diff between two commits, with its summary, cut to `limit` characters."""
    git = project.repository.git
    raw = git.must("diff", *_PLAIN_DIFF, "--stat", "--patch", base, head, "--").raw
    text = raw[: _MAX_BYTES_PER_CHARACTER * limit].decode(errors="replace")
    return clipped(printable(text), limit)


def of_commit(git: Git, commit: str, paths: Sequence[str], limit: int) -> str:
    """Return about `limit` characters of a commit's changes to these files, in a compact form."""
    flags = ("-r", "--patch", "--no-commit-id", "--unified=1", *_PLAIN_DIFF)
    raw = git.must("diff-tree", *flags, commit, "--", *(f":(literal){path}" for path in paths)).raw
    text = printable(raw[: _MAX_BYTES_PER_CHARACTER * limit].decode(errors="replace"))
    return re.sub(r"(?m)^(diff --git|index|---) .*\n", "", text)


def of_task(project: Project, task_id: int, limit: int) -> str:
    """Return the diff of the task's work, or an empty string if it has none."""
    queue = project.store.read()
    span = span_of(project, queue, queue.get(task_id))
    if span is None:
        return ""
    return patch(project, span.base, span.head, limit)


def size(git: Git, span: Span, lists: Sequence[str]) -> dict[str, int]:
    """Count the files and lines that a change touches, leaving out the ticks in the task lists."""
    exclusions = [f":(exclude,literal){name}" for name in lists]
    summary = git("diff-tree", "-r", "--shortstat", *span, "--", ".", *exclusions)
    found = re.findall(r"(\d+) (file|insertion|deletion)", summary)
    counts = {word: int(number) for number, word in found}
    return {
        "files": counts.get("file", 0),
        "added": counts.get("insertion", 0),
        "removed": counts.get("deletion", 0),
    }


def files_of(git: Git, span: Span) -> list[Json]:
    """Return each changed file with its added and removed lines. A binary file has no counts."""
    found: list[Json] = []
    for entry in git.paths("diff-tree", "-r", "--no-renames", "--numstat", *span):
        added, removed, path = entry.split("\t", 2)
        if added == "-":
            found.append({"path": readable(path), "added": None, "removed": None})
        else:
            found.append({"path": readable(path), "added": int(added), "removed": int(removed)})
    return found


def of_file(git: Git, span: Span, path: str, limit: int) -> Json:
    """Return the first `limit` bytes of one file's patch, and whether there was more."""
    flags = ("-r", "--patch", "--no-renames", *_PLAIN_DIFF)
    raw = git.must("diff-tree", *flags, *span, "--", f":(literal){path}").raw
    return {"text": printable(raw[:limit].decode(errors="replace")), "is_cut": len(raw) > limit}
