"""This is the client for pull requests on Gitea."""

import time
from collections.abc import Sequence
from typing import Any, Literal
from urllib.parse import quote, urlsplit

from agent_queue.core.forge.authorship import DRAFT_PREFIX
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
from agent_queue.forge import job_logs
from agent_queue.forge.base import DELETED, Address, Said, repository_of, standing_comments
from agent_queue.forge.gitea_issues import GiteaIssues
from agent_queue.forge.http import Http, refused
from agent_queue.forge.rest_issues import NOBODY, author_of
from agent_queue.forge.tracker import Tracker

PAGE_SIZE = 50
METHODS: dict[MergeMethod, str] = {
    "merge": "allow_merge_commits",
    "squash": "allow_squash_merge",
    "rebase": "allow_rebase",
}
FAILED = ("failure", "error")
CANCELLED = "Has been cancelled"  # Gitea's Actions report such a job as a failure, in these words.
# Gitea learns of a new branch a moment after the push.
OPENING_PAUSES = (0.2, 0.4, 0.8, 1.6, 3.0, 0.0)
FEWEST_TO_LIST = 4  # Fewer pull requests than this are read one by one.


class Gitea:
    """This implements `Forge` with Gitea's REST API."""

    def __init__(self, address: Address, token: str) -> None:
        self.http = Http(address.api, token, page_size=("limit", PAGE_SIZE))
        self._repo = f"/repos/{quote(address.owner, safe='')}/{quote(address.name, safe='')}"
        self.issues: Tracker = GiteaIssues(self.http, self._repo)

    def repository(self) -> Repository:
        return repository_of(self.http.get(self._repo))

    def missing_right(self, right: Right, branch: str) -> str | None:
        """Try a right without changing anything, and return its scope if it is refused."""
        if right == "issues" and self.http.is_forbidden(f"{self._repo}/issues", {"title": ""}):
            return "the scope `write:issue`"
        # This one scope holds the other rights too.
        invalid = {"head": branch, "base": branch, "title": ""}
        if right == "pulls" and self.http.is_forbidden(f"{self._repo}/pulls", invalid):
            return "the scope `write:repository`"
        return None

    def rules(self, branch: str) -> Rules:
        """Return whether the branch needs a pull request, and how one may be merged."""
        repository = self.http.get(self._repo)
        answer = self.http.call("GET", f"{self._repo}/branches/{quote(branch)}", allow=(404,))
        is_required = answer.status == 200 and _forbids_pushing(answer.json)
        methods = tuple(method for method, field in METHODS.items() if repository.get(field))
        return Rules(is_required, has_merge_queue=False, merge_methods=methods)

    def open_pull(self, branch: str, base: str, title: str, body: str, is_draft: bool) -> Handle:
        """Return the branch's pull request, opening one as soon as Gitea knows the branch."""
        fields = {"head": branch, "base": base, "title": _title(title, is_draft), "body": body}
        existing = f"{self._repo}/pulls/{quote(base, safe='')}/{quote(branch)}"
        for pause in OPENING_PAUSES:
            answer = self.http.call("GET", existing, allow=(404,))
            if answer.status == 404:
                answer = self.http.call("POST", f"{self._repo}/pulls", fields, allow=(404, 409))
            if answer.status < 300:
                return Handle(answer.json["number"], "", answer.json["html_url"])
            time.sleep(pause)
        raise refused(f"no pull request from {branch} to {base}: {answer.message}")

    def description(self, pull: Handle) -> str:
        return self.http.get(f"{self._repo}/pulls/{pull.number}")["body"] or ""

    def edit_pull(self, pull: Handle, title: str, body: str, is_draft: bool) -> None:
        fields = {"title": _title(title, is_draft), "body": body}
        self.http.call("PATCH", f"{self._repo}/pulls/{pull.number}", fields)

    def close_pull(self, pull: Handle) -> None:
        path = f"{self._repo}/pulls/{pull.number}"
        if self.http.get(path)["state"] == "open":
            self.http.call("PATCH", path, {"state": "closed"})

    def look(self, pulls: Sequence[Handle]) -> dict[int, Look]:
        """Return how each pull request stands, by number. A deleted one reads as closed."""
        listed = self._newest_open(len(pulls))
        looks = {}
        for pull in pulls:
            found = listed.get(pull.number) or self._read(pull)
            look = self._look(found)
            if found:
                look = look._replace(base=found["base"]["ref"], title=found["title"])
            looks[pull.number] = look
        return looks

    def failed_jobs(self, commit: str) -> list[FailedJob]:
        """Return the commit's failed statuses, with the end of the log where Gitea ran the job."""
        failed = [status for status in self._statuses(commit) if status["status"] in FAILED]
        has_actions = any("/actions/runs/" in status["target_url"] for status in failed)
        job_ids = self._job_ids(commit) if has_actions else {}

        jobs = []
        for status in failed:
            log = ""
            if job_id := job_ids.get(_job_place(status["target_url"])):
                log = self.http.log_tail(f"{self._repo}/actions/jobs/{job_id}/logs")
            is_cancelled = status["description"] == CANCELLED
            if not (log or is_cancelled):
                log = status["description"]
            log = job_logs.up_to_failure(log)
            jobs.append(FailedJob(status["context"], status["target_url"], log, is_cancelled))
        return jobs

    def review(self, pull: Handle, review_id: int) -> Review:
        """Return a review's text, with its comments on single lines."""
        path = f"{self._repo}/pulls/{pull.number}/reviews/{review_id}"
        review = self.http.get(path)
        remarks = []
        for comment in self.http.get(f"{path}/comments") or ():
            line = comment["position"] or comment["original_position"] or None
            remarks.append(Remark(comment["path"], line, comment["body"]))
        author = (review["user"] or {}).get("login", NOBODY)
        return Review(author, review["body"], tuple(remarks), review["state"] == "COMMENT")

    def merge(self, pull: Handle, head: str, method: MergeMethod | None) -> MergeAnswer:
        """Ask Gitea to merge exactly that head, and return its answer."""
        if method is None:
            return MergeAnswer("refused", "Gitea has no merge queue")
        path = f"{self._repo}/pulls/{pull.number}/merge"
        fields = {"Do": method, "head_commit_id": head}
        answer = self.http.call("POST", path, fields, allow=(403, 404, 405, 409))
        if answer.status == 200 or "already merged" in answer.message:
            return MergeAnswer("accepted")
        # It says the same of a real conflict, which only git can tell from a test that is still
        # running.
        if "try again later" in answer.message or "merge push out of date" in answer.message:
            return MergeAnswer("later", answer.message)
        return MergeAnswer("refused", answer.message or "it conflicts with its base")

    def _newest_open(self, wanted: int) -> dict[int, Any]:
        """Return enough of the newest open pull requests to hold `wanted` of them, by number.

        A list spares a request for each. It is not read to its end, where a big project's own would
        be.
        """
        listed: dict[int, Any] = {}
        if wanted < FEWEST_TO_LIST:
            return listed
        for number in range(1, wanted // PAGE_SIZE + 2):
            page = self.http.get(f"{self._repo}/pulls?state=open&limit={PAGE_SIZE}&page={number}")
            listed |= {pull["number"]: pull for pull in page if pull}
        return listed

    def _read(self, pull: Handle) -> Any:
        """Return the pull request's JSON, or None if it has been deleted."""
        answer = self.http.call("GET", f"{self._repo}/pulls/{pull.number}", allow=(404,))
        if answer.status == 200:
            return answer.json
        self.http.get(self._repo)  # raises if it is the repository that we cannot see
        return None

    def _look(self, pull: Any) -> Look:
        """Turn a pull request's JSON into a `Look`, with reviews and statuses if it is open."""
        if pull is None:
            return DELETED
        head = pull["head"]["sha"]
        is_draft = pull.get("draft", pull["title"].startswith(DRAFT_PREFIX))
        if pull["merged"]:
            return Look("merged", head, is_draft, "none", (), pull["merge_commit_sha"])
        if pull["state"] == "closed":
            return Look("closed", head, is_draft, "none", ())
        reviews = self.http.pages(f"{self._repo}/pulls/{pull['number']}/reviews")
        checks = _checks(self._statuses(head) if head else [])
        approvals = sum(review["state"] == "APPROVED" for review in reviews)
        look = Look("open", head, is_draft, checks, _objections(reviews), approvals=approvals)
        return look._replace(comments=self._comments(reviews))

    def _comments(self, reviews: list[Any]) -> tuple[int, ...]:
        """Return the ids of the commenting reviews that stand, of people with write access.

        Gitea never calls such a review official, so its author's rights are looked up.
        """
        return standing_comments(
            Said(review["id"], author_of(review), review["state"] == "APPROVED")
            for review in reviews
            if review["state"] == "APPROVED"
            or (review["state"] == "COMMENT" and self.issues.can_write(author_of(review)))
        )

    def _statuses(self, commit: str) -> list[Any]:
        """Return the commit's latest status in each context."""
        return self.http.pages(f"{self._repo}/commits/{commit}/status", "statuses")

    def _job_ids(self, commit: str) -> dict[str, int]:
        """Return the ids of the commit's Actions jobs, by the page that a status links to.

        There are none if we may not list them.
        """
        runs = f"{self._repo}/actions/runs"
        ids: dict[str, int] = {}
        for run in self.http.pages(f"{runs}?head_sha={commit}", "workflow_runs", allow=(403, 404)):
            for job in self.http.pages(f"{runs}/{run['id']}/jobs", "jobs", allow=(403, 404)):
                ids[_job_place(job["html_url"])] = job["id"]
        return ids


def _job_place(url: str) -> str:
    """Return the part of a job's URL that names its run and job, whatever host it has."""
    if "/actions/runs/" not in url:
        return url
    return urlsplit(url).path.partition("/actions/runs/")[2]


def _title(title: str, is_draft: bool) -> str:
    """Return the title, with the prefix by which Gitea knows a draft if it is one."""
    if is_draft and not title.upper().startswith(("WIP:", "[WIP]")):
        return DRAFT_PREFIX + title
    return title


def _forbids_pushing(branch: Any) -> bool:
    """Return whether the branch's protection asks for a pull request."""
    has_demands = branch["required_approvals"] or branch["enable_status_check"]
    return bool(branch["protected"] and (has_demands or not branch["user_can_push"]))


def _checks(statuses: list[Any]) -> Literal["none", "pending", "red", "green"]:
    """Sum up a commit's statuses in one word, in which a failure outweighs all else."""
    states = {status["status"] for status in statuses}
    if states.intersection(FAILED):
        return "red"
    if "pending" in states:
        return "pending"
    return "green" if states else "none"


def _objections(reviews: list[Any]) -> tuple[int, ...]:
    """Return the ids of official reviews that ask for changes, and are their author's last word.

    Gitea calls a review official if its author may write, or is on the branch's list of approvers.
    """
    verdicts = [
        review
        for review in reviews
        if review["user"] and review["state"] in ("APPROVED", "REQUEST_CHANGES")
    ]
    verdicts.sort(key=lambda review: review["id"])
    latest = {review["user"]["id"]: review for review in verdicts}
    objections = [
        review["id"]
        for review in latest.values()
        if review["official"] and not review["dismissed"] and review["state"] == "REQUEST_CHANGES"
    ]
    return tuple(sorted(objections))
