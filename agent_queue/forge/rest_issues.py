"""The issue clients of GitHub and Gitea share this: most paths, and the shape of the answers."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, NamedTuple
from urllib.parse import urlencode

from agent_queue.core.issues.facts import Comment, Issue
from agent_queue.forge.http import Http

NOBODY = "ghost"  # both forges' name for an account that is gone
RIGHTS_SECONDS = 180
GONE = (404, 410)


class _Rights(NamedTuple):
    expires_at: float
    can_write: bool


class RestIssues(ABC):
    """This is the part of `Tracker` that works in the same way on both forges."""

    def __init__(self, http: Http, repo: str, filters: dict[str, str]) -> None:
        self._http = http
        self._repo = repo
        self._filters = filters
        self._rights: dict[str, _Rights] = {}

    def open_issues(self, label: str | None) -> list[Issue]:
        """Return the open issues with that label, or all of them."""
        # A comma would make two labels of it, and Gitea ignores one that it does not know. So we
        # filter again.
        if label and "," not in label:
            listed = self._list(state="open", labels=label)
        else:
            listed = self._list(state="open")
        if label is None:
            return listed
        return [issue for issue in listed if label.casefold() in map(str.casefold, issue.labels)]

    def changed_since(self, moment: float) -> list[Issue]:
        """Return the issues, in any state, that changed at that moment or after it."""
        # GitHub promises only what is after the time, and Gitea reads 0 as no time.
        since = datetime.fromtimestamp(max(1, int(moment) - 1), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        listed = self._list(state="all", since=since)
        return [issue for issue in listed if issue.updated_at >= int(moment)]

    def issue(self, number: int) -> Issue | None:
        """Return the issue, or None if it was deleted or moved away, or is a pull request."""
        answer = self._http.call("GET", self._path(number), allow=GONE)
        if answer.status in GONE:
            # This raises if we have lost access, which must not look like a deletion.
            self._http.get(f"{self._repo}/issues")
            return None
        found = answer.json
        if _is_issue(found) and self._is_ours(found):
            return _issue(found)
        return None

    def comments(self, number: int) -> list[Comment]:
        listed = self._whole(f"{self._path(number)}/comments")
        return sorted(Comment(each["id"], author_of(each), each["body"] or "") for each in listed)

    def comment(self, number: int, text: str) -> int:
        """Post a comment on the issue, and return its id."""
        answer = self._http.call("POST", f"{self._path(number)}/comments", {"body": text})
        return int(answer.json["id"])

    def can_write(self, user: str) -> bool:
        """Return whether the user has write access. The answer is cached for a few minutes."""
        if not user or user.lower() == NOBODY:
            return False
        cached = self._rights.get(user)
        if cached is None or cached.expires_at < time.monotonic():
            cached = _Rights(time.monotonic() + RIGHTS_SECONDS, self._is_writer(user))
            self._rights[user] = cached
        return cached.can_write

    def _path(self, number: int) -> str:
        return f"{self._repo}/issues/{number}"

    def _list(self, **filters: str) -> list[Issue]:
        """Return the issues that match the filters, each once and in order of number."""
        listed = self._http.pages(f"{self._repo}/issues?{urlencode(self._filters | filters)}")
        # One that is opened while we read pushes another on to the next page as well.
        by_number = {each["number"]: _issue(each) for each in listed if _is_issue(each)}
        return sorted(by_number.values())

    @abstractmethod
    def _whole(self, path: str) -> list[Any]:
        """Return all of a list that belongs to one issue."""

    @abstractmethod
    def _is_ours(self, issue: Any) -> bool:
        """Return whether the issue is in our repository."""

    @abstractmethod
    def _is_writer(self, user: str) -> bool:
        """Ask the forge whether the user has write access."""


def seconds(stamp: str) -> float:
    """Return an ISO 8601 time as seconds since the epoch."""
    return datetime.fromisoformat(stamp).timestamp()


def last_edit(stamps: Iterable[str]) -> float:
    """Return the latest of these times of edits, or 0 if there are none.

    Half a second is added, so that a labelling in the same second does not count as later.
    """
    return max((seconds(stamp) + 0.5 for stamp in stamps), default=0.0)


def author_of(item: Any) -> str:
    """Return the login of whoever wrote an issue, a comment or an event."""
    # Gitea credits what it has imported to the importer, who did not write it.
    if item.get("original_author") or not item["user"]:
        return NOBODY
    return str(item["user"]["login"])


def _is_issue(item: Any) -> bool:
    """Return whether the item is a real issue, since both forges list pull requests among them."""
    return item.get("pull_request") is None


def _issue(item: Any) -> Issue:
    return Issue(
        number=item["number"],
        url=item["html_url"],
        title=item["title"],
        body=item.get("body") or "",
        author=author_of(item),
        labels=tuple(
            label if isinstance(label, str) else label["name"] for label in item["labels"] or ()
        ),
        is_open=item["state"] == "open",
        updated_at=seconds(item["updated_at"]),
        comments=item["comments"],
    )
