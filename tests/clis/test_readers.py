import json

import pytest
from support.real_agents import PROGRAMS, offline, requests, shell

pytestmark = pytest.mark.agent_cli

PLAN = json.dumps({"tasks": [{"id": "a", "title": "Add a walrus"}]})


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_confined_planner_gives_its_plan(repo, name):
    repo.configured(sandbox="on")
    # Codex reads through its shell, so only our sandbox keeps it from writing.
    looks = (
        [shell(name, "cat README; touch made || echo was-refused-$((6*7))")]
        if name == "codex"
        else []
    )
    offline(
        repo,
        name,
        [*looks, PLAN],
        "agent-queue",
        "decompose",
        "Animals",
        "--with",
        name,
        "-o",
        "plan.md",
    )
    assert "Add a walrus" in repo.read("plan.md")
    assert name != "codex" or "was-refused-42" in requests(repo)[-1]
