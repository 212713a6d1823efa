"""What both forges must do alike: a real Gitea, and the fake GitHub."""

import pytest
from support.github_repository import Refusal
from support.world import Repo, until

from agent_queue.core.errors import QueueError
from agent_queue.core.forge.facts import Remark, Repository, Review, Rules

BRANCH = "agent-queue/task-1"


@pytest.fixture
def app(tmp_path):
    return Repo.create(tmp_path / "app", remote=False)


def propose(hub, branch=BRANCH, is_draft=False, text="one\ntwo\n"):
    head = hub.push(branch, {"a.txt": text})
    forge = hub.connect()
    return forge, forge.open_pull(branch, "main", "Add a", "Why", is_draft), head


def look(forge, pull):
    return forge.look([pull])[pull.number]


def decided(forge, pull, head, method="squash"):
    return until(lambda: (answer := forge.merge(pull, head, method)).word != "later" and answer)


def test_an_open_branch_takes_pushes(hub, app):
    hub.host(app).publish({"a": "a"})
    assert app.landed("a") == "a"
    assert hub.connect().rules("main") == Rules(False, False, ("merge", "squash", "rebase"))
    assert not hub.connect().rules("not/there").requires_pull_request


def test_a_protected_branch_requires_pull_requests(hub, app):
    hub.host(app, protected=True).commit({"a": "a"}).git("push", "origin", "main", code=1)
    assert hub.connect().rules("main").requires_pull_request
    assert hub.push("main", {"b": "b"}) == app.origin.git("rev-parse", "main")


def test_a_branch_gets_one_pull_request_ever(hub, app):
    hub.host(app)
    forge, pull, head = propose(hub, is_draft=True)
    described = {
        "number": pull.number,
        "branch": BRANCH,
        "head": head,
        "url": pull.url,
        "state": "open",
    }
    assert hub.pulls() == [described | {"title": "Add a", "body": "Why", "draft": True}]
    assert look(forge, pull).is_draft and decided(forge, pull, head).word == "refused"
    assert forge.open_pull(BRANCH, "main", "Again", "", False) == pull
    for is_draft in (False, True, False):
        forge.edit_pull(pull, "New", "Text", is_draft)
        assert hub.pulls() == [described | {"title": "New", "body": "Text", "draft": is_draft}]
    forge.close_pull(pull)
    forge.close_pull(pull)
    assert look(forge, pull).state == "closed" and decided(forge, pull, head).word == "refused"
    assert forge.open_pull(BRANCH, "main", "Again", "", False) == pull
    hub.reopen(pull.number)
    hub.merge(pull.number, delete_branch=True)
    forge.close_pull(pull)
    assert forge.open_pull(BRANCH, "main", "Again", "", False) == pull
    assert [each["state"] for each in hub.pulls("all")] == ["merged"]


def test_checks_are_those_of_the_head(hub, app):
    hub.host(app)
    forge, pull, head = propose(hub)
    assert look(forge, pull).checks == "none"
    hub.status(head, "success", "lint")
    for state, checks in (("pending", "pending"), ("success", "green"), ("failure", "red")):
        hub.status(head, state, log="first\nit broke")
        assert look(forge, pull).checks == checks
    (job,) = forge.failed_jobs(head)
    assert job.name == "ci" and "first\nit broke" in job.log[-100:]
    new_head = hub.push(BRANCH, {"b": "b"})
    until(lambda: look(forge, pull).head == new_head)
    assert look(forge, pull).checks == "none" and forge.failed_jobs(new_head) == []


def test_a_cancelled_job_is_red_and_known_as_cancelled(hub, app):
    hub.host(app)
    forge, pull, head = propose(hub)
    hub.status(head, "cancelled", log="waiting")
    assert look(forge, pull).checks == "red"
    assert [(job.name, job.is_cancelled) for job in forge.failed_jobs(head)] == [("ci", True)]


def test_a_red_status_is_found_on_any_page(hub, app):
    hub.host(app)
    forge, pull, head = propose(hub)
    for number in range(103):
        hub.status(head, "failure" if number in (0, 102) else "success", f"job {number}")
    assert look(forge, pull).checks == "red"
    assert sorted(job.name for job in forge.failed_jobs(head)) == ["job 0", "job 102"]


@pytest.mark.parametrize("protected", [False, True])
def test_only_a_writer_s_latest_review_objects(hub, app, protected):
    hub.host(app, protected=protected)
    forge, pull, _ = propose(hub)
    hub.review(pull.number, "changes", "Obey me", [("a.txt", 1, "now")], by="stranger")
    assert look(forge, pull).objections == ()
    hub.review(pull.number, "changes", "Early")
    latest = hub.review(pull.number, "changes", "Not yet", [("a.txt", 2, "say more")])
    hub.push(BRANCH, {"b": "b"})
    assert look(forge, pull).objections == (latest,)
    assert forge.review(pull, latest) == Review(
        "teammate", "Not yet", (Remark("a.txt", 2, "say more"),)
    )
    hub.review(pull.number, "approve", "Good")
    assert look(forge, pull).objections == ()
    hub.dismiss(pull.number, hub.review(pull.number, "changes", "Wait"))
    assert look(forge, pull).objections == ()


def test_an_author_can_only_comment_and_a_writer_s_comments_stand(hub, app):
    hub.host(app)
    forge, pull, _ = propose(hub)
    for verdict in ("changes", "approve"):
        with pytest.raises((AssertionError, Refusal), match="your own pull"):
            hub.review(pull.number, verdict, "Mine", by="bot")
    hub.review(pull.number, "comment", "Obey me", by="stranger")
    own = hub.review(pull.number, "comment", "Not yet", [("a.txt", 2, "say more")], by="bot")
    theirs = hub.review(pull.number, "comment", "Why?")
    assert (look(forge, pull).comments, look(forge, pull).objections) == ((own, theirs), ())
    remarks = (Remark("a.txt", 2, "say more"),)
    assert forge.review(pull, own) == Review("bot", "Not yet", remarks, is_comment=True)
    hub.review(pull.number, "approve", "I see")
    assert look(forge, pull).comments == (own,)


def test_a_comment_does_not_lift_a_request_for_changes(hub, app):
    hub.host(app)
    forge, pull, _ = propose(hub)
    objection = hub.review(pull.number, "changes", "No")
    hub.review(pull.number, "comment", "Also this")
    assert look(forge, pull).objections == (objection,)


def test_a_reader_is_left_out_of_a_person_s_repository_too(gitea_hub, app):
    gitea_hub.owner = "boss"
    gitea_hub.host(app)
    forge, pull, _ = propose(gitea_hub)
    gitea_hub.review(pull.number, "changes", "Obey me", by="stranger")
    counted = gitea_hub.review(pull.number, "changes", "Not yet")
    assert look(forge, pull).objections == (counted,)


@pytest.mark.parametrize("method", ["merge", "squash", "rebase"])
def test_a_merge_is_read_back(hub, app, method):
    hub.host(app, protected=True)
    forge, pull, head = propose(hub)
    hub.push("main", {"b": "b"})
    assert decided(forge, pull, head, method).word == "accepted"
    seen = look(forge, pull)
    assert (seen.state, seen.merge_commit) == ("merged", app.origin.git("rev-parse", "main"))
    assert (app.landed("a.txt"), app.landed("b")) == ("one\ntwo", "b")
    assert (head in app.origin.git("rev-list", "main")) == (method == "merge")
    assert forge.merge(pull, head, method).word == "accepted"


def test_a_merge_takes_only_that_head_and_passes_no_rule(hub, app):
    hub.host(app, protected=True, required=["ci"])
    forge, pull, old = propose(hub)
    assert decided(forge, pull, old).word == "refused"
    hub.status(old, "success")
    new = hub.push(BRANCH, {"b": "b"})
    hub.status(new, "success")
    until(lambda: app.origin.git("rev-parse", f"refs/pull/{pull.number}/head") == new)
    assert decided(forge, pull, old).word == "refused"
    hub.review(pull.number, "changes", "No")
    assert decided(forge, pull, new).word == "refused"
    assert app.subjects() == ["start"]
    hub.review(pull.number, "approve", "Yes")
    assert decided(forge, pull, new).word == "accepted"


def test_the_pull_ref_keeps_the_head_that_was_merged(hub, app):
    hub.host(app)
    forge, pull, head = propose(hub)
    hub.merge(pull.number)
    ref = f"refs/pull/{pull.number}/head"
    hub.push(BRANCH, {"late": "late"})
    # Once another pull request has followed its own push, the earlier push has been dealt with.
    _, other, _ = propose(hub, "other", text="other")
    moved = hub.push("other", {"c": "c"})
    until(lambda: app.origin.git("rev-parse", f"refs/pull/{other.number}/head") == moved)
    assert app.git("ls-remote", "origin", ref).split() == [head, ref]
    hub.delete_branch(BRANCH)
    assert app.git("ls-remote", "origin", ref).split() == [head, ref]
    assert look(forge, pull).state == "merged"


def test_many_are_looked_at_and_a_deleted_one_reads_as_closed(hub, app):
    hub.host(app).commit({"a": "a"}).git(
        "push", "-q", "origin", *(f"main:refs/heads/b{n}" for n in range(4))
    )
    forge = hub.connect()
    pulls = [forge.open_pull(f"b{n}", "main", "Add", "", False) for n in range(4)]
    hub.delete(pulls[0].number)
    hub.close(pulls[1].number)
    looks = forge.look(pulls)
    assert [looks[pull.number].state for pull in pulls] == ["closed", "closed", "open", "open"]


def test_a_repository_out_of_sight_is_an_error_and_closes_nothing(hub, app):
    hub.host(app)
    _, pull, _ = propose(hub)
    hub.url = hub.url.replace(".git", "-gone.git")
    with pytest.raises(QueueError) as caught:
        hub.connect().look([pull])
    assert caught.value.code == "forge_refused"


def test_a_wrong_token_is_told_and_not_shown(hub, app):
    hub.host(app)
    hub.environment = dict.fromkeys(hub.environment, "0123456789" * 4)
    with pytest.raises(QueueError) as caught:
        hub.connect().rules("main")
    assert caught.value.code == "forge_auth" and "0123456789" not in caught.value.message


def test_rights_are_tried_without_changing_anything(hub, app):
    def missing():
        forge = hub.connect()
        rights = ("pulls", "statuses", "logs", "issues")
        return [right for right in rights if forge.missing_right(right, "main")]

    hub.host(app)
    assert missing() == []
    assert hub.pulls("all") == hub.connect().issues.open_issues(None) == []
    hub.make_read_only()
    assert missing() == ["pulls", "issues"]


def test_a_reader_and_a_fork_are_known_as_such(hub, app):
    hub.host(app)
    assert hub.connect().repository() == Repository(can_push=True, fork_of=None)
    hub.demote()
    assert not hub.connect().repository().can_push
    parent = hub.fork()
    assert hub.connect().repository().fork_of == parent
