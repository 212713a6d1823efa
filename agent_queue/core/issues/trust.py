"""Issues and their comments become prompts, so someone with write access must stand behind them."""

from collections.abc import Callable

from agent_queue.core.issues import outbox
from agent_queue.core.issues.facts import Comment, History, Issue


def is_vouched_for(
    issue: Issue,
    label: str | None,
    history: Callable[[], History],
    can_write: Callable[[str], bool],
) -> bool:
    """Return whether a writer wrote the issue, or labelled it after its last edit.

    Only its author and writers can edit it, and a template can label it in its author's name.
    """
    if can_write(issue.author):
        return True
    if label is None:
        return False
    past = history()
    own = (each for each in past.labellings if each.label.casefold() == label.casefold())
    return any(each.at >= past.edited_at and can_write(each.by) for each in own)


def is_trusted_reply(comment: Comment, question: int, can_write: Callable[[str], bool]) -> bool:
    """Return whether a writer made this comment after ours with the id `question`."""
    if comment.id <= question or not comment.text.strip() or outbox.is_ours(comment.text):
        return False
    return can_write(comment.author)


def why_not(number: int) -> str:
    """Return the sentence that tells a person why an issue is not trusted, and what to do."""
    return (
        "nobody with write access has vouched for it as it now reads. "
        f"Read it, then: agent-queue add-issues {number}"
    )
