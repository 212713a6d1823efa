"""Finding keys and tokens by their shape, with detect-secrets. Nothing is guessed, and nothing is sent anywhere."""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import NamedTuple

from agent_queue.system import environment

# Importing the scanner takes longer than the rest of the gate, so it is asked only about text with one of these hints.
# For each of its precise detectors: what it finds, and what every match holds.
SHORTEST_TOKEN = 8  # a shorter one is a placeholder, and may be any word
_DETECTORS = {
    "aws.AWSKeyDetector": ("an AWS key", r"A(?:KIA|SIA|BIA|CCA)[0-9A-Z]{16}|aws.{0,60}?['\"][0-9a-zA-Z/+]{40}['\"]"),
    "azure_storage_key.AzureStorageKeyDetector": ("an Azure key", r"AccountKey=[\w+/]{80}"),
    "github_token.GitHubTokenDetector": ("a GitHub token", r"gh[pousr]_\w{36}"),
    "gitlab_token.GitLabTokenDetector": ("a GitLab token", r"gl(?:pat|dt|ft|soat|rt|cbt|imt|ptt|agent|oas)-[\w-]{20}"),
    "openai.OpenAIDetector": ("an OpenAI key", r"sk-[\w-]{20,200}?T3BlbkFJ"),
    "pypi_token.PypiTokenDetector": ("a PyPI token", r"pypi-AgE[\w-]{70}"),
    "sendgrid.SendGridDetector": ("a SendGrid key", r"SG\.[\w-]{22}\."),
    "slack.SlackDetector": ("a Slack token", r"xox[abposr]-\d{6}|https://hooks\.slack\.com/services/T"),
    "square_oauth.SquareOAuthDetector": ("a Square secret", r"sq0csp-"),
    "stripe.StripeDetector": ("a Stripe key", r"sk_live_\w{24}|rk_live_\w{24}"),
}
_OTHER_SHAPES = [
    ("an Anthropic key", r"sk-ant-[a-z]{3,8}\d\d-[\w-]{32,200}"),
    ("an OpenAI key", r"sk-(?:proj|svcacct|admin)-[\w-]{40,250}"),
    ("a GitHub token", r"github_pat_[A-Za-z0-9]{22}_[A-Za-z0-9]{59}"),
    ("a Google key", r"AIza[\w-]{35}"),
    ("a Google client secret", r"GOCSPX-[\w-]{28}"),
    ("an npm token", r"npm_[A-Za-z0-9]{36}"),
    ("a Hugging Face token", r"hf_(?=[a-z0-9]*[A-Z])[A-Za-z0-9]{34}"),
    ("an AWS key", r"aws_secret_access_key *[=:] *[A-Za-z0-9/+]{40}"),
    ("an AWS key", r"AWS_SECRET_ACCESS_KEY *[=:] *['\"]?[A-Za-z0-9/+]{40}"),
]
# The scanner takes the first line alone for a key, but code that reads keys has that line too.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:[\s\"'+,]|\\[rn]|[\w-]{4,12}: .{1,80}\n){0,40}+"
    r"((?:[A-Za-z0-9+/]{40,4000}+(?:[\s\"'+,]|\\[rn]){0,40}+){1,3})"
)
_PLACEHOLDER = re.compile(r"(?i:example|placeholder|redacted|your[_-])|x{8}|X{8}|0{12}")
_LONGEST = 400


class Secret(NamedTuple):
    what: str
    value: str
    line: int


def added(before: str, after: str) -> list[Secret]:
    """The first few that only `after` has."""
    found: dict[str, Secret] = {}
    for what, value, position in _candidates(after):
        if value not in found and not _PLACEHOLDER.search(value) and value not in before:
            found[value] = Secret(what, value, after.count("\n", 0, position) + 1)
            if len(found) == 100:
                break
    return list(found.values())


def _candidates(text: str) -> Iterator[tuple[str, str, int]]:
    for key in _PRIVATE_KEY.finditer(text):
        # Keys of one type begin alike, so a later line tells them apart.
        yield "a private key", re.findall(r"[A-Za-z0-9+/]{40,}", key[1])[-1], key.start()
    for what, shape in _OTHER_SHAPES:
        for match in re.finditer(shape, text, re.ASCII):
            if _stands_alone(text, *match.span()):
                yield what, match[0], match.start()
    for detector, (what, hint) in _DETECTORS.items():
        for start in (match.start() for match in re.finditer(hint, text, re.ASCII)):
            # The scanner sees a short piece, so that a minified line cannot make it slow.
            for pattern in _patterns(detector) if _stands_alone(text, start, len(text)) else ():
                token = pattern.match(text, start, start + _LONGEST)
                if token and (not token[0].isupper() or _stands_alone(text, *token.span())):
                    yield what, token[0], start


def _stands_alone(text: str, start: int, end: int) -> bool:
    """Inside a longer run of letters, such as encoded data, a short prefix turns up by chance."""
    starts = not text[start - 1 : start].isalnum() or text.endswith(("\\n", "\\t"), 0, start)
    return starts and not text[end : end + 1].isalnum()


@cache
def _patterns(detector: str) -> list[re.Pattern[str]]:
    module, name = detector.split(".")
    return list(getattr(import_module(f"detect_secrets.plugins.{module}"), name).denylist)


def masked(text: str) -> str:
    """For an agent's words, which go into commits, reports and notifications."""
    for token in environment.for_credential_helpers().values():  # Gitea's have no shape to go by
        text = text.replace(token, "[a key]") if len(token) >= SHORTEST_TOKEN else text
    text = re.sub(r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY[^-]*-----[\w+/=\s\\]*", "[a key]\n", text)
    for secret in added("", text):
        text = text.replace(secret.value, "[a key]")
    return text
