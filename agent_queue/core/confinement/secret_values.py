"""Which values of settings and variables are secrets, and which are ordinary."""

import base64
import json
import re
from collections.abc import Iterator
from urllib.parse import quote, unquote

SHORTEST = 6
_SHORTEST_PHRASE = 12  # fewer letters than this may be any word
_SHORTEST_LINE = 16  # of a value with several lines

_SECRET_WORD = re.compile(
    r".*(token|secret|password|passwd|passphrase|apikey)s?|(ssh|db|pg|smtp|store|key|user)?(pass|pw|pwd)"
    r"|credentials?|creds|pat|authorization"
)
_SECRET_PAIR = re.compile(
    r"(api|access|private|encryption|signing|master|app|license|account|auth) key|(cli|basic|http|proxy) auth|^auth$"
)
# These name a secret only if the value looks like one: SORT_KEY=created_at is none.
_DOUBTFUL_WORD = re.compile(r".*(key|auth)s?|salt|pepper|cookie|session|sig|signature|seed|dsn|webhook|rpc")
# A name that ends so tells of a secret, or of something else that looks random.
_DESCRIPTION = re.compile(
    r"url|uri|host|endpoint|file|path|dir|sock|name|user|username|email|ids?|arn|type|mode|method|provider|header"
    r"|prefix|algorithm|ttl|expiry|expiration|expires|in|at|lifetime|timeout|length|region|issuer|audience|scopes?"
    r"|version|revision|commit|sha|checksum|digest|integrity|fingerprint|bucket|env|command|helper|backend"
)
_FILLER = re.compile(
    r"(my|a|an|the|not|so|very|super|top|some|dev|development|local|localhost|test|testing|demo|fake|default|admin"
    r"|root|user|app|api|db|jwt|session|postgres|postgresql|mysql|redis|minio|guest|secret|password|passwd|pass|token"
    r"|key|access|here|goes|true|false|none|null|undefined|disabled|enabled|insecure|unsafe|only|abc|foo|bar|sk|pk)+"
)
_PLACEHOLDER = re.compile(
    r"(?i)example|placeholder|redacted|dummy|change.?(me|this|it)|replace.?(me|this|with)|\byour|_your|x{5}|\*{3}"
    r"|\.{3}|0{12}|^<.*>$|^\[.*\]$|\$\{.*\}|\{\{.*\}\}|^\$\(|(?-i:^\$[A-Z_]+$)|^(op|vault|arn):"
    r"|^(os\.|process\.env|env\b|getenv)"
)
_URL = re.compile(r"(?i)[a-z][a-z0-9+.:-]{1,30}://")
_LOGIN = re.compile(r"://(?P<user>[^\s:/@]{0,300})(?::(?P<password>[^\s/]{1,300}))?@(?P<host>[^\s/:@?]*)")
_PARAMETER = re.compile(r"(?:^|[?&;\s])-{0,2}([A-Za-z][\w.-]{0,60})=([^\s&;'\"]+)")
_THIS_MACHINE = ("localhost", "127.0.0.1")
_PATH = re.compile(r"(~|\.{0,2})/.*|[\w./-]+\.(json|pem|key|p12|p8|crt|txt|ya?ml)")


def of(name: str, value: str, *, is_private: bool = False) -> set[str]:
    """Return the secrets in one setting. In a private file, a random value is one under almost any name."""
    value, words = value.strip(), _words(name)
    found = set(_embedded(value))
    if _URL.match(value):
        if {"webhook", "rpc", "secret"} & set(words):
            found.update(part for part in re.split(r"[/?&=]", value)[3:] if _looks_random(part))
    elif _holds_secret(words, value, is_private):
        found.update(_pieces(value))
    return {each for each in found if not is_ordinary(each)}


def _embedded(value: str) -> Iterator[str]:
    """Yield the passwords and tokens inside URLs and connection strings, also the ordinary ones."""
    for login in _LOGIN.finditer(value):
        if login["password"]:
            yield from (login["password"], unquote(login["password"]))
        if _looks_random(login["user"]):
            yield login["user"]
    for name, parameter in _PARAMETER.findall(value):
        if _holds_secret(_words(name), parameter, is_private=False):
            yield from (parameter, unquote(parameter))


def has_remote_password(value: str) -> bool:
    """Return whether a URL in it has any password for another machine. Tests use stock ones for local servers."""
    return any(login["password"] and login["host"] not in _THIS_MACHINE for login in _LOGIN.finditer(value))


def is_ordinary(value: str) -> bool:
    """Return whether honest work may well hold this value without having copied it."""
    if len(value) < SHORTEST or _PLACEHOLDER.search(value):
        return True
    if _PATH.fullmatch(value) and not _looks_random(value):
        return True
    if len(value) < _SHORTEST_PHRASE and re.fullmatch(r"[A-Za-z]?[a-z _-]+|[A-Z_]+|[\d.]+[a-z]{0,2}", value):
        return True
    letters = re.sub(r"[ _.!-]", "", value.lower()).removesuffix("456").removesuffix("123")
    return len(letters) < 60 and bool(_FILLER.fullmatch(letters))


def spellings(secret: str) -> set[str]:
    """Return the secret as it is, and as it stands in JSON, in a URL and in base64."""
    raw = secret.encode(errors="replace")
    return {secret, json.dumps(secret)[1:-1], quote(raw, safe=""), base64.b64encode(raw).decode().rstrip("=")}


def _holds_secret(words: list[str], value: str, is_private: bool) -> bool:
    if not words or _DESCRIPTION.fullmatch(words[-1]) or {"public", "publishable", "pub"} & set(words):
        return False
    if words == ["pwd"] and value.startswith("/"):
        return False
    if any(map(_SECRET_WORD.fullmatch, words)) or _SECRET_PAIR.search(" ".join(words)):
        return True
    if is_private and re.fullmatch(r"[\w+/=.:-]+", value) and not _PATH.fullmatch(value):
        return _looks_random(value)
    return any(map(_DOUBTFUL_WORD.fullmatch, words)) and _looks_random(value)


def _pieces(value: str) -> list[str]:
    """Each line counts alone, since a copy may have other line ends or another indent."""
    lines = [line.strip() for line in re.split(r"[\r\n]+|\\n(?=[\w+/=-]{16})", value)]
    if len(lines) > 1:
        return [line for line in lines if len(line) >= _SHORTEST_LINE and not line.startswith("-----")]
    return [re.sub(r"(?i)^(bearer|basic|token) +", "", value)]


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def _looks_random(value: str) -> bool:
    runs = re.findall(r"[A-Za-z0-9+]{16,}", value)
    return any(len(re.findall(r"\d[A-Za-z]|[A-Za-z]\d", run)) >= 3 for run in runs)
