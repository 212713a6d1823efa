import os

import pytest
from support.world import Place, script, until

from agent_queue.runner.clis.stand_in import StandIn
from agent_queue.sandbox import self_test


@pytest.fixture
def stand_in(home):
    Place(home).write({"cli/login": '{"token": 1}', "cli/settings": "mine", "cli/log": "old"})
    os.utime(home / "cli/login", (1, 1))
    return StandIn(home / "cli", home / "stand-in", "login", unlinked=["log"], settings=["hooks"])


def test_a_renewal_on_either_side_reaches_the_other_during_the_run(stand_in, tmp_path):
    users, copy = stand_in.original / "login", stand_in.folder / "login"
    (run := tmp_path / "run").mkdir()
    stand_in.serve(run)
    try:
        copy.write_text('{"token": 2}')
        until(lambda: users.read_text() == '{"token": 2}')
        users.write_text('{"token": 3}')
        until(lambda: copy.read_text() == '{"token": 3}')
        users.unlink()
        until(lambda: not copy.exists())
    finally:
        run.rmdir()


def test_settings_that_an_agent_left_are_gone_at_the_next_start(stand_in, tmp_path):
    Place(stand_in.folder).write({"settings": "planted", "hooks/one": "planted"})
    stand_in._replace(returns_login=False).serve(tmp_path)
    assert (stand_in.folder / "settings").read_text() == "mine"
    assert not (stand_in.folder / "hooks").exists() and not (stand_in.folder / "log").exists()


@pytest.mark.parametrize("kind", ["link", "pipe", "half"])
def test_only_a_whole_login_goes_back(stand_in, home, kind):
    Place(home).write({"secret": '{"other": 1}', "stand-in/other": ""})
    copy = stand_in.folder / "login"
    makers = {"link": lambda: copy.symlink_to(home / "secret"), "pipe": lambda: os.mkfifo(copy)}
    makers.get(kind, lambda: copy.write_text('{"tok'))()
    stand_in.match_logins()
    assert (stand_in.original / "login").read_text() == '{"token": 1}'


@pytest.mark.skipif(
    self_test.fault() is not None, reason="the sandbox does not hold on this machine"
)
@pytest.mark.parametrize(
    ("name", "folder", "login"),
    [
        ("claude", "$CLAUDE_SECURESTORAGE_CONFIG_DIR", ".credentials.json"),
        ("codex", "$CODEX_HOME", "auth.json"),
        ("copilot", "$COPILOT_HOME", "config.json"),
        ("gemini", "$GEMINI_CLI_HOME/.gemini", "oauth_creds.json"),
    ],
)
def test_a_confined_cli_reads_its_login_and_one_that_it_has_renewed(
    repo, home, tmp_path, name, folder, login
):
    Place(home).write({f".{name}/{login}": '{"made": "up"}'})
    renew = f"cat {login}; echo '{{\"new\": 1}}' > next && mv next {login}; cat {login}"
    script(tmp_path / "agents" / name, f"cd {folder}; {{ {renew}; }} >> {tmp_path}/seen")
    repo.configured(sandbox="on", sandbox_allow=[str(tmp_path / "seen")])
    (tmp_path / "seen").touch()
    repo.aq(
        "decompose",
        "Animals",
        "--with",
        name,
        code=1,
        PATH=f"{tmp_path}/agents:{os.environ['PATH']}",
    )
    assert (tmp_path / "seen").read_text().startswith('{"made": "up"}{"new": 1}')
