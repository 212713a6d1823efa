import json
from contextlib import closing
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright
from support.world import MACHINE_PATH, finish, required

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
PATIENCE_MS = 60_000  # as long as `until` waits
expect.set_options(timeout=PATIENCE_MS)
WAIT_LONGER = f"""{{
  const timeout = AbortSignal.timeout.bind(AbortSignal);
  AbortSignal.timeout = (ms) => timeout(Math.max(ms, {PATIENCE_MS}));
}}"""


class Server:
    def __init__(self, repo, *flags):
        self.repo, self.port, self.flags = repo, 0, flags
        self.start()

    def start(self):
        self.process = self.repo.start("agent-queue", "serve", "--port", self.port, *self.flags)
        self.url = json.loads(self.process.stdout.readline())["url"]
        self.token = self.url.partition("token=")[2]
        self.port = urlsplit(self.url).port
        self.base = f"http://127.0.0.1:{self.port}"

    def stop(self):
        self.process.terminate()
        reply = finish(self.process, None)
        assert self.token not in reply.out + reply.err and "Traceback" not in reply.err

    def curl(self, path, *flags, token=True):
        """The status and the body."""
        bearer = ("-H", f"Authorization: Bearer {self.token}") if token else ()
        out = finish(
            self.repo.start("curl", "-s", "-w", "%{http_code}", *bearer, *flags, self.base + path)
        ).out
        return int(out[-3:]), out[:-3]


@pytest.fixture
def server(repo):
    running = Server(repo, "--allow-host", "localhost")
    yield running
    running.stop()


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    environment = {"PATH": MACHINE_PATH, "HOME": str(tmp_path_factory.mktemp("browser"))}
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=required("chromium"), args=QUIET, env=environment
        )


@pytest.fixture
def is_page_patient():
    """Whether the page waits for its server as long as a test does.

    Otherwise a stall of a few seconds cuts it off, and it refuses the test's next click.
    """
    return True


@pytest.fixture
def context(browser, is_page_patient):
    errors = []
    with closing(browser.new_context(ignore_https_errors=True)) as opened:
        opened.set_default_timeout(PATIENCE_MS)
        if is_page_patient:
            opened.add_init_script(WAIT_LONGER)
        opened.on("weberror", lambda error: errors.append(error.error))
        yield opened
    assert errors == []


@pytest.fixture
def page(server, context):
    opened = context.new_page()
    opened.goto(server.url)
    expect(opened.locator("#connection")).to_have_text("live")
    return opened
