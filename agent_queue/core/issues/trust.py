"""An issue's text becomes a prompt, so someone with write access must stand behind it."""

from collections.abc import Callable

from agent_queue.core.issues.facts import History, Issue


def is_vouched_for(
    issue: Issue,
    label: str | None,
    history: Callable[[], History],
    can_write: Callable[[str], bool],
) -> bool:
    """As it reads now. Only its author and writers can edit it, and a template can label it in its author's name."""
    if can_write(issue.author):
        return True
    if label is None:
        return False
    past = history()
    own = (each for each in past.labellings if each.label.casefold() == label.casefold())
    return any(each.at >= past.edited_at and can_write(each.by) for each in own)


def why_not(number: int) -> str:
    return f"nobody with write access has vouched for it as it now reads. Read it, then: agent-queue add-issues {number}"
