import pytest
from playwright.sync_api import expect, sync_playwright
from support.world import MACHINE_PATH, required, until

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
expect.set_options(timeout=20_000)


@pytest.fixture
def page(server, home):
    chromium, errors = required("chromium"), []
    with sync_playwright() as playwright:
        environment = {"PATH": MACHINE_PATH, "HOME": str(home)}
        page = playwright.chromium.launch(executable_path=chromium, args=QUIET, env=environment).new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(server.url)
        yield page
    assert errors == []


def column(page, name):
    return page.get_by_role("region", name=name, exact=True)


def card(page, task_id):
    return page.locator(f'.card[data-key="{task_id}"]')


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
    expect(card(page, 3)).to_contain_text("waits for 1")

    titles = column(page, "Waiting").locator("h3")
    card(page, 2).drag_to(card(page, 1), target_position={"x": 20, "y": 5})
    expect(titles).to_have_text(["task 2", "task 1", "task 3"])
    card(page, 3).press("Shift+ArrowUp")
    expect(titles).to_have_text(["task 2", "task 3", "task 1"])
    card(page, 1).drag_to(column(page, "Merging"))
    expect(page.get_by_role("alert")).to_contain_text("cannot be moved to merging")

    card(page, 1).drag_to(column(page, "Failed"))
    column(page, "Failed").locator(".card").press("Enter")
    page.get_by_role("button", name="Retry").press("Enter")
    expect(titles).to_have_count(3)
    page.get_by_role("button", name="Edit").click()
    page.get_by_label("Priority").fill("9")
    page.keyboard.press("Enter")
    until(lambda: repo.task(1)["priority_level"] == 9)


def test_changes_arrive_as_text_also_after_a_dropped_connection(repo, server, page):
    markup = '<img src=x onerror="document.title=1"><b>bold</b>'
    repo.aq("add", markup, markup)
    repo.aq("add", "second", "--depends-on", 1, "--tags", "later")
    expect(card(page, 1).locator("h3")).to_have_text(markup)
    server.stop()
    expect(page.locator("#connection")).to_have_text("reconnecting")
    repo.run(f"echo '{markup}' > file$ID; cat file$ID")
    server.start()
    column(page, "Done").locator('.card[data-key="1"]').click()
    for name in ("Description", "Result", "Log", "What landed"):
        expect(page.locator("#panel section", has_text=name).first).to_contain_text(markup)
    page.keyboard.press("Escape")
    for view, selector, count in (("Graph", ".node", 2), ("Timeline", ".bar", 4), ("Merges & lanes", ".is-merged", 2)):
        page.get_by_role("link", name=view).click()
        expect(page.locator(f"main {selector}")).to_have_count(count)
        expect(page.locator("main b, main img, dialog b, dialog img")).to_have_count(0)
    page.get_by_role("link", name="Board").click()
    page.get_by_label("Filter by tag").select_option("later")
    expect(page.locator(".card h3")).to_have_text(["second"])
