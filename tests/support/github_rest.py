"""The fake GitHub's REST operations. Each turns the parameters and the body into a status and an answer."""

from support.github_repository import Refusal

ROUTES = []
MERGE_QUEUE = {
    "check_response_timeout_minutes": 60,
    "grouping_strategy": "ALLGREEN",
    "max_entries_to_build": 5,
    "max_entries_to_merge": 5,
    "merge_method": "SQUASH",
    "min_entries_to_merge": 1,
    "min_entries_to_merge_wait_minutes": 0,
}
PULL_REQUEST_RULE = {
    "dismiss_stale_reviews_on_push": False,
    "require_code_owner_review": False,
    "require_last_push_approval": False,
    "required_approving_review_count": 0,
    "required_review_thread_resolution": False,
}


def route(method, path, pages=None):
    """`pages` is the key of the list that comes in pages, or True if the answer is that list."""

    def register(handler):
        ROUTES.append((method, "/repos/{owner}/{repo}" + path, pages, handler))
        return handler

    return register


def _pull(fake, pull):
    return {
        "number": pull.number,
        "node_id": pull.node,
        "html_url": fake.link(f"pull/{pull.number}"),
        "state": "open" if pull.state == "open" else "closed",
        "title": pull.title,
        "body": pull.body,
        "draft": pull.draft,
        "head": {"ref": pull.branch, "sha": pull.head},
        "base": {"ref": pull.base},
    }


@route("GET", "")
def get_repository(fake, given, body):
    repo = fake.repository
    found = {"permissions": {"admin": repo.is_admin, "push": repo.can_push, "pull": True}}
    if repo.parent:
        found |= {"fork": True, "parent": {"full_name": repo.parent}}
    return 200, found


@route("POST", "/git/refs")
def create_ref(fake, given, body):
    assert not body["ref"], "the fake makes no refs"
    raise Refusal(422, "The ref must have at least two slashes")


@route("POST", "/issues")
def create_issue(fake, given, body):
    assert not body["title"], "the fake opens no issues"
    raise Refusal(422, "title can't be blank")


@route("GET", "/rules/branches/{branch}", pages=True)
def rules(fake, given, body):
    repo, found = fake.repository, []
    if given["branch"] != repo.target or repo.protection == "classic":
        return 200, found
    if repo.protection:
        parameters = PULL_REQUEST_RULE | {"allowed_merge_methods": repo.ruleset_methods}
        found.append({"type": "pull_request", "parameters": parameters})
    if repo.required:
        checks = [{"context": name} for name in repo.required]
        parameters = {
            "required_status_checks": checks,
            "strict_required_status_checks_policy": False,
        }
        found.append({"type": "required_status_checks", "parameters": parameters})
    if repo.is_linear:
        found.append({"type": "required_linear_history"})
    if repo.has_merge_queue:
        found.append({"type": "merge_queue", "parameters": MERGE_QUEUE})
    return 200, found


@route("GET", "/pulls", pages=True)
def list_pulls(fake, given, body):
    repo = fake.repository
    pulls = [
        pull
        for pull in repo.pulls.values()
        if given.get("head") in (None, f"{repo.owner}:{pull.branch}")
    ]
    described = [_pull(fake, pull) for pull in reversed(pulls)]
    return 200, [pull for pull in described if given.get("state", "open") in ("all", pull["state"])]


@route("POST", "/pulls")
def open_pull(fake, given, body):
    pull = fake.repository.open(
        body["head"], body["base"], body["title"], body.get("body", ""), body.get("draft", False)
    )
    return 201, _pull(fake, pull)


@route("GET", "/pulls/{pull_number}")
def get_pull(fake, given, body):
    return 200, _pull(fake, fake.repository.pull(given["pull_number"]))


@route("PATCH", "/pulls/{pull_number}")
def edit_pull(fake, given, body):
    pull = fake.repository.pull(given["pull_number"])
    if "state" in body:
        fake.repository.set_state(pull, body["state"])
    pull.title, pull.body = body.get("title", pull.title), body.get("body", pull.body)
    return 200, _pull(fake, pull)


@route("PUT", "/pulls/{pull_number}/merge")
def merge(fake, given, body):
    repo = fake.repository
    pull = repo.pull(given["pull_number"])
    if body.get("sha", pull.head) != pull.head:
        raise Refusal(409, "Head branch was modified. Review and try the merge again.")
    if repo.has_merge_queue and not repo.is_admin:
        raise Refusal(405, "Changes must be made through the merge queue")
    repo.merge(pull, body.get("merge_method", "merge"), may_bypass=repo.is_admin)
    return 200, {
        "sha": pull.merge_commit,
        "merged": True,
        "message": "Pull Request successfully merged",
    }


@route("GET", "/pulls/{pull_number}/reviews/{review_id}")
def get_review(fake, given, body):
    for review in fake.repository.pull(given["pull_number"]).reviews:
        if review.id == given["review_id"]:
            return 200, {
                "id": review.id,
                "user": {"login": review.author},
                "body": review.text,
                "state": review.state,
            }
    raise Refusal(404, "Not Found")


@route("GET", "/pulls/{pull_number}/comments", pages=True)
def list_remarks(fake, given, body):
    return 200, [
        {"pull_request_review_id": review.id, "path": path, "line": line, "body": text}
        for review in fake.repository.pull(given["pull_number"]).reviews
        for path, line, text in review.remarks
    ]


@route("GET", "/commits/{ref}/status", pages="statuses")
def combined_status(fake, given, body):
    statuses = [
        {"context": check.name, "state": check.state, "description": check.log[:140] or None}
        for check in fake.repository.checks_on(given["ref"])
        if check.source == "status"
    ]
    states = {status["state"] for status in statuses}
    state = (
        "failure"
        if states & {"failure", "error"}
        else "success"
        if states == {"success"}
        else "pending"
    )
    return 200, {"state": state, "statuses": statuses, "total_count": len(statuses)}


def _job(fake, check):
    return {
        "id": check.id,
        "name": check.name,
        "html_url": fake.link(f"runs/{check.id}"),
        "status": "in_progress" if check.state == "pending" else "completed",
        "conclusion": None if check.state == "pending" else check.state,
    }


@route("GET", "/commits/{ref}/check-runs", pages="check_runs")
def check_runs(fake, given, body):
    runs = [
        _job(fake, check)
        | {
            "app": {"slug": check.source, "owner": fake.blank_user},
            "output": {"summary": None if check.source == "github-actions" else check.log},
        }
        for check in fake.repository.checks_on(given["ref"])
        if check.source != "status"
    ]
    return 200, {"total_count": len(runs), "check_runs": runs}


def _actions(fake):
    """Each job is a workflow run of its own, with the same id."""
    for sha, named in fake.repository.checks.items():
        yield from ((sha, check) for check in named.values() if check.source == "github-actions")


@route("GET", "/actions/runs", pages="workflow_runs")
def workflow_runs(fake, given, body):
    runs = [{"id": job.id} for sha, job in _actions(fake) if given.get("head_sha", sha) == sha]
    return 200, {"total_count": len(runs), "workflow_runs": runs}


@route("GET", "/actions/runs/{run_id}/jobs", pages="jobs")
def workflow_jobs(fake, given, body):
    jobs = [_job(fake, job) for _, job in _actions(fake) if job.id == given["run_id"]]
    return 200, {"total_count": len(jobs), "jobs": jobs}


@route("GET", "/actions/jobs/{job_id}/logs")
def job_log(fake, given, body):
    return 302, f"{fake.log_url}/{given['job_id']}"
