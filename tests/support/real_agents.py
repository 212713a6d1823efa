"""The real agent CLIs, offline. Only the copies that `scripts/install-test-agents` made are ever used."""

import json
import os
import sys

import pytest

from support.world import ROOT, Place, finish, namespaces

INSTALLED = ROOT / ".test-agents" / "node_modules"
BINARIES = {"claude": "@anthropic-ai/claude-code-linux-*/claude", "codex": "@openai/codex-linux-*/vendor/*/*/codex"}
URL = "http://127.0.0.1:18080"
CODEX_SETTINGS = f"""model = "scripted"
model_provider = "local"
[model_providers.local]
name = "local"
base_url = "{URL}/v1"
wire_api = "responses"
[sandbox_workspace_write]
exclude_slash_tmp = true
[projects."{{checkout}}"]
trust_level = "trusted"
"""


def offline(repo, name, turns, *command, code=0):
    """Run the command where this CLI is on PATH, and the only thing on the network is a model with these turns."""
    binary = next(INSTALLED.glob(BINARIES[name]), None)
    if binary is None:
        pytest.skip(f"{name} is not installed: scripts/install-test-agents")
    settings = CODEX_SETTINGS.format(checkout=repo.path)  # the scratch home is under /tmp, which it could write anyway
    folder = Place(repo.path.parent).write({"turns.json": json.dumps(turns), "home/.codex/config.toml": settings})
    environment = {
        "PATH": f"{binary.parent}:{os.environ['PATH']}",
        "SHELL": "/bin/bash",
        "ANTHROPIC_BASE_URL": URL,
        "ANTHROPIC_API_KEY": "scripted",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
    server = (sys.executable, ROOT / "tests/support/model_server.py", folder.path / "turns.json")
    return finish(repo.start(*namespaces("--net"), *server, *command, env=environment), code)
