import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect
from support.board import answering, button, card, view
from support.world import boxes, until

from agent_queue.core.model.issue import IssueLink
from agent_queue.core.model.pull_request import Proposal

PHONE = {"width": 320, "height": 640}


@pytest.fixture
def morning(repo):
    """A question, a change that waits for approval, and a task that has landed."""
    repo.configured(protected=["auth.py"]).plan(boxes(3))
    repo.run(
        "case $ID in 1) echo 'QUESTION: Which colour?';;\n"
        "2) printf 'one\\ntwo\\n' > auth.py; echo note > notes.txt;;\n"
        "3) touch new; i=0; while [ $((i+=1)) -le 200 ]; do echo A long result; done;; esac",
        code=8,
    )


def fits(page):
    parts = page.locator("html, main, dialog[open]")
    return parts.evaluate_all(
        "(parts) => parts.every((each) => each.scrollWidth <= each.clientWidth)"
    )


def test_from_a_phone_one_replies_remarks_and_sends_back(repo, morning, page):
    page.set_viewport_size(PHONE)
    expect(page).to_have_title(re.compile(r"^\(2\) "))
    expect(page.get_by_text("Which colour?", exact=True)).to_be_visible()
    page.get_by_label("Your reply").fill("Blue")
    repo.aq("add", "news")
    expect(page.locator("#figures")).to_contain_text("of 4")
    button(page, "Reply").click()
    expect(page).to_have_title(re.compile(r"^\(1\) "))
    assert "Blue" in repo.task(1)["notes"][-1]

    button(page, "Read the change").click()
    expect(page.locator("section", has_text="Why it was stopped")).to_contain_text("auth.py")
    expect(page.locator("summary")).to_have_text(["auth.py +2 −0", "notes.txt +1 −0"])
    button(page, "Remark on auth.py:2").click()
    page.keyboard.type("Not this line")
    assert fits(page)
    button(page, "Send back").click()
    until(lambda: repo.task(2)["status"] == "pending")
    assert "auth.py:2: Not this line" in repo.task(2)["notes"][-1]
    button(page, "Close").click()
    for name in ("Inbox", "Board", "Graph", "Timeline", "Report", "Merges"):
        view(page, name)
        expect(page.get_by_text("Loading…")).to_have_count(0)
        assert fits(page), name


def test_one_approves_reads_the_report_reverts_and_reopens(repo, morning, page):
    answering(page)
    button(page, "Read the change").click()
    button(page, "Approve").click()
    until(lambda: repo.landed("auth.py"))
    button(page, "Reopen").click()
    until(lambda: repo.task(2)["status"] == "pending")
    button(page, "Close").click()
    view(page, "Report")
    expect(page.locator(".entry h2")).to_have_text(
        ["task 3", "task 1", "task 2"]
    )  # the unproven come first
    expect(page.locator(".entry").first).to_contain_text("Evidence: not proven")
    button(page, "#3").click()
    assert page.locator('section[data-key="Result"]').bounding_box()["height"] < 300
    button(page, "Revert").click()
    expect(page.locator("#toast")).to_have_text("Task 3 is reverted.")
    assert "new" not in repo.origin.git("ls-tree", "--name-only", "main")


def test_a_branch_that_is_no_tasks_is_read_and_approved(repo, page):
    repo.configured(protected=["auth.py"]).branch("mine", {"auth.py": "1\n"}).merge(code=8)
    view(page, "Inbox")
    expect(page.locator(".row.added code")).to_have_text("+1")
    button(page, "Approve").click()
    until(lambda: repo.landed("auth.py"))


def test_the_workers_token_cannot_decide_and_nobody_approves_what_was_not_shown(
    repo, morning, server
):
    token = re.search(r"Bearer (\w+)", server.curl("/instructions")[1])[1]
    change = json.loads(server.curl("/api/tasks/2")[1])["change"]
    for path, body in (
        ("2/approve", f"change={change}"),
        ("1/reply", "text=x"),
        ("3/revert", "a=b"),
        ("2", "title=auth.py"),
    ):
        assert server.curl(f"/api/tasks/{path}?token={token}", "-d", body, token=False)[0] == 403
    status, page = server.curl(f"/?token={token}", "-i", token=False)
    assert status == 403 and "set-cookie" not in page.lower()
    assert server.curl(f"/api/tasks?token={token}", token=False)[0] == 200
    assert "has changed since" in server.curl("/api/tasks/2/approve", "-d", "change=older")[1]
    assert repo.statuses() == ["held", "held", "completed"]


def test_a_task_links_to_its_pull_request_and_issue(repo, page):
    repo.aq("add", "one")
    pull, issue = (
        Proposal("branch", "https://forge.example/pulls/2"),
        IssueLink(1, "https://forge.example/issues/1"),
    )
    repo.project.store.update(lambda queue: queue.change(1, proposal=pull, issue=issue))
    card(page, 1).click()
    expect(page.locator("#panel a")).to_have_text([pull.url, issue.url])
    assert page.locator("#panel a").first.get_attribute("href") == pull.url


def test_the_workers_token_undoes_nothing_that_a_person_or_another_agent_holds(
    repo, morning, server
):
    token = re.search(r"Bearer (\w+)", server.curl("/instructions")[1])[1]
    for title in ("held", "claimed", "free"):
        repo.aq("add", title)
    repo.aq("hold", 4)
    repo.aq("claim", "--agent", "ann")
    before = repo.statuses(), repo.task(2)["needs"]
    wishes = (
        ("/update-status", "status=NOT_PICKED"),
        ("/update-status", "status=COMPLETE"),
        ("/ask", "message=Harmless"),
    )
    for task_id in (1, 2, 4, 5):
        for path, body in (
            *wishes,
            ("/delete", ""),
            ("/save", "message=x"),
            ("/fail", "message=x"),
        ):
            assert (
                server.curl(
                    f"{path}?token={token}", "-d", f"task_id={task_id}&{body}", token=False
                )[0]
                == 409
            )
    assert (repo.statuses(), repo.task(2)["needs"]) == before
    assert server.curl(f"/delete?token={token}", "-d", "task_id=6", token=False)[0] == 200


def test_work_that_changes_under_the_reader_must_be_read_again(repo, morning, page):
    button(page, "Read the change").click()
    button(page, "Remark on auth.py:2").click()
    page.keyboard.type("Not this line")
    slow = []
    page.route(re.compile("/diff"), lambda route: slow.append(route))
    repo.aq("reply", 2, "again")
    repo.run("echo other > auth.py", code=8)
    expect(page.get_by_text("The work has changed")).to_be_visible()
    expect(page.get_by_text("+two")).to_have_count(0)
    expect(page.get_by_label("What to change")).to_have_value("- auth.py:2: Not this line")
    button(page, "I have read it").click()
    expect(button(page, "Approve")).to_be_disabled()
    page.unroute(re.compile("/diff"))
    expect(button(page, "Approve")).to_be_enabled()
    expect(page.get_by_text("+other")).to_be_visible()


def test_a_reply_never_answers_another_question(repo, morning, page, server):
    page.get_by_label("Your reply").fill("Blue")
    repo.aq("ask", 1, "Delete the database?")
    expect(page.get_by_text("It no longer asks")).to_be_visible()
    expect(button(page, "Reply")).to_have_count(0)
    assert server.curl("/api/tasks/1/reply", "-d", "text=Blue&question=Which colour?")[0] == 409
    page.get_by_label("Search").fill("#3")
    expect(page.get_by_text("No match")).to_be_visible()


def test_a_panel_follows_work_under_way_and_keeps_what_was_typed(repo, page):
    repo.aq("add", "one")
    work = Path(repo.aq("claim", "--agent", "ann", "--worktree")["worktree"])
    card(page, 1).click()
    page.get_by_label("Your reply").fill("Mind the tests")
    expect(page.get_by_text("0 files changed")).to_be_visible()
    (work / "new.txt").write_text("new\n")
    expect(page.get_by_text("1 file changed")).to_be_visible()
    asked = answering(page, accept=False)
    button(page, "Cancel task").click()
    assert asked == ["Stop task 1? It is marked cancelled."]
    repo.aq("cancel", 1)
    expect(page.locator("section", has_text="not sent")).to_contain_text("Mind the tests")
