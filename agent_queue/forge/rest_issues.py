"""What the issues of GitHub and Gitea have in common: most paths, and the shape of their answers."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode

from agent_queue.core.issues.facts import Comment, Issue
from agent_queue.forge.http import Http

NOBODY = "ghost"  # both forges' name for an account that is gone
RIGHTS_SECONDS = 180
GONE = (404, 410)


class RestIssues(ABC):
    def __init__(self, http: Http, repo: str, filters: dict[str, str]) -> None:
        self._http = http
        self._repo = repo
        self._filters = filters
        self._rights: dict[str, tuple[float, bool]] = {}

    def open_issues(self, label: str | None) -> list[Issue]:
        # A comma would make two labels of it, and Gitea ignores one that it does not know: so we filter again.
        filters = {"labels": label} if label and "," not in label else {}
        listed = self._list(state="open", **filters)
        return [
            issue
            for issue in listed
            if label is None or label.casefold() in map(str.casefold, issue.labels)
        ]

    def changed_since(self, moment: float) -> list[Issue]:
        # GitHub promises only what is after the time, and Gitea reads 0 as no time.
        since = datetime.fromtimestamp(max(1, int(moment) - 1), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        return [
            issue
            for issue in self._list(state="all", since=since)
            if issue.updated_at >= int(moment)
        ]

    def issue(self, number: int) -> Issue | None:
        answer = self._http.call("GET", self._path(number), allow=GONE)
        if answer.status in GONE:
            self._http.get(
                f"{self._repo}/issues"
            )  # losing access must be an error, and not a deletion
            return None
        found = answer.json
        return _issue(found) if _is_issue(found) and self._is_ours(found) else None

    def comments(self, number: int) -> list[Comment]:
        listed = self._whole(f"{self._path(number)}/comments")
        return sorted(Comment(each["id"], author_of(each), each["body"] or "") for each in listed)

    def comment(self, number: int, text: str) -> int:
        return int(
            self._http.call("POST", f"{self._path(number)}/comments", {"body": text}).json["id"]
        )

    def can_write(self, user: str) -> bool:
        if not user or user.lower() == NOBODY:
            return False
        if user not in self._rights or self._rights[user][0] < time.monotonic():
            self._rights[user] = (time.monotonic() + RIGHTS_SECONDS, self._is_writer(user))
        return self._rights[user][1]

    def _path(self, number: int) -> str:
        return f"{self._repo}/issues/{number}"

    def _list(self, **filters: str) -> list[Issue]:
        listed = self._http.pages(f"{self._repo}/issues?{urlencode(self._filters | filters)}")
        # One that is opened while we read pushes another on to the next page as well.
        return sorted({each["number"]: _issue(each) for each in listed if _is_issue(each)}.values())

    @abstractmethod
    def _whole(self, path: str) -> list[Any]:
        """All of a list that belongs to one issue."""

    @abstractmethod
    def _is_ours(self, issue: Any) -> bool: ...

    @abstractmethod
    def _is_writer(self, user: str) -> bool: ...


def seconds(stamp: str) -> float:
    return datetime.fromisoformat(stamp).timestamp()


def last_edit(stamps: Iterable[str]) -> float:
    """Half a second on, so that a labelling in the same second does not count as later."""
    return max((seconds(stamp) + 0.5 for stamp in stamps), default=0.0)


def author_of(item: Any) -> str:
    """Gitea credits what it has imported to the importer, who did not write it."""
    return NOBODY if item.get("original_author") or not item["user"] else str(item["user"]["login"])


def _is_issue(item: Any) -> bool:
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
