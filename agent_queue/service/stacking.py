"""Stacking a batch of branches on the target, each with its boxes ticked."""

from collections.abc import Sequence

from msgspec.structs import replace

from agent_queue.core import landings
from agent_queue.core.errors import QueueError
from agent_queue.core.model import Landing
from agent_queue.core.queue import Queue
from agent_queue.git import candidate
from agent_queue.git.worktree import Worktree
from agent_queue.service import ticks
from agent_queue.service.project import Project
from agent_queue.system import files
from agent_queue.taskfile import marks, outline


def task_lists(queue: Queue) -> list[str]:
    """The task files inside the repository."""
    names = {*queue.ledger.task_files, *(task.source.file for task in queue.active() if task.source)}
    return sorted(name for name in names if not name.startswith("/"))


def list_merger(project: Project, keep_their_ticks: bool = True) -> candidate.Resolver:
    def merge(path: str, base: str, ours: str, theirs: str) -> str | None:
        try:
            theirs = theirs if keep_their_ticks else marks.without_ticks(base, theirs)
            return marks.merge(base, ours, theirs, project.repository.merge_text)
        except (QueueError, UnicodeError):
            return None

    return merge


def build(
    project: Project, queue: Queue, tree: Worktree, tip: str, landing: Landing, below: Sequence[Landing]
) -> Landing:
    """The landing with the commit that it becomes on `tip`. Raises Conflict."""
    git = tree.git
    own_commits = git("rev-list", "--topo-order", f"{tip}..{landing.head}").split()
    if not own_commits:
        return replace(landing, base=tip, commit=tip, ticked=())
    pushed = landings.pushed_as(queue) | {each.head: each for each in below}
    landed_before = (each for each in own_commits if each in pushed and git.contains(tip, str(pushed[each].commit)))
    since = next(landed_before, tip)
    lists = task_lists(queue)
    merge = list_merger(project, keep_their_ticks=landing.task is None)
    commit = candidate.replay(tree, tip, landing.head, since, landing.branch, landing.rebase, lists, merge)
    ticked: list[int] = []
    if landing.task and commit != tip and lists:
        tracked = git.paths("ls-files", "--stage", "--", *(f":(literal){name}" for name in lists))
        regular = [entry.split("\t", 1)[1] for entry in tracked if entry.startswith("100")]
        before = {name: (tree.path / name).read_bytes() for name in regular}
        drop_ticks(tree, tip, regular)
        done = landings.completed_by(queue, landing.task, [each.task for each in below if each.task])
        for name, tasks in ticks.by_file(done).items():
            if name in before:
                ticked += ticks.tick_file(queue, tree.path / name, name, tasks)
        if changed := [name for name in before if (tree.path / name).read_bytes() != before[name]]:
            commit = candidate.amend(tree, changed)
    return replace(landing, base=tip, commit=commit, ticked=tuple(ticked))


def drop_ticks(tree: Worktree, base: str, lists: Sequence[str]) -> None:
    """An agent's tick would report as done something that has not landed, and is no work in itself."""
    pathspecs = [f":(literal){name}" for name in lists]
    for name in tree.git.paths("diff", "--name-only", "--diff-filter=M", base, "--", *pathspecs) if lists else ():
        old = tree.git.must("cat-file", "--filters", f"{base}:{name}").raw.decode(errors="replace")
        new = files.read_text(tree.path / name, outline.MAX_BYTES)
        files.edit_text(tree.path / name, new, marks.without_ticks(old, new))
