"""A real MCP client on stdio, for tests that are not async."""

import json
import os
from contextlib import contextmanager

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters


class Tools:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def begin(self, tool, /, progress=None, **arguments):
        return self.portal.start_task_soon(
            lambda: self.client.call_tool(tool, arguments, progress_callback=progress)
        )

    def text(self, tool, /, is_error=False, **arguments):
        result = self.begin(tool, **arguments).result(120)
        assert result.is_error == is_error, result
        return result.content[0].text

    def __call__(self, tool, /, **arguments):
        return json.loads(self.text(tool, **arguments))

    def refusal(self, tool, /, **arguments):
        return json.loads(self.text(tool, is_error=True, **arguments))


@contextmanager
def connected(place, *flags, **options):
    environment = {**os.environ, **place.environment}
    server = StdioServerParameters(
        command="agent-queue", args=["mcp", *flags], env=environment, cwd=place.path
    )
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server, **options)) as client,
    ):
        yield Tools(portal, client)
