"""GitHub and its Enterprise Server."""

import re
from collections.abc import Sequence
from typing import Any, Literal
from urllib.parse import quote

from agent_queue.core.errors import QueueError
from agent_queue.core.forge.facts import (
    FailedJob,
    Handle,
    Look,
    MergeAnswer,
    MergeMethod,
    Remark,
    Review,
    Rules,
)
from agent_queue.forge import github_queries as queries
from agent_queue.forge.base import DELETED, Address
from agent_queue.forge.github_issues import GitHubIssues
from agent_queue.forge.http import (
    LOG_TAIL_BYTES,
    Http,
    is_loopback,
    refused,
    unauthorised,
    unreachable,
)
from agent_queue.forge.tracker import Tracker

NODES_AT_ONCE = 100
METHODS: dict[MergeMethod, str] = {
    "merge": "mergeCommitAllowed",
    "squash": "squashMergeAllowed",
    "rebase": "rebaseMergeAllowed",
}
RULES_AGAINST_PUSHING = {
    "pull_request",
    "merge_queue",
    "required_status_checks",
    "required_deployments",
    "workflows",
    "code_scanning",
    "update",
}
FAILED_CONCLUSIONS = ("failure", "timed_out", "action_required", "startup_failure")
OBSTACLES = {
    "BEHIND": "the branch is behind its base",
    "BLOCKED": "a rule of the branch is not met",
    "DIRTY": "it conflicts with its base",
    "UNSTABLE": "a check has not passed",
}
_NO_DRAFTS = "draft pull requests are not supported"
_TIMESTAMP = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ", re.MULTILINE)


class GitHub:
    def __init__(self, address: Address, token: str) -> None:
        self.http = Http(address.api, token)
        self.http.write_gap = 0.0 if is_loopback(address.api) else 1.0
        self._names = {"owner": address.owner, "name": address.name}
        self._repo = f"/repos/{quote(address.owner, safe='')}/{quote(address.name, safe='')}"
        self._graphql_url = address.api.removesuffix("/v3") + "/graphql"
        self.issues: Tracker = GitHubIssues(self.http, self._repo, self._names, self._graphql)

    def rules(self, branch: str) -> Rules:
        variables = self._names | {"branch": branch, "ref": f"refs/heads/{branch}"}
        repository = self._graphql(queries.RULES, variables, optional="branchProtectionRule")[
            "repository"
        ]
        ref = repository["ref"] or {}
        classic = [
            rule for rule in (ref.get("refUpdateRule"), ref.get("branchProtectionRule")) if rule
        ]
        # A plan without rulesets answers 403.
        rulesets = self.http.pages(
            f"{self._repo}/rules/branches/{quote(branch, safe='')}", allow=(403, 404)
        )
        kinds = {rule["type"] for rule in rulesets}

        methods = {method for method, field in METHODS.items() if repository[field]}
        if "required_linear_history" in kinds or any(
            rule["requiresLinearHistory"] for rule in classic
        ):
            methods.discard("merge")
        for rule in rulesets:
            methods &= set((rule.get("parameters") or {}).get("allowed_merge_methods") or METHODS)
        has_queue = "merge_queue" in kinds or repository["mergeQueue"] is not None
        is_required = (
            has_queue or bool(kinds & RULES_AGAINST_PUSHING) or any(map(_forbids_pushing, classic))
        )
        return Rules(
            is_required, has_queue, tuple(method for method in METHODS if method in methods)
        )

    def open_pull(self, branch: str, base: str, title: str, body: str, is_draft: bool) -> Handle:
        if found := self._find(branch):
            return found
        fields = {"head": branch, "base": base, "title": title, "body": body}
        answer = self.http.call(
            "POST", f"{self._repo}/pulls", fields | {"draft": is_draft}, allow=(422,)
        )
        if answer.status == 422 and _NO_DRAFTS in answer.message.lower():
            answer = self.http.call("POST", f"{self._repo}/pulls", fields, allow=(422,))
        if answer.status != 422:
            return _handle(answer.json)
        if found := self._find(branch):  # another process was quicker
            return found
        raise refused(answer.message)

    def edit_pull(self, pull: Handle, title: str, body: str, is_draft: bool) -> None:
        now = self.http.call(
            "PATCH", f"{self._repo}/pulls/{pull.number}", {"title": title, "body": body}
        ).json
        if now["state"] != "open" or bool(now.get("draft")) == is_draft:
            return
        try:
            self._graphql(queries.MARK_DRAFT if is_draft else queries.MARK_READY, {"id": pull.node})
        except QueueError as error:
            if _NO_DRAFTS not in error.message.lower():
                raise

    def close_pull(self, pull: Handle) -> None:
        path = f"{self._repo}/pulls/{pull.number}"
        if self.http.get(path)["state"] == "open":
            self.http.call("PATCH", path, {"state": "closed"})

    def look(self, pulls: Sequence[Handle]) -> dict[int, Look]:
        looks: dict[int, Look] = {}
        for start in range(0, len(pulls), NODES_AT_ONCE):
            some = pulls[start : start + NODES_AT_ONCE]
            nodes = self._graphql(
                queries.LOOK, self._names | {"ids": [pull.node for pull in some]}
            )["nodes"]
            looks |= {
                pull.number: _look(node) if node else DELETED
                for pull, node in zip(some, nodes, strict=True)
            }
        return looks

    def failed_jobs(self, commit: str) -> list[FailedJob]:
        statuses = self.http.pages(f"{self._repo}/commits/{commit}/status", "statuses")
        runs = self.http.pages(f"{self._repo}/commits/{commit}/check-runs", "check_runs")
        jobs = [
            FailedJob(status["context"], status["target_url"] or "", status["description"] or "")
            for status in statuses
            if status["state"] in ("failure", "error")
        ]
        return jobs + [
            self._failed_run(run) for run in runs if run["conclusion"] in FAILED_CONCLUSIONS
        ]

    def review(self, pull: Handle, review_id: int) -> Review:
        path = f"{self._repo}/pulls/{pull.number}"
        review = self.http.get(f"{path}/reviews/{review_id}")
        # The review's own list of comments gives places in the diff, and no lines.
        remarks = tuple(
            Remark(
                comment["path"],
                comment.get("line") or comment.get("original_line"),
                comment["body"],
            )
            for comment in self.http.pages(f"{path}/comments")
            if comment["pull_request_review_id"] == review_id
        )
        return Review((review["user"] or {}).get("login", "ghost"), review["body"] or "", remarks)

    def merge(self, pull: Handle, head: str, method: MergeMethod | None) -> MergeAnswer:
        now = self._graphql(queries.MERGE_STATE, {"id": pull.node})["node"]
        if answer := _settled(now, head):
            return answer
        if method is None:
            return self._enqueue(pull, head)
        # GitHub would let an administrator's merge past these without a word.
        if now["isMergeQueueEnabled"]:
            return MergeAnswer("refused", "the branch has a merge queue")
        if (status := now["mergeStateStatus"]) not in ("CLEAN", "HAS_HOOKS"):
            return MergeAnswer("refused", OBSTACLES.get(status, status.lower()))
        fields = {"sha": head, "merge_method": method}
        reply = self.http.call(
            "PUT", f"{self._repo}/pulls/{pull.number}/merge", fields, allow=(403, 405, 409, 422)
        )
        if reply.status == 200:
            return MergeAnswer("accepted")
        return MergeAnswer(
            "later" if "Base branch was modified" in reply.message else "refused", reply.message
        )

    def _enqueue(self, pull: Handle, head: str) -> MergeAnswer:
        try:
            self._graphql(queries.ENQUEUE, {"id": pull.node, "head": head})
        except QueueError as error:
            if error.code != "forge_refused":
                raise
            return MergeAnswer("refused", error.message)
        return MergeAnswer("accepted")

    def _find(self, branch: str) -> Handle | None:
        head = quote(f"{self._names['owner']}:{branch}", safe="")
        # GitHub drops a filter that it cannot resolve, so the branch is compared again.
        found = self.http.get(f"{self._repo}/pulls?state=all&head={head}")
        return next((_handle(pull) for pull in found if pull["head"]["ref"] == branch), None)

    def _failed_run(self, run: Any) -> FailedJob:
        log = ""
        if (run["app"] or {}).get(
            "slug"
        ) == "github-actions":  # where a job has the id of its check run
            log = _TIMESTAMP.sub(
                "", self.http.log_tail(f"{self._repo}/actions/jobs/{run['id']}/logs")
            )
        said = "\n".join(
            filter(None, (run["output"][part] for part in ("title", "summary", "text")))
        )
        return FailedJob(run["name"], run["html_url"] or "", log or said[-LOG_TAIL_BYTES:])

    def _graphql(self, query: str, variables: object, optional: str = "") -> Any:
        """A node that is gone is null, and so is the `optional` field if we may not see it."""
        is_read = query.lstrip().startswith("query")
        answer = self.http.call(
            "POST", self._graphql_url, {"query": query, "variables": variables}, is_read=is_read
        )
        reply = answer.json
        for error in reply.get("errors") or ():
            kind, path = error.get("type"), error.get("path") or [None]
            why = self.http.without_token(str(error.get("message")))
            if kind in ("RATE_LIMITED", "RATE_LIMIT"):
                raise self.http.limited(answer.headers)
            if path[-1] == optional or (
                kind == "NOT_FOUND" and path[0] in ("node", "nodes") and len(path) <= 2
            ):
                continue
            if kind in ("FORBIDDEN", "INSUFFICIENT_SCOPES"):
                raise unauthorised(why)
            raise unreachable(why) if why.startswith("Something went wrong") else refused(why)
        return reply["data"]


def _handle(pull: Any) -> Handle:
    return Handle(pull["number"], pull["node_id"], pull["html_url"])


def _forbids_pushing(rule: Any) -> bool:
    demands = (
        "requiresApprovingReviews",
        "requiredApprovingReviewCount",
        "requiredStatusCheckContexts",
        "lockBranch",
    )
    return rule.get("viewerCanPush") is False or any(rule.get(demand) for demand in demands)


def _settled(pull: Any, head: str) -> MergeAnswer | None:
    """The answer to a merge, if there is no point in asking for it."""
    if pull is None or pull["state"] == "CLOSED":
        return MergeAnswer("refused", "it is closed")
    if pull["state"] == "MERGED":
        return MergeAnswer("accepted")
    if pull["headRefOid"] != head:
        return MergeAnswer("refused", "the head has moved")
    if pull["isInMergeQueue"]:
        return MergeAnswer("accepted")
    if pull["isDraft"]:
        return MergeAnswer("refused", "it is a draft")
    if pull["mergeStateStatus"] == "UNKNOWN":
        return MergeAnswer("later", "GitHub is working out whether it can be merged")
    return None


def _look(pull: Any) -> Look:
    reviews = (pull["latestOpinionatedReviews"] or {}).get("nodes") or ()
    objections = [
        int(each["fullDatabaseId"])
        for each in reviews
        if each and each["state"] == "CHANGES_REQUESTED"
    ]
    return Look(
        state=pull["state"].lower(),
        head=pull["headRefOid"],
        is_draft=pull["isDraft"],
        checks=_checks(pull["statusCheckRollup"], pull["headRefOid"]),
        objections=tuple(sorted(objections)),
        merge_commit=(pull["mergeCommit"] or {}).get("oid"),
        is_in_merge_queue=pull["isInMergeQueue"],
        approvals=sum(each["state"] == "APPROVED" for each in reviews if each),
    )


def _checks(rollup: Any, head: str) -> Literal["none", "pending", "red", "green"]:
    if rollup is None:
        return "none"
    if rollup["state"] in ("PENDING", "EXPECTED") or (rollup["commit"] or {}).get("oid") != head:
        return "pending"
    return "green" if rollup["state"] == "SUCCESS" else "red"
