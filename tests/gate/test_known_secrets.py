"""Secrets whose values we know stay on this machine. Every one here is made up."""

import base64
import json
import random

import pytest
from support.changes import history
from support.world import Place, boxes

from agent_queue.service.forge.descriptions import screened
from agent_queue.service.gate.inspection import unfit_to_publish
from agent_queue.service.project import known_secrets
from agent_queue.system import secret_files
from agent_queue.system.masked_log import MaskedLog

WORD, HEX = "Vt4madeUp93xk", "5be1c07a9d3f42e68b7c1d0a3e9f6b24"
HEADER = " ".join(["-----BEGIN", "RSA", "PRIVATE", "KEY-----"])
LINES = ["q7Lm" * 16, "z2Rw" * 16]
KEY = "\n".join([HEADER, *LINES, "tail9w==", HEADER.replace("BEGIN", "END")])


@pytest.mark.parametrize(
    ("name", "text", "found"),
    [
        (".env", f"\ufeffexport DB_PASS='{WORD}' # mine\r\nDEBUG=true\r\n", {WORD}),
        (".env", f"DB_PASS={WORD}\n".encode("utf-16"), {WORD}),
        (".env.local", f"what is this\n# OLD_TOKEN={WORD}\nSALT = {HEX}", {WORD, HEX}),
        (".env", f'SIGNING_KEY="{KEY}"\nPORT=80\n', set(LINES)),
        ("local.json", json.dumps({"db": [{"password": WORD, "host": "db.invalid"}]}), {WORD}),
        ("local.json", f'{{\n  // mine\n  "password": "{WORD}",\n}}', {WORD}),
        (
            "local.yml",
            f"env:\n- name: API_TOKEN\n  value: {WORD}\n---\nsecret: >\n  {HEX}\n",
            {WORD, HEX},
        ),
        ("local.toml", f'[mail]\npassword = "{WORD}"\nport = 25\n', {WORD}),
        ("local.ini", f"[mail]\npassword = {WORD} ; mine\nuser = ann\n", {WORD}),
        ("local.ini", f"[mail]\rpassword\u00a0= {WORD}\r", {WORD}),
        (".npmrc", f"//packages.invalid/:_authToken={WORD}\n", {WORD}),
        ("local_settings.py", f"SECRET_KEY = '{WORD}'\nTOKEN = read_token(path)\n", {WORD}),
        ("settings.xml", f"<server><password>{WORD}</password></server>", {WORD}),
        ("master.key", f"{HEX}\n", {HEX}),
        ("deploy.pem", KEY, set(LINES)),
        (".python-version", "3.12.4\n", set()),
    ],
)
def test_a_file_is_read_as_people_write_it(tmp_path, name, text, found):
    Place(tmp_path).write({name: text})
    assert secret_files.in_file(tmp_path / name) == found


@pytest.mark.parametrize(
    ("before", "change", "is_refused"),
    [
        ({}, {"a": f"x = '{WORD}'"}, True),
        ({}, {f"{WORD}.txt": ""}, True),
        ({}, {"a": base64.b64encode(WORD.encode()).decode()}, True),
        ({}, {"a": "localhost true 5432"}, False),
        ({".env.example": f"DB_PASS={WORD}"}, {"a": WORD}, False),
    ],
)
def test_the_gate_refuses_a_known_value_in_any_commit(tmp_path, before, change, is_refused):
    git = history(tmp_path, before, change, dict.fromkeys(change))
    Place(git.top).write(
        {"apps/api/.env": f"DB_PASS={WORD}\nHOST=localhost\nDEBUG=true\nPORT=5432\n"}
    )
    found = unfit_to_publish(git, "HEAD~2", "HEAD")
    assert [finding.kind for finding in found] == ["secret"] * is_refused
    assert WORD not in str(found)


def test_the_gate_refuses_a_variables_value_in_the_message_of_an_empty_commit(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("SMTP_PASS", WORD)
    git = history(tmp_path, {})
    git("commit", "--allow-empty", "-m", f"Use {WORD}")
    assert [finding.kind for finding in unfit_to_publish(git, "HEAD~", "HEAD")] == ["secret"]


def test_the_gate_refuses_a_copied_binary_key(tmp_path):
    store = b"\x30\0" + random.Random(1).randbytes(2000)
    git = history(tmp_path, {}, {"copy.bin": store})
    Place(git.top).write({"signing.p12": store, ".worktreeinclude": "*.p12\n"})
    assert [finding.path for finding in unfit_to_publish(git, "HEAD~", "HEAD")] == ["copy.bin"]


def test_copied_files_are_found_in_any_folder_but_not_among_packages(repo):
    names = (
        "keys/a/token",
        "new/deep/local.json",
        "all/local.json",
        "node_modules/p/local.json",
        "new/other",
    )
    repo.write(dict.fromkeys(names, "") | {".worktreeinclude": "keys/\nlocal.json\nnode_modules\n"})
    assert set(known_secrets.copies(repo.path)) == {repo.path / name for name in names[:3]}


def test_a_run_stores_publishes_and_notifies_no_known_value(repo, home, tmp_path):
    repo.publish({".gitignore": "local.json\n", ".worktreeinclude": "local.json\n"})
    repo.write({"local.json": json.dumps({"password": WORD})})
    repo.configured(notify=f"cat >> {tmp_path}/notified", max_attempts=1).plan(boxes(3))
    agent = "case $ID in 1) cp local.json sample.json;; 2) touch new;; 3) printf 'BLOCKED: ';; esac; cat local.json"
    ran = repo.run(agent, code=None)
    assert (repo.landed("sample.json"), repo.task(2)["result"]) == (None, '{"password": "[a key]"}')
    stored = [
        path
        for path in (home / ".agent-queue/app").rglob("*")
        if path.suffix in (".log", ".json", ".jsonl")
    ]
    texts = [path.read_text() for path in stored if "worktrees" not in path.parts]
    texts += [
        ran.out,
        ran.err,
        (tmp_path / "notified").read_text(),
        repo.origin.git("log", "--all", "-p"),
    ]
    assert [text for text in texts if WORD in text] == []


def test_a_post_on_the_forge_is_masked(repo):
    repo.write({".env": f"DB_PASS={WORD}\n"})
    assert screened(repo.project, f"It is {WORD}") == "It is [a key]"


def test_what_the_target_holds_is_not_masked(repo):
    repo.publish({".env.example": f"DB_PASS={WORD}\n"}).write(
        {".env": f"DB_PASS={WORD}\nSALT={HEX}\n"}
    )
    assert repo.project.redact(f"{WORD} {HEX}") == f"{WORD} [a key]"


@pytest.mark.parametrize("size", [1, 7, 50, 1000])
def test_a_log_is_masked_however_it_is_cut(tmp_path, size):
    output = f"é {WORD}\n{KEY}\nafter\n{HEADER}\nis a header\n{WORD}".encode() + b"\xff"
    log = MaskedLog(tmp_path / "log", {WORD})
    for start in range(0, len(output), size):
        log.write(output[start : start + size])
    log.close()
    shown = f"é [a key]\n[a key]\nafter\n{HEADER}\nis a header\n[a key]".encode() + b"\xff"
    assert (tmp_path / "log").read_bytes() == shown


def test_an_endless_line_is_written_and_masked(tmp_path):
    log = MaskedLog(tmp_path / "log", {WORD})
    log.write(b"." * 100_000 + WORD[:5].encode())
    assert (tmp_path / "log").stat().st_size > 0
    log.write(WORD[5:].encode())
    log.close()
    assert (tmp_path / "log").read_text() == "." * 100_000 + "[a key]"
