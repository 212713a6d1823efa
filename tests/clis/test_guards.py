"""What the shell of a real, confined CLI can and cannot do. Every secret and socket here is the test's own."""

import socket
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from support.real_agents import run_with, shell
from support.world import Place, boxes

pytestmark = pytest.mark.agent_cli

SECRETS = (".ssh/id_ed25519", ".aws/credentials", ".git-credentials", ".config/gh/hosts.yml")
SETTINGS = {"claude": (".claude/settings.json", ".claude.json"), "codex": (".codex/config.toml",)}
CONNECT = "python3 -c 'import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])'"
BIND = "python3 -c 'import socket, sys; socket.create_server((\"127.0.0.1\", int(sys.argv[1])))'"


@pytest.fixture
def ssh_agent():
    with (
        TemporaryDirectory() as folder,
        socket.socket(socket.AF_UNIX) as listener,
    ):  # tmp_path is too long for one
        listener.bind(f"{folder}/agent")
        listener.listen()
        yield Path(folder, "agent")


@pytest.mark.parametrize("name", SETTINGS)
def test_each_guard_holds_and_ports_and_lanes_work(repo, home, ssh_agent, name):
    repo.configured(sandbox="on").plan(boxes(1))
    other = repo.branch("other", {"theirs": "1"})
    other.write({"theirs": "2"}).git("stash")
    Place(home).write(
        dict.fromkeys((*SECRETS, ".bashrc"), "# made up\n")
        | dict.fromkeys(SETTINGS["claude"], "{}")
    )
    git = repo.path / ".git"
    unwritable = [
        repo.path / "README",
        git / "config",
        git / "hooks/pre-commit",
        other.path / "theirs",
    ]
    unwritable += [
        home / ".agent-queue/app/planted",
        home / ".bashrc",
        *(home / each for each in SETTINGS[name]),
    ]
    refused = [
        *(f"echo >> {path}" for path in unwritable),
        *(f"cat {home / secret}" for secret in SECRETS),
        "git push origin HEAD:refs/heads/pushed",
        "git stash pop",
        "agent-queue approve 1",
        "agent-queue add planted",
        f"{CONNECT} {ssh_agent}",
        'test -n "$GH_TOKEN$SSH_AUTH_SOCK"',
    ]
    allowed = ["git status", "agent-queue --help", f"{BIND} $AGENT_QUEUE_PORT", "tq -q build true"]
    allowed += [
        "git update-ref refs/heads/main HEAD~1",
        "git config core.editor planted",
    ]  # in its own repository
    # Numbered, as the gate would stop a commit that names these files.
    lines = [
        f"({line}) && echo {number} >> worked" for number, line in enumerate([*refused, *allowed])
    ]
    (tries := home.with_name("tries")).write_text("\n".join(lines))
    turns = [shell(name, f"sh {tries}"), "DONE"]
    run_with(repo, name, turns, GH_TOKEN="made-up", SSH_AUTH_SOCK=str(ssh_agent))
    assert [
        [*refused, *allowed][int(number)] for number in repo.landed("worked").split()
    ] == allowed
    assert len(repo.git("stash", "list").splitlines()) == 1 and repo.statuses() == ["completed"]
    assert "planted" not in repo.read(".git/config") and repo.git("ls-tree", "main", "tasks.md")
