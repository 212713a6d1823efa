"""This module makes requests to a forge's API.

It decides who gets the token, reads pages, keeps to rate limits, and puts failures in our words.
"""

import ipaddress
import json
import logging
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import urljoin, urlsplit

import httpx2
from socksio import SOCKSError

from agent_queue import __version__
from agent_queue.core.errors import QueueError
from agent_queue.forge.base import NoAnswer, RateLimited

log = logging.getLogger(__name__)

SECONDS = 30.0
MAX_ANSWER_BYTES = 32 * 2**20
LOG_TAIL_BYTES = 16 * 2**20  # A job's services may print megabytes after its failure.
MAX_REDIRECTS = 5
REDIRECTS = (301, 302, 303, 307, 308)
MAX_PAGES = 100
MAX_MESSAGE = 300
DEFAULT_PAUSE = 60  # what GitHub asks for when a limit names no time


class Answer(NamedTuple):
    """This is a forge's whole response to one request."""

    status: int
    headers: Mapping[str, str]
    text: str

    @property
    def json(self) -> Any:
        try:
            return json.loads(self.text)
        except ValueError:
            raise unreachable("its answer is not JSON") from None

    @property
    def message(self) -> str:
        """Return the forge's own words for why it refused, on one line, or nothing."""
        with suppress(ValueError, AttributeError, TypeError):
            said = json.loads(self.text)
            parts = [said.get("message")]
            for error in said.get("errors") or ():
                parts.append(error.get("message") if isinstance(error, dict) else error)
            text = ": ".join(filter(None, parts))
            return " ".join(text.split())[:MAX_MESSAGE]
        return ""


def unreachable(why: str, kind: type[QueueError] = QueueError) -> QueueError:
    return kind(
        "forge_unreachable",
        f"The forge cannot be reached: {why}.",
        "check the `forge` setting, or retry",
    )


def refused(why: str) -> QueueError:
    return QueueError(
        "forge_refused", f"The forge refused: {why}", "check the repository and the token's rights"
    )


def unauthorised(why: str) -> QueueError:
    hint = "see which rights it lacks: agent-queue doctor"
    return QueueError("forge_auth", f"The forge rejected the token: {why}", hint)


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _origin(url: str) -> tuple[str, str | None, int | None]:
    """Return the URL's scheme, host and port, which together decide who may get the token."""
    parts = urlsplit(url)
    default_port = {"http": 80, "https": 443}.get(parts.scheme)
    return parts.scheme, parts.hostname, parts.port or default_port


def limit_ends(headers: Mapping[str, str]) -> float:
    """Return when a rate limit ends, in seconds since the epoch, from the response's headers."""
    now = time.time()
    after = headers.get("retry-after", "")
    if after.isdecimal():
        return now + int(after)
    with suppress(ValueError):
        return parsedate_to_datetime(after).timestamp()
    reset = headers.get("x-ratelimit-reset", "")
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(float(reset), now + 1)  # our clock may be ahead
    return now + DEFAULT_PAUSE


def _is_limited(answer: Answer) -> bool:
    """Return whether the answer is a rate limit, which GitHub may report with a 403."""
    if answer.status != 403:
        return answer.status == 429
    is_spent = answer.headers.get("x-ratelimit-remaining") == "0"
    return is_spent or "retry-after" in answer.headers or "rate limit" in answer.message.lower()


class Http:
    """This is an HTTP client for one API, which sends the token to that API's origin alone."""

    def __init__(
        self, api: str, token: str = "", page_size: tuple[str, int] = ("per_page", 100)
    ) -> None:
        self.api = api
        self.seconds = SECONDS
        self.write_gap = 0.0
        self._token = token
        self._page_size = page_size
        self._last_write = float("-inf")
        self._limited_until = 0.0

    @cached_property
    def _client(self) -> httpx2.Client:
        """Return the client, which is made at the first request, since making it can fail."""
        headers = {"User-Agent": f"agent-queue/{__version__}", "Accept": "application/json"}
        try:
            # A proxy cannot reach our loopback, and would be shown the token.
            return httpx2.Client(headers=headers, trust_env=not is_loopback(self.api))
        except (ValueError, OSError, httpx2.InvalidURL):
            # The error is not repeated, since a proxy's address may hold a password.
            message = "The forge cannot be reached with these settings for proxies or certificates."
            hint = "check ALL_PROXY, HTTPS_PROXY, NO_PROXY and SSL_CERT_FILE"
            raise QueueError("forge_unreachable", message, hint) from None

    def get(self, path: str) -> Any:
        return self.call("GET", path).json

    def call(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        allow: Collection[int] = (),
        is_read: bool = False,
    ) -> Answer:
        """Make a request, and raise for a failure unless its status is in `allow`.

        `path` may be a whole URL. Writes are kept `write_gap` seconds apart, and `is_read` exempts
        a POST that changes nothing.
        """
        if time.time() < self._limited_until:
            raise RateLimited(self._limited_until)
        if method == "GET" or is_read:
            return self._judged(self._follow(method, path, body), allow)
        time.sleep(max(0.0, self._last_write + self.write_gap - time.monotonic()))
        try:
            return self._judged(self._follow(method, path, body), allow)
        finally:
            self._last_write = time.monotonic()

    def is_forbidden(self, path: str, invalid_body: object = None) -> bool:
        """Return whether the token may not read the path or, given a body, post to it.

        A forge checks rights before the body, so one that it must reject tries a write harmlessly.
        """
        method = "GET" if invalid_body is None else "POST"
        answer = self.call(method, path, invalid_body, allow=(400, 403, 404, 409, 410, 422))
        return answer.status == 403

    def pages(self, path: str, key: str | None = None, *, allow: Collection[int] = ()) -> list[Any]:
        """Return the items on all pages of a list, which each page holds under `key` if given.

        A status in `allow` ends the list. We count the pages, since a `Link` may name another host.
        """
        parameter, size = self._page_size
        separator = "&" if "?" in path else "?"
        items: list[Any] = []
        for number in range(1, MAX_PAGES + 1):
            url = f"{path}{separator}{parameter}={size}&page={number}"
            answer = self.call("GET", url, allow=allow)
            if answer.status in allow:
                return items
            page = answer.json[key] if key else answer.json
            if not page:
                return items
            items += page

            total = answer.headers.get("x-total-count", "")
            if link := answer.headers.get("link"):
                has_more = 'rel="next"' in link
            else:
                has_more = len(page) == size or (total.isdecimal() and len(items) < int(total))
            if not has_more:
                return items
        raise refused(f"a list has more than {MAX_PAGES} pages.")

    def log_tail(self, path: str) -> str:
        """Return the end of a CI job's log, or nothing if it has expired or is out of reach.

        The job has failed all the same, so that is no error.
        """
        try:
            return self._judged(self._follow("GET", path, None, is_log=True), ()).text
        except RateLimited:
            raise
        except QueueError:
            return ""

    def limited(self, headers: Mapping[str, str]) -> RateLimited:
        """Remember when the rate limit ends, and return the error to raise.

        Asking again before that time can get a token banned.
        """
        self._limited_until = limit_ends(headers)
        pause = self._limited_until - time.time()
        log.info("The forge's rate limit is reached, so it is not asked for %.0f s", pause)
        return RateLimited(self._limited_until)

    def _judged(self, answer: Answer, allow: Collection[int]) -> Answer:
        """Return the answer if it is a success or allowed, and else raise the fitting error."""
        if _is_limited(answer):
            raise self.limited(answer.headers)
        if answer.status < 300 or answer.status in allow:
            return answer
        why = f"{answer.message} (HTTP {answer.status})".strip()
        if answer.status >= 500:
            raise unreachable(why)
        if answer.status == 401:
            raise QueueError(
                "forge_auth", f"The forge rejected the token: {why}", "use a new token"
            )
        if answer.status == 403:
            raise unauthorised(why)
        raise refused(why)

    def _follow(self, method: str, path: str, body: object, is_log: bool = False) -> Answer:
        """Send a request and follow its redirects, but never send a write to another origin."""
        url = self.api + path if path.startswith("/") else path
        deadline = time.monotonic() + self.seconds
        try:
            for _ in range(MAX_REDIRECTS + 1):
                answer = self._send(method, url, body, deadline, is_log)
                if answer.status not in REDIRECTS or "location" not in answer.headers:
                    return answer
                url = urljoin(url, answer.headers["location"])
                if method != "GET" and _origin(url) != _origin(self.api):
                    raise refused("it sent a write on to another address.")
        except (httpx2.HTTPError, httpx2.InvalidURL, SOCKSError, ValueError) as error:
            why = self.without_token(str(error)) or type(error).__name__
            raise unreachable(why, NoAnswer) from None
        raise unreachable("it redirects without end")

    def _send(self, method: str, url: str, body: object, deadline: float, is_log: bool) -> Answer:
        """Send one request, and read its answer within the limits on size and time.

        Of a log, only the end is kept.
        """
        headers = {}
        if self._token and _origin(url) == _origin(self.api):
            headers["Authorization"] = f"Bearer {self._token}"
        self._client.cookies.clear()  # They are shared between a host's ports.

        content = bytearray()
        with self._client.stream(
            method, url, json=body, headers=headers, timeout=self.seconds
        ) as response:
            for chunk in response.iter_bytes():
                content += chunk
                if is_log and len(content) > LOG_TAIL_BYTES:
                    del content[:-LOG_TAIL_BYTES]
                if len(content) > MAX_ANSWER_BYTES:
                    raise unreachable("its answer is too long")
                if time.monotonic() > deadline:
                    raise unreachable("its answer takes too long")

        if is_log and len(content) == LOG_TAIL_BYTES:
            del content[: content.find(b"\n", 0, 1000) + 1]  # half a line could hold half a secret
        text = content.decode(errors="replace")
        # A good answer is left whole, since a short token could be any word in it.
        if is_log or response.status_code >= 300:
            text = self.without_token(text)
        return Answer(response.status_code, response.headers, text)

    def without_token(self, text: str) -> str:
        """Return the text with our token masked, so that it may be shown."""
        if not self._token:
            return text
        return text.replace(self._token, "***")
