"""This is the client for pull requests on GitHub and its Enterprise Server."""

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
    Repository,
    Review,
    Right,
    Rules,
)
from agent_queue.forge import github_queries as queries
from agent_queue.forge import job_logs
from agent_queue.forge.base import DELETED, Address, Said, repository_of, standing_comments
from agent_queue.forge.github_issues import GitHubIssues
from agent_queue.forge.http import (
    Http,
    is_loopback,
    refused,
    unauthorised,
    unreachable,
)
from agent_queue.forge.rest_issues import NOBODY
from agent_queue.forge.tracker import Tracker

ACTIONS = "github-actions"
NODES_AT_ONCE = 100
WRITE_GAP_SECONDS = 1.0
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
PERMISSIONS: dict[Right, str] = {
    "pulls": "Pull requests: write",
    "statuses": "Commit statuses: read",
    "logs": "Actions: read",
    "merge": "Contents: write",
    "issues": "Issues: write",
}
_NO_DRAFTS = "draft pull requests are not supported"


class GitHub:
    """This implements `Forge` with GitHub's REST and GraphQL APIs."""

    def __init__(self, address: Address, token: str) -> None:
        self.http = Http(address.api, token)
        self.http.write_gap = 0.0 if is_loopback(address.api) else WRITE_GAP_SECONDS
        self._names = {"owner": address.owner, "name": address.name}
        self._repo = f"/repos/{quote(address.owner, safe='')}/{quote(address.name, safe='')}"
        self._graphql_url = address.api.removesuffix("/v3") + "/graphql"
        self.issues: Tracker = GitHubIssues(self.http, self._repo, self._names, self._graphql)

    def repository(self) -> Repository:
        return repository_of(self.http.get(self._repo))

    def missing_right(self, right: Right, branch: str) -> str | None:
        """Try a right without changing anything, and return its permission if it is refused."""
        trials: dict[Right, tuple[str, object]] = {
            "pulls": ("pulls", {"head": branch, "base": branch, "title": ""}),
            "statuses": (f"commits/{quote(branch, safe='')}/status", None),
            "logs": ("actions/runs?per_page=1", None),
            "merge": ("git/refs", {"ref": "", "sha": ""}),
            "issues": ("issues", {"title": ""}),
        }
        path, invalid_body = trials[right]
        if self.http.is_forbidden(f"{self._repo}/{path}", invalid_body):
            return f"the permission `{PERMISSIONS[right]}`, or the classic scope `repo`"
        return None

    def rules(self, branch: str) -> Rules:
        """Return the branch's rules, from classic branch protection and rulesets together."""
        variables = self._names | {"branch": branch, "ref": f"refs/heads/{branch}"}
        data = self._graphql(queries.RULES, variables, optional="branchProtectionRule")
        repository = data["repository"]
        ref = repository["ref"] or {}
        views = (ref.get("refUpdateRule"), ref.get("branchProtectionRule"))
        classic = [rule for rule in views if rule]

        # A plan without rulesets answers 403.
        path = f"{self._repo}/rules/branches/{quote(branch, safe='')}"
        rulesets = self.http.pages(path, allow=(403, 404))
        kinds = {rule["type"] for rule in rulesets}

        allowed = {method for method, field in METHODS.items() if repository[field]}
        linear_rules = (rule["requiresLinearHistory"] for rule in classic)
        if "required_linear_history" in kinds or any(linear_rules):
            allowed.discard("merge")
        for rule in rulesets:
            parameters = rule.get("parameters") or {}
            allowed &= set(parameters.get("allowed_merge_methods") or METHODS)
        methods = tuple(method for method in METHODS if method in allowed)

        has_queue = "merge_queue" in kinds or repository["mergeQueue"] is not None
        is_protected = bool(kinds & RULES_AGAINST_PUSHING) or any(map(_forbids_pushing, classic))
        return Rules(has_queue or is_protected, has_queue, methods)

    def open_pull(self, branch: str, base: str, title: str, body: str, is_draft: bool) -> Handle:
        """Return the branch's pull request, opening one if it has never had any.

        Where the repository's plan has no drafts, an ordinary pull request is opened instead.
        """
        if found := self._find(branch):
            return found
        path = f"{self._repo}/pulls"
        fields = {"head": branch, "base": base, "title": title, "body": body}
        answer = self.http.call("POST", path, fields | {"draft": is_draft}, allow=(422,))
        if answer.status == 422 and _NO_DRAFTS in answer.message.lower():
            answer = self.http.call("POST", path, fields, allow=(422,))
        if answer.status != 422:
            return _handle(answer.json)
        if found := self._find(branch):  # Another process was quicker.
            return found
        raise refused(answer.message)

    def description(self, pull: Handle) -> str:
        return self.http.get(f"{self._repo}/pulls/{pull.number}")["body"] or ""

    def edit_pull(self, pull: Handle, title: str, body: str, is_draft: bool) -> None:
        """Set the title and body, and the draft state where the repository has drafts."""
        path = f"{self._repo}/pulls/{pull.number}"
        now = self.http.call("PATCH", path, {"title": title, "body": body}).json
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
        """Return how each pull request stands, by number. A deleted one reads as closed."""
        looks: dict[int, Look] = {}
        for start in range(0, len(pulls), NODES_AT_ONCE):
            batch = pulls[start : start + NODES_AT_ONCE]
            variables = self._names | {"ids": [pull.node for pull in batch]}
            nodes = self._graphql(queries.LOOK, variables)["nodes"]
            for pull, node in zip(batch, nodes, strict=True):
                looks[pull.number] = _look(node) if node else DELETED
        return looks

    def failed_jobs(self, commit: str) -> list[FailedJob]:
        """Return the commit's failed statuses, and its check runs that failed or were cancelled."""
        statuses = self.http.pages(f"{self._repo}/commits/{commit}/status", "statuses")
        jobs = [
            FailedJob(status["context"], status["target_url"] or "", status["description"] or "")
            for status in statuses
            if status["state"] in ("failure", "error")
        ]
        runs = self._check_runs(commit)
        # A workflow that starts twice for one commit may cancel its own first run.
        not_cancelled = {run["name"] for run in runs if run["conclusion"] != "cancelled"}
        for run in runs:
            if run["conclusion"] in FAILED_CONCLUSIONS or run["name"] not in not_cancelled:
                jobs.append(self._failed_run(run))
        return jobs

    def review(self, pull: Handle, review_id: int) -> Review:
        """Return a review's text, with its comments on single lines."""
        path = f"{self._repo}/pulls/{pull.number}"
        review = self.http.get(f"{path}/reviews/{review_id}")
        remarks = []
        # The review's own list of comments gives places in the diff, and no lines.
        for comment in self.http.pages(f"{path}/comments"):
            if comment["pull_request_review_id"] == review_id:
                line = comment.get("line") or comment.get("original_line")
                remarks.append(Remark(comment["path"], line, comment["body"]))
        author = (review["user"] or {}).get("login", NOBODY)
        return Review(author, review["body"] or "", tuple(remarks), review["state"] == "COMMENTED")

    def merge(self, pull: Handle, head: str, method: MergeMethod | None) -> MergeAnswer:
        """Ask GitHub to merge exactly that head, or without a method to queue it for merging."""
        now = self._graphql(queries.MERGE_STATE, {"id": pull.node})["node"]
        if answer := _settled(now, head):
            return answer
        if method is None:
            return self._enqueue(pull, head)

        # GitHub would let an administrator's merge past these without a word.
        if now["isMergeQueueEnabled"]:
            return MergeAnswer("refused", "the branch has a merge queue")
        status = now["mergeStateStatus"]
        if status not in ("CLEAN", "HAS_HOOKS"):
            return MergeAnswer("refused", OBSTACLES.get(status, status.lower()))

        path = f"{self._repo}/pulls/{pull.number}/merge"
        fields = {"sha": head, "merge_method": method}
        reply = self.http.call("PUT", path, fields, allow=(403, 405, 409, 422))
        if reply.status == 200:
            return MergeAnswer("accepted")
        if "Base branch was modified" in reply.message:
            return MergeAnswer("later", reply.message)
        return MergeAnswer("refused", reply.message)

    def _enqueue(self, pull: Handle, head: str) -> MergeAnswer:
        """Put the pull request in GitHub's merge queue, and return whether it was taken."""
        try:
            self._graphql(queries.ENQUEUE, {"id": pull.node, "head": head})
        except QueueError as error:
            if error.code != "forge_refused":
                raise
            return MergeAnswer("refused", error.message)
        return MergeAnswer("accepted")

    def _find(self, branch: str) -> Handle | None:
        """Return the pull request that this branch has, in any state, if it has one."""
        head = quote(f"{self._names['owner']}:{branch}", safe="")
        for pull in self.http.get(f"{self._repo}/pulls?state=all&head={head}"):
            # GitHub drops a filter that it cannot resolve, so the branch is compared again.
            if pull["head"]["ref"] == branch:
                return _handle(pull)
        return None

    def _check_runs(self, commit: str) -> list[Any]:
        """Return the commit's check runs, or only those of Actions if we may not list them all.

        A fine-grained token cannot be given the right to.
        """
        try:
            return self.http.pages(f"{self._repo}/commits/{commit}/check-runs", "check_runs")
        except QueueError as error:
            if error.code != "forge_auth":
                raise
        path = f"{self._repo}/actions/runs"
        jobs = []
        for run in self.http.pages(f"{path}?head_sha={commit}", "workflow_runs"):
            jobs += self.http.pages(f"{path}/{run['id']}/jobs", "jobs")
        return [job | {"app": {"slug": ACTIONS}, "output": {}} for job in jobs]

    def _failed_run(self, run: Any) -> FailedJob:
        """Describe a failed check run by its log, or else by its own summary."""
        log = ""
        app = run["app"] or {}
        if app.get("slug") == ACTIONS:  # There, a job has the id of its check run.
            log = self.http.log_tail(f"{self._repo}/actions/jobs/{run['id']}/logs")
        if not log:
            output = [run["output"].get(part) for part in ("title", "summary", "text")]
            log = "\n".join(filter(None, output))
        is_cancelled = run["conclusion"] == "cancelled"
        return FailedJob(
            run["name"], run["html_url"] or "", job_logs.up_to_failure(log), is_cancelled
        )

    def _graphql(self, query: str, variables: object, optional: str = "") -> Any:
        """Send a GraphQL request and return its data, or raise for an error in the answer.

        A node that is gone is null, and so is the `optional` field if we may not see it.
        """
        is_read = query.lstrip().startswith("query")
        request = {"query": query, "variables": variables}
        answer = self.http.call("POST", self._graphql_url, request, is_read=is_read)
        reply = answer.json
        for error in reply.get("errors") or ():
            kind = error.get("type")
            path = error.get("path") or [None]
            why = self.http.without_token(str(error.get("message")))
            if kind in ("RATE_LIMITED", "RATE_LIMIT"):
                raise self.http.limited(answer.headers)
            is_missing_node = (
                kind == "NOT_FOUND" and path[0] in ("node", "nodes") and len(path) <= 2
            )
            if path[-1] == optional or is_missing_node:
                continue
            if kind in ("FORBIDDEN", "INSUFFICIENT_SCOPES"):
                raise unauthorised(why)
            if why.startswith("Something went wrong"):
                raise unreachable(why)
            raise refused(why)
        return reply["data"]


def _handle(pull: Any) -> Handle:
    return Handle(pull["number"], pull["node_id"], pull["html_url"])


def _forbids_pushing(rule: Any) -> bool:
    """Return whether a classic branch protection rule asks for a pull request."""
    demands = (
        "requiresApprovingReviews",
        "requiredApprovingReviewCount",
        "requiredStatusCheckContexts",
        "lockBranch",
    )
    return rule.get("viewerCanPush") is False or any(rule.get(demand) for demand in demands)


def _settled(pull: Any, head: str) -> MergeAnswer | None:
    """Return the answer to a merge if the pull request's state gives it, or None if we must ask."""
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
    """Turn GraphQL's view of a pull request into a `Look`."""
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
        base=pull["baseRefName"],
        title=pull["title"],
        checks=_checks(pull["statusCheckRollup"], pull["headRefOid"]),
        objections=tuple(sorted(objections)),
        comments=_comments((pull["reviews"] or {}).get("nodes") or ()),
        merge_commit=(pull["mergeCommit"] or {}).get("oid"),
        is_in_merge_queue=pull["isInMergeQueue"],
        approvals=sum(each["state"] == "APPROVED" for each in reviews if each),
    )


def _comments(reviews: Sequence[Any]) -> tuple[int, ...]:
    """Return the ids of the commenting reviews that stand, of people with write access."""
    return standing_comments(
        Said(int(each["fullDatabaseId"]), each["author"]["login"], each["state"] == "APPROVED")
        for each in reviews
        if each and each["authorCanPushToRepository"] and _is_person(each["author"])
    )


def _is_person(author: Any) -> bool:
    return author is not None and author["__typename"] != "Bot"


def _checks(rollup: Any, head: str) -> Literal["none", "pending", "red", "green"]:
    """Sum up GitHub's checks in one word. Results for an earlier commit count as pending."""
    if rollup is None:
        return "none"
    if rollup["state"] in ("PENDING", "EXPECTED"):
        return "pending"
    commit = rollup["commit"] or {}
    if commit.get("oid") != head:
        return "pending"
    return "green" if rollup["state"] == "SUCCESS" else "red"
