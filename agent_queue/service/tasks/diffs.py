"""A task's work as a diff, landed or not."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from agent_queue.core.errors import QueueError, readable
from agent_queue.core.model.landing import Route
from agent_queue.core.model.pull_request import Proposal
from agent_queue.core.model.task import Landed, Task
from agent_queue.core.queue import Queue
from agent_queue.core.tasks import undoing
from agent_queue.core.text import clipped, printable
from agent_queue.core.views import Json
from agent_queue.git import changes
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
    if task.proposal and task.awaits_merge:
        return _proposed(project.repository, project.destination, queue, task.proposal)
    if task.status == "completed":
        landed = undoing.all_landed(queue, task)
        return span_of_landed(project, task, landed[-1]) if landed else None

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


def span_of_landed(project: Project, task: Task, landed: Landed) -> Span:
    """Return the commits around one change that a task has landed, and fetch them if need be."""
    repository = project.repository
    git = repository.git
    route = project.destination
    if not git.commit_of(landed.commit):  # It landed from another machine.
        repository.tip(route)
    url = task.proposal.url if task.proposal else None
    if not git.commit_of(landed.head) and route.remote and url:
        repository.pull_request_head(route.remote, int(url.rpartition("/")[2]))

    base = git.commit_of(landed.base or f"{landed.head}^")
    if base is None or not git.commit_of(landed.head):
        raise QueueError("no_commit", f"This clone does not have {landed.head}.", "git fetch")
    return Span(base, landed.head)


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
    task = queue.get(task_id)
    spans = [span_of_landed(project, task, each) for each in task.landed_before]
    spans += filter(None, [span_of(project, queue, task)])
    return "\n".join(patch(project, *span, limit) for span in dict.fromkeys(spans))


def files_of(git: Git, span: Span) -> list[Json]:
    """Return each changed file with its added and removed lines. A binary file has no counts."""
    found: list[Json] = []
    for count in changes.line_counts(git, "diff-tree", "-r", "--find-renames", *span):
        file: Json = {"path": readable(count.path), "added": count.added, "removed": count.removed}
        if count.renamed_from:
            file["renamed_from"] = readable(count.renamed_from)
        found.append(file)
    return found


def of_file(git: Git, span: Span, path: str, limit: int) -> Json:
    """Return the first `limit` bytes of one file's patch, and whether there was more."""
    # Git sees a rename only if it is given both names.
    names = [f":(literal){name}" for name in (*_former_names(git, span, path), path)]
    flags = ("-r", "--patch", "--find-renames", *_PLAIN_DIFF)
    raw = git.must("diff-tree", *flags, *span, "--", *names).raw
    return {"text": printable(raw[:limit].decode(errors="replace")), "is_cut": len(raw) > limit}


def _former_names(git: Git, span: Span, path: str) -> list[str]:
    """Return the name that the file had before the change, if the change renames it."""
    flags = ("-r", "--find-renames", "--diff-filter=R", "--name-status")
    entries = git.paths("diff-tree", *flags, *span)
    return [old for old, new in zip(entries[1::3], entries[2::3], strict=True) if new == path]
