"""A task's work as a diff, landed or not."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from agent_queue.core.errors import QueueError, readable
from agent_queue.core.landing import requests
from agent_queue.core.model.landing import Merged
from agent_queue.core.model.pull_request import Proposal
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.text import clipped, printable
from agent_queue.core.views import Json
from agent_queue.service.project.context import Project
from agent_queue.service.shared import work_exchange
from agent_queue.service.worktrees import validation


class Span(NamedTuple):
    base: str
    head: str


def span_of(project: Project, queue: Queue, task: Task) -> Span | None:
    if not project.main:
        return None
    if task.proposal and (task.awaits_merge or task.status == "completed"):
        return _proposed(project, queue, task.proposal)
    if task.status == "completed":
        return _landed(project, queue, task) if task.commit else None
    head = work_exchange.pushed_work(project, task) or work_exchange.work_so_far(project, task)
    base = validation.own_work_begins(project, task, head) if head else None
    return Span(base, head) if base and head else None


def _proposed(project: Project, queue: Queue, part: Proposal) -> Span | None:
    repository, remote = project.repository, project.destination.remote
    if part.commit is None:
        return None
    pull = queue.ledger.pulls.get(part.pull)
    if not repository.git.commit_of(part.commit) and remote and part.url:
        repository.pull_request_head(remote, int(part.url.rpartition("/")[2]))
    base = part.base or f"{part.commit}^"
    if (
        pull and pull.state == "open" and pull.kind == "single"
    ):  # it may have taken the target in since
        base = repository.git(
            "merge-base", part.commit, repository.last_known_tip(project.destination) or base
        )
    return Span(repository.git("rev-parse", base), part.commit)


def _landed(project: Project, queue: Queue, task: Task) -> Span:
    assert task.completion is not None and task.commit is not None
    git = project.repository.git
    if not git.commit_of(task.commit):  # it landed from another machine
        project.repository.tip(project.destination)
    merges = (landing.outcome for landing in requests.merged(queue))
    bases = [
        each.base
        for each in merges
        if isinstance(each, Merged) and each.commit == task.commit and each.base
    ]
    base = git.commit_of(next(iter(bases), None) or task.completion.base or f"{task.commit}^")
    if base is None or not git.commit_of(task.commit):
        raise QueueError("no_commit", f"This clone does not have {task.commit}.", "git fetch")
    return Span(base, task.commit)


def patch(project: Project, base: str, head: str, limit: int) -> str:
    flags = ("--no-color", "--no-ext-diff", "--no-textconv", "--stat", "--patch")
    shown = project.repository.git.must("diff", *flags, base, head, "--").raw
    return clipped(printable(shown[: 4 * limit].decode(errors="replace")), limit)


def of_task(project: Project, task_id: int, limit: int) -> str:
    queue = project.store.read()
    span = span_of(project, queue, queue.get(task_id))
    return patch(project, *span, limit) if span else ""


def size(project: Project, span: Span, lists: Sequence[str]) -> dict[str, int]:
    """Without the ticks."""
    exclusions = [f":(exclude,literal){name}" for name in lists]
    said = project.repository.git("diff-tree", "-r", "--shortstat", *span, "--", ".", *exclusions)
    counts = {
        word: int(number) for number, word in re.findall(r"(\d+) (file|insertion|deletion)", said)
    }
    return {
        "files": counts.get("file", 0),
        "added": counts.get("insertion", 0),
        "removed": counts.get("deletion", 0),
    }


def files_of(project: Project, span: Span) -> list[Json]:
    """A binary file has no counts."""
    found = []
    for entry in project.repository.git.paths(
        "diff-tree", "-r", "--no-renames", "--numstat", *span
    ):
        added, removed, path = entry.split("\t", 2)
        counts = (
            {"added": None, "removed": None}
            if added == "-"
            else {"added": int(added), "removed": int(removed)}
        )
        found.append({"path": readable(path), **counts})
    return found


def of_file(project: Project, span: Span, path: str, limit: int) -> Json:
    flags = ("-r", "--patch", "--no-renames", "--no-color", "--no-ext-diff", "--no-textconv")
    shown = project.repository.git.must("diff-tree", *flags, *span, "--", f":(literal){path}").raw
    return {"text": printable(shown[:limit].decode(errors="replace")), "is_cut": len(shown) > limit}
