"""The fake GitHub's issues: their state, their REST operations, and their view in GraphQL."""

import time
from dataclasses import dataclass, field

from support.github_repository import WRITERS, Refusal
from support.github_rest import route

ISSUE = "/issues/{issue_number}"


def now():
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


@dataclass
class Issue:
    number: int
    title: str
    body: str
    author: str
    state: str = "open"
    state_reason: str | None = None
    updated_at: str = field(default_factory=now)
    edited_at: str | None = None  # of the body alone
    labels: list = field(default_factory=list)
    events: list = field(default_factory=list)
    comments: list = field(default_factory=list)
    blockers: list = field(default_factory=list)
    children: list = field(default_factory=list)
    home: str = "team/app"  # another once it is transferred

    def record(self, kind, **fields):
        self.updated_at = now()
        self.events.append({"__typename": kind, "createdAt": self.updated_at, **fields})

    def add_comment(self, id, author, text):
        self.updated_at = now()
        self.comments.append({"id": id, "user": {"login": author}, "body": text})
        return self.comments[-1]

    def set_state(self, state, reason=None):
        self.state, self.state_reason, self.updated_at = state, reason, now()

    def in_graphql(self):
        def timeline(last, itemTypes):
            kinds = {kind.title().replace("_", "") for kind in itemTypes}
            return {
                "nodes": [event for event in self.events if event["__typename"] in kinds][-last:]
            }

        return {"lastEditedAt": self.edited_at, "timelineItems": timeline}


def _described(fake, issue):
    return {
        "number": issue.number,
        "html_url": fake.link(f"issues/{issue.number}"),
        "repository_url": f"{fake.url}/api/v3/repos/{issue.home}",
        "title": issue.title,
        "body": issue.body or None,
        "user": {"login": issue.author},
        "labels": [{"name": name} for name in issue.labels],
        "state": issue.state,
        "updated_at": issue.updated_at,
        "comments": len(issue.comments),
    }


def _pull_as_issue(fake, pull):
    issue = Issue(
        pull.number, pull.title, pull.body, "bot", "open" if pull.state == "open" else "closed"
    )
    return _described(fake, issue) | {"pull_request": {}}


def _named(fake, given):
    return fake.repository.issue(given["issue_number"])


def _linked(fake, issues):
    if not fake.repository.has_issue_links:
        raise Refusal(404, "Not Found")
    return 200, [_described(fake, issue) for issue in issues]


@route("GET", "")
def get_repository(fake, given, body):
    return 200, {"url": f"{fake.url}/api/v3/repos/{given['owner']}/{given['repo']}"}


@route("GET", "/issues", pages=True)
def list_issues(fake, given, body):
    repo = fake.repository
    found = [_described(fake, issue) for issue in repo.issues.values() if issue.home == Issue.home]
    found += [_pull_as_issue(fake, pull) for pull in repo.pulls.values()]
    wanted = set(given["labels"].split(",")) if "labels" in given else set()
    return 200, [
        each
        for each in sorted(found, key=lambda each: -each["number"])
        if given.get("state", "open") in ("all", each["state"])
        and each["updated_at"] > given.get("since", "")
        and wanted <= {label["name"] for label in each["labels"]}
    ]


@route("GET", ISSUE)
def get_issue(fake, given, body):
    if pull := fake.repository.pulls.get(given["issue_number"]):
        return 200, _pull_as_issue(fake, pull)
    return 200, _described(fake, _named(fake, given))


@route("PATCH", ISSUE)
def set_state(fake, given, body):
    issue = _named(fake, given)
    issue.set_state(body["state"], body.get("state_reason"))
    return 200, _described(fake, issue)


@route("GET", ISSUE + "/comments", pages=True)
def list_comments(fake, given, body):
    return 200, _named(fake, given).comments


@route("POST", ISSUE + "/comments")
def add_comment(fake, given, body):
    return 201, _named(fake, given).add_comment(next(fake.repository.ids), "bot", body["body"])


@route("GET", ISSUE + "/dependencies/blocked_by", pages=True)
def list_blockers(fake, given, body):
    return _linked(fake, _named(fake, given).blockers)


@route("GET", ISSUE + "/sub_issues", pages=True)
def list_children(fake, given, body):
    return _linked(fake, _named(fake, given).children)


@route("GET", "/collaborators/{username}/permission")
def permission(fake, given, body):
    roles = dict.fromkeys(WRITERS, "write") | {
        "stranger": "read",
        "triager": "triage",
        "maintainer": "maintain",
    }
    if not (role := roles.get(given["username"])):
        raise Refusal(404, "Not Found")
    return 200, {
        "permission": {"triage": "read", "maintain": "write"}.get(role, role),
        "role_name": role,
    }
