"""The real CLIs renew a subscription's login in the sandbox, at a scripted token server."""

import pytest
from support.model_logins import KEY, LOGINS
from support.real_agents import run_subscribed, shell
from support.world import boxes

pytestmark = pytest.mark.agent_cli

AGENTS = 3


def run_at_once(repo, home, name, seconds_left, **variables):
    """Return what the token server saw of a run that lands every task and leaves the newest login."""
    repo.configured(sandbox="on").plan(boxes(AGENTS))
    turns = [shell(name, 'echo 1 > "made-$$"'), "DONE"]
    run_subscribed(repo, name, turns, AGENTS, seconds_left, **variables)
    renewals = (repo.path.parent / "tokens.txt").read_text().split()
    assert f'"refresh-{renewals.count("renewed")}"' in (home / LOGINS[name]).read_text()
    tasks = [repo.task(number + 1) for number in range(AGENTS)]
    assert [(task["status"], task["attempts"]) for task in tasks] == [("completed", 0)] * AGENTS
    return renewals


@pytest.mark.parametrize("seconds_left", [-60, 1800], ids=["expired", "ends mid-run"])
@pytest.mark.parametrize("name", ["claude", "codex"])
def test_agents_at_once_never_use_a_refresh_token_twice(repo, home, name, seconds_left):
    renewals = run_at_once(repo, home, name, seconds_left)
    # Codex renews an expired token as it starts, and then once more because it was asked to.
    assert renewals in (["renewed"], ["renewed", "renewed"])


def test_codex_agents_that_lose_the_race_for_a_token_refused_early_pay_no_attempt(repo, home):
    assert run_at_once(repo, home, "codex", 7200, LENIENT="1").count("renewed") == 1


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
