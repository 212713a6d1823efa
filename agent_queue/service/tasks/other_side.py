"""Tells the agent of a repair whose work it has conflicted or clashed with."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.tasks import closing
from agent_queue.core.text import both_ends, clipped, listing, one_line, quoted
from agent_queue.git import objects
from agent_queue.git.candidate import DRAFT_MERGE
from agent_queue.git.command import Git
from agent_queue.service.tasks import diffs

MAX_DIFFS = 1700
MAX_DESCRIPTIONS = 600
_SHOWN = 2
_LATEST_COMMITS = 100


class _Landed(NamedTuple):
    commit: str
    files: list[str]


def describe(git: Git, queue: Queue, task: Task, base: str, marked: Sequence[str]) -> str:
    """Return the title, result and diff of what landed in the way of the task's earlier work.

    That work is now on `base`, with conflicts in the `marked` files.
    """
    failure = task.failure
    contested = set(marked) | set(failure.files if failure else ())
    is_clash = failure is not None and failure.kind == "clash"
    draft = objects.read_commit(git, base)
    if task.work.takes_in_target and draft.message.strip() == DRAFT_MERGE:
        # A pull request's repair starts from a merge of its head with the target.
        began, base = draft.parents[0], draft.parents[-1]
        contested |= set(git.paths("diff", "--name-only", "--no-renames", f"{base}...{began}"))
    elif task.work.base and (contested or is_clash):
        # The gate compares with where the work first began, and the train with its last base.
        was_at_gate = failure is not None and failure.kind == "gate_refused"
        began = (was_at_gate and task.work.first_base) or task.work.base
    else:
        return ""

    landed = _landed_between(git, began, base)
    if contested:
        landed = [each for each in landed if contested.intersection(each.files)]
    elif failure:
        # A clash has no files of its own, so go by those that the work or the failure names.
        files = {path for each in landed for path in each.files}
        contested = {path for path in files if path in task.work.files or path in failure.detail}
    landed.sort(key=lambda each: len(contested.intersection(each.files)), reverse=True)

    by_commit = {each.commit: each for each in queue.tasks.values() if each.completion}
    shown = landed[:_SHOWN]
    passages = [
        _passage(git, each, by_commit.get(each.commit), contested, len(shown)) for each in shown
    ]
    if others := landed[_SHOWN:]:
        passages.append(f"See also: git show {listing((each.commit[:10] for each in others), 6)}")
    return "\n\n".join(passages)


def _landed_between(git: Git, old: str, new: str) -> list[_Landed]:
    """Return the commits that `new` has and `old` lacks, newest first, each with its files."""
    flags = ("--no-merges", f"-{_LATEST_COMMITS}", "--ignore-missing")
    commits = git("rev-list", *flags, new, f"^{old}", "--").split()
    stdin = "".join(f"{commit}\n" for commit in commits).encode()
    names = git("diff-tree", "--stdin", "-r", "-z", "--name-only", stdin=stdin).split("\0")

    landed: list[_Landed] = []
    for name in filter(None, names):
        if name in commits:
            landed.append(_Landed(name, []))
        else:
            landed[-1].files.append(name)
    return landed


def _passage(
    git: Git, landed: _Landed, task: Task | None, contested: Collection[str], shares: int
) -> str:
    """Return who made a commit and why, with its diff of the contested files."""
    subject, _, description = objects.read_commit(git, landed.commit).message.partition("\n")
    name = f"A commit, {one_line(subject, 120)}"
    if task:
        name = f"Task {task.id}, {one_line(task.title, 120)}"
        description = closing.read(task.result).gist

    paths = [path for path in landed.files if path in contested] or landed.files
    diff = diffs.of_commit(git, landed.commit, paths[:20], MAX_DIFFS)
    texts = [both_ends(description, MAX_DESCRIPTIONS // shares), clipped(diff, MAX_DIFFS // shares)]
    said = quoted("\n".join(filter(None, texts)))
    return f"{name}. All of it: git show {landed.commit[:10]}\n{said}"
