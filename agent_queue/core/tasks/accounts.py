"""A task's account of its work. A repair adds to it, and does not replace it."""

from collections.abc import Sequence
from typing import NamedTuple

from agent_queue.core import commit_messages, posts
from agent_queue.core.model.record import replace
from agent_queue.core.model.task import Account, Task, Work
from agent_queue.core.queue import Queue
from agent_queue.core.tasks import closing
from agent_queue.core.tasks.callers import Caller, authorise
from agent_queue.core.tasks.closing import Closing
from agent_queue.core.text import both_ends, unique

MAX_DESCRIPTION = 3000
KEPT_REPAIRS = 4
KEPT_NOTES = 5
_MERGE_FAILURES = ("conflict", "clash")


class Words(NamedTuple):
    """This is what an author said as it finished."""

    message: str
    author: str | None = None
    # It was written for a reader. A script's output is not, and so makes no commit's body.
    is_prose: bool = True
    own_commits: Sequence[str] = ()  # their messages


def with_words(task: Task, words: Words, is_same_commit: bool) -> Work:
    """Return the task's work, with these words in its account and its commit message.

    `is_same_commit` says that the work of earlier attempts goes into the commit that is made now.
    """
    said = closing.read(words.message)
    work = task.work
    if said.rewords:
        kept = Account(notes=work.account.notes, authors=work.account.authors)
        work = replace(work, message=None, account=kept)
    elif not is_same_commit:
        work = replace(work, message=None, account=replace(work.account, body=(), authors=()))
    account = work.account

    proposed = commit_messages.proposal(said.subject, words.own_commits)
    if is_same_commit and is_repair(work):
        message = work.message and commit_messages.keep_trailers(work.message, proposed or "")
    else:
        message = proposed or work.message

    message = message and harmless(task, message)
    # What a later attempt did to the same commit does not say what that commit is for.
    is_first = not (is_same_commit and account.descriptions)
    body = harmless(task, _body(said, words, is_wanted=is_first))
    description = both_ends(said.gist, MAX_DESCRIPTION)
    first, *repairs = unique((*account.descriptions, description))
    account = Account(
        subject=account.subject or (message and message.partition("\n")[0]),
        descriptions=(first, *repairs[-KEPT_REPAIRS:]),
        body=unique(filter(None, (*account.body, body))),
        # A repair may remove what an earlier note names, so its own notes take their place.
        notes=unique(said.notes or account.notes)[-KEPT_NOTES:],
        authors=unique(filter(None, (*account.authors, words.author))),
    )
    return replace(work, message=message, account=account)


def harmless(task: Task, text: str) -> str:
    """Return the words so that they skip no CI, and close only issues that the task names."""
    return commit_messages.running_ci(posts.closing_only(text, f"{task.title}\n{task.description}"))


def with_saved_commits(work: Work, messages: Sequence[str]) -> Work:
    """Return the work with the messages of its saved commits, which are about to become one."""
    finished = [each for each in messages if not each.startswith(commit_messages.UNFINISHED)]
    is_known = len(finished) == 1 and commit_messages.is_ours(finished[0])
    if not finished or is_known or work.account.needs_subject:
        return work
    return replace(work, message=commit_messages.proposal(None, finished))


def keeps_message(task: Task, result: str, message: str | None) -> bool:
    """Return whether a worker that submits its commits again leaves their message as it is.

    Its own `message` may mend a refused one, but after a conflict it only tells of the repair.
    """
    if not is_repair(task.work) or closing.read(result).rewords:
        return False
    return not message or (task.failure is not None and task.failure.kind in _MERGE_FAILURES)


def is_repair(work: Work) -> bool:
    """Return whether an attempt has finished this work once, so that its subject is settled."""
    return bool(work.account.descriptions) and not work.account.needs_subject


def _body(said: Closing, words: Words, is_wanted: bool) -> str:
    """Return the text under the subject, or else the whole description if a body is wanted."""
    if said.body:
        return both_ends(said.body, MAX_DESCRIPTION)
    has_own_body = any(commit_messages.has_body(message) for message in words.own_commits)
    is_fit = (words.is_prose or said.subject) and len(said.description) <= MAX_DESCRIPTION
    if is_wanted and is_fit and not has_own_body:
        return said.description
    return ""


def without_subject(work: Work) -> Work:
    """Return the work once a hook has refused its subject, so that the next agent gives another."""
    account = replace(work.account, subject=None, needs_subject=True)
    return replace(work, message=None, account=account)


def result(account: Account, message: str) -> str:
    """Return a task's result: what earlier attempts described, and then the last message."""
    latest = both_ends(closing.read(message).gist, MAX_DESCRIPTION)
    earlier = [text for text in account.descriptions if text not in latest]
    return "\n\n".join(filter(None, (*earlier, message)))


def keep(queue: Queue, task_id: int, caller: Caller, described: Work) -> Task:
    """Store the commit message and the account of this work, if the caller still owns the task."""
    task = queue.get(task_id)
    authorise(task, caller)
    work = replace(task.work, message=described.message, account=described.account)
    return queue.change(task_id, work=work)
