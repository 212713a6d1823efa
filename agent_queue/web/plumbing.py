"""From a request to a plain function's arguments, and from its answer or error to a response."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import msgspec
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from agent_queue.core.callbacks import IsCancelled
from agent_queue.core.errors import QueueError, explained, usage
from agent_queue.service.project.context import Project

T = TypeVar("T")

_STATUS = {
    "usage": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "unknown_id": 404,
    "too_large": 413,
    "internal": 500,
    "system": 503,
    "disk_full": 503,
    "read_only": 503,
    "damaged_queue": 503,
    "store_unreachable": 503,
}
_LOOK_SECONDS = 0.5  # between looks at whether the client has gone
threads = ThreadPoolExecutor(512)  # each waiting agent and each open board holds one


class Call(NamedTuple):
    """A request, as a handler sees it."""

    project: Project
    values: dict[str, Any]  # from the path, the query and the body
    url: str
    token: str
    cancelled: IsCancelled
    is_worker: bool  # by its token

    def read(self, shape: type[T]) -> T:
        """Return the request's values as that type, or refuse them as a usage error."""
        try:
            return msgspec.convert(self.values, shape, strict=False)
        except msgspec.ValidationError as error:
            raise usage(f"{error}.", "see GET /instructions") from error


def as_json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


def refusal(error: QueueError) -> Response:
    """Return an error as a response. A code with no status of its own is a conflict, 409."""
    return as_json({"success": False} | error.as_json(), _STATUS.get(error.code, 409))


def route(method: str, path: str, handler: Callable[[Call], object]) -> Route:
    """Return a route that runs a blocking handler on a thread, and tells it if the client goes."""

    async def endpoint(request: Request) -> Response:
        if request.method != method:  # HEAD, which must not claim
            return Response(status_code=405)
        state = request.app.state
        gone = threading.Event()
        try:
            values = {**request.query_params, **await _body(request), **request.path_params}
            url = str(request.base_url).rstrip("/")
            is_worker = request.scope.get("is_worker", False)
            call = Call(state.project, values, url, state.token, gone.is_set, is_worker)
            future = asyncio.wrap_future(threads.submit(handler, call))
            while True:
                done, _ = await asyncio.wait([future], timeout=_LOOK_SECONDS)
                if done:
                    break
                if state.is_closing() or await request.is_disconnected():
                    gone.set()
            answer = future.result()
        except Exception as error:
            return refusal(explained(error))
        if isinstance(answer, str):
            return PlainTextResponse(answer)
        return as_json(answer)

    return Route(path, endpoint, methods=[method])


async def _body(request: Request) -> dict[str, Any]:
    """Return the values in a JSON or form body. Empty fields of a form are left out."""
    body = await request.body()
    is_declared_json = "json" in request.headers.get("content-type", "")
    if body.lstrip().startswith(b"{") or (body and is_declared_json):
        try:
            return msgspec.json.decode(body, type=dict[str, Any])
        except (msgspec.DecodeError, RecursionError) as error:
            raise usage(
                f"The body is not a JSON object: {error}.", "see GET /instructions"
            ) from error
    async with request.form() as form:
        return {name: value for name, value in form.items() if value != ""}
