"""What we ask of a forge's issues. Calls fail as those in `base.py` do. No pull request is ever returned."""

from typing import Protocol

from agent_queue.core.issues.facts import Comment, History, Issue, Links


class Tracker(Protocol):
    def open_issues(self, label: str | None) -> list[Issue]:
        """With that label, or all. A label that does not exist matches none."""

    def changed_since(self, moment: float) -> list[Issue]:
        """In any state, that moment included."""

    def issue(self, number: int) -> Issue | None:
        """None if it was deleted or moved away, or never was one."""

    def links(self, number: int) -> Links: ...

    def history(self, number: int) -> History: ...

    def comments(self, number: int) -> list[Comment]: ...

    def can_write(self, user: str) -> bool:
        """False where the forge will not say."""

    def comment(self, number: int, text: str) -> int:
        """Returns its id."""

    def set_open(self, number: int, is_open: bool) -> None: ...
