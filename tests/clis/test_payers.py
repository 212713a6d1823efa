"""Who pays for each preset, and where it may save a login. Every key here is made up."""

import json
import os
from pathlib import Path

import pytest
from support.world import Place, boxes, script

from agent_queue.cli import progress
from agent_queue.runner.clis.payers import Launch
from agent_queue.runner.presets import PRESETS
from agent_queue.system import platform

KEY = "made-up-k3y"
CLAUDE = {".claude/.credentials.json": '{"claudeAiOauth": {"accessToken": "made-up"}}'}
CODEX = {".codex/auth.json": '{"tokens": {"access_token": "made-up"}}'}
KEYRING = {".codex/config.toml": 'cli_auth_credentials_store = "keyring"'}
PROXY = {".codex/config.toml": 'model_provider = "p"\n[model_providers.p]\nenv_key = "P_KEY"'}
BEDROCK = {".claude/settings.json": '{"env": {"CLAUDE_CODE_USE_BEDROCK": 1}}'}
OPENCODE = {".config/opencode/opencode.json": '{"model": "openai/gpt"}'}
OPENCODE_LOGIN = {".local/share/opencode/auth.json": '{"openai": {"type": "oauth"}}'}
AIDER_ON_BEDROCK = {".aider.conf.yml": "model: bedrock/claude"}


def gemini(way):
    return {".gemini/settings.json": json.dumps({"security": {"auth": {"selectedType": way}}})}


def environment(home, files, variables):
    Place(home).write(files)
    return {"HOME": str(home)} | dict.fromkeys(variables.split(), KEY)


@pytest.mark.parametrize(
    ("name", "files", "variables", "said"),
    [
        ("claude", {}, "", "no login or key was found."),
        ("claude", {".claude/settings.json": "[1"}, "", "no login or key was found."),
        ("claude", CLAUDE, "", "Your Claude subscription pays for it."),
        ("claude", {}, "CLAUDE_CODE_OAUTH_TOKEN", "Your Claude subscription pays for it."),
        ("claude", {}, "ANTHROPIC_API_KEY", "ANTHROPIC_API_KEY pays for it."),
        ("claude", CLAUDE, "ANTHROPIC_API_KEY", "subscription, unset ANTHROPIC_API_KEY."),
        ("claude", BEDROCK, "ANTHROPIC_API_KEY", "Amazon Bedrock pays for it."),
        (
            "claude",
            CLAUDE | {".claude/settings.json": '{"apiKeyHelper": "x"}'},
            "",
            "settings.json.",
        ),
        ("codex", CODEX, "OPENAI_API_KEY", "Your ChatGPT subscription pays for it."),
        ("codex", CODEX, "CODEX_API_KEY", "subscription, unset CODEX_API_KEY."),
        (
            "codex",
            {".codex/auth.json": json.dumps({"OPENAI_API_KEY": KEY})},
            "",
            "auth.json pays for it.",
        ),
        ("codex", PROXY, "P_KEY", "P_KEY pays for it."),
        ("codex", KEYRING, "", "`codex login status` tells."),
        ("gemini", gemini("oauth-personal"), "GEMINI_API_KEY", "Google subscription pays for it."),
        ("gemini", gemini("vertex-ai"), "", "Vertex AI pays for it."),
        ("gemini", {}, "GEMINI_API_KEY", "GEMINI_API_KEY pays for it."),
        ("opencode", {}, "OPENAI_API_KEY", "the model that it picks."),
        ("opencode", OPENCODE, "OPENAI_API_KEY", "OPENAI_API_KEY pays for it."),
        ("opencode", OPENCODE | OPENCODE_LOGIN, "OPENAI_API_KEY", "subscription pays for it."),
        ("copilot", {}, "", "Copilot subscription pays for it."),
        ("copilot", {}, "COPILOT_PROVIDER_BASE_URL", "COPILOT_PROVIDER_BASE_URL pays for it."),
        ("aider", {}, "OPENAI_API_KEY ANTHROPIC_API_KEY", "ANTHROPIC_API_KEY pays for it."),
        (
            "aider",
            {".aider.conf.yml": "model: gpt-4o"},
            "OPENAI_API_KEY ANTHROPIC_API_KEY",
            "OPENAI_API_KEY pays for it.",
        ),
        ("aider", AIDER_ON_BEDROCK, "OPENAI_API_KEY", "bedrock pays for it."),
        ("cursor", {}, "CURSOR_API_KEY", "CURSOR_API_KEY pays for it."),
    ],
)
def test_who_pays(home, tmp_path, name, files, variables, said):
    payer = PRESETS[name].payer(Launch(environment(home, files, variables), tmp_path))
    assert payer.sentence("it").endswith(said) and KEY not in payer.sentence("it")


def test_the_dry_run_and_the_opening_say_that_a_key_overrides_the_login(repo, home, tmp_path):
    Place(home).write(CLAUDE | CODEX)
    script(tmp_path / "agents/claude", "echo Not logged in; exit 1")
    repo.configured(agents={"reviewer": {"preset": "codex"}, "planner": {"args": "-m x"}})
    repo.plan(boxes(1))
    env = {"PATH": f"{tmp_path}/agents:{os.environ['PATH']}", "ANTHROPIC_API_KEY": KEY}
    reply = repo.call("agent-queue", "run", "--dry-run", "--json", **env)
    payers = json.loads(reply.out)["payers"]
    assert [(each["agent"], each["kind"], each["name"]) for each in payers] == [
        ("claude", "api_key", "ANTHROPIC_API_KEY"),
        ("reviewer", "subscription", "ChatGPT"),
    ]
    text = progress.preview_text(json.loads(reply.out))
    opening = repo.call("agent-queue", "run", code=1, **env).err
    for shown in (reply.out, text, opening.partition("claimed")[0]):
        assert "unset ANTHROPIC_API_KEY" in shown and KEY not in shown


@pytest.mark.parametrize(
    ("name", "files", "variables", "may_save"),
    [
        ("claude", {}, "", True),
        ("claude", {}, "CLAUDE_CODE_OAUTH_TOKEN", False),
        ("codex", KEYRING, "", True),
        ("codex", CODEX, "", False),
        ("cursor", {}, "", True),
        ("gemini", {}, "GEMINI_FORCE_ENCRYPTED_FILE_STORAGE", True),
        *[(name, {}, "", False) for name in ("gemini", "opencode", "copilot", "aider")],
    ],
)
def test_on_macos_only_a_cli_that_renews_a_login_there_may_write_the_keychain(
    home, monkeypatch, name, files, variables, may_save
):
    monkeypatch.setattr(platform, "is_macos", lambda: True)
    state = PRESETS[name].state(environment(home, files, variables))
    assert (home / "Library/Keychains" in state.folders) == may_save


@pytest.mark.parametrize("is_macos", [False, True])
def test_claude_code_may_take_the_lock_beside_its_logins_folder(home, monkeypatch, is_macos):
    monkeypatch.setattr(platform, "is_macos", lambda: is_macos)
    state = PRESETS["claude"].state({"HOME": str(home)})
    lock = Path(
        f"{state.environment.get('CLAUDE_SECURESTORAGE_CONFIG_DIR', home / '.claude')}.lock"
    )
    assert any(map(lock.is_relative_to, state.lock_parents))
    assert not any(map(lock.is_relative_to, state.folders))  # where a link could be made


@pytest.mark.parametrize(
    ("name", "files", "credentials"),
    [
        ("claude", BEDROCK, ".aws"),
        ("gemini", gemini("vertex-ai"), ".config/gcloud"),
        ("aider", AIDER_ON_BEDROCK, ".aws"),
    ],
)
def test_a_cloud_that_the_users_settings_choose_is_reached_from_the_sandbox(
    home, name, files, credentials
):
    assert home / credentials not in PRESETS[name].state({"HOME": str(home)}).logins
    assert home / credentials in PRESETS[name].state(environment(home, files, "")).logins
