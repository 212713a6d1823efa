"""Tells which values of settings and variables are secrets, and which are ordinary."""

import base64
import json
import re
from collections.abc import Iterator
from urllib.parse import quote, unquote

SHORTEST = 6
_SHORTEST_PIN = 4
_SHORTEST_IN_BASE64 = 9
_SHORTEST_PHRASE = 12  # fewer letters than this may be any word
_SHORTEST_LINE = 16  # of a value with several lines

_SECRET_WORD = re.compile(
    r".*(token|secret|password|passwd|passphrase|apikey)s?"
    r"|(ssh|db|pg|smtp|store|key|user)?(pass|pw|pwd)|credentials?|creds|pat|authorization|mnemonic"
)
_SECRET_PAIR = re.compile(
    r"(api|access|private|encryption|signing|master|app|license|account|auth) key"
    r"|(cli|basic|http|proxy) auth|^auth$"
)
# These name a secret only if the value looks like one: SORT_KEY=created_at is none.
_DOUBTFUL_WORD = re.compile(
    r".*(key|auth)s?|salt|pepper|cookie|session|sig|signature|seed|dsn|webhook|rpc"
)
# A name that ends so tells of a secret, or of something else that looks random.
_DESCRIPTION = re.compile(
    r"url|uri|host|endpoint|file|path|dir|sock|name|user|username|email|ids?|arn|type|mode|method"
    r"|provider|header|prefix|algorithm|ttl|expiry|expiration|expires|in|at|lifetime|timeout"
    r"|length|region|issuer|audience|scopes?|version|revision|commit|sha|checksum|digest|integrity"
    r"|fingerprint|bucket|env|command|helper|backend"
)
_FILLER = re.compile(
    r"(my|a|an|the|not|so|very|super|top|some|dev|development|local|localhost|test|testing|demo"
    r"|fake|default|admin|root|user|app|api|db|jwt|session|postgres|postgresql|mysql|redis|minio"
    r"|guest|secret|password|passwd|pass|token|key|access|here|goes|true|false|none|null|undefined"
    r"|disabled|enabled|insecure|unsafe|only|abc|foo|bar|sk|pk)+"
)
_PLACEHOLDER = re.compile(
    r"(?i)example|placeholder|redacted|dummy|change.?(me|this|it)|replace.?(me|this|with)|\byour"
    r"|_your|x{5}|\*{3}|\.{3}|0{12}|^<.*>$|^\[.*\]$|\$\{.*\}|\{\{.*\}\}|^\$\(|(?-i:^\$[A-Z_]+$)"
    r"|^(op|vault|arn):|^(os\.|process\.env|env\b|getenv)"
)
_URL = re.compile(r"(?i)[a-z][a-z0-9+.:-]{1,30}://")
_LOGIN = re.compile(
    r"://(?P<user>[^\s:/@]{0,300})(?::(?P<password>(?!\d+/)\S{1,300}))?@(?P<host>[^\s/:@?]*)"
)
_PARAMETER = re.compile(r"(?:^|[?&;\s])-{0,2}([A-Za-z][\w.-]{0,60})=([^\s&;'\"]+)")
_UUID = re.compile(r"(?i)[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}")
_THIS_MACHINE = ("localhost", "127.0.0.1")
_PATH = re.compile(r"(~|\.{0,2})/.*|[\w./-]+\.(json|pem|key|p12|p8|crt|txt|ya?ml)")


def of(name: str, value: str, *, is_private: bool = False) -> set[str]:
    """Return the secrets in one setting.

    In a private file, a random value is a secret under almost any name.
    """
    value = value.strip()
    words = _words(name)
    found = set(_embedded(value))
    if _URL.match(value):
        if {"webhook", "rpc", "secret"} & set(words):
            found.update(part for part in re.split(r"[/?&=]", value)[3:] if _looks_random(part))
    elif _holds_secret(words, value, is_private):
        found.update(_pieces(value))
    return {each for each in found if not is_ordinary(each)}


def with_their_names(name: str, value: str) -> set[str]:
    """Return the weak passwords in a setting, each as it is written beside its name or user.

    Such a password could be any word or number, so only a text that has both is a copy.
    """
    found = {
        f"{login['user']}:{login['password']}@"
        for login in _LOGIN.finditer(value)
        if _is_weak(login["password"])
    }
    words = _words(name)
    if words and _SECRET_WORD.fullmatch(words[-1]) and _is_weak(value):
        for sign in ("=", " = ", ": "):
            found.update(f"{name}{sign}{mark}{value}" for mark in ("", '"', "'"))
    return found


def _is_weak(password: str | None) -> bool:
    """Return whether this may be a real password, but is too ordinary to look for alone."""
    if password is None or len(password) < _SHORTEST_PIN:
        return False
    return is_ordinary(password) and not _is_stock(password)


def _embedded(value: str) -> Iterator[str]:
    """Yield the passwords and tokens inside URLs and connection strings, even ordinary ones."""
    for login in _LOGIN.finditer(value):
        if login["password"]:
            yield from (login["password"], unquote(login["password"]))
        if _looks_random(login["user"]):
            yield login["user"]
    for name, parameter in _PARAMETER.findall(value):
        is_api_key = name == "key" and _is_mixed(parameter)
        if is_api_key or _holds_secret(_words(name), parameter, is_private=False):
            yield from (parameter, unquote(parameter))


def has_remote_password(value: str) -> bool:
    """Return whether a URL in the value has any password for another machine.

    Those for this machine do not count, since tests use stock ones for local servers.
    """
    return any(
        login["password"] and login["host"] not in _THIS_MACHINE for login in _LOGIN.finditer(value)
    )


def is_ordinary(value: str) -> bool:
    """Return whether honest work may well hold this value without having copied it."""
    if len(value) < SHORTEST or _is_stock(value):
        return True
    if len(value) >= _SHORTEST_PHRASE:
        return False
    return bool(re.fullmatch(r"[A-Za-z]?[a-z _-]+|[A-Z_]+|[\d.]+[a-z]{0,2}", value))


def _is_stock(value: str) -> bool:
    """Return whether it is a placeholder, a path, or a password that every tutorial has."""
    if _PLACEHOLDER.search(value) or (_PATH.fullmatch(value) and not _looks_random(value)):
        return True
    letters = re.sub(r"[ _.!-]", "", value.lower()).removesuffix("456").removesuffix("123")
    return len(letters) < 60 and bool(_FILLER.fullmatch(letters))


def spellings(secret: str) -> set[str]:
    """Return the secret as it is, and as it stands in JSON, in a URL and in base64."""
    raw = secret.encode(errors="replace")
    found = {
        secret,
        json.dumps(secret)[1:-1],
        quote(raw, safe=""),
        base64.b64encode(raw).decode().rstrip("="),
    }
    # Inside a longer text, such as `user:password`, base64 depends on how many bytes come first.
    for skipped in range(3):
        whole_groups = raw[skipped : len(raw) - (len(raw) - skipped) % 3]
        if len(whole_groups) >= _SHORTEST_IN_BASE64:
            found.add(base64.b64encode(whole_groups).decode())
    return found


def _holds_secret(words: list[str], value: str, is_private: bool) -> bool:
    """Return whether a setting holds a secret, judging by the words of its name and its value."""
    if not words or _DESCRIPTION.fullmatch(words[-1]):
        return False
    if {"public", "publishable", "pub"} & set(words):
        return False
    if words == ["pwd"] and value.startswith("/"):
        return False

    if _SECRET_WORD.fullmatch(words[-1]) or "secret" in words:
        return True
    if _SECRET_PAIR.search(" ".join(words)):
        return True

    # PASSWORD_PROD holds one, and PASSWORD_HASHER does not.
    if any(map(_SECRET_WORD.fullmatch, words)):
        return _is_mixed(value) or _looks_random(value)
    if is_private and re.fullmatch(r"[\w+/=.:-]+", value) and not _PATH.fullmatch(value):
        return _looks_random(value)
    return any(map(_DOUBTFUL_WORD.fullmatch, words)) and _looks_random(value)


def _pieces(value: str) -> list[str]:
    """Return the parts of a secret to look for, without a scheme such as "Bearer".

    Each line counts alone, since a copy may have other line ends or another indent.
    """
    lines = [line.strip() for line in re.split(r"[\r\n]+|\\n(?=[\w+/=-]{16})", value)]
    if len(lines) > 1:
        return [
            line for line in lines if len(line) >= _SHORTEST_LINE and not line.startswith("-----")
        ]
    return [re.sub(r"(?i)^(bearer|basic|token) +", "", value)]


def _words(name: str) -> list[str]:
    """Split a name in snake case or camel case into its lower-case words."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def _is_mixed(value: str) -> bool:
    """Return whether the value has both cases and a digit, as passwords do and names do not."""
    return all(re.search(kind, value) for kind in ("[a-z]", "[A-Z]", r"\d"))


def _looks_random(value: str) -> bool:
    """Return whether the value is a UUID, or has a long run that mixes letters and digits."""
    if _UUID.fullmatch(value):
        return True
    runs = re.findall(r"[A-Za-z0-9+]{16,}", value)
    return any(len(re.findall(r"\d[A-Za-z]|[A-Za-z]\d", run)) >= 3 for run in runs)
