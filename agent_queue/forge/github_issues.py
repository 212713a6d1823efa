"""GitHub's issues."""

from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from agent_queue.core.issues.facts import History, Labelling, Link, Links
from agent_queue.forge import github_queries as queries
from agent_queue.forge.http import Http
from agent_queue.forge.rest_issues import GONE, NOBODY, RestIssues, last_edit, seconds


class GitHubIssues(RestIssues):
    def __init__(
        self, http: Http, repo: str, names: dict[str, str], graphql: Callable[[str, object], Any]
    ) -> None:
        super().__init__(http, repo, {})
        self._names = names
        self._graphql = graphql

    def links(self, number: int) -> Links:
        return Links(
            self._linked(number, "dependencies/blocked_by"), self._linked(number, "sub_issues")
        )

    def history(self, number: int) -> History:
        issue = self._graphql(queries.ISSUE_HISTORY, {**self._names, "number": number})[
            "repository"
        ]["issue"]
        labellings = tuple(
            Labelling(event["label"]["name"], _login(event["actor"]), seconds(event["createdAt"]))
            for event in issue["labellings"]["nodes"]
            if event
        )
        edits = [
            issue["lastEditedAt"],
            *(event["createdAt"] for event in issue["renames"]["nodes"]),
        ]
        return History(labellings, last_edit(filter(None, edits)))

    def set_open(self, number: int, is_open: bool) -> None:
        fields = {"state": "open"} if is_open else {"state": "closed", "state_reason": "completed"}
        self._http.call("PATCH", self._path(number), fields)

    def _linked(self, number: int, kind: str) -> tuple[Link, ...]:
        """An older server has no such list."""
        return tuple(map(self._link, self._http.pages(f"{self._path(number)}/{kind}", allow=GONE)))

    def _link(self, issue: Any) -> Link:
        number, is_open = issue["number"], issue["state"] == "open"
        if self._is_ours(issue):
            return Link(f"#{number}", number, is_open)
        return Link(f"{issue['repository_url'].partition('/repos/')[2]}#{number}", None, is_open)

    def _whole(self, path: str) -> list[Any]:
        return self._http.pages(path)

    def _is_ours(self, issue: Any) -> bool:
        """The remote may still have the name from before the repository was renamed."""
        home = issue["repository_url"]
        return bool(
            home.lower().endswith(self._repo.lower()) or home == self._http.get(self._repo)["url"]
        )

    def _is_writer(self, user: str) -> bool:
        path = f"{self._repo}/collaborators/{quote(user, safe='')}/permission"
        answer = self._http.call("GET", path, allow=(403, 404))
        # In this field, maintain reads as write, and triage as read.
        return answer.status == 200 and answer.json["permission"] in ("admin", "write")


def _login(actor: Any) -> str:
    """GraphQL leaves the suffix off an app's name, which could then pass for a person's."""
    if actor is None:
        return NOBODY
    return str(actor["login"]) + ("[bot]" if actor["__typename"] == "Bot" else "")
