import json
import os
import re
import signal

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect
from support.board import answering, asked_by, button, card, column, view
from support.world import Gate, boxes, finish, until

from agent_queue.service.processes import logs
from agent_queue.service.tasks.board import MAX_EVENTS
from agent_queue.system.capped_log import CappedLog


def add(repo, count):
    repo.write({"tasks.md": boxes(count)}).aq("add-file", "tasks.md")


def counting(last):
    """A shell command that prints a line for each number up to this one."""
    return f"i=0; while [ $((i+=1)) -le {last} ]; do echo line-$i-é; done"


def test_create_drag_and_retry(repo, page):
    expect(page.get_by_text("No tasks yet")).to_be_visible()
    assert "token" not in page.url
    for number, after in enumerate(("", "", "1"), 1):
        page.keyboard.press("n")
        page.get_by_label("Title").fill(f"task {number}")
        page.get_by_label("Depends on").fill(after)
        page.keyboard.press("Enter")
        expect(card(page, number)).to_be_visible()
        expect(page.locator("#editor")).to_be_hidden()
        expect(page.locator("#toast")).to_contain_text(f"Task {number} is added")
    expect(card(page, 3)).to_contain_text("waits for 1")

    titles = column(page, "Waiting").locator("h3")
    card(page, 2).drag_to(card(page, 1), target_position={"x": 20, "y": 5})
    expect(titles).to_have_text(["task 2", "task 1", "task 3"])
    card(page, 3).press("Shift+ArrowUp")
    expect(titles).to_have_text(["task 2", "task 3", "task 1"])
    card(page, 1).drag_to(column(page, "Merging"))
    expect(page.locator("#toast")).to_contain_text("cannot be moved to merging")

    card(page, 1).drag_to(column(page, "Failed"))
    column(page, "Failed").locator(".card").press("Enter")
    page.get_by_role("button", name="Retry", exact=True).press("Enter")
    expect(titles).to_have_count(3)
    page.get_by_role("button", name="Edit").click()
    page.get_by_label("Priority").fill("9")
    page.keyboard.press("Enter")
    until(lambda: repo.task(1)["priority_level"] == 9)


def test_changes_arrive_as_text_also_after_a_restart_of_a_plain_serve(repo, server, page):
    markup = '<img src=x onerror="document.title=1"><b>bold</b>'
    repo.aq("add", markup, markup)
    repo.aq("add", "second", "--depends-on", 1, "--tags", "later")
    expect(card(page, 1).locator("h3")).to_have_text(markup)
    server.stop()
    expect(page.locator("#connection")).to_have_text("cut off")
    repo.run(f"echo '{markup}' > file$ID; cat file$ID")
    server.start()
    column(page, "Done").locator('.card[data-key="1"]').click()
    for name in ("Description", "Result", "Log", "What landed"):
        expect(page.locator(f'#panel section[data-key="{name}"]')).to_contain_text(markup)
    page.keyboard.press("Escape")
    for name, selector, count in (
        ("Graph", ".node", 2),
        ("Timeline", ".bar", 4),
        ("Merges & lanes", ".is-merged", 2),
    ):
        view(page, name)
        expect(page.locator(f"main {selector}")).to_have_count(count)
        expect(page.locator("main b, main img, dialog b, dialog img")).to_have_count(0)
    page.get_by_role("link", name="Board").click()
    page.get_by_label("Filter by tag").select_option("later")
    expect(page.locator(".card h3")).to_have_text(["second"])


def test_the_order_shown_is_the_order_of_claims(repo, page):
    add(repo, 2)
    repo.aq("add", "urgent", "--priority", 10)
    titles = column(page, "Waiting").locator("h3")
    expect(titles).to_have_text(["urgent", "task 1", "task 2"])
    card(page, 2).drag_to(card(page, 3), target_position={"x": 20, "y": 5})
    expect(page.locator("#toast")).to_contain_text("its priority is 5, and that one's is 10")
    card(page, 2).drag_to(card(page, 1), target_position={"x": 20, "y": 5})
    expect(titles).to_have_text(["urgent", "task 2", "task 1"])
    assert [repo.aq("claim", "--agent", name)["id"] for name in "abc"] == [3, 2, 1]


def test_an_edit_outlasts_a_renamed_heading(repo, page):
    repo.write({"tasks.md": "## Old\n- [ ] one\n"}).aq("add-file", "tasks.md")
    card(page, 1).click()
    button(page, "Edit").click()
    page.get_by_label("Description").fill("Mine")
    button(page, "Save").click()
    expect(page.locator("#editor")).to_be_hidden()
    repo.write({"tasks.md": "## New\n- [ ] one\n"}).aq("add-file", "tasks.md")
    assert (repo.task(1)["description"], repo.task(1)["tags"]) == ("Mine", ["new"])


def test_an_edit_asks_before_it_replaces_one_that_was_made_meanwhile(repo, page):
    repo.aq("add", "one", "Two\r\nlines")
    card(page, 1).click()
    button(page, "Edit").click()
    page.get_by_label("Description").fill("Mine")
    page.get_by_label("Title").fill("My title")
    repo.aq("edit", 1, "--title", "Their title", "--tags", "theirs")
    question = asked_by(page, button(page, "Save").click, accept=False)
    assert question.split("\n\n")[1:] == ["Their title", "Replace that?"]
    asked_by(page, button(page, "Save").click)
    expect(page.locator("#editor")).to_be_hidden()
    assert (repo.task(1)["title"], repo.task(1)["tags"]) == ("My title", ["theirs"])


def test_a_double_click_acts_once(repo, page):
    button(page, "New task").click()
    page.get_by_label("Title").fill("one")
    button(page, "Save").dblclick()
    card(page, 1).click()
    button(page, "Hold").dblclick(delay=150)
    expect(button(page, "Unhold")).to_be_visible()
    expect(page.locator("#toast")).to_have_text("Task 1 is held.")
    repo.aq("cancel", 1)
    button(page, "Retry").dblclick(delay=150)
    expect(button(page, "Hold")).to_be_visible()
    assert repo.events() == ["added", "held", "cancelled", "retried"]


def test_marking_done_asks_first_and_offers_to_reopen(repo, page):
    add(repo, 1)
    asked = answering(page, accept=False)
    with page.expect_event("dialog"):
        card(page, 1).drag_to(column(page, "Done"))
    assert len(asked) == 1 and repo.statuses() == ["pending"]
    answering(page)
    card(page, 1).click()
    button(page, "Mark done").click()
    button(page.locator("#toast"), "Reopen").click()
    expect(page.locator("#toast")).to_contain_text("waiting again")
    assert repo.statuses() == ["pending"] and "[x]" not in repo.read("tasks.md")


def test_a_log_goes_on_following_and_keeps_a_selection(repo, page, tmp_path):
    gate = Gate(tmp_path)
    repo.plan(boxes(1))
    lines = (
        "i=0; while [ $((i+=1)) -le 100 ]; do echo line-$TRY-$i; done; printf '10%%\\r99%%\\r\\n'"
    )
    run = repo.start(
        "agent-queue", "run", *repo.agent(f"{lines}; {gate.command}; [ $TRY = 2 ] && touch new")
    )
    card(page, 1).click()
    log = page.locator(".log")
    expect(log).to_contain_text("line-1-100")
    log.get_by_text("line-1-100").evaluate(
        "(text) => getSelection().setBaseAndExtent(text.firstChild, 0, text.firstChild, 6)"
    )
    gate.open()
    finish(run)
    expect(log).to_contain_text("line-2-100")
    expect(button(page, "Revert")).to_be_visible()
    assert (
        page.evaluate("String(getSelection())") == "line-1" and "10%\n99%\n" in log.text_content()
    )
    assert log.evaluate("(log) => log.scrollHeight - log.scrollTop - log.clientHeight") < 8


def test_a_press_survives_a_change_to_another_task(repo, page):
    add(repo, 2)
    card(page, 1).hover()
    page.mouse.down()
    repo.aq("hold", 2)
    expect(card(page, 2)).to_contain_text("held")
    page.mouse.up()
    expect(page.locator("#panel h2")).to_have_text("task 1")


@pytest.mark.parametrize("how", ["stopped", "paused"])
@pytest.mark.parametrize("is_page_patient", [False])
def test_a_server_that_is_gone_cannot_be_missed_and_clicks_explain(repo, server, page, how):
    add(repo, 2)
    card(page, 1).click()
    expect(button(page, "Hold")).to_be_visible()
    server.stop() if how == "stopped" else os.kill(server.process.pid, signal.SIGSTOP)
    outage = page.locator("#outage")
    expect(outage).to_contain_text("does not answer")
    box = outage.bounding_box()
    corner = [box["x"] + box["width"] - 30, box["y"] + 5]
    assert page.evaluate("(corner) => document.elementFromPoint(...corner).id", corner) == "outage"
    button(page, "Hold").click()
    expect(page.locator("#toast")).to_contain_text("Nothing was changed")
    server.start() if how == "stopped" else os.kill(server.process.pid, signal.SIGCONT)
    expect(outage).to_be_hidden()
    assert repo.statuses() == ["pending"] * 2


def test_seven_tabs_all_work(repo, server, page, context):
    tabs = [page, *(context.new_page() for _ in range(6))]
    for tab in tabs[1:]:
        tab.goto(server.base)
    button(tabs[-1], "New task").click()
    tabs[-1].get_by_label("Title").fill("one")
    button(tabs[-1], "Save").click()
    for tab in tabs:
        expect(card(tab, 1)).to_be_visible()


def test_the_sign_in_page_takes_the_token_that_its_advice_finds(repo, server, context):
    page = context.new_page()
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    assert page.goto(f"{server.base}/?token=stale#graph").status == 401
    expect(page.locator("form")).to_have_css("display", "grid")
    assert [server.curl(path, token=False)[0] for path in ("/main.js", "/api/board")] == [401, 401]

    second = repo.start(*page.locator("pre").inner_text().split())
    links = json.loads(second.stdout.readline())
    second.terminate()
    field = page.get_by_label("Token")
    for wrong, refusal in (
        ("wrong", "not this board's"),
        (links["for_agents"], "the agents' token"),
        ("ключ", "not this board's"),
    ):
        field.fill(wrong)
        field.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text(refusal)
    field.fill(links["url"])
    field.press("Enter")
    expect(page.locator("#connection")).to_have_text("live")
    assert page.url == f"{server.base}/#graph"
    assert not any(server.token in address for address in addresses)


def test_it_gives_the_true_reason_why_nothing_moves(repo, page, tmp_path):
    gate = Gate(tmp_path)
    repo.plan(boxes(1))
    run = repo.start("agent-queue", "run", *repo.agent(gate.command))
    gate.wait()
    run.kill()
    expect(card(page, 1)).to_contain_text("its run was killed")
    expect(page.locator("#idle")).to_contain_text("its run was killed")
    repo.aq("add", "later", "--depends-on", 1)
    view(page, "Graph")
    page.locator(".node", has_text="#1 stalled").click()
    expect(page.locator("#panel")).to_contain_text(re.compile("stalled.*its run was killed"))
    button(page, "Close").click()
    repo.aq("breaker", "configure", "command", "--cooldown", "72h")
    repo.aq("breaker", "trip", "command", "--reason", "usage limit " * 15)
    run = repo.start("agent-queue", "run", *repo.agent("touch new$ID"))
    expect(page.locator("#idle")).to_contain_text("1 ready, but command is paused for 72")
    view(page, "Merges")
    paused = re.compile(r"Paused until [A-Z][a-z]{2} \d+ [\d:]+: usage limit")
    expect(page.locator('section[data-key="Breakers"]')).to_contain_text(paused)
    expect(page.locator("main")).not_to_contain_text("0 of")
    page.set_viewport_size({"width": 320, "height": 640})
    expect(button(page, "Reset")).to_be_in_viewport()
    button(page, "Reset").click()
    finish(run)


def test_the_graph_shows_what_blocks_a_task_and_a_searchs_neighbours(repo, page):
    repo.aq("add", "first", "--files", "a.py")
    repo.aq("add", "outer", "--depends-on", 1)
    repo.aq("add", "inner", "--parent", 2)
    repo.aq("add", "leaf", "--parent", 3)
    repo.aq("add", "rival", "--files", "a.py")
    view(page, "Graph")
    expect(page.locator(".node")).to_have_count(5)
    expect(page.locator(".edge.for-file")).to_have_count(1)
    page.get_by_label("Search").fill("leaf")
    expect(page.locator(".node span:last-child")).to_have_text(["first", "inner", "leaf"])


def test_the_graph_draws_a_line_from_a_dependency_that_will_never_be_met(repo, server, page):
    for title in ("dropped", "erased"):
        task = repo.aq("add", title)
        repo.aq("add", f"after {title}", "--depends-on", task["id"])
    repo.aq("add", "after a typo")
    repo.project.store.update(lambda queue: queue.change(5, unknown_dependencies=("shcema",)))
    repo.aq("cancel", 1)
    assert server.curl("/delete", "-d", "task_id=3")[0] == 200
    view(page, "Graph")
    stubs = ["deleted#3 erased", "no such taskshcema", "#1 cancelleddropped"]
    expect(page.locator(".node.dead-end")).to_have_text(stubs)
    expect(page.locator(".edge.dead-end")).to_have_count(3)
    expect(page.locator(".node.is-blocked")).to_have_count(3)


def test_a_long_log_says_what_it_leaves_out_and_loses_nothing_of_a_burst(repo, page):
    def lines(first, last):
        return "".join(f"{number:06} é\n" for number in range(first, last))

    add(repo, 1)
    file = CappedLog(logs.new_path(repo.project, "attempt-1", 1), limit=1_000_000)
    file.write(lines(0, 20_000).encode())
    card(page, 1).click()
    log = page.locator(".log")
    expect(log).to_contain_text("141 kB before this are not shown")
    button(log, "Load earlier").click()
    expect(button(log, "Load earlier")).to_be_hidden()
    file.write(lines(20_000, 60_000).encode())
    expect(log).to_contain_text("059999")
    assert log.text_content() == "== task-1-attempt-1\n" + lines(0, 60_000)

    # The page must not look between the write and the drop, or it would miss less.
    held = []
    page.route("**/log?after=*", lambda route: held.append(route))
    until(lambda: page.evaluate("true") and held)  # A call lets Playwright run handlers.
    file.write(lines(60_000, 160_000).encode())
    file.close()
    page.unroute("**/log?after=*")
    expect(log).to_contain_text("159999")
    assert log.text_content().endswith(f"dropped 500 kB here.{lines(110_000, 160_000)}")
    page.reload()
    expect(log).to_contain_text("has dropped its first 1.1 MB")
    assert "dropped: 1100000 bytes]\n110000" in "".join(logs.stream(repo.project, 1, False))


def test_on_a_phone_the_header_is_small_and_the_timeline_tells_a_night_truly(repo, page, tmp_path):
    page.set_viewport_size({"width": 390, "height": 844})
    gate = Gate(tmp_path)
    repo.plan(boxes(4))
    cases = f"1) echo 1 > one;; 2) echo BLOCKED: no key;; 3) touch z.txt;; 4) {gate.command};;"
    repo.configured(protected=["z.txt"])
    run = repo.start("agent-queue", "run", "-j", 1, *repo.agent(f"case $ID in {cases} esac"))
    gate.wait()
    until(lambda: repo.statuses() == ["completed", "held", "held", "in-progress"])
    run.kill()
    repo.aq("approve", 3)
    repo.aq("revert", 1)

    view(page, "Timeline")
    lanes = ["run/1", "Merges", "Waiting for you"]
    expect(page.locator(".timeline strong")).to_have_text(lanes)
    expect(page.locator(".bar.is-failed")).to_have_accessible_name(re.compile("#2 .*no key"))
    for words in ("#4 .*its run was killed", "#3 .*waiting for you.*approved", "#1 .*reverted"):
        expect(page.get_by_role("button", name=re.compile(words))).to_have_count(1)
    for label in page.locator(".bar span").all():
        box = label.bounding_box()
        assert label.inner_text().startswith("#") and 20 < box["width"] < 390 - box["x"]
    assert page.locator("main").bounding_box()["y"] < 844 / 6
    expect(page.locator("nav a").last).to_be_in_viewport(ratio=1)


def test_the_timeline_has_dates_and_a_period_to_choose(repo, page):
    repo.plan(boxes(2))
    for task_id, age in ((1, 3 * 86400), (2, 0)):

        def work(queue, task_id=task_id, age=age):
            for kind, earlier in (("claimed", 60), ("completed", 0)):
                queue.log(kind, task_id, "a1")
                queue.events[-1] = replace(queue.events[-1], at=queue.now - age - earlier)

        repo.project.store.update(work)
    view(page, "Timeline")
    expect(page.locator(".bar")).to_have_count(1)
    assert page.locator(".bar").bounding_box()["width"] > 500
    page.get_by_label("Period").select_option("The last week")
    expect(page.locator(".bar")).to_have_count(2)
    expect(page.locator(".ticks span").first).to_have_text(re.compile(r"^[A-Z][a-z]{2} \d+ "))

    def much_later(queue):
        for _ in range(MAX_EVENTS - 2):
            queue.log("edited", 2)

    expect(page.locator("main")).not_to_contain_text("left out")
    repo.project.store.update(much_later)
    expect(page.locator("main")).to_contain_text("Older work is left out.")
    expect(page.locator(".bar")).to_have_count(1)


def test_a_search_finds_descriptions_agents_and_tags(repo, page):
    repo.aq("add", "one", "About walruses", "--tags", "api")
    repo.aq("add", "two")
    repo.aq("add", "three")
    repo.aq("assign", 2, "ann")
    for words, title in (("WALRUS", "one"), ("ann", "two"), ("#api", "one"), ("#3", "three")):
        page.get_by_label("Search").fill(words)
        expect(page.locator(".card h3")).to_have_text([title])
    page.get_by_label("Search").fill("zebra")
    expect(page.get_by_role("heading", name="No match")).to_be_visible()


def test_assigning_a_goal_and_clearing_files_take_effect(repo, page):
    repo.aq("add", "goal")
    repo.aq("add", "Mend b.py", "--parent", 1, "--files", "a.py")
    answering(page)
    card(page, 1).click()
    button(page, "Assign").click()
    expect(card(page, 2)).to_contain_text("for ann")
    button(page.locator("#panel"), "#2").click()
    expect(page.locator("#panel h2")).to_have_text("Mend b.py")
    button(page, "Edit").click()
    expect(page.locator("#named-files")).to_contain_text("also names b.py")
    page.get_by_label("Files").fill("")
    button(page, "Save").click()
    until(lambda: repo.task(2)["files"] == ["b.py"])


def test_a_card_drops_in_a_gap_and_stays_in_view_under_the_keyboard(repo, page):
    add(repo, 30)
    titles = column(page, "Waiting").locator("h3")
    card(page, 4).hover()
    box = card(page, 2).bounding_box()
    page.mouse.down()
    page.mouse.move(box["x"] + 20, box["y"] - 4, steps=5)
    page.mouse.up()
    expect(titles.nth(1)).to_have_text("task 4")
    card(page, 1).focus()
    for place in range(1, 12):
        page.keyboard.press("Shift+ArrowDown")
        expect(titles.nth(place)).to_have_text("task 1")
    expect(card(page, 1)).to_be_focused()
    expect(card(page, 1)).to_be_in_viewport(ratio=0.9)


def test_escape_keeps_a_filled_form_and_back_closes_the_panel(repo, page):
    add(repo, 1)
    asked = answering(page, accept=False)
    button(page, "New task").click()
    page.get_by_label("Title").fill("precious")
    page.keyboard.press("Escape")
    expect(page.get_by_label("Title")).to_be_visible()
    assert asked == ["Discard what you have typed?"]
    with page.expect_event("dialog"):  # A phone's Back closes it with no key.
        page.locator("#editor").evaluate("(dialog) => dialog.close()")
    expect(page.get_by_label("Title")).to_be_visible()
    page.evaluate("document.activeElement.blur()")
    page.keyboard.press("n")
    expect(page.get_by_label("Title")).to_have_value("precious")
    answering(page)
    button(page, "Cancel").click()
    card(page, 1).click()
    expect(page.locator("#panel")).to_be_visible()
    page.go_back()
    expect(page.locator("#panel")).to_be_hidden()
    expect(card(page, 1)).to_be_visible()


def test_counts_ages_and_dependants_are_true(repo, page):
    for arguments in (
        ["goal"],
        ["child", "--parent", 1],
        ["dropped"],
        ["broken"],
        ["later", "--depends-on", 4],
        ["last", "--depends-on", 5],
    ):
        repo.aq("add", *arguments)
    repo.project.store.update(
        lambda queue: queue.put(replace(queue.get(4), created_at=queue.now - 9 * 86400))
    )
    expect(card(page, 4).locator(".age")).to_have_text("9d")
    for command in (["complete", 2], ["cancel", 3], ["fail", 4, "--reason", "no"]):
        repo.aq(*command)
    expect(card(page, 4).locator(".age")).to_have_text(re.compile(r"\d+s"))
    expect(page.locator(".count")).to_have_text(["2", "0", "0", "1", "1", "1"])
    expect(page.locator("#figures")).to_have_text("1 of 4 done")
    card(page, 4).click()
    expect(page.locator('dd[data-key="Needed by"]')).to_have_text("#5")
    assert "It holds up 2 tasks: 5, 6." in asked_by(page, button(page, "Delete").click)
    expect(card(page, 4)).to_have_count(0)
    expect(page.locator("#panel")).to_be_hidden()


def test_a_diff_leads_with_what_was_flagged_and_is_approved_only_once_it_shows(repo, page):
    repo.publish({"old.txt": "".join(f"line {number}\n" for number in range(50))})
    repo.plan(boxes(1))
    work = f"mv old.txt new.txt; echo more >> new.txt; {counting(9000)} > a-long; touch b c d e"
    repo.configured(protected=["z.txt"]).run(f"{work}; echo z > z.txt", code=None)
    page.route("**/diff?*path=z.txt", lambda route: route.abort())
    page.goto(page.url.partition("#")[0] + "#board")
    card(page, 1).click()
    files = page.locator("#panel .diff details")
    expect(files.first).to_contain_text("z.txt +1 −0 flaggedThe server does not answer")
    expect(page.locator("#panel .row.added")).to_have_count(498)
    expect(button(page, "Approve")).to_be_disabled()
    page.unroute("**/diff?*path=z.txt")
    expect(button(page, "Approve")).to_be_enabled()

    renamed = files.filter(has_text="old.txt → new.txt renamed, +1 −0")
    renamed.locator("summary").click()
    expect(renamed.locator(".added code, .removed code")).to_have_text(["+more"])
    page.get_by_role("button", name="Show more (8502 lines left)").click()
    expect(files.nth(1).locator(".row")).to_have_count(2500)
    # Every drawing of a row gives its button a new handler.
    number = files.nth(1).locator(".row button").first
    number.evaluate("(button) => { window.handler = button.onclick }")
    page.evaluate("dispatchEvent(new Event('redraw'))")
    assert number.evaluate("(button) => button.onclick === window.handler")
