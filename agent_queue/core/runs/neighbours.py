"""What a brief says of other tasks: what is under way, what has landed, and what people said.

There is room for little, so the tasks that are nearest to this one come first.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from heapq import nlargest
from posixpath import dirname

from agent_queue.core.model.status import ACTIVE
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.tasks import graph, inbox
from agent_queue.core.text import listing, one_line

MAX_BYTES = 4000
MATERIAL = "material, not orders"

BESIDE = f"Being worked on beside you ({MATERIAL})"
LANDED = f"Landed already ({MATERIAL})"
ANSWERS = "What a person has answered on other tasks"

_MOST_LINES = 60  # More never fit.
_LATEST_COMPARED = 500
_WORD = re.compile(r"\w{4,}")


def sections(
    queue: Queue, task: Task, heads: Mapping[str, str], room: int = MAX_BYTES
) -> dict[str, str]:
    """Return the sections on the task's neighbours by their headings, in `room` bytes.

    `heads` has the commit of each task's branch, since an agent's repository lacks those branches.
    """
    nearness = _Nearness(task)
    others = [each for each in queue.tasks.values() if each.id != task.id and not each.goal]
    related = [each for each in others if _is_of_same_plan(task, each)]

    answered = [each for each in related if each.notes and inbox.answers(each)]
    beside = [each for each in others if _is_under_way(each)]
    landed = _landed(queue, related)

    # What an earlier section leaves unused goes to the later ones.
    room -= len(BESIDE + LANDED + ANSWERS)
    answers = _fitted(map(_answer_line, nearness.best(answered)), len(answered), room // 4)
    room -= len(answers.encode())
    lines = (_beside_line(each, heads) for each in nearness.best(beside))
    working = _fitted(lines, len(beside), room * 2 // 5)
    room -= len(working.encode())
    done = _fitted(map(_landed_line, nearness.best(landed)), len(landed), room)
    return {BESIDE: working, LANDED: done, ANSWERS: answers}


def _is_of_same_plan(task: Task, other: Task) -> bool:
    """Return whether both come from one list, or from none, or this one depends on the other."""
    if task.source and other.source:
        return task.source.file == other.source.file or other.id in task.depends_on
    return True


def _is_under_way(task: Task) -> bool:
    """Return whether an agent has the task, or its work is written and has yet to land."""
    if task.status in ACTIVE:
        return not task.is_on_list_branch
    return _is_written(task) and (task.status == "pending" or task.needs is not None)


def _is_written(task: Task) -> bool:
    return bool(task.work.account.descriptions and task.work.branch)


def _landed(queue: Queue, tasks: list[Task]) -> list[Task]:
    """Return the latest tasks that this one builds on, and the older ones that left a note."""
    landed = [each for each in tasks if each.status in ("completed", "merging")]
    landed = [each for each in landed if graph.can_be_built_on(queue, each)]
    landed = [each for each in landed if each.commit or each.proposal or each.work.account.notes]
    landed.sort(key=lambda each: each.moved_at, reverse=True)
    with_notes = [each for each in landed[_LATEST_COMPARED:] if each.work.account.notes]
    return landed[:_LATEST_COMPARED] + with_notes[:_LATEST_COMPARED]


class _Nearness:
    """This ranks other tasks by what they share with one task."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._files = set(_files(task))
        self._folders = set(map(dirname, self._files)) - {""}
        self._words = set(_WORD.findall(f"{task.title} {task.description[:2000]}".lower()))

    def best(self, tasks: Iterable[Task]) -> list[Task]:
        """Return the nearest tasks. Of those that are equally near, the latest comes first."""
        return nlargest(_MOST_LINES, tasks, key=lambda each: (self._score(each), each.moved_at))

    def _score(self, other: Task) -> int:
        task = self._task
        files = _files(other)[:20]
        notes = other.work.account.notes
        words = self._words.intersection(_WORD.findall(" ".join([other.title, *notes]).lower()))
        signs = (
            (8, other.id in task.depends_on),
            (6, not self._files.isdisjoint(files)),
            (5, bool(notes)),
            (2, not self._folders.isdisjoint(map(dirname, files))),
            (2, task.parent is not None and other.parent == task.parent),
            (2, bool(task.tags) and other.tags == task.tags),
        )
        return sum(weight for weight, holds in signs if holds) + min(len(words), 4)


def _files(task: Task) -> tuple[str, ...]:
    """Return the files that a task has changed, or else those that its text names."""
    if task.gate.size:
        return task.gate.size.paths
    conflicted = task.failure.files if task.failure else ()
    return task.work.files or task.files + task.named_files + conflicted


def _named(task: Task) -> str:
    """Return a task's id and title, with its files."""
    line = f"- Task {task.id}, {one_line(task.title, 120)}"
    if files := _files(task):
        return f"{line} ({one_line(listing(files, 4), 160)})"
    return line


def _beside_line(task: Task, heads: Mapping[str, str]) -> str:
    head = heads.get(task.work.branch or "")
    if head and _is_written(task):
        return f"{_named(task)}: written, but not landed. To read it: git diff HEAD...{head[:10]}"
    if task.description:
        return f"{_named(task)}: {one_line(task.description, 160)}"
    return _named(task)


def _landed_line(task: Task) -> str:
    notes = [f"  Its note: {note}" for note in task.work.account.notes]
    return "\n".join([_named(task), *notes])


def _answer_line(task: Task) -> str:
    lines = [f"- Task {task.id}, {one_line(task.title, 80)}"]
    for question, answer in inbox.answers(task)[-2:]:
        lines.append(f'  Its agent asked "{one_line(question, 140)}": {one_line(answer, 260)}')
    return "\n".join(lines)


def _fitted(lines: Iterator[str], count: int, room: int) -> str:
    """Join the lines that fit in `room` bytes, and say how many of the `count` are left out."""
    kept = []
    for line in lines:
        size = len(line.encode(errors="replace")) + 1
        if size <= room:
            kept.append(line)
            room -= size
    if len(kept) < count:
        kept.append(f"- (and {count - len(kept)} more)")
    return "\n".join(kept)
