"""Who may call. Whoever can create a task can run code on this machine."""

import hmac
import ipaddress
from collections.abc import Collection, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agent_queue.core.errors import QueueError
from agent_queue.web import tokens
from agent_queue.web.plumbing import refusal

MAX_BODY = 1_000_000
# The cookie will not do for these: the first claims on a GET, and the second shows a token.
TOKEN_ONLY = ("/task", "/instructions")
# What the sign-in page is made of. These are the same for every queue.
_PUBLIC = ("/base.css", "/icon.svg", "/sign-in.js")
_SIGN_IN = Path(__file__).with_name("static") / "sign-in.html"

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "strict-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    """Middleware that admits only our own host, origin and tokens, and limits request bodies."""

    def __init__(
        self, app: ASGIApp, token: str, names: Collection[str], for_workers: Sequence[Route]
    ) -> None:
        self.app = app
        self.token = token
        self.for_workers = {
            (method, each.path) for each in for_workers for method in each.methods or ()
        }
        self.names = {"localhost", *(name.lower() for name in names)}
        # Browsers send cookies to every port of a host, so ours is not the token, and has a name
        # of its own.
        self.cookie = tokens.derived(token, "board")
        self.cookie_name = f"agent-queue-{tokens.derived(token, 'name')[:8]}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Pass a request on or refuse it. A person who opens the board by token gets a cookie."""
        request = Request(scope)
        received = 0
        has_token = _shows(request, self.token)

        async def limited() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > MAX_BODY:
                raise QueueError(
                    "too_large", f"A request is limited to {MAX_BODY:,} bytes.", "send less"
                )
            return message

        async def guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                if has_token and scope["path"] == "/" and message["status"] in (200, 304):
                    cookie = f"{self.cookie_name}={self.cookie}; Path=/; HttpOnly; SameSite=Strict"
                    if scope["scheme"] == "https":
                        cookie += "; Secure"
                    headers["Set-Cookie"] = cookie
            await send(message)

        error = self._objection(request, has_token)
        if error is None:
            await self.app(scope, limited, guarded)
        elif error.code == "unauthorized" and "text/html" in request.headers.get("accept", ""):
            await HTMLResponse(_SIGN_IN.read_text(), 401)(scope, limited, guarded)
        else:
            await refusal(error)(scope, limited, guarded)

    def _objection(self, request: Request, has_token: bool) -> QueueError | None:
        """Return why the request is refused, or None. A worker's request is marked as such."""
        host = request.headers.get("host", "")
        origin = request.headers.get("origin")
        if not self._is_ours(host):
            return QueueError(
                "forbidden",
                "This server does not answer to that name.",
                "serve with --allow-host NAME",
            )
        if origin is not None and origin not in (f"http://{host}", f"https://{host}"):
            return QueueError(
                "forbidden", "Requests from other sites are refused.", "open the board itself"
            )
        if has_token or self._is_signed_in(request):
            return None
        if request.method == "GET" and request.scope["path"] in _PUBLIC:
            return None
        if _shows(request, tokens.for_workers(self.token)):
            if (request.method, request.scope["path"]) in self.for_workers:
                request.scope["is_worker"] = True
                return None
            return QueueError(
                "forbidden",
                "That is for a person, and this is a worker's token.",
                "see GET /instructions",
            )
        return QueueError(
            "unauthorized",
            "The token is missing or wrong.",
            "use the URL that agent-queue serve printed",
        )

    def _is_signed_in(self, request: Request) -> bool:
        """Return whether the request has our cookie, and is one for which a cookie is enough."""
        if request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
            return False
        if request.scope["path"] in TOKEN_ONLY:
            return False
        if request.method != "GET" and not request.headers.get("origin"):
            return False
        return _same(request.cookies.get(self.cookie_name, ""), self.cookie)

    def _is_ours(self, host: str) -> bool:
        """Return whether a Host header is an allowed name or a plain address.

        Only a name can be rebound to this machine, so any plain address will do.
        """
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self.names or bool(ipaddress.ip_address(name))
        except ValueError:
            return False


def _shows(request: Request, token: str) -> bool:
    """Return whether the request has the token, as a bearer token or in its query."""
    bearer = request.headers.get("authorization", "").partition(" ")[2]
    return any(_same(given, token) for given in (bearer, request.query_params.get("token", "")))


def _same(given: str, secret: str) -> bool:
    """Compare in constant time, so that the timing tells nothing of the secret."""
    return hmac.compare_digest(given.encode(), secret.encode())
