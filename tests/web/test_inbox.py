import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect
from support.board import answering, asked_by, button, card, column, view
from support.world import boxes, until

from agent_queue.core import breakers
from agent_queue.core.checks import flakes
from agent_queue.core.model.issue import IssueLink
from agent_queue.core.model.pull_request import Opened, Proposal, PullRequest
from agent_queue.core.tasks import completion, editing
from agent_queue.core.tasks.callers import Caller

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
    expect(page.locator("summary")).to_have_text(["auth.py +2 −0 flagged", "notes.txt +1 −0"])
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


def test_an_approval_needs_its_diff_and_an_edit_asks_before_it_withdraws_one(repo, morning, page):
    patch = re.compile("path=auth.py")
    page.route(patch, lambda route: route.abort())
    button(page, "Read the change").click()
    expect(page.locator("#panel")).to_contain_text("The server does not answer")
    expect(button(page, "Approve")).to_be_disabled()
    page.unroute(patch)
    expect(button(page, "Approve")).to_be_enabled()

    page.get_by_label("What to change").fill("Half a thought")
    button(page, "Edit").click()
    page.get_by_label("Title").fill("Another title")
    page.reload()
    expect(page.get_by_label("Title")).to_have_value("Another title")
    warning = "With the new text, task 2 goes back to an agent, and no longer waits for your"
    assert warning in asked_by(page, button(page, "Save").click, accept=False)
    assert repo.task(2)["needs"]
    asked_by(page, button(page, "Save").click)
    expect(page.locator("#toast")).to_have_text("Task 2 is saved.")
    assert repo.task(2)["status"] == "pending"
    answering(page)
    page.reload()
    expect(page.locator("#panel textarea")).to_have_value("Half a thought")
    expect(page.get_by_label("Title")).to_be_hidden()

    assert "goes back to an agent" not in repo.aq("edit", 1, "--tags", "a").err
    assert "task 1 goes back to an agent" in repo.aq("edit", 1, "--title", "Paint it").err


def test_reopening_and_reverting_say_first_what_they_do(repo, page):
    repo.plan("- [ ] base (id: a)\n- [ ] built on it (after: a)\n")
    repo.run("touch new$ID")
    repo.aq("add", "still to come", "--depends-on", 1)
    commit = repo.task(1)["commit"][:10]
    expect(page.locator("#figures")).to_have_text("2 of 3 done")

    def drag_out():
        card(page, 1).drag_to(column(page, "In progress"))

    assert "What it has landed stays" in asked_by(page, drag_out, accept=False)
    assert repo.task(1)["status"] == "completed"
    asked_by(page, drag_out)
    column(page, "Waiting").locator('.card[data-key="1"]').click()
    expect(page.locator('dd[data-key="Landed before"]')).to_have_text(commit)

    question = asked_by(page, button(page, "Revert").click, accept=False)
    assert f"It undoes 1 commit:\n• {commit}" in question
    assert "have not landed:\n• #3 still to come" in question
    assert "have landed:\n• #2 built on it" in question
    asked_by(page, button(page, "Revert").click)
    expect(page.locator("#toast")).to_have_text("Task 1 is reverted.")
    assert "new1" not in repo.origin.git("ls-tree", "--name-only", "main")
    expect(button(page, "Revert")).to_have_count(0)
    expect(card(page, 1).locator(".badge")).to_have_text("reverted")
    button(page, "Close").click()
    view(page, "Report")
    expect(column(page, "Not done")).to_contain_text("Reverted by")


def test_the_inbox_puts_blockers_first_and_settles_what_it_can(repo, page):
    repo.configured(max_attempts=1).plan(boxes(3))
    repo.run(
        "case $ID in 1) printf 'A) red\\nB) blue\\nQUESTION: Which one?\\n';;\n"
        "*) touch half$ID; exit 1;; esac",
        code=None,
    )
    for needed in (2, 4):
        repo.aq("add", "later", "--depends-on", needed)
    repo.aq("add", "dropped")
    repo.aq("add", "orphan", "--depends-on", 6)
    repo.aq("cancel", 6)
    repo.project.store.update(lambda queue: breakers.trip(queue, "claude", "usage limit"))
    page.set_viewport_size(PHONE)
    view(page, "Inbox")

    entries = page.locator(".entry")
    labels = ["paused", "stuck", "question", "failed", "failed"]
    expect(entries.locator(".badge")).to_have_text(labels)
    expect(entries.nth(1)).to_contain_text("Next: agent-queue edit 7 --depends-on")
    expect(entries.nth(2)).to_contain_text("A) red B) blue")
    expect(entries.nth(3)).to_contain_text("It holds up 2 tasks: 4, 5.")
    assert fits(page)

    entries.nth(3).get_by_role("textbox").fill("Use the other library")
    button(entries.nth(3), "Retry").click()
    expect(entries).to_have_count(4)
    assert "Use the other library" in repo.task(2)["notes"][-1]
    button(page, "Reset the breaker").click()
    expect(entries.locator(".badge")).to_have_text(["stuck", "question", "failed"])

    button(page, "See why").click()
    question = asked_by(page, button(page, "Mark done").click)
    assert "not landed" in question and "half3" in question and "--force" not in question
    expect(page.locator("#toast")).to_contain_text("Task 3 is marked done.")
    assert repo.task(3)["status"] == "completed"


def test_a_long_report_is_copied_downloaded_and_printed_whole(repo, morning, page):
    def land_many(queue):
        flakes.record(queue, ["test_clock"])
        for number in range(2000):
            task = editing.add(queue, title=f"bulk {number}")
            completion.complete(queue, task.id, Caller(), "It works.", commit=f"{number:040}")

    repo.project.store.update(land_many)
    view(page, "Report")
    page.get_by_label("Search").fill("nothing has this")
    headline = page.locator(".headline")
    expect(headline).to_contain_text("2001 done, 2 waiting for you, 0 failed")
    sections = ["Needs you", "Done, but not proven", "Flaky tests", "Done"]
    expect(page.locator(".report section > h2")).to_have_text(sections)
    expect(page.locator(".entry")).to_have_count(2003)
    expect(column(page, sections[1])).to_contain_text(re.compile("in new.*Evidence: not proven"))
    expect(column(page, "Flaky tests")).to_contain_text("test_clock")
    text = repo.aq("report").out

    with page.expect_download() as downloading:
        button(page, "Download").click()
    assert downloading.value.path().read_text() == text

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.evaluate("window.clipboard = navigator.clipboard")
    for as_on_plain_http in ("", "delete Navigator.prototype.clipboard"):
        page.evaluate(f"{as_on_plain_http}; clipboard.writeText('')")
        button(page, "Copy").click()
        until(lambda: page.evaluate("clipboard.readText()") == text.removesuffix("\n"))

    page.emulate_media(media="print")
    expect(page.locator("nav")).to_be_hidden()
    assert page.evaluate(
        "[...document.querySelectorAll('body, body *')].every((each) => "
        "getComputedStyle(each).overflowY == 'visible' || each.scrollHeight <= each.clientHeight)"
    )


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

    route = repo.project.destination
    opened = PullRequest("branch", "single", route, 0, state="open", opened=Opened(2, "", pull.url))
    repo.project.store.update(lambda queue: queue.ledger.pulls.update(branch=opened))
    button(page, "Close").click()
    view(page, "Inbox")
    expect(page.locator(".entry h2 a")).to_have_attribute("href", pull.url)
    expect(page.locator(".entry")).to_contain_text("review and merge it")
    button(page, "1").click()
    expect(page.locator("#panel h2")).to_have_text("one")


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
    button(page, "Retry").click()
    expect(page.locator("#toast")).to_contain_text("with what you wrote")
    assert "Mind the tests" in repo.task(1)["notes"][-1]


def test_words_that_were_not_sent_stay_until_they_are_discarded(repo, page):
    repo.aq("add", "one")
    card(page, 1).click()
    held = []
    page.route("**/reply", lambda route: held.append(route))
    page.get_by_label("Your reply").fill("First")
    button(page, "Reply").click()
    page.get_by_label("Your reply").fill("Second")
    page.unroute("**/reply")
    expect(page.locator("#toast")).to_contain_text("with what you wrote")
    assert repo.task(1)["notes"] == ["A person says: First"]

    repo.aq("complete", 1)
    unsent = page.locator("section", has_text="not sent")
    expect(unsent).to_contain_text("Second")
    button(unsent, "Discard").click()
    expect(unsent).to_have_count(0)


@pytest.mark.parametrize(
    ("name", "task_id", "meanwhile", "refusal"),
    [
        ("Delete", 2, ["claim", "--agent", "ann"], "is in-progress by now"),
        ("Revert", 1, ["add", "on top", "--depends-on", 1], "nothing was reverted"),
    ],
)
def test_a_question_that_was_left_open_agrees_to_nothing_new(
    repo, page, name, task_id, meanwhile, refusal
):
    repo.plan(boxes(1))
    repo.run("touch new")
    repo.aq("add", "two")
    card(page, task_id).click()
    page.once("dialog", lambda dialog: (repo.aq(*meanwhile), dialog.accept()))
    button(page, name).click()
    expect(page.locator("#toast")).to_contain_text(refusal)
    assert repo.statuses()[0] == "completed" and repo.task(2)["status"] != "cancelled"


def test_an_approval_of_work_that_has_moved_on_asks_to_read_it_again(repo, page):
    repo.configured(protected=["auth.py"]).plan(boxes(1))
    place = repo.claim()
    place.write({"auth.py": "1\n"}).aq("done", code=8)
    view(page, "Board")
    card(page, 1).click()
    expect(button(page, "Approve")).to_be_enabled()
    place.write({"auth.py": "2\n"}).git("commit", "-am", "More")
    button(page, "Approve").click()
    expect(page.locator("#toast")).to_contain_text("has changed since it was stopped")
    expect(page.locator(".row.added code")).to_have_text("+2")
    assert repo.statuses() == ["held"]


def test_a_take_over_and_a_red_target_that_has_moved_are_shown(repo, morning, page):
    repo.aq("claim", 1, "--worktree")
    repo.git("pull", "-q", "origin", "main")
    repo.publish({"bad": "a bug"}).aq("add", "more")
    repo.branch("work", {"a": "1"}).merge(code=6)
    repo.publish({"bad": None})
    page.set_viewport_size(PHONE)
    page.reload()
    expect(page.get_by_text("main has moved since it failed its own check")).to_be_visible()
    expect(page.get_by_text("taken over by hand")).to_be_visible()
    assert fits(page)
