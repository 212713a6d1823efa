"""This is the interface through which we read and write issues on any forge.

Calls fail as those in `base.py` do. No pull request is ever returned as an issue.
"""

from typing import Protocol

from agent_queue.core.issues.facts import Comment, History, Issue, Links


class Tracker(Protocol):
    """This is a client for one repository's issues."""

    def open_issues(self, label: str | None) -> list[Issue]:
        """Return the open issues with that label, or all. An unknown label matches none."""

    def changed_since(self, moment: float) -> list[Issue]:
        """Return the issues, in any state, that changed at that moment or after it."""

    def issue(self, number: int) -> Issue | None:
        """Return the issue, or None if it was deleted or moved away, or never was one."""

    def links(self, number: int) -> Links:
        """Return the issues that block this one, and its sub-issues."""

    def history(self, number: int) -> History:
        """Return who labelled the issue, and when it was last edited."""

    def comments(self, number: int) -> list[Comment]: ...

    def can_write(self, user: str) -> bool:
        """Return whether the user has write access, and False where the forge will not say."""

    def comment(self, number: int, text: str) -> int:
        """Post a comment on the issue, and return its id."""

    def set_open(self, number: int, is_open: bool) -> None: ...
