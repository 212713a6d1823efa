"""This is the client for issues on Gitea."""

import re
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from agent_queue.core.errors import QueueError
from agent_queue.core.issues.facts import History, Labelling, Link, Links
from agent_queue.forge.http import Http
from agent_queue.forge.rest_issues import RestIssues, author_of, last_edit, seconds

WRITING = ("write", "admin", "owner")
ADDED = "1"  # the body of a label event; a removal's is empty
_DATETIME = re.compile(r'<relative-time [^>]*datetime="([^"]+)"')


class GiteaIssues(RestIssues):
    """This implements `Tracker` with Gitea's REST API."""

    def __init__(self, http: Http, repo: str) -> None:
        super().__init__(http, repo, {"type": "issues"})
        self._web = http.api.removesuffix("/api/v1") + repo.removeprefix("/repos")

    def links(self, number: int) -> Links:
        """Return the issues that block this one. Gitea has no sub-issues."""
        # A repository that has dependencies turned off answers 404.
        blockers = self._http.pages(f"{self._path(number)}/dependencies", allow=(404,))
        return Links(tuple(map(self._link, blockers)))

    def history(self, number: int) -> History:
        """Return who labelled the issue, and when it was last edited.

        Where Gitea hides the edits of its body, any update counts as an edit.
        """
        events = self._whole(f"{self._path(number)}/timeline")
        labellings = tuple(
            Labelling(event["label"]["name"], author_of(event), seconds(event["created_at"]))
            for event in events
            if event["type"] == "label" and event["body"] == ADDED and event["label"]
        )
        renamed_at = last_edit(
            event["created_at"] for event in events if event["type"] == "change_title"
        )
        edited_at = self._body_edited_at(number)
        if edited_at is None:
            edited_at = seconds(self._http.get(self._path(number))["updated_at"])
        return History(labellings, max(renamed_at, edited_at))

    def set_open(self, number: int, is_open: bool) -> None:
        self._http.call("PATCH", self._path(number), {"state": "open" if is_open else "closed"})

    def _body_edited_at(self, number: int) -> float | None:
        """Return when the issue's body was last edited, or None if that cannot be learnt.

        Only the web pages know, and they take no token, so the repository must be public.
        """
        url = f"{self._web}/issues/{number}/content-history/list?comment_id=0"
        answer = self._http.call("GET", url, allow=range(300, 500))
        if answer.status != 200:
            return None
        # The answer may be a sign-in page, or have other markup.
        with suppress(QueueError, LookupError, TypeError, ValueError):
            edits = answer.json["results"] or ()
            return last_edit(_DATETIME.findall(edit["name"])[-1] for edit in edits)
        return None

    def _link(self, issue: Any) -> Link:
        """Return a link to the issue, which has a number only if it is in our repository."""
        number = issue["number"]
        is_open = issue["state"] == "open"
        if self._is_ours(issue):
            return Link(f"#{number}", number, is_open)
        return Link(f"{_home(issue)}#{number}", None, is_open)

    def _whole(self, path: str) -> list[Any]:
        """Return a whole list in one request, as Gitea sends it if no page is named.

        Pages of a timeline come short, and would look like its end.
        """
        return self._http.get(path) or []

    def _is_ours(self, issue: Any) -> bool:
        """Return whether the issue is in our repository."""
        home = _home(issue)
        if f"/repos/{home}".lower() == self._repo.lower():
            return True
        # The remote may still have the name from before the repository was renamed.
        return bool(home == self._http.get(self._repo)["full_name"])

    def _is_writer(self, user: str) -> bool:
        """Return whether the user has write access, as a collaborator or through a team."""
        path = f"{self._repo}/collaborators/{quote(user, safe='')}/permission"
        answer = self._http.call("GET", path, allow=(403, 404))
        # It answers only an administrator, or about ourselves. Even then it may leave out
        # what a team grants.
        if answer.status == 200 and answer.json["permission"] in WRITING:
            return True
        assignees = self._http.call("GET", f"{self._repo}/assignees", allow=(403, 404))
        is_assignable = assignees.status == 200 and user in _logins(assignees.json)
        return is_assignable and self._is_more_than_a_reader(user)

    def _is_more_than_a_reader(self, assignee: str) -> bool:
        """Return whether a user who can be assigned issues also has write access.

        Assignees are the writers, and the members of an organisation's teams that only read.
        """
        answer = self._http.call("GET", f"{self._repo}/teams", allow=(403, 404, 405))
        if answer.status != 200:
            return answer.status == 405  # a person's repository has no teams
        teams = answer.json or []
        reading = (self._members(team) for team in teams if not _writes(team))
        if all(members and assignee not in members for members in reading):
            return True
        return any(assignee in self._members(team) for team in teams if _writes(team))

    def _members(self, team: Any) -> set[str]:
        """Return the logins of a team's members, or none if we may not see them."""
        return _logins(self._http.pages(f"/teams/{team['id']}/members", allow=(403, 404)))


def _home(issue: Any) -> str:
    """Return `owner/name` of the repository that the issue is in."""
    return str((issue.get("repository") or {}).get("full_name", ""))


def _logins(users: Any) -> set[str]:
    return {user["login"] for user in users or ()}


def _writes(team: Any) -> bool:
    """Return whether the team may write to the repository's code."""
    if team["permission"] in ("admin", "owner"):
        return True
    units = team.get("units_map") or {}
    return units.get("repo.code") in WRITING
