"""Finding keys and tokens by their shape, with detect-secrets, and by their known values.

Nothing is sent anywhere. This module must not log, because the log's handler uses it.
"""

import base64
import re
from collections.abc import Collection, Iterator
from functools import cache
from importlib import import_module
from typing import NamedTuple

MASK = "[a key]"
KNOWN = "a secret from this machine's files or variables"

# Importing the scanner takes longer than the rest of the gate, so it is asked only about text with
# one of these hints. For each of its precise detectors: what it finds, and what every match holds.
_DETECTORS = {
    "aws.AWSKeyDetector": (
        "an AWS key",
        r"A(?:KIA|SIA|BIA|CCA)[0-9A-Z]{16}|aws.{0,60}?['\"][0-9a-zA-Z/+]{40}['\"]",
    ),
    "azure_storage_key.AzureStorageKeyDetector": ("an Azure key", r"AccountKey=[\w+/]{80}"),
    "github_token.GitHubTokenDetector": ("a GitHub token", r"gh[pousr]_\w{36}"),
    "gitlab_token.GitLabTokenDetector": (
        "a GitLab token",
        r"gl(?:pat|dt|ft|soat|rt|cbt|imt|ptt|agent|oas)-[\w-]{20}",
    ),
    "openai.OpenAIDetector": ("an OpenAI key", r"sk-[\w-]{20,200}?T3BlbkFJ"),
    "pypi_token.PypiTokenDetector": ("a PyPI token", r"pypi-AgE[\w-]{70}"),
    "sendgrid.SendGridDetector": ("a SendGrid key", r"SG\.[\w-]{22}\."),
    "slack.SlackDetector": (
        "a Slack token",
        r"xox[abposr]-\d{6}|https://hooks\.slack\.com/services/T",
    ),
    "square_oauth.SquareOAuthDetector": ("a Square secret", r"sq0csp-"),
    "stripe.StripeDetector": ("a Stripe key", r"sk_live_\w{24}|rk_live_\w{24}"),
}
_OTHER_SHAPES = [
    ("an Anthropic key", r"sk-ant-[a-z]{3,8}\d\d-[\w-]{32,200}"),
    ("an OpenAI key", r"sk-(?:proj|svcacct|admin)-[\w-]{40,250}"),
    ("a Codex login", r"rt_[\w-]{40,100}\.[\w-]{40,100}|rt\.\d\.[\w-]{60,1000}"),
    ("a GitHub token", r"github_pat_[A-Za-z0-9]{22}_[A-Za-z0-9]{59}"),
    ("a Google key", r"AIza[\w-]{35}"),
    ("a Google client secret", r"GOCSPX-[\w-]{28}"),
    ("an npm token", r"npm_[A-Za-z0-9]{36}"),
    ("a Hugging Face token", r"hf_(?=[a-z0-9]*[A-Z])[A-Za-z0-9]{34}"),
    ("an AWS key", r"aws_secret_access_key *[=:] *[A-Za-z0-9/+]{40}"),
    ("an AWS key", r"AWS_SECRET_ACCESS_KEY *[=:] *['\"]?[A-Za-z0-9/+]{40}"),
]
# Tests are full of other JWTs, so one counts only if it is signed and has OpenAI's claim.
_SIGNED_JWT = re.compile(r"eyJ[\w-]{10,500}+\.(eyJ[\w-]{30,8000}+)\.[\w-]{40,1400}", re.ASCII)
_CODEX_CLAIM = b"https://api.openai.com/auth"
# The scanner takes the first line alone for a key, but code that reads keys has that line too.
_GAP = r"(?:[\s\"',]|\+(?![A-Za-z0-9+/]{40})|\\[rn]){0,40}+"
_KEY_START = (
    r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    rf"(?:{_GAP}(?:Proc-Type|DEK-Info|Version|Comment|Charset|Hash): .{{1,80}}\n){{0,5}}+{_GAP}"
)
_KEY_LINE = r"[A-Za-z0-9+/]{40,}+={0,2}"
_LAST_LINES = rf"(?:{_GAP}[A-Za-z0-9+/=]{{1,39}}+){{0,2}}{_GAP}"
_PRIVATE_KEY = re.compile(rf"{_KEY_START}((?:{_KEY_LINE}{_GAP}){{1,3}})")
# A short last line belongs to the key only before the closing marker. Otherwise it is prose.
_WHOLE_KEY = re.compile(
    rf"{_KEY_START}{_KEY_LINE}(?:{_GAP}{_KEY_LINE})*+"
    rf"(?:{_LAST_LINES}-----END [A-Z0-9 ]{{0,40}}-----)?"
)
_UNFINISHED_KEY = re.compile(rf"{_KEY_START}(?:(?:{_GAP}{_KEY_LINE})++{_LAST_LINES})?\Z")
_PLACEHOLDER = re.compile(r"(?i:example|placeholder|redacted|your[_-])|x{8}|X{8}|0{12}")
_LONGEST = 400
_SHORTEST_BEGINNING = 6
_MOST_FOUND = 100


class Secret(NamedTuple):
    what: str
    value: str
    line: int


def added(before: str, after: str, known: Collection[str] = ()) -> list[Secret]:
    """Return the known values that only `after` has, and the first few keys that only it has."""
    found: dict[str, Secret] = {}
    for value in sorted(known):
        if value in after and value not in before:
            line = after.count("\n", 0, after.index(value)) + 1
            found[value] = Secret(KNOWN, value, line)
    for what, value, position in _candidates(after):
        if value not in found and not _PLACEHOLDER.search(value) and value not in before:
            found[value] = Secret(what, value, after.count("\n", 0, position) + 1)
            if len(found) >= _MOST_FOUND:
                break
    return list(found.values())


def _candidates(text: str) -> Iterator[tuple[str, str, int]]:
    """Yield the kind, value and position of everything in the text that is shaped like a key."""
    for key in _PRIVATE_KEY.finditer(text):
        # Keys of one type begin alike, so a later line tells them apart.
        yield "a private key", re.findall(r"[A-Za-z0-9+/]{40,}", key[1])[-1], key.start()

    for what, shape in _OTHER_SHAPES:
        for match in re.finditer(shape, text, re.ASCII):
            if _stands_alone(text, *match.span()):
                yield what, match[0], match.start()

    for jwt in _SIGNED_JWT.finditer(text):
        whole_groups = jwt[1][: len(jwt[1]) // 4 * 4]
        if _CODEX_CLAIM in base64.urlsafe_b64decode(whole_groups):
            yield "a Codex login", jwt[0], jwt.start()

    for detector, (what, hint) in _DETECTORS.items():
        for match in re.finditer(hint, text, re.ASCII):
            start = match.start()
            if not _stands_alone(text, start, len(text)):
                continue
            # The scanner sees a short piece, so that a minified line cannot make it slow.
            for pattern in _patterns(detector):
                token = pattern.match(text, start, start + _LONGEST)
                if token and (not token[0].isupper() or _stands_alone(text, *token.span())):
                    yield what, token[0], start


def _stands_alone(text: str, start: int, end: int) -> bool:
    """Return whether this part of the text has no letter or digit on either side.

    Inside a longer run of letters, such as encoded data, a short prefix turns up by chance.
    """
    starts = not text[start - 1 : start].isalnum() or text.endswith(("\\n", "\\t"), 0, start)
    return starts and not text[end : end + 1].isalnum()


@cache
def _patterns(detector: str) -> list[re.Pattern[str]]:
    """Import one of the detectors of detect-secrets, and return its patterns."""
    module, name = detector.split(".")
    return list(getattr(import_module(f"detect_secrets.plugins.{module}"), name).denylist)


def private_key_lines(text: str) -> list[str]:
    """Return the full lines of encoded data of each private key in the text."""
    lines = []
    for key in _WHOLE_KEY.findall(text):
        lines += re.findall(_KEY_LINE, key.replace("\\n", "\n"))
    return lines


def start_of_unfinished_key(text: str) -> int:
    """Return where a private key begins that may go on after the text, or else its length."""
    key = _UNFINISHED_KEY.search(text)
    return key.start() if key else len(text)


def masked(text: str, known: Collection[str] = ()) -> str:
    """Return the text with a mask for each key and each known value. All else stays as it is."""
    text = _WHOLE_KEY.sub(MASK, text)
    shaped = {value for _, value, _ in _candidates(text) if not _PLACEHOLDER.search(value)}
    present = {value for value in known if value in text}
    for value in sorted(shaped | present, key=len, reverse=True):  # one may be part of another
        text = text.replace(value, MASK)
    if "…" in text:
        return _without_beginnings(text, known)
    return text


def _without_beginnings(text: str, known: Collection[str]) -> str:
    """Mask each known value that is cut off by an ellipsis.

    We shorten long lines, such as a tool call in a log, and the cut may fall inside a secret.
    """
    for value in known:
        if value[:_SHORTEST_BEGINNING] in text:
            for length in range(_SHORTEST_BEGINNING, len(value)):
                text = text.replace(f"{value[:length]}…", f"{MASK}…")
    return text
