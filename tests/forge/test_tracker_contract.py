"""What the issues of both forges must do alike, and where each differs."""

import time

import pytest
from support.world import Repo, until

from agent_queue.core.errors import QueueError
from agent_queue.core.issues.facts import Comment, Issue, Link, Links


@pytest.fixture
def app(tmp_path):
    return Repo.create(tmp_path / "app", remote=False)


def tracker(hub, app):
    hub.host(app)
    return hub.connect().issues


def numbers(issues):
    return [issue.number for issue in issues]


def is_vouched_for(issues, number):
    history = issues.history(number)
    return history.labellings[-1].at >= history.edited_at


def next_second():
    second = int(time.time())
    until(lambda: time.time() > second + 1.02)


def failure(call, *arguments):
    with pytest.raises(QueueError) as caught:
        call(*arguments)
    return caught.value.code


def test_lists_hold_issues_and_no_pull_requests(hub, app):
    issues = tracker(hub, app)
    one, two = (
        hub.new_issue("One", "Text", ["go", "a, b"]),
        hub.new_issue("Two", labels=["go"], by="stranger"),
    )
    hub.push("work", {"a": "a"})
    pull = hub.connect().open_pull("work", "main", "Work", "", False)
    first = issues.issue(one)
    assert first == Issue(
        one,
        hub.issue(one)["url"],
        "One",
        "Text",
        "teammate",
        first.labels,
        True,
        first.updated_at,
        0,
    )
    assert set(first.labels) == {"go", "a, b"}
    assert issues.open_issues("go") == issues.open_issues("a, b") == [first]
    assert numbers(issues.open_issues(None)) == numbers(issues.changed_since(0)) == [one, two]
    assert issues.open_issues("unknown") == []
    assert issues.issue(pull.number) is issues.issue(99) is None
    hub.delete(two)
    assert issues.issue(two) is None


def test_every_change_is_seen_from_its_own_moment(hub, app):
    issues = tracker(hub, app)
    unlabelled, closed, answered, edited, _ = (hub.new_issue("A", labels=["go"]) for _ in range(5))
    next_second()
    hub.unlabel(unlabelled, "go")
    hub.close_issue(closed)
    hub.comment(answered, "Yes")
    hub.edit_issue(edited, body="New")
    moment = issues.issue(unlabelled).updated_at
    assert numbers(issues.changed_since(moment)) == [unlabelled, closed, answered, edited]
    assert issues.changed_since(time.time() + 5) == []


def test_comments_links_and_states(hub, app):
    issues = tracker(hub, app)
    one, two = hub.new_issue("One"), hub.new_issue("Two")
    asked, answered = issues.comment(one, "Which?"), hub.comment(one, "Mine", by="stranger")
    assert issues.comments(one) == [
        Comment(asked, "bot", "Which?"),
        Comment(answered, "stranger", "Mine"),
    ]
    assert hub.issue(one)["comments"] == ["Which?", "Mine"] and issues.issue(one).comments == 2
    hub.block(two, one)
    assert (issues.links(one), issues.links(two)) == (Links(), Links((Link(f"#{one}", one, True),)))
    for is_open in (True, False, False, True, False):
        issues.set_open(one, is_open)
        assert (
            (hub.issue(one)["state"] == "open") == issues.links(two).blockers[0].is_open == is_open
        )
    hub.reopen_issue(one)
    assert issues.issue(one).is_open


def check_edits_and_rights(hub, issues):
    users = ("bot", "teammate", "stranger", "unknown", "ghost")
    assert [user for user in users if issues.can_write(user)] == ["bot", "teammate"]
    kept, rewritten, renamed = (hub.new_issue("A", "Text", by="stranger") for _ in range(3))
    for number in (kept, rewritten, renamed):
        hub.label(number, "go")
    hub.edit_issue(rewritten, body="Other", by="stranger")
    hub.edit_issue(renamed, title="Other", by="stranger")
    assert [is_vouched_for(issues, number) for number in (kept, rewritten, renamed)] == [
        True,
        False,
        False,
    ]
    hub.unlabel(rewritten, "go")
    hub.label(rewritten, "go")
    assert is_vouched_for(issues, rewritten)
    assert [each[:2] for each in issues.history(rewritten).labellings][-1] == ("go", "teammate")
    hub.comment(kept, "Thanks")
    hub.block(kept, renamed)
    assert is_vouched_for(issues, kept) == (hub.kind == "github" or not hub.is_private)


def test_edits_and_rights_on_github(github_hub, app):
    issues = tracker(github_hub, app)
    check_edits_and_rights(github_hub, issues)
    assert issues.can_write("maintainer") and not issues.can_write("triager")


@pytest.mark.parametrize("owner", ["boss", "team"])
@pytest.mark.parametrize("is_private", [False, True])
def test_edits_and_rights_on_gitea(gitea_hub, app, owner, is_private):
    gitea_hub.owner, gitea_hub.is_private = owner, is_private
    check_edits_and_rights(gitea_hub, tracker(gitea_hub, app))


def test_a_team_that_reads_does_not_write_on_gitea(gitea_hub, app):
    hub, api = gitea_hub, gitea_hub.server.api
    issues = tracker(hub, app)
    fields = {
        "name": hub.name,
        "permission": "read",
        "units_map": {"repo.code": "read", "repo.pulls": "read"},
    }
    team = api("boss", "POST", "/orgs/team/teams", fields)["id"]
    api("boss", "PUT", f"/teams/{team}/members/stranger")
    api("boss", "PUT", f"/teams/{team}/repos/team/{hub.name}")
    assert "stranger" in [user["login"] for user in hub.api("GET", "/assignees")]
    assert not issues.can_write("stranger") and not issues.can_write(
        "teammate"
    )  # they cannot be told apart
    hub.api("PUT", "/collaborators/bot", {"permission": "admin"}, who="boss")
    issues = hub.connect().issues
    assert not issues.can_write("stranger") and issues.can_write("teammate")
    api("boss", "DELETE", f"/teams/{team}")


def test_a_team_that_writes_does_on_gitea(gitea_hub, app):
    hub, api = gitea_hub, gitea_hub.server.api
    issues = tracker(hub, app)
    fields = {
        "name": hub.name,
        "permission": "write",
        "units_map": {"repo.code": "write", "repo.issues": "write"},
    }
    team = api("boss", "POST", "/orgs/team/teams", fields)["id"]
    api("boss", "PUT", f"/teams/{team}/repos/team/{hub.name}")
    for name in ("bot", "teammate"):
        hub.api("DELETE", f"/collaborators/{name}", who="boss")
        api("boss", "PUT", f"/teams/{team}/members/{name}")
    assert [issues.can_write(name) for name in ("bot", "teammate", "stranger")] == [
        True,
        True,
        False,
    ]
    api("boss", "DELETE", f"/teams/{team}")


def test_a_long_timeline_hides_nothing_on_gitea(gitea_hub, app):
    gitea_hub.is_private = False
    issues = tracker(gitea_hub, app)
    number = gitea_hub.new_issue("A", by="stranger")
    for _ in range(52):
        gitea_hub.comment(number, "More", by="stranger")
    gitea_hub.edit_issue(number, title="B", by="stranger")
    assert len(issues.comments(number)) == 52 and issues.history(number).edited_at % 1 == 0.5


def test_gitea_will_not_close_what_is_blocked(gitea_hub, app):
    issues = tracker(gitea_hub, app)
    one, two = gitea_hub.new_issue("One"), gitea_hub.new_issue("Two")
    gitea_hub.block(two, one)
    assert failure(issues.set_open, two, False) == "forge_refused"
    gitea_hub.api("DELETE", "/collaborators/bot", who="boss")
    assert failure(issues.issue, one) == "forge_refused"


def test_children_transfers_and_older_servers_on_github(github_hub, app):
    issues, repository = tracker(github_hub, app), github_hub.repository
    parent, child, moved = (github_hub.new_issue("A") for _ in range(3))
    github_hub.sub_issue(parent, child)
    github_hub.sub_issue(parent, moved)
    repository.issues[moved].home = "team/other"
    issues.set_open(child, False)
    assert repository.issues[child].state_reason == "completed" and issues.issue(moved) is None
    assert issues.links(parent).children == (
        Link("#2", child, False),
        Link("team/other#3", None, True),
    )
    repository.has_issue_links = False
    assert issues.links(parent) == Links()


def test_requests_are_spared_and_the_limit_is_shared(github_hub, app):
    github_hub.host(app)
    forge, server = github_hub.connect(), github_hub.server
    assert forge.issues.changed_since(time.time()) == []
    assert forge.issues.can_write("teammate") and forge.issues.can_write("teammate")
    assert server.counts["rest"] == 2
    server.is_away = True
    assert failure(forge.issues.issue, 1) == "forge_unreachable"
    server.is_away = False
    server.limit(60)
    assert failure(forge.issues.issue, 1) == failure(forge.rules, "main") == "forge_limited"
    assert server.counts["graphql"] == 0
