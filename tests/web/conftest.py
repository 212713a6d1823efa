import json
from urllib.parse import urlsplit

import pytest
from support.world import finish

TOKEN = "a-test-token"


class Server:
    def __init__(self, repo):
        self.repo, self.port, self.token = repo, 0, TOKEN
        self.start()

    def start(self):
        self.process = self.repo.start(
            "agent-queue", "serve", "--port", self.port, env={"AGENT_QUEUE_WEB_TOKEN": TOKEN}
        )
        self.url = json.loads(self.process.stdout.readline())["url"]
        self.port = urlsplit(self.url).port
        self.base = f"http://127.0.0.1:{self.port}"

    def stop(self):
        self.process.terminate()
        reply = finish(self.process, None)
        assert TOKEN not in reply.out + reply.err and "Traceback" not in reply.err

    def curl(self, path, *flags, token=True):
        """The status and the body."""
        bearer = ("-H", f"Authorization: Bearer {TOKEN}") if token else ()
        out = finish(self.repo.start("curl", "-s", "-w", "%{http_code}", *bearer, *flags, self.base + path)).out
        return int(out[-3:]), out[:-3]


@pytest.fixture
def server(repo):
    running = Server(repo)
    yield running
    running.stop()
