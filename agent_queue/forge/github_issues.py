"""This is the client for issues on GitHub."""

from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from agent_queue.core.issues.facts import History, Labelling, Link, Links
from agent_queue.forge import github_queries as queries
from agent_queue.forge.http import Http
from agent_queue.forge.rest_issues import GONE, NOBODY, RestIssues, last_edit, seconds


class GitHubIssues(RestIssues):
    """This implements `Tracker` with GitHub's REST and GraphQL APIs."""

    def __init__(
        self, http: Http, repo: str, names: dict[str, str], graphql: Callable[[str, object], Any]
    ) -> None:
        super().__init__(http, repo, {})
        self._names = names
        self._graphql = graphql

    def links(self, number: int) -> Links:
        """Return the issues that block this one, and its sub-issues."""
        blockers = self._linked(number, "dependencies/blocked_by")
        children = self._linked(number, "sub_issues")
        return Links(blockers, children)

    def history(self, number: int) -> History:
        """Return who labelled the issue, and when its title or body was last edited."""
        data = self._graphql(queries.ISSUE_HISTORY, {**self._names, "number": number})
        issue = data["repository"]["issue"]
        labellings = tuple(
            Labelling(event["label"]["name"], _login(event["actor"]), seconds(event["createdAt"]))
            for event in issue["labellings"]["nodes"]
            if event
        )
        renames = [event["createdAt"] for event in issue["renames"]["nodes"]]
        edits = [issue["lastEditedAt"], *renames]
        return History(labellings, last_edit(filter(None, edits)))

    def set_open(self, number: int, is_open: bool) -> None:
        fields = {"state": "open"} if is_open else {"state": "closed", "state_reason": "completed"}
        self._http.call("PATCH", self._path(number), fields)

    def _linked(self, number: int, kind: str) -> tuple[Link, ...]:
        """Return one of the issue's lists of linked issues, which an older server does not have."""
        issues = self._http.pages(f"{self._path(number)}/{kind}", allow=GONE)
        return tuple(map(self._link, issues))

    def _link(self, issue: Any) -> Link:
        """Return a link to the issue, which has a number only if it is in our repository."""
        number = issue["number"]
        is_open = issue["state"] == "open"
        if self._is_ours(issue):
            return Link(f"#{number}", number, is_open)
        home = issue["repository_url"].partition("/repos/")[2]
        return Link(f"{home}#{number}", None, is_open)

    def _whole(self, path: str) -> list[Any]:
        """Return all pages of a list that belongs to one issue."""
        return self._http.pages(path)

    def _is_ours(self, issue: Any) -> bool:
        """Return whether the issue is in our repository."""
        home = issue["repository_url"]
        if home.lower().endswith(self._repo.lower()):
            return True
        # The remote may still have the name from before the repository was renamed.
        return bool(home == self._http.get(self._repo)["url"])

    def _is_writer(self, user: str) -> bool:
        """Return whether the user has write access to the repository."""
        path = f"{self._repo}/collaborators/{quote(user, safe='')}/permission"
        answer = self._http.call("GET", path, allow=(403, 404))
        # In this field, maintain reads as write, and triage as read.
        return answer.status == 200 and answer.json["permission"] in ("admin", "write")


def _login(actor: Any) -> str:
    """Return the login of an actor in GraphQL, as the REST API spells it."""
    if actor is None:
        return NOBODY
    # GraphQL leaves the suffix off an app's name, which could then pass for a person's.
    if actor["__typename"] == "Bot":
        return f"{actor['login']}[bot]"
    return str(actor["login"])
