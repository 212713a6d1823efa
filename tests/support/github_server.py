"""The fake GitHub's HTTP side: tokens, limits, pages, counts, and validation of all that passes."""

import json
import secrets
import threading
import time
import traceback
from collections import Counter
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from support import github_graphql, github_issues  # noqa: F401 (it adds its routes)
from support.forges import Loopback
from support.github_description import Operation, blank_of, checked_error, graphql_schema
from support.github_logs import actions_log
from support.github_repository import Refusal
from support.github_rest import ROUTES

# The permission that a fine-grained token needs, by the first of these that a path holds.
PERMISSIONS = {
    "/check-runs": "checks",
    "/status": "statuses",
    "/actions": "actions",
    "/merge": "contents",
    "/git": "contents",
    "/pulls": "pull_requests",
    "/issues": "issues",
}


class FakeGitHub:
    def __init__(self, repository):
        self.repository = repository
        self.token = "ghp_" + secrets.token_hex(18)
        self.lock = threading.RLock()
        self.counts = Counter()  # of "rest" and "graphql" requests, GraphQL "points", and "writes"
        self.violations = []
        self.page_size = 100
        self.has_logs = True
        self.is_away = False
        self.lacks = set()  # of PERMISSIONS
        self.failing = {}  # a status for each path that ends so
        self.blank_user = blank_of("simple-user")
        self._limit = None
        self._routes = [
            (Operation(method, path), pages, handler) for method, path, pages, handler in ROUTES
        ]
        graphql_schema()  # which takes seconds that a client should not wait
        self.api, self.logs = Loopback(self._serve), Loopback(self._serve_log)
        self.url, self.log_url = self.api.url, self.logs.url

    def stop(self):
        self.api.stop()
        self.logs.stop()

    def link(self, path):
        return f"{self.url}/{self.repository.owner}/{self.repository.name}/{path}"

    def limit(self, seconds, secondary=False):
        """Refuse everything for that long."""
        self._limit = (int(time.time()) + seconds, secondary)

    def _serve_log(self, request):
        with self.lock:
            checks = [
                check for named in self.repository.checks.values() for check in named.values()
            ]
        for check in checks:
            if self.has_logs and request.path == f"/{check.id}":
                return 200, {}, actions_log(check.log, check.state)
        return 410, {}, "expired"

    def _serve(self, request):
        with self.lock:
            try:
                return self._answer(request)
            except Exception:
                self.violations.append(f"{request.method} {request.path}\n{traceback.format_exc()}")
                return 500, {}, {"message": "The fake found a violation."}

    def _answer(self, request):
        url = urlsplit(request.path)
        is_graphql = (request.method, url.path) == ("POST", "/api/graphql")
        self.counts["graphql" if is_graphql else "rest"] += 1
        if self.is_away:
            return 503, {}, checked_error({"message": "Service Unavailable"})
        if request.headers.get("Authorization") != f"Bearer {self.token}":
            return (
                401,
                {"X-GitHub-Enterprise-Version": "3.19.0"},
                checked_error({"message": "Bad credentials"}),
            )
        if self._limit and time.time() < self._limit[0]:
            return self._limited(is_graphql)
        body = json.loads(request.body) if request.body else None
        self.repository.catch_up()
        if is_graphql:
            answer, points = github_graphql.execute(
                self.repository, body["query"], body["variables"]
            )
            self.counts.update(
                points=points, writes=int(body["query"].lstrip().startswith("mutation"))
            )
            return 200, {}, answer
        self.counts["writes"] += request.method != "GET"
        for operation, pages, handler in self._routes:
            found = operation.pattern.fullmatch(url.path.removeprefix("/api/v3"))
            if found and operation.method == request.method:
                in_path = {name: unquote(value) for name, value in found.groupdict().items()}
                given = operation.checked_request(in_path | dict(parse_qsl(url.query)), body)
                return self._call(operation, pages, handler, url, given, body)
        raise AssertionError("the fake has no such operation")

    def _call(self, operation, pages, handler, url, given, body):
        headers = {}
        if (given["owner"], given["repo"]) != (self.repository.owner, self.repository.name):
            return 404, headers, checked_error({"message": "Not Found"})
        needed = next(
            (name for part, name in PERMISSIONS.items() if part in operation.template), ""
        )
        if needed in self.lacks:
            message = "Resource not accessible by personal access token"
            return 403, headers, checked_error({"message": message})
        for end, status in self.failing.items():
            if url.path.endswith(end):
                return status, headers, checked_error({"message": "That went wrong"})
        try:
            status, answer = handler(self, given, body)
        except Refusal as refusal:
            status, answer = refusal.status, {"message": refusal.message}
            if status == 404:
                return status, headers, checked_error(answer)
            if status == 422:
                answer = {"message": "Validation Failed", "errors": [answer | {"code": "custom"}]}
        if status == 302:
            headers, answer = {"Location": answer}, None
        elif status == 200 and pages:
            headers, page = self._page(answer if pages is True else answer[pages], url, given)
            answer = page if pages is True else answer | {pages: page}
        return status, headers, operation.checked_answer(status, answer)

    def _page(self, items, url, given):
        size, number = min(given.get("per_page", 30), self.page_size), given.get("page", 1)
        near = {"prev": number - 1} if number > 1 else {}
        near |= {"next": number + 1} if number * size < len(items) else {}
        query = dict(parse_qsl(url.query))
        links = [
            f'<{self.url}{url.path}?{urlencode(query | {"page": n})}>; rel="{rel}"'
            for rel, n in near.items()
        ]
        return {"Link": ", ".join(links)} if links else {}, items[
            (number - 1) * size : number * size
        ]

    def _limited(self, is_graphql):
        until, is_secondary = self._limit
        if is_secondary:
            headers = {"Retry-After": max(1, round(until - time.time()))}
            return (
                403,
                headers,
                checked_error({"message": "You have exceeded a secondary rate limit."}),
            )
        headers, error = (
            {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": until},
            {"message": "API rate limit exceeded"},
        )
        if is_graphql:
            return 200, headers, {"errors": [error | {"type": "RATE_LIMITED"}]}
        return 403, headers, checked_error(error)
