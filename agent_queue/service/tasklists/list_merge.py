"""Merging two versions of a task list, whose ticks would conflict as lines."""

from collections.abc import Sequence

from agent_queue.core.conflicts import changelogs, entries
from agent_queue.core.errors import QueueError
from agent_queue.core.queue import Queue
from agent_queue.core.scheduling.file_overlap import covers
from agent_queue.core.tasks.paths import is_outside, normal_path
from agent_queue.git import objects
from agent_queue.git.three_way import Resolver
from agent_queue.git.worktree import Worktree
from agent_queue.service.project.context import Project
from agent_queue.system import files
from agent_queue.taskfile import marks


def task_lists(queue: Queue) -> list[str]:
    """The task files inside the repository."""
    names = {
        *queue.ledger.task_files,
        *(task.source.file for task in queue.active() if task.source),
    }
    return sorted(name for name in names if not is_outside(name))


def list_resolver(project: Project, queue: Queue, keep_their_ticks: bool = True) -> Resolver:
    def merge(path: str, base: str, ours: str, theirs: str) -> str | None:
        try:
            theirs = theirs if keep_their_ticks else marks.without_ticks(base, theirs)
            return marks.merge(base, ours, theirs, project.repository.merge_text)
        except (QueueError, UnicodeError):
            return None

    return Resolver(task_lists(queue), merge)


def work_resolver(project: Project, queue: Queue, keep_their_ticks: bool = True) -> Resolver:
    """For agents' work: it also keeps what both sides have added to a changelog, or to another shared file."""
    lists = list_resolver(project, queue, keep_their_ticks)
    shared = [normal_path(pattern) for pattern in project.settings.shared_files]

    def merge(path: str, base: str, ours: str, theirs: str) -> str | None:
        if path in lists.paths:
            return lists.merge(path, base, ours, theirs)
        size = entries.marker_size(base, ours, theirs)
        marked = project.repository.mark_conflicts(base, ours, theirs, size)
        return None if marked is None else entries.with_both(path, marked, size)

    return Resolver(
        lists.paths,
        merge,
        lambda path: changelogs.is_changelog(path) or any(covers(each, path) for each in shared),
    )


def drop_ticks(tree: Worktree, base: str, lists: Sequence[str]) -> None:
    """An agent's tick would report as done something that has not landed, and is no work in itself."""
    pathspecs = [f":(literal){name}" for name in lists]
    for name in (
        tree.git.paths("diff", "--name-only", "--diff-filter=M", base, "--", *pathspecs)
        if lists
        else ()
    ):
        old = objects.read_text(tree.git, name, f"{base}:{name}").content
        new = (tree.path / name).read_bytes().decode(errors="surrogateescape")
        files.edit_text(tree.path / name, new, marks.without_ticks(old, new))
