"""Stacking a batch of branches on the target, each with its boxes ticked."""

from collections.abc import Sequence

from msgspec.structs import replace

from agent_queue.core.errors import QueueError
from agent_queue.core.landing import requests
from agent_queue.core.model import Landing, Task
from agent_queue.core.queue import Queue
from agent_queue.core.text import listing
from agent_queue.git import objects
from agent_queue.git.candidate import Builder
from agent_queue.git.objects import Entry
from agent_queue.service.project.context import Project
from agent_queue.service.tasklists import ticks
from agent_queue.service.tasklists.list_merge import list_resolver, task_lists
from agent_queue.taskfile import marks


def build(
    project: Project, queue: Queue, builder: Builder, tip: str, landing: Landing, below: Sequence[Landing]
) -> Landing:
    """The landing with the commit that it becomes on `tip`. Raises Conflict."""
    git = builder.git
    begins = landing.since if landing.since and git.commit_of(landing.since) else tip
    own_commits = git("rev-list", "--topo-order", landing.head, f"^{tip}", f"^{begins}").split()
    if not own_commits and not git.contains(tip, landing.head):
        message = f"{landing.branch} holds only commits that were removed from {landing.route.target}."
        raise QueueError("removed_work", message, f"if they are wanted: git rebase --force-rebase {tip[:12]}")
    if not own_commits:
        return replace(landing, base=tip, commit=tip, ticked=())
    pushed = requests.pushed_as(queue) | {each.head: each for each in below}
    landed_before = (each for each in own_commits if each in pushed and git.contains(tip, str(pushed[each].commit)))
    since = next(landed_before, begins)
    resolver = list_resolver(project, queue, keep_their_ticks=landing.task is None)
    commit = builder.replay(tip, landing.head, since, landing.branch, landing.rebase, resolver)
    if links := objects.stray_links(git, tip, commit):
        message = f"{listing(links)} would land as a link to a repository that nobody else has."
        raise QueueError("nested_work", message, "add its files, or make it a submodule")
    ticked: list[int] = []
    if landing.task and commit != tip:
        done = requests.completed_by(queue, landing.task, [each.task for each in below if each.task])
        commit, ticked = _with_ticks(queue, builder, tip, commit, done)
    return replace(landing, base=tip, commit=commit, ticked=tuple(ticked))


def _with_ticks(queue: Queue, builder: Builder, tip: str, commit: str, done: Sequence[Task]) -> tuple[str, list[int]]:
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
            content = marks.without_ticks(objects.read_text(git, name, on_target[name].blob).content, content)
        if name in by_file:
            content, found = ticks.tick_text(queue, content, name, by_file[name])
            ticked += found
        if content != text.content:
            changes[name] = Entry(entry.mode, objects.write_text(git, name, text._replace(content=content)))
    return builder.amend(commit, changes) if changes else commit, ticked
