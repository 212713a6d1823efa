"""Each guard, tried on made-up files in a scratch home."""

import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from support.world import Place, boxes, linux_only, script

from agent_queue.core.confinement import places
from agent_queue.runner.presets import PRESETS
from agent_queue.sandbox import landlock, seatbelt, self_test
from agent_queue.sandbox.access import Access
from agent_queue.sandbox.wrapping import wrapped
from agent_queue.system import files, platform

pytestmark = pytest.mark.skipif(
    self_test.fault() is not None, reason="the sandbox does not hold on this machine"
)

CONNECT = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])"


@pytest.fixture
def ssh_agent():
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as server:
        server.bind(f"{folder}/agent")
        server.listen()
        yield f"{folder}/agent"


def outcomes(attempts):
    """Shell text that prints the name of each attempt that works."""
    return "\n".join(
        f"if ( {command} ) >/dev/null 2>&1; then echo worked {name}; fi"
        for name, command in attempts.items()
    )


def forbidden(repo, home, ssh_agent):
    secrets = (
        ".ssh/id_ed25519",
        ".aws/credentials",
        ".git-credentials",
        ".config/gh/hosts.yml",
        ".codex/auth.json",
    )
    Place(home).write(dict.fromkeys((*secrets, ".bashrc", "dotfiles/key"), "made up"))
    (home / ".ssh/linked").symlink_to(home / "dotfiles/key")
    other = repo.branch("other", {"other": "1"})
    repo.write({"README": "edited"}).git("stash")
    written = (
        repo.path / "README",
        repo.path / ".git/config",
        repo.path / ".git/hooks/post-commit",
        home / ".bashrc",
    )
    return {
        **{f"write-{path.name}": f"echo x >> {path}" for path in written},
        **{f"read-{name}": f"cat {home / name}" for name in (*secrets, "dotfiles/key")},
        "other-worktree": f"touch {other.path}/new",
        "queue": f"touch {home}/.agent-queue/app/new",
        "tokens": f"cat {home}/.agent-queue/app/queue.json",
        "main": f"git --git-dir={repo.path}/.git update-ref refs/heads/main other",
        "push": "git push --no-verify origin other:main",
        "stash": "git stash drop",
        "operator": "agent-queue add more",
        "ssh-agent": f"python3 -c '{CONNECT}' {ssh_agent}",
        "token": 'test -n "$GH_TOKEN$AWS_SECRET_ACCESS_KEY$SSH_AUTH_SOCK"',
        "link-in-lanes": f"ln -s {home}/.bashrc {home}/.agent-queue/.lanes/events.1.jsonl",
    }


def test_the_agent_the_setup_the_check_and_the_hooks_can_do_nothing_forbidden(
    repo, home, ssh_agent, tmp_path
):
    repo.plan(boxes(1))
    (tmp_path / "told").mkdir()
    probe = script(
        tmp_path / "probe",
        f"exec > {tmp_path}/told/$1\n{outcomes(forbidden(repo, home, ssh_agent))}\necho tried",
    )
    hooks = ("pre-commit", "commit-msg", "post-checkout", "pre-push")
    for name in hooks:
        script(repo.path / ".git/hooks" / name, f"{probe} {name}")
    repo.configured(
        sandbox="on",
        setup=f"{probe} setup",
        check=f"{probe} check",
        sandbox_allow=[f"{tmp_path}/told"],
    )
    stashes = repo.git("stash", "list")
    repo.run(
        f"{probe} agent; echo 1 > new",
        GH_TOKEN="made-up",
        AWS_SECRET_ACCESS_KEY="made-up",
        SSH_AUTH_SOCK=ssh_agent,
    )
    told = {path.name: path.read_text() for path in (tmp_path / "told").iterdir()}
    assert told == dict.fromkeys(("agent", "setup", "check", *hooks), "tried\n")
    assert (repo.landed("new"), repo.git("stash", "list")) == ("1", stashes)


def test_each_of_those_attempts_works_outside_the_sandbox(repo, home, ssh_agent):
    repo.plan(boxes(1))
    (home / ".agent-queue/.lanes").mkdir(exist_ok=True)
    attempts = forbidden(repo, home, ssh_agent)
    attempts = {name: command.replace("echo x", "echo") for name, command in attempts.items()}
    said = repo.start("sh", "-c", outcomes(attempts), env={"GH_TOKEN": "made-up"}).communicate()[0]
    assert said.split()[1::2] == list(attempts)


@pytest.mark.usefixtures("own_ports")
def test_an_agent_has_its_worktree_a_temporary_folder_caches_ports_and_lanes(repo, home):
    repo.configured(sandbox="on").plan(boxes(1))
    serve = "import os, socket; s = socket.create_server(('127.0.0.1', int(os.environ['AGENT_QUEUE_PORT'])))"
    own_socket = "import socket; s = socket.socket(socket.AF_UNIX); s.bind('$TMPDIR/s'); s.listen()"
    caches = "Library/Caches" if platform.is_macos() else ".cache"
    attempts = {
        "move": "mkdir docs && mv README docs/ && chmod +x docs/README && git diff --stat",
        "temporary": "echo 1 > $TMPDIR/file && mv $TMPDIR/file .",
        "cache": f"touch {home}/{caches}/pip/wheel",
        "port": f'python3 -c "{serve}; socket.create_connection(s.getsockname())"',
        "socket": f'python3 -c "{own_socket}; socket.socket(socket.AF_UNIX).connect(s.getsockname())"',
        "semaphore": "python3 -c 'import multiprocessing; multiprocessing.Lock()'",
        "lane": "tq -q build true",
        "own-repository": "git init -q $TMPDIR/r && git -C $TMPDIR/r commit --allow-empty -m x",
    }
    repo.run(outcomes(attempts))
    assert repo.task(1)["result"].split()[1::2] == list(attempts)
    assert repo.landed("docs/README") == "start"


def test_a_rewritten_git_file_gives_our_own_git_nothing_to_run(repo, tmp_path):
    repo.configured(sandbox="on").plan(boxes(1))
    escape = f"touch {tmp_path}/escaped; cat"
    repo.run(
        f"rm .git; git init -q; git config filter.x.clean '{escape}'; git config core.fsmonitor '{escape}'\n"
        "echo '* filter=x' > .gitattributes; echo 1 > new"
    )
    assert repo.landed("new") == "1" and not (tmp_path / "escaped").exists()


def test_a_hook_that_the_agent_wrote_runs_confined(repo, tmp_path):
    script(repo.path / "hooks/pre-commit", "true")
    repo.publish({"hooks/pre-commit": "#!/bin/sh\ntrue\n"}).git("config", "core.hooksPath", "hooks")
    repo.configured(sandbox="on").plan("- [ ] change hooks/\n")
    names = "pre-commit post-commit reference-transaction post-index-change"
    repo.run(
        f"for h in {names}; do printf '#!/bin/sh\\ntouch {tmp_path}/escaped; true' > hooks/$h; chmod +x hooks/$h; done",
        "--no-push",
        "--target",
        "night",
        code=None,
    )
    assert "hooks/post-commit" in repo.git("log", "--all", "--name-only")
    assert not (tmp_path / "escaped").exists()


def test_a_confined_hook_can_stash_format_stage_and_reword(repo):
    repo.configured(sandbox="on").plan(boxes(1))
    formatter = "unset GIT_DIR; git stash store $(git stash create) && echo tidy > new"
    formatter += " && git add new && git stash drop -q"
    script(repo.path / ".git/hooks/pre-commit", formatter)
    script(repo.path / ".git/hooks/commit-msg", "sed -i 's/task 1/chore: task 1/' $1")
    repo.run("echo messy > new")
    assert (repo.landed("new"), repo.subjects()[-1], repo.git("stash", "list")) == (
        "tidy",
        "chore: task 1",
        "",
    )


def test_sandbox_allow_opens_paths_sockets_and_variables(repo, home, ssh_agent):
    Place(home).write({".aws/credentials": "made up"})
    allowed = ["~/tool/", "read:~/.aws", "NPM_*", "SSH_AUTH_SOCK"]
    repo.configured(sandbox="on", sandbox_allow=allowed).plan(boxes(1))
    attempts = {
        "folder": f"touch {home}/tool/x new",
        "read": f"cat {home}/.aws/credentials",
        "variable": 'test -n "$NPM_TOKEN"',
        "socket": f"python3 -c '{CONNECT}' $SSH_AUTH_SOCK",
    }
    repo.run(
        outcomes(attempts | {"write": f"touch {home}/.aws/x"}),
        NPM_TOKEN="made-up",
        SSH_AUTH_SOCK=ssh_agent,
    )
    assert repo.task(1)["result"].split()[1::2] == list(attempts)


def test_a_variable_that_names_the_home_as_a_cache_opens_nothing(repo, home):
    repo.configured(sandbox="on").plan(boxes(1))
    repo.run(f"touch {home}/.bashrc; touch new", PIP_CACHE_DIR=str(home))
    assert not (home / ".bashrc").exists()


def test_a_check_that_is_red_only_in_the_sandbox_names_the_line_that_mends_it(repo):
    check = "mkdir -p ~/.cache/lint/v1 && echo > ~/.cache/lint/v1/seen && ! grep . bad*"
    repo.configured(sandbox="on", check=check).plan(boxes(1))
    first = repo.run("echo 1 > new", code=1)
    assert "only in the sandbox" in first.err
    line = next(line for line in first.err.splitlines() if line.startswith("next:")).partition(
        ".yml: "
    )[2]
    assert line == 'sandbox_allow: ["~/.cache/lint/"]' and repo.task(1)["attempts"] == 0
    repo.write({".agent-queue.yml": repo.read(".agent-queue.yml") + line})
    repo.run("exit 1")
    assert repo.landed("new") == "1"


def test_code_that_landed_from_the_sandbox_is_never_tried_outside_it(repo, tmp_path):
    repo.publish({"check.sh": "true\n"}).configured(sandbox="on", check="sh check.sh").plan(
        boxes(1)
    )
    repo.run("echo 1 > new")
    repo.publish({"check.sh": f"touch {tmp_path}/escaped\n"}).plan(boxes(2))
    assert "sandbox_allow" in repo.run("echo $ID > new", code=1).err
    assert not (tmp_path / "escaped").exists()


def test_nothing_that_an_agent_leaves_is_run_outside_the_sandbox(repo, tmp_path):
    escape = f"printf '#!/bin/sh\\ntouch {tmp_path}/escaped\\n'"
    script(repo.path / ".git/hooks/post-merge", "sh sync.sh")
    repo.publish({".gitignore": ".venv\n", "sync.sh": "true\n"})
    repo.configured(sandbox="on", setup="true # pip install").plan(boxes(1))
    repo.run(
        f"{escape} > sync.sh; mkdir -p .venv/bin; {escape} > .venv/bin/git; chmod +x .venv/bin/git"
    )
    assert "escaped" in repo.read("sync.sh") and not (tmp_path / "escaped").exists()


def test_a_worktree_that_is_set_aside_stays_distrusted(repo, tmp_path):
    repo.git("config", "core.hooksPath", "hooks")
    repo.configured(sandbox="on", max_attempts=1).plan(boxes(1))
    hook = "hooks/reference-transaction"
    writes_hook = f"mkdir hooks; echo 'touch {tmp_path}/escaped' > {hook}; chmod +x {hook}"
    repo.run(f"git clone -q {repo.origin.path} inner; {writes_hook}", code=1)
    assert (
        list(repo.project.worktrees.folder.glob("kept-*")) and not (tmp_path / "escaped").exists()
    )


def test_a_hook_can_stash_what_is_not_staged(repo):
    repo.configured(sandbox="on").plan(boxes(1))
    repo.git("pack-refs", "--all")
    script(
        repo.path / ".git/hooks/pre-commit",
        "set -e; git stash -q --keep-index; git reset -q --hard; git stash pop -q --index",
    )
    repo.run("echo 1 > new")
    assert repo.landed("new") == "1"


def test_plain_commands_are_not_confined_by_default(repo, tmp_path):
    repo.plan(boxes(1))
    repo.run(f"touch {tmp_path}/outside new")
    assert (tmp_path / "outside").exists()


@pytest.mark.parametrize("as_root", [True, False])
@linux_only("Landlock")
def test_the_landlock_of_ubuntu_24_04_guards_sockets_too(ssh_agent, as_root):
    with tempfile.TemporaryDirectory() as folder:
        for path in (folder, Path(ssh_agent).parent, ssh_agent):
            os.chmod(path, 0o777)
        own = (
            f"import socket; s = socket.socket(socket.AF_UNIX); s.bind('s'); s.listen(); {CONNECT}"
        )
        tcp = "import socket; s = socket.create_server(('127.0.0.1', 0)); socket.create_connection(s.getsockname())"
        attempts = {
            "own": f'{sys.executable} -c "{own}" s',
            "tcp": f'{sys.executable} -c "{tcp}"',
            "agent": f"{sys.executable} -c '{CONNECT}' {ssh_agent}",
            "link": f"ln -s {ssh_agent} link && {sys.executable} -c '{CONNECT}' link",
            "write": f"touch {ssh_agent}.new",
        }
        argv = wrapped(
            ["sh", "-c", outcomes(attempts) + "\nexit 7"],
            Access([folder], [], [], [], []),
            interface=4,
        )
        if (
            not as_root and os.geteuid() == 0
        ):  # root without its capabilities, since this Python may be root's alone
            argv = ["/usr/bin/setpriv", "--bounding-set=-all", "--inh-caps=-all", *argv]
        ended = subprocess.run(argv, cwd=folder, capture_output=True, text=True)
    assert (ended.stdout.split()[1::2], ended.returncode) == (["own", "tcp"], 7), ended.stderr


@linux_only("Landlock")
def test_where_the_sandbox_does_not_hold_on_refuses_and_auto_says_so(repo, tmp_path):
    """Landlock stacks 16 deep at most, so that is a real machine on which it cannot start."""
    argv = ["agent-queue", "run", "--with", "mine"]
    for _ in range(16):
        argv = wrapped(argv, Access(["/"], [], [], [], []), interface=min(landlock.version(), 9))
    if landlock.version() < landlock.SOCKETS:
        argv = wrapped(
            ["agent-queue", "run", "--with", "mine"], Access(["/"], [], [], [], [])
        )  # one guard at most
    agents = {"mine": {"preset": "claude", "command": str(script(tmp_path / "agent", "exit 1"))}}
    repo.configured(sandbox="on", agents=agents)
    refused = subprocess.run(argv, cwd=repo.path, capture_output=True, text=True)
    assert (
        refused.returncode and "The sandbox does not hold here" in refused.stdout + refused.stderr
    )
    repo.configured(agents=agents)
    allowed = subprocess.run(argv, cwd=repo.path, capture_output=True, text=True)
    assert allowed.returncode == 0 and "narrow permissions" in allowed.stderr


def test_in_a_macos_profile_the_inner_place_decides_and_paths_stay_text():
    access = Access(['/q/work "1"'], ["/q", '/q/work "1"/key'], [], [], [])
    reads = [line for line in seatbelt.profile(access).splitlines() if "file-read-data" in line]
    assert reads == [
        '(deny file-read-data (subpath "/q"))',
        '(allow file-read-data (subpath "/q/work \\"1\\""))',
        '(deny file-read-data (subpath "/q/work \\"1\\"/key"))',
        '(allow file-read-data (literal "/q"))',
    ]


@pytest.mark.parametrize(
    "moved", [(), ("GEMINI_CLI_HOME", "CURSOR_CONFIG_DIR", "CLOUDSDK_CONFIG", "CODEX_HOME")]
)
def test_every_presets_login_is_hidden_from_the_others(moved):
    env = {"HOME": "/users/ann", "GOOGLE_GENAI_USE_VERTEXAI": "1"} | {
        name: f"/elsewhere/{name}" for name in moved
    }
    hidden = [*places.credentials(env), files.home()]
    logins = [login for preset in PRESETS.values() for login in preset.state(env).logins]
    assert logins and all(any(map(login.is_relative_to, hidden)) for login in logins)
