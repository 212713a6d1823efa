"""Keys, large files and links. Every key here is made up when the test runs."""

import base64
import json
import random
import string
import time
from pathlib import PurePath

import pytest
from support.changes import history, judged

from agent_queue.service.gate.inspection import unfit_to_publish


def noise(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length))


def signed(claims):
    parts = (json.dumps(part).encode() for part in ({"alg": "RS256"}, claims))
    return ".".join(
        [*(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts), noise(342)]
    )


HEADER = " ".join(["-----BEGIN", "RSA", "PRIVATE", "KEY-----"])
AWS = "AKIA" + noise(16, string.ascii_uppercase)
SECRETS = {
    "aws": AWS,
    "github": "ghp_" + noise(36),
    "fine-grained": f"github_pat_{noise(22)}_{noise(59)}",
    "gitlab": "glpat-" + noise(20),
    "anthropic": "sk-ant-" + "api03-" + noise(95),
    "openai": "sk-proj-" + noise(120),
    "codex access": signed({"https://api.openai.com/auth": {"chatgpt_plan_type": "plus"}}),
    "codex refresh": f"rt_{noise(43)}.{noise(44)}",
    "google": "AIza" + noise(35),
    "slack": f"xoxb-{noise(12, string.digits)}-{noise(13, string.digits)}-{noise(24)}",
    "stripe": "sk_live_" + noise(99),
    "private key": f"{HEADER}\n{noise(64)}\n{noise(63)}\n",
    "private key in JSON": f"{HEADER}\\n{noise(64)}\\n",
}
BIG = b"\0" * (5 * 2**20 + 1)


@pytest.mark.parametrize("name", SECRETS)
def test_a_secret_is_found_and_not_repeated(tmp_path, name):
    (finding,) = judged(tmp_path, {}, {"app.py": f'import os\nKEY = "{SECRETS[name]}"\n'})
    assert (
        finding.kind == "secret"
        and finding.text.startswith("app.py adds")
        and finding.text.endswith("on line 2")
    )
    assert SECRETS[name][-12:] not in finding.text


@pytest.mark.parametrize(
    ("before", "change", "kinds"),
    [
        (
            {},
            {
                "a": "AKIA" + "IOSFODNN7EXAMPLE",
                "b": "ghp_" + "x" * 36,
                "c": f"startswith('{HEADER}')",
            },
            [],
        ),
        ({}, {"a": f"password = '{noise(40)}'", "b": noise(30) + AWS + noise(30)}, []),
        ({}, {"a": signed({"iss": "https://tests.invalid", "sub": "someone"})}, []),
        ({"a": AWS}, {"a": None, "b": f"moved {AWS}"}, []),
        ({}, {"dump": BIG}, ["large_file"]),
        ({"dump": "small"}, {"dump": BIG}, ["large_file"]),
        ({"dump": BIG}, {"dump": BIG + b"more", "moved": BIG}, []),
        ({}, {"a": PurePath("/nowhere"), "b/c": PurePath("../../outside")}, ["link", "link"]),
        ({}, {"b/c": PurePath("../inside")}, []),
    ],
)
def test_only_what_is_new_and_unfit_is_refused(tmp_path, before, change, kinds):
    git = history(tmp_path, before, change)
    assert [finding.kind for finding in unfit_to_publish(git, "HEAD~", "HEAD")] == kinds


def test_what_a_later_commit_undoes_is_still_unfit(tmp_path):
    added = {"dump": BIG, "key": AWS, "link": PurePath("/nowhere")}
    git = history(tmp_path, {}, added, dict.fromkeys(added))
    assert [finding.path for finding in unfit_to_publish(git, "HEAD~2", "HEAD")] == [
        "dump",
        "link",
        "key",
    ]


def test_what_a_merge_itself_adds_is_unfit(tmp_path):
    git = history(tmp_path, {}, {"a": "1"}, {"key": AWS})
    merge = git("commit-tree", "HEAD^{tree}", "-p", "HEAD~2", "-p", "HEAD~", "-m", "merge")
    assert [finding.path for finding in unfit_to_publish(git, "HEAD~2", merge)] == ["key"]


@pytest.mark.parametrize(
    "piece", ["sk-", "aws", "xoxb-111111-", "it(", "expect(", "'", "/*", "try{", "if(0)", "a."]
)
def test_a_huge_line_takes_bounded_time(tmp_path, piece):
    began = time.process_time()
    judged(tmp_path, {}, {"a.test.js": piece * (1_000_000 // len(piece))})
    assert time.process_time() - began < 10
