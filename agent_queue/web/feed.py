"""Server-sent events for every change, whoever made it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

import msgspec
from starlette.requests import Request
from starlette.responses import StreamingResponse

from agent_queue.core.callbacks import IsCancelled
from agent_queue.core.errors import QueueError
from agent_queue.core.views.tasks import event_view
from agent_queue.lanes.line import Lanes
from agent_queue.service.project.context import Project
from agent_queue.web.plumbing import threads

LOOK_SECONDS = 0.5
_KEEP_ALIVE = b":\n\n"
_CHANGE = b'event: change\nid: %d\ndata: {"revision":%d}\n\n'


class Feed:
    """The log's events as messages, and a `change` event whenever anything differs."""

    def __init__(self, project: Project, after: int | None) -> None:
        self.project = project
        self.after = after
        self.seen_revision = -1
        self.seen_lanes: object = None

    def next(self) -> bytes:
        """Wait a moment for a change, and return the next bytes of the event stream."""
        store = self.project.store
        store.wait(self.seen_revision, LOOK_SECONDS)
        ledger = store.read().ledger
        after = ledger.last_event
        if self.after is not None:
            after = min(self.after, after)
        events = store.history(after) if after < ledger.last_event else []
        self.after = events[-1].seq if events else after
        text = b"".join(
            b"id: %d\ndata: %s\n\n" % (each.seq, msgspec.json.encode(event_view(each)))
            for each in events
        )

        lanes = Lanes().listing()
        if ledger.revision == self.seen_revision and lanes == self.seen_lanes:
            return text or _KEEP_ALIVE
        self.seen_revision = ledger.revision
        self.seen_lanes = lanes
        return text + _CHANGE % (self.after, ledger.revision)


async def _stream(feed: Feed, is_closing: IsCancelled) -> AsyncIterator[bytes]:
    """Yield the feed's bytes, which are fetched on a thread, until the server closes."""
    with suppress(QueueError, OSError):  # the client connects again, and catches up
        yield b"retry: 1000\n" + await asyncio.wrap_future(threads.submit(feed.next))
        while not is_closing():
            yield await asyncio.wrap_future(threads.submit(feed.next))


async def events(request: Request) -> StreamingResponse:
    """Answer with a stream of events, from the last one that the client says it has."""
    last = request.headers.get("last-event-id", "")
    feed = Feed(request.app.state.project, int(last) if last.isdecimal() else None)
    return StreamingResponse(
        _stream(feed, request.app.state.is_closing), media_type="text/event-stream"
    )
