"""Builds the commit that a branch becomes on the target, with its boxes ticked."""

from collections.abc import Sequence
from typing import NamedTuple

from agent_queue.core.errors import QueueError
from agent_queue.core.forge import pulls
from agent_queue.core.landing import requests
from agent_queue.core.model.landing import Candidate, Landing, LandingRequest
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.tasks import completion
from agent_queue.core.text import listing
from agent_queue.git import objects
from agent_queue.git.candidate import DRAFT_MERGE, Builder, Conflict, finished_merge
from agent_queue.git.command import Git
from agent_queue.git.objects import Entry
from agent_queue.service.gate import concurrent_work
from agent_queue.service.merging.resolving import work_resolver
from agent_queue.service.project.context import Project
from agent_queue.service.tasklists import ticks
from agent_queue.service.tasklists.list_merge import task_lists
from agent_queue.taskfile import marks


class Stacked(NamedTuple):
    landing: Landing
    candidate: Candidate


def build(
    project: Project,
    queue: Queue,
    builder: Builder,
    tip: str,
    landing: Landing,
    below: Sequence[Stacked],
) -> Candidate:
    """Return what the branch becomes on `tip`, which holds those `below` it, or raise Conflict."""
    git = builder.git
    request = landing.request
    if request.takes_in_target:
        merged = _take_in_target(project, queue, builder, tip, request)
        if merged:
            if request.is_update and merged != tip:  # The gate judges an agent's own merge.
                _refuse_clash(git, queue, git("rev-parse", f"{merged}^2"), tip, merged)
            return Candidate(tip, merged)

    since = _own_commits_begin(queue, git, tip, request, below)
    if since == request.head:
        return Candidate(tip, tip)
    resolver = work_resolver(project, queue, request.route, keep_their_ticks=request.task is None)
    commit = builder.replay(tip, request.head, since, request.branch, request.rebase, resolver)
    if links := objects.stray_links(git, tip, commit):
        message = f"{listing(links)} would land as a link to a repository that nobody else has."
        raise QueueError("nested_work", message, "add its files, or make it a submodule")
    _refuse_clash(git, queue, tip, request.head, commit)
    if request.task is None or commit == tip:
        return Candidate(tip, commit)

    done = _tasks_to_tick(queue, request, request.task, below)
    commit, ticked = _with_ticks(queue, builder, tip, commit, done)
    return Candidate(tip, commit, tuple(ticked))


def _refuse_clash(git: Git, queue: Queue, tip: str, head: str, merged: str) -> None:
    """Raise Conflict if the branch and the tip have merged into two definitions of one name."""
    if found := concurrent_work.clashes(git, queue, tip, head, merged):
        text = "\n".join(f"{each.text}." for each in found)
        raise Conflict(tuple(each.path for each in found), text)


def _tasks_to_tick(
    queue: Queue, request: LandingRequest, task_id: int, below: Sequence[Stacked]
) -> Sequence[Task]:
    """Return the tasks that this one's landing completes, once those below it have landed."""
    pull = pulls.of_request(queue, request)
    if pull is not None and pull.kind != "list":
        return []  # In a pull request of its own, its tick could conflict with a neighbour's.
    landing_first = [each.landing.request.task for each in below if each.landing.request.task]
    landing_first += [task.id for task in queue.tasks.values() if task.is_on_list_branch]
    return completion.completed_by(queue, task_id, landing_first)


def _take_in_target(
    project: Project, queue: Queue, builder: Builder, tip: str, request: LandingRequest
) -> str | None:
    """Return a commit that merges the target into a pull request's branch, which is at `tip`.

    Return None if the work does not stand on a merge after all, as when its pull request has ended.
    """
    git = builder.git
    target = request.route.target
    resolver = work_resolver(project, queue, request.route)
    if request.is_update:
        return builder.take_in(tip, project.repository.tip(request.route), target, resolver)

    if not request.since:
        return None
    draft = objects.read_commit(git, request.since)
    if draft.message.strip() != DRAFT_MERGE:
        return None
    finished = finished_merge(git, draft, request.head)
    return builder.take_in(tip, draft.parents[-1], target, resolver, finished)


def _own_commits_begin(
    queue: Queue, git: Git, tip: str, request: LandingRequest, below: Sequence[Stacked]
) -> str:
    """Return the commit after which the branch's own, unlanded commits begin.

    That is where the request says. It is later if a part of the branch has landed under other ids,
    as in a branch that was built on it.
    """
    since = tip
    if request.since and git.commit_of(request.since):
        since = request.since
    own_commits = _commits_of(git, request.head, [tip, since])
    if not own_commits:
        if git.contains(tip, request.head):
            return request.head
        message = (
            f"{request.branch} holds only commits that were removed from {request.route.target}."
        )
        raise QueueError(
            "removed_work", message, f"if they are wanted: git rebase --force-rebase {tip[:12]}"
        )

    # Each of these requests has been replayed, and is paired with the commit that it became.
    pushed = requests.pushed_as(queue).values()
    copies = [(landing.request, landing.commit or "") for landing in pushed]
    copies += [(landing.request, candidate.commit) for landing, candidate in below]
    other_heads = [other.head for other, _ in copies]
    unshared = set(_commits_of(git, request.head, [tip, since, *other_heads]))
    for commit in own_commits:
        if commit in unshared:
            continue
        for other, copy in reversed(copies):
            if _brought(git, other, commit) and git.contains(tip, copy):
                return commit
    return since


def _commits_of(git: Git, head: str, without: Sequence[str]) -> list[str]:
    """Return the commits of `head` that none of `without` holds, newest first.

    A missing commit is ignored, since those of another clone's requests may not be here.
    """
    stdin = "".join(f"^{commit}\n" for commit in without).encode()
    return git("rev-list", "--topo-order", head, "--ignore-missing", "--stdin", stdin=stdin).split()


def _brought(git: Git, request: LandingRequest, commit: str) -> bool:
    """Return whether the commit is one of the request's own."""
    if not git.contains(request.head, commit):
        return False
    return not (request.since and git.contains(request.since, commit))


def _with_ticks(
    queue: Queue, builder: Builder, tip: str, commit: str, done: Sequence[Task]
) -> tuple[str, list[int]]:
    """Return the commit with our ticks and not the agent's, and the tasks whose boxes we found."""
    git = builder.git
    lists = task_lists(queue)
    by_file = ticks.by_file(done)
    on_target = objects.entries(git, tip, lists)

    changes = {}
    ticked = []
    for name, entry in objects.entries(git, commit, lists).items():
        was_edited = name in on_target and on_target[name] != entry
        if not entry.is_file or not (was_edited or name in by_file):
            continue
        text = objects.read_text(git, name, entry.blob)
        content = text.content
        if was_edited:
            old = objects.read_text(git, name, on_target[name].blob)
            content = marks.without_ticks(old.content, content)
        if name in by_file:
            content, found = ticks.tick_text(queue, content, name, by_file[name])
            ticked += found
        if content != text.content:
            blob = objects.write_text(git, name, text._replace(content=content))
            changes[name] = Entry(entry.mode, blob)

    if changes:
        commit = builder.amend(commit, changes)
    return commit, ticked
