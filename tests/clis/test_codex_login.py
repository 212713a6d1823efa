"""When Codex is asked to renew its login ahead of an agent. A script stands in for it."""

import json
import os

import pytest
from support.model_logins import first_login
from support.world import Place, script

from agent_queue.runner.clis import codex
from agent_queue.runner.clis.payers import Launch

HOUR = 3600


def with_token(token):
    return json.dumps({"tokens": {"access_token": token}})


@pytest.mark.parametrize(
    ("login", "variables", "is_stopped", "is_asked"),
    [
        (-60, {}, False, True),
        (HOUR + 240, {}, False, True),
        (2 * HOUR, {}, False, False),
        (-60, {}, True, False),
        (-60, {"CODEX_API_KEY": "made-up"}, False, False),
        ("", {}, False, False),
        (with_token("opaque"), {}, False, False),
        (with_token("a.W10.c"), {}, False, False),
        (with_token("a.é.c"), {}, False, False),
        (with_token(None), {}, False, False),
    ],
)
def test_only_a_login_that_is_in_use_and_would_fall_due_is_renewed(
    home, tmp_path, login, variables, is_stopped, is_asked
):
    if isinstance(login, int):
        login = first_login("codex", login, "refresh-0")
    Place(home).write({".codex/auth.json": login})
    # It exits without an answer, as a Codex without that command would.
    script(tmp_path / "clis/codex", f"touch {tmp_path}/asked; exit 2")

    path = f"{tmp_path / 'clis'}:{os.defpath}"
    launch = Launch({"HOME": str(home), "PATH": path, **variables}, tmp_path)
    codex.PRESET.renew_login(launch, HOUR, lambda: is_stopped)
    assert (tmp_path / "asked").exists() == is_asked
