"""The real CLIs renew a subscription's login in the sandbox, at a scripted token server."""

import pytest
from support.model_logins import KEY, LOGINS
from support.real_agents import run_subscribed, shell
from support.world import boxes

pytestmark = pytest.mark.agent_cli

AGENTS = 3


@pytest.mark.parametrize("seconds_left", [-60, 7200], ids=["expired", "refused"])
@pytest.mark.parametrize("name", ["claude", "codex"])
def test_agents_at_once_renew_one_login_and_the_user_keeps_it(
    repo, home, tmp_path, name, seconds_left
):
    repo.configured(sandbox="on").plan(boxes(AGENTS))
    turns = [shell(name, 'echo 1 > "made-$$"'), "DONE"]
    run_subscribed(repo, name, turns, AGENTS, seconds_left)
    renewals = (tmp_path / "tokens.txt").read_text().split()
    assert renewals.count("renewed") == 1
    assert name == "codex" or "reused" not in renewals  # Codex takes no lock for it.
    assert '"refresh-1"' in (home / LOGINS[name]).read_text()
    tasks = [repo.task(number + 1) for number in range(AGENTS)]
    assert [(task["status"], task["attempts"]) for task in tasks] == [("completed", 0)] * AGENTS


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_login_that_cannot_be_renewed_stops_the_run_at_no_cost(repo, name):
    repo.configured(sandbox="on").plan(boxes(1))
    reply = run_subscribed(repo, name, ["DONE"], 1, -60, refresh="revoked", code=1)
    assert f"{name} is logged out" in reply.out
    assert repo.task(1)["attempts"] == 0


@pytest.mark.parametrize(
    ("name", "variable", "key_pays"),
    [
        ("claude", "ANTHROPIC_API_KEY", True),
        ("codex", "CODEX_API_KEY", True),
        ("codex", "OPENAI_API_KEY", False),
    ],
)
def test_the_payer_that_run_names_is_the_one_that_the_cli_uses(
    repo, tmp_path, name, variable, key_pays
):
    repo.configured(sandbox="on").plan(boxes(1))
    reply = run_subscribed(
        repo, name, [shell(name, "echo 1 > made"), "DONE"], 1, 7200, **{variable: KEY}
    )
    assert ("key" in (tmp_path / "tokens.txt").read_text()) == key_pays
    assert (f"unset {variable}" in reply.err) == key_pays
    assert ("subscription pays" in reply.err) != key_pays
