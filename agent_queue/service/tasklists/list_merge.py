"""Merging two versions of a task list, whose ticks would conflict as lines."""

from collections.abc import Sequence

from agent_queue.core.errors import QueueError
from agent_queue.core.queue import Queue
from agent_queue.core.tasks.paths import is_outside
from agent_queue.git import objects
from agent_queue.git.repository import Repository
from agent_queue.git.three_way import Resolver
from agent_queue.git.worktree import Worktree
from agent_queue.system import files
from agent_queue.taskfile import marks


def task_lists(queue: Queue) -> list[str]:
    """Return the names of the task files that are inside the repository."""
    names = set(queue.ledger.task_files)
    names.update(task.source.file for task in queue.active() if task.source)
    return sorted(name for name in names if not is_outside(name))


def list_resolver(repository: Repository, queue: Queue, keep_their_ticks: bool = True) -> Resolver:
    """Return a conflict resolver for the task lists, which merges their ticks box by box."""

    def merge(path: str, base: str, ours: str, theirs: str) -> str | None:
        try:
            if not keep_their_ticks:
                theirs = marks.without_ticks(base, theirs)
            return marks.merge(base, ours, theirs, repository.merge_text)
        except (QueueError, UnicodeError):
            return None

    return Resolver(task_lists(queue), merge)


def drop_ticks(tree: Worktree, base: str, lists: Sequence[str]) -> None:
    """Take out the ticks that an agent has made in these lists since `base`.

    Such a tick would report as done something that has not landed, and is no work in itself.
    """
    if not lists:
        return

    pathspecs = [f":(literal){name}" for name in lists]
    for name in tree.git.paths("diff", "--name-only", "--diff-filter=M", base, "--", *pathspecs):
        old = objects.read_text(tree.git, name, f"{base}:{name}").content
        new = (tree.path / name).read_bytes().decode(errors="surrogateescape")
        files.edit_text(tree.path / name, new, marks.without_ticks(old, new))
