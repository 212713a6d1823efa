"""This module compares a change with the work that landed while it was being written."""

from collections.abc import Sequence
from itertools import takewhile

from agent_queue.core.commit_messages import TRAILER
from agent_queue.core.gate import contents, definitions, erasures
from agent_queue.core.gate.findings import Edit, Finding
from agent_queue.core.landing import requests
from agent_queue.core.model.landing import LandingRequest
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.text import listing, one_line
from agent_queue.git import changes, objects
from agent_queue.git.candidate import DRAFT_MERGE
from agent_queue.git.changes import Change
from agent_queue.git.command import Git
from agent_queue.git.objects import Entry
from agent_queue.service.project.context import Project

_MAX_FILES = 12  # Each costs git commands to find its author, and no more are shown.
_MAX_REFLOG = 200


def findings(
    project: Project, queue: Queue, task: Task | None, request: LandingRequest, since: str
) -> list[Finding]:
    """Return what the commits after `since` erase of newer work, or define a second time."""
    git = project.repository.git
    span = _landed_meanwhile(project, queue, task, request, since)
    if span is None:
        return []
    first, base = span
    landed = changes.between(git, first, base)
    own = changes.between(git, base, request.head)
    # A list that is not markdown has its ticks in words, which would count as its author's.
    lists = {path for path in queue.ledger.task_files if not path.endswith(".md")}
    shared = ({each.path for each in landed} & {each.path for each in own}) - lists
    if not shared:
        return []

    theirs, ours = edits_of(git, landed), edits_of(git, own)
    found = []
    erased = [*erasures.find(theirs, ours), *_lost_modes(landed, own)]
    guarded = shared - _reverted_meanwhile(git, task, span)
    erased = [each for each in erased if each.path in guarded]
    for erasure in erased[:_MAX_FILES]:
        lines = (*erasure.removed, *erasure.restored)
        author = _authors(git, queue, span, erasure.path, lines[:1] + lines[-1:])
        found.append(erasures.finding(erasure, author))

    at_first = {edit.path: edit.before or "" for edit in theirs}
    for path, before, after in ours:
        if path in shared and before and after:
            found += _defined_twice(git, queue, span, path, after, [before, at_first[path]])
    return [each._replace(text=project.redact(each.text)) for each in found]


def clashes(git: Git, queue: Queue, tip: str, head: str, merged: str) -> list[Finding]:
    """Return what `merged` defines twice, though neither `tip` nor the branch's `head` does."""
    if merged in (tip, head):
        return []
    shared = changes.merged_from_both(git, merged, tip, head)
    shared = [each for each in shared if definitions.can_read(each.path)]
    if not shared:
        return []

    own = objects.entries(git, head, [each.path for each in shared])
    own_edits = edits_of(git, [Change(each.path, None, own.get(each.path)) for each in shared])
    found = []
    for (path, before, after), edit in zip(edits_of(git, shared), own_edits, strict=True):
        sides = [before or "", edit.after or ""]
        found += _defined_twice(git, queue, (head, tip), path, after or "", sides)
    return found


def edits_of(git: Git, changed: Sequence[Change]) -> list[Edit]:
    """Return the texts of the changed files. One that is binary or large is known by its id."""
    sides = [side for _, old, new in changed for side in (old, new)]
    sizes = changes.sizes(git, changes.blobs_of(sides))
    texts = changes.texts(git, [blob for blob in sizes if sizes[blob] <= contents.MAX_BYTES])

    def text(entry: Entry | None) -> str | None:
        if entry is None:
            return None
        if entry.blob not in texts or "\0" in texts[entry.blob]:
            return erasures.OPAQUE + entry.blob
        return texts[entry.blob]

    return [Edit(path, text(old), text(new)) for path, old, new in changed]


def _reverted_meanwhile(git: Git, task: Task | None, span: tuple[str, str]) -> set[str]:
    """Return the files of the task's own revert, if that is in the span. It is to redo them."""
    revert = task.reverted_by if task else None
    if revert is None or revert not in git("rev-list", "..".join(span)).split():
        return set()
    return {each.path for each in changes.between(git, f"{revert}^", revert)}


def _lost_modes(landed: Sequence[Change], own: Sequence[Change]) -> list[erasures.Erasure]:
    """Return an erasure for each file whose mode the others changed, and that has its old one."""
    changed = {(path, old.mode, new.mode) for path, old, new in landed if old and new}
    return [
        erasures.Erasure(path, lost_mode=old.mode)
        for path, old, new in own
        if old and new and old.mode != new.mode and (path, new.mode, old.mode) in changed
    ]


def _defined_twice(
    git: Git, queue: Queue, span: tuple[str, str], path: str, merged: str, sides: Sequence[str]
) -> list[Finding]:
    names = definitions.doubled(path, merged, sides)
    if not names:
        return []
    words = [name[-1].strip('"') for name in names[:2]]
    return [definitions.finding(path, names, _authors(git, queue, span, path, words))]


def _landed_meanwhile(
    project: Project, queue: Queue, task: Task | None, request: LandingRequest, since: str
) -> tuple[str, str] | None:
    """Return the commit on which the work began and the one on which it stands, if they differ."""
    git = project.repository.git
    base = since
    if request.reverts:
        return None
    if task and task.work.takes_in_target:
        draft = objects.read_commit(git, since)
        if draft.message.strip() != DRAFT_MERGE:
            return None
        began: str | None = draft.parents[0]
        base = draft.parents[-1]
    elif task and task.work.first_base:
        began = task.work.first_base
    else:
        began = _first_commit(project, queue, request, since)
    if began is None or began == base:
        return None

    # The target may have been rewritten since, and another clone's commit may not be here.
    first = git.attempt("merge-base", began, base).out
    if not first or first == base:
        return None
    return first, base


def _first_commit(
    project: Project, queue: Queue, request: LandingRequest, since: str
) -> str | None:
    """Return the oldest unlanded commit in the reflog of a branch that we did not start."""
    git = project.repository.git
    ref = f"refs/heads/{request.branch}"
    listed = git.attempt("rev-list", "--walk-reflogs", f"-{_MAX_REFLOG}", ref, "--").out.split()
    earlier = requests.last_merge(queue, request.branch, project.clone)
    landed = earlier.request.head if earlier and earlier.commit else None
    heads = list(takewhile(lambda head: head != landed, listed))
    if not heads or heads[-1] == since:
        return None
    unlanded = set(git("rev-list", *heads, f"^{since}", "--").split())
    return next((head for head in reversed(heads) if head in unlanded), None)


def _authors(git: Git, queue: Queue, span: tuple[str, str], path: str, texts: Sequence[str]) -> str:
    """Name the tasks, or else the commits, that put these texts into the file or took them out."""
    layout = f"--format=%H%x00%an%x00%s%x00%(trailers:key={TRAILER},valueonly,separator=%x2C)"
    log = ("log", "-1", "--no-show-signature", "--no-textconv", "--no-follow", layout)
    where = ("..".join(span), "--", f":(literal){path}")
    rows = [git.attempt(*log, f"-S{text[:200]}", *where).out for text in dict.fromkeys(texts)]
    if not any(rows):
        rows = [git.attempt(*log, *where).out]
    names = [_author(queue, *row.split("\0")) for row in rows if row.count("\0") == 3]
    return listing(dict.fromkeys(names)) or "someone else"


def _author(queue: Queue, commit: str, person: str, subject: str, trailer: str) -> str:
    """Name the task that a commit belongs to, or else the commit and who made it."""
    task = next((task for task in queue.tasks.values() if task.commit == commit), None)
    if task is None and trailer.isdecimal():
        task = queue.find(int(trailer))
    if task:
        return f'task {task.id} ("{one_line(task.title, 80)}")'
    return f'{one_line(person, 40)}\'s commit {commit[:12]} ("{one_line(subject, 80)}")'
