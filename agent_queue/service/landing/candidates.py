"""Stacking a batch of branches on the target, each with its boxes ticked."""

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
from agent_queue.git.candidate import DRAFT_MERGE, Builder, finished_merge
from agent_queue.git.command import Git
from agent_queue.git.objects import Entry
from agent_queue.service.project.context import Project
from agent_queue.service.tasklists import ticks
from agent_queue.service.tasklists.list_merge import task_lists, work_resolver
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
    """What the branch becomes on `tip`. Raises Conflict."""
    git, request = builder.git, landing.request
    if request.takes_in_target and (
        merged := _take_in_target(project, queue, builder, tip, request)
    ):
        return Candidate(tip, merged)
    since = _own_commits_begin(queue, git, tip, request, below)
    if since == request.head:
        return Candidate(tip, tip)
    resolver = work_resolver(project, queue, keep_their_ticks=request.task is None)
    commit = builder.replay(tip, request.head, since, request.branch, request.rebase, resolver)
    if links := objects.stray_links(git, tip, commit):
        message = f"{listing(links)} would land as a link to a repository that nobody else has."
        raise QueueError("nested_work", message, "add its files, or make it a submodule")
    if request.task is None or commit == tip:
        return Candidate(tip, commit)
    landing_first = [each.landing.request.task for each in below if each.landing.request.task]
    landing_first += [task.id for task in queue.tasks.values() if task.is_on_list_branch]
    pull = pulls.of_request(queue, request)
    is_alone = (
        pull is not None and pull.kind != "list"
    )  # its tick could conflict with a neighbour's
    done = [] if is_alone else completion.completed_by(queue, request.task, landing_first)
    commit, ticked = _with_ticks(queue, builder, tip, commit, done)
    return Candidate(tip, commit, tuple(ticked))


def _take_in_target(
    project: Project, queue: Queue, builder: Builder, tip: str, request: LandingRequest
) -> str | None:
    """None if the work does not stand on a merge after all, as when its pull request has ended."""
    git, target = builder.git, request.route.target
    resolver = work_resolver(project, queue)
    if request.is_update:
        return builder.take_in(tip, project.repository.tip(request.route), target, resolver)
    draft = objects.read_commit(git, request.since) if request.since else None
    if draft is None or draft.message.strip() != DRAFT_MERGE:
        return None
    return builder.take_in(
        tip, draft.parents[-1], target, resolver, finished_merge(git, draft, request.head)
    )


def _own_commits_begin(
    queue: Queue, git: Git, tip: str, request: LandingRequest, below: Sequence[Stacked]
) -> str:
    """Where the request says, or later if a part of the branch has landed under other ids, as in one built on it."""
    since = request.since if request.since and git.commit_of(request.since) else tip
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
    copies = [
        (landing.request, landing.commit or "") for landing in requests.pushed_as(queue).values()
    ]
    copies += [(landing.request, candidate.commit) for landing, candidate in below]
    unshared = set(
        _commits_of(git, request.head, [tip, since, *(other.head for other, _ in copies)])
    )
    for commit in (commit for commit in own_commits if commit not in unshared):
        if any(
            _brought(git, other, commit) and git.contains(tip, copy)
            for other, copy in reversed(copies)
        ):
            return commit
    return since


def _commits_of(git: Git, head: str, without: Sequence[str]) -> list[str]:
    """Newest first. Those of another clone's requests may not be here."""
    stdin = "".join(f"^{commit}\n" for commit in without).encode()
    return git("rev-list", "--topo-order", head, "--ignore-missing", "--stdin", stdin=stdin).split()


def _brought(git: Git, request: LandingRequest, commit: str) -> bool:
    return git.contains(request.head, commit) and not (
        request.since and git.contains(request.since, commit)
    )


def _with_ticks(
    queue: Queue, builder: Builder, tip: str, commit: str, done: Sequence[Task]
) -> tuple[str, list[int]]:
    """The commit with our ticks and none of the agent's, and the tasks whose boxes were found."""
    git, lists, by_file = builder.git, task_lists(queue), ticks.by_file(done)
    on_target = objects.entries(git, tip, lists)
    changes, ticked = {}, []
    for name, entry in objects.entries(git, commit, lists).items():
        was_edited = name in on_target and on_target[name] != entry
        if not entry.is_file or not (was_edited or name in by_file):
            continue
        text = objects.read_text(git, name, entry.blob)
        content = text.content
        if was_edited:
            content = marks.without_ticks(
                objects.read_text(git, name, on_target[name].blob).content, content
            )
        if name in by_file:
            content, found = ticks.tick_text(queue, content, name, by_file[name])
            ticked += found
        if content != text.content:
            changes[name] = Entry(
                entry.mode, objects.write_text(git, name, text._replace(content=content))
            )
    return builder.amend(commit, changes) if changes else commit, ticked
