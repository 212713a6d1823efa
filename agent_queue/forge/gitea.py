"""Gitea."""

import time
from collections.abc import Sequence
from typing import Any, Literal
from urllib.parse import quote, urlsplit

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
from agent_queue.forge.base import DELETED, Address
from agent_queue.forge.gitea_issues import GiteaIssues
from agent_queue.forge.http import LOG_TAIL_BYTES, Http, refused
from agent_queue.forge.tracker import Tracker

DRAFT_PREFIX = "WIP: "
PAGE_SIZE = 50
METHODS: dict[MergeMethod, str] = {
    "merge": "allow_merge_commits",
    "squash": "allow_squash_merge",
    "rebase": "allow_rebase",
}
FAILED = ("failure", "error")
OPENING_PAUSES = (
    0.2,
    0.4,
    0.8,
    1.6,
    3.0,
    0.0,
)  # Gitea learns of a new branch a moment after the push


class Gitea:
    def __init__(self, address: Address, token: str) -> None:
        self.http = Http(address.api, token, page_size=("limit", PAGE_SIZE))
        self._repo = f"/repos/{quote(address.owner, safe='')}/{quote(address.name, safe='')}"
        self.issues: Tracker = GiteaIssues(self.http, self._repo)

    def rules(self, branch: str) -> Rules:
        repository = self.http.get(self._repo)
        answer = self.http.call("GET", f"{self._repo}/branches/{quote(branch)}", allow=(404,))
        is_required = answer.status == 200 and _forbids_pushing(answer.json)
        return Rules(
            is_required,
            False,
            tuple(method for method, field in METHODS.items() if repository.get(field)),
        )

    def open_pull(self, branch: str, base: str, title: str, body: str, is_draft: bool) -> Handle:
        fields = {"head": branch, "base": base, "title": _title(title, is_draft), "body": body}
        for pause in OPENING_PAUSES:
            answer = self.http.call(
                "GET", f"{self._repo}/pulls/{quote(base, safe='')}/{quote(branch)}", allow=(404,)
            )
            if answer.status == 404:
                answer = self.http.call("POST", f"{self._repo}/pulls", fields, allow=(404, 409))
            if answer.status < 300:
                return Handle(answer.json["number"], "", answer.json["html_url"])
            time.sleep(pause)
        raise refused(f"no pull request from {branch} to {base}: {answer.message}")

    def edit_pull(self, pull: Handle, title: str, body: str, is_draft: bool) -> None:
        self.http.call(
            "PATCH",
            f"{self._repo}/pulls/{pull.number}",
            {"title": _title(title, is_draft), "body": body},
        )

    def close_pull(self, pull: Handle) -> None:
        path = f"{self._repo}/pulls/{pull.number}"
        if self.http.get(path)["state"] == "open":
            self.http.call("PATCH", path, {"state": "closed"})

    def look(self, pulls: Sequence[Handle]) -> dict[int, Look]:
        listed = self._newest_open(len(pulls))
        return {
            pull.number: self._look(listed.get(pull.number) or self._read(pull)) for pull in pulls
        }

    def failed_jobs(self, commit: str) -> list[FailedJob]:
        # Gitea's Actions report a cancelled job as a failure, in these words.
        failed = [
            status
            for status in self._statuses(commit)
            if status["status"] in FAILED and status["description"] != "Has been cancelled"
        ]
        has_actions = any("/actions/runs/" in status["target_url"] for status in failed)
        job_ids = self._job_ids(commit) if has_actions else {}
        jobs = []
        for status in failed:
            job_id = job_ids.get(_job_place(status["target_url"]))
            log = self.http.log_tail(f"{self._repo}/actions/jobs/{job_id}/logs") if job_id else ""
            jobs.append(
                FailedJob(
                    status["context"],
                    status["target_url"],
                    log or status["description"][-LOG_TAIL_BYTES:],
                )
            )
        return jobs

    def review(self, pull: Handle, review_id: int) -> Review:
        path = f"{self._repo}/pulls/{pull.number}/reviews/{review_id}"
        review = self.http.get(path)
        remarks = tuple(
            Remark(
                comment["path"],
                comment["position"] or comment["original_position"] or None,
                comment["body"],
            )
            for comment in self.http.get(f"{path}/comments") or ()
        )
        return Review((review["user"] or {}).get("login", "ghost"), review["body"], remarks)

    def merge(self, pull: Handle, head: str, method: MergeMethod | None) -> MergeAnswer:
        if method is None:
            return MergeAnswer("refused", "Gitea has no merge queue")
        fields = {"Do": method, "head_commit_id": head}
        answer = self.http.call(
            "POST", f"{self._repo}/pulls/{pull.number}/merge", fields, allow=(403, 404, 405, 409)
        )
        if answer.status == 200 or "already merged" in answer.message:
            return MergeAnswer("accepted")
        # It says the same of a real conflict, which only git can tell from a test that is still running.
        is_undecided = (
            "try again later" in answer.message or "merge push out of date" in answer.message
        )
        return MergeAnswer(
            "later" if is_undecided else "refused", answer.message or "it conflicts with its base"
        )

    def _newest_open(self, wanted: int) -> dict[int, Any]:
        """A list spares a request for each. It is not read to its end, where a big project's own would be."""
        listed: dict[int, Any] = {}
        if wanted < 4:
            return listed
        for number in range(1, wanted // PAGE_SIZE + 2):
            page = self.http.get(f"{self._repo}/pulls?state=open&limit={PAGE_SIZE}&page={number}")
            listed |= {pull["number"]: pull for pull in page if pull}
        return listed

    def _read(self, pull: Handle) -> Any:
        answer = self.http.call("GET", f"{self._repo}/pulls/{pull.number}", allow=(404,))
        if answer.status == 200:
            return answer.json
        self.http.get(self._repo)  # raises if it is the repository that we cannot see
        return None

    def _look(self, pull: Any) -> Look:
        if pull is None:
            return DELETED
        head, is_draft = (
            pull["head"]["sha"],
            pull.get("draft", pull["title"].startswith(DRAFT_PREFIX)),
        )
        if pull["merged"]:
            return Look("merged", head, is_draft, "none", (), pull["merge_commit_sha"])
        if pull["state"] == "closed":
            return Look("closed", head, is_draft, "none", ())
        reviews = self.http.pages(f"{self._repo}/pulls/{pull['number']}/reviews")
        checks = _checks(self._statuses(head) if head else [])
        approvals = sum(review["state"] == "APPROVED" for review in reviews)
        return Look("open", head, is_draft, checks, _objections(reviews), approvals=approvals)

    def _statuses(self, commit: str) -> list[Any]:
        """The latest of each context."""
        return self.http.pages(f"{self._repo}/commits/{commit}/status", "statuses")

    def _job_ids(self, commit: str) -> dict[str, int]:
        """By the page that a status links to. Empty if we may not list them."""
        ids: dict[str, int] = {}
        for run in self.http.pages(
            f"{self._repo}/actions/runs?head_sha={commit}", "workflow_runs", allow=(403, 404)
        ):
            jobs = self.http.pages(
                f"{self._repo}/actions/runs/{run['id']}/jobs", "jobs", allow=(403, 404)
            )
            ids |= {_job_place(job["html_url"]): job["id"] for job in jobs}
        return ids


def _job_place(url: str) -> str:
    return urlsplit(url).path.partition("/actions/runs/")[2] if "/actions/runs/" in url else url


def _title(title: str, is_draft: bool) -> str:
    return DRAFT_PREFIX + title if is_draft else title


def _forbids_pushing(branch: Any) -> bool:
    has_demands = branch["required_approvals"] or branch["enable_status_check"]
    return bool(branch["protected"] and (has_demands or not branch["user_can_push"]))


def _checks(statuses: list[Any]) -> Literal["none", "pending", "red", "green"]:
    states = {status["status"] for status in statuses}
    if states.intersection(FAILED):
        return "red"
    if "pending" in states:
        return "pending"
    return "green" if states else "none"


def _objections(reviews: list[Any]) -> tuple[int, ...]:
    """Gitea calls a review official if its author may write, or is on the branch's list of approvers."""
    verdicts = [
        review
        for review in reviews
        if review["user"] and review["state"] in ("APPROVED", "REQUEST_CHANGES")
    ]
    latest = {
        review["user"]["id"]: review for review in sorted(verdicts, key=lambda review: review["id"])
    }
    standing = [
        review for review in latest.values() if review["official"] and not review["dismissed"]
    ]
    return tuple(
        sorted(review["id"] for review in standing if review["state"] == "REQUEST_CHANGES")
    )
