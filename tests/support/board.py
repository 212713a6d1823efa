"""Finding things on the board's page."""


def column(page, name):
    return page.get_by_role("region", name=name, exact=True)


def card(page, task_id):
    return page.locator(f'.card[data-key="{task_id}"]')


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def view(page, name):
    page.locator("nav").get_by_role("link", name=name).click()


def answering(page, accept=True):
    """Answers the page's questions from now on, and returns the list that they are kept in."""
    asked = []

    def answer(dialog):
        asked.append(dialog.message)
        dialog.accept("ann") if accept else dialog.dismiss()

    for earlier in getattr(page, "answerers", ()):
        page.remove_listener("dialog", earlier)
    page.answerers = [answer]
    page.on("dialog", answer)
    return asked


def asked_by(page, act, accept=True):
    """Does something that the page asks about first, and returns the question."""
    asked = answering(page, accept)
    with page.expect_event("dialog"):
        act()
    return asked[0]
