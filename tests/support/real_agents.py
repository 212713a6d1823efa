"""The real agent CLIs, offline. Only the copies that `scripts/install-test-agents` made are ever used."""

import json
import os
import shlex
import sys

from support import model_logins
from support.world import ROOT, Place, finish, missing_tool, namespaces, required, script

INSTALLED = ROOT / ".test-agents"
URL = "http://127.0.0.1:18080"
PROGRAMS = {
    "claude": "node_modules/@anthropic-ai/claude-code-linux-*/claude",
    "codex": "node_modules/@openai/codex-linux-*/vendor/*/*/codex",
    "gemini": "node_modules/@google/gemini-cli/bundle/gemini.js",
    "opencode": "node_modules/opencode-linux-*/bin/opencode",
    "copilot": "node_modules/@github/copilot-linux-*/copilot",
    "aider": "aider/bin/aider",
}
VARIABLES = {
    "claude": {
        "ANTHROPIC_BASE_URL": URL,
        "ANTHROPIC_API_KEY": "scripted",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_RETRIES": "0",
    },
    "codex": {"SCRIPTED_MODEL_KEY": "scripted"},
    "gemini": {
        "GOOGLE_GEMINI_BASE_URL": URL,
        "GEMINI_API_KEY": "scripted",
        "GEMINI_MODEL": "gemini-2.5-pro",
    },
    "opencode": {"OPENCODE_DISABLE_MODELS_FETCH": "1", "npm_config_offline": "true"},
    "copilot": {
        "COPILOT_PROVIDER_BASE_URL": f"{URL}/v1",
        "COPILOT_MODEL": "scripted",
        "COPILOT_OFFLINE": "true",
    },
    "aider": {
        "OPENAI_API_BASE": f"{URL}/v1",
        "OPENAI_API_KEY": "scripted",
        "AIDER_MODEL": "openai/gpt-4o",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    },
}
CODEX_SETTINGS = f"""model = "scripted"
model_provider = "local"
[model_providers.local]
name = "local"
base_url = "{URL}/v1"
wire_api = "responses"
env_key = "SCRIPTED_MODEL_KEY"
request_max_retries = 0
stream_max_retries = 0
[sandbox_workspace_write]
exclude_slash_tmp = true
[projects."{{checkout}}"]
trust_level = "trusted"
[features]
plugins = false
apps = false
"""
GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "general": {"maxAttempts": 1},
    "privacy": {"usageStatisticsEnabled": False},
}
OPENCODE_PROVIDER = {
    "npm": "@ai-sdk/openai-compatible",
    "options": {"baseURL": f"{URL}/v1"},
    "models": {"scripted": {}},
}
OPENCODE_SETTINGS = {"model": "local/scripted", "provider": {"local": OPENCODE_PROVIDER}}
# aider retries for a minute, and has no setting for that.
IMPATIENT_AIDER = "import sys, aider.models as m; m.RETRY_TIMEOUT = 0.3; from aider.main import main; sys.exit(main())"
SHELL_TOOLS = {
    "claude": ("Bash", "command"),
    "codex": ("exec_command", "cmd"),
    "gemini": ("run_shell_command", "command"),
    "opencode": ("bash", "command"),
    "copilot": ("bash", "command"),
}


def shell(name, command):
    """The turn in which the model has this CLI run a command."""
    tool, key = SHELL_TOOLS[name]
    more = {"yield_time_ms": 30_000} if name == "codex" else {"description": "A step"}
    return [tool, {key: command} | more]


def aider_edit(name, text):
    """The part of a reply that has aider make a file."""
    return f"{name}\n```\n<<<<<<< SEARCH\n=======\n{text}\n>>>>>>> REPLACE\n```\n"


def requests(repo):
    """What the model was asked, each as JSON text."""
    return (repo.path.parent / "requests.jsonl").read_text().splitlines()


def _command(name):
    program = min(INSTALLED.glob(PROGRAMS[name]), default=None)
    if program is None:
        missing_tool(f"{name} is not installed: scripts/install-test-agents")
    if name == "aider":
        return [program.with_name("python"), "-P", "-c", IMPATIENT_AIDER]
    return [required("node"), program] if name == "gemini" else [program]


def _settings(name, checkout):
    by_name = {
        # The scratch home is under /tmp, which Codex's own sandbox could write anyway.
        "codex": {".codex/config.toml": CODEX_SETTINGS.format(checkout=checkout)},
        "gemini": {".gemini/settings.json": json.dumps(GEMINI_SETTINGS)},
        "opencode": {".config/opencode/opencode.json": json.dumps(OPENCODE_SETTINGS)},
    }
    return by_name.get(name, {})


def offline(repo, name, turns, *command, code=0, settings=None, **variables):
    """Run the command where this CLI is on PATH, and the only thing on the network is a model with these turns."""
    folder = repo.path.parent
    script(
        folder / "clis" / name,
        f'curl -so /dev/null {URL}/started\nexec {shlex.join(map(str, _command(name)))} "$@"',
    )
    Place(folder).write({"turns.json": json.dumps(turns)})
    Place(folder / "home").write(_settings(name, repo.path) | (settings or {}))
    environment = (
        {"PATH": f"{folder / 'clis'}:{os.environ['PATH']}", "SHELL": "/bin/bash"}
        | VARIABLES[name]
        | variables
    )
    server = (sys.executable, ROOT / "tests/support/model_server.py", folder / "turns.json")
    return finish(repo.start(*namespaces("--net"), *server, *command, env=environment), code)


def run_with(repo, name, turns, *flags, **options):
    return offline(
        repo, name, turns, "agent-queue", "run", "--with", name, "-j", "1", *flags, **options
    )


def run_subscribed(repo, name, turns, agents, seconds_left, refresh="refresh-0", **options):
    """Run several agents at once on one made-up subscription."""
    folder = repo.path.parent
    settings = {model_logins.LOGINS[name]: model_logins.first_login(name, seconds_left, refresh)}
    if name == "claude":
        model_logins.make_certificate(folder, required("openssl"))
        options |= {
            "HTTPS_PROXY": URL,
            "NO_PROXY": "127.0.0.1",
            "NODE_EXTRA_CA_CERTS": str(folder / "ca.pem"),
        }
        options = {"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_MAX_RETRIES": "3"} | options
    else:
        text = CODEX_SETTINGS.format(checkout=repo.path)
        text = text.replace('env_key = "SCRIPTED_MODEL_KEY"', "requires_openai_auth = true")
        settings[".codex/config.toml"] = f'chatgpt_base_url = "{URL}"\n{text}'
        options["CODEX_REFRESH_TOKEN_URL_OVERRIDE"] = f"{URL}/oauth/token"
    command = ("agent-queue", "run", "--with", name, "-j", str(agents))
    return offline(
        repo, name, turns, *command, settings=settings, SUBSCRIBED_AGENTS=str(agents), **options
    )
