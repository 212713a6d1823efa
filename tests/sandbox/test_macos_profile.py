"""What each CLI and toolchain needs on macOS, and what must stay closed.

The table is read against the generated profile on every system, and is run under sandbox-exec on a Mac.
"""

import os
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import seatbelt
from support.world import Place, macos_only, script

from agent_queue.runner.agent import with_state
from agent_queue.runner.presets import PRESETS
from agent_queue.sandbox import self_test
from agent_queue.service.confinement import diagnosis, sandboxed_command
from agent_queue.service.confinement.sandboxed_command import Confinement
from agent_queue.system import platform

TREE = "~/.agent-queue/app/worktrees/one"
KEYCHAIN = "~/Library/Keychains/login.keychain-db"
INSTALLED = ("python3", "uv", "poetry", "npm", "pnpm", "yarn", "bun", "go", "cargo", "java")
# Each has the profile's operation, the type of file, and Python that does it to the path `p`.
ACTIONS = {
    "read": ("file-read-data", "REGULAR-FILE", "open(p)"),
    "list": ("file-read-data", "DIRECTORY", "os.listdir(p)"),
    "write": ("file-write-data", "REGULAR-FILE", "open(p, 'a')"),
    "create": ("file-write-create", "REGULAR-FILE", "open(p, 'x'); os.unlink(p)"),
    "mkdir": ("file-write-create", "DIRECTORY", "os.mkdir(p); os.rmdir(p)"),
    "link": ("file-write-create", "SYMLINK", "os.symlink('x', p); os.unlink(p)"),
    "connect": ("network-outbound", "SOCKET", "socket.socket(socket.AF_UNIX).connect(p)"),
}
# A check stands for every command that is not an agent's CLI. $T and $C are in /var/folders.
NEEDED = f"""
check create {TREE}/new
check link {TREE}/new
check write /dev/null
check read ~/code/app/README
check read ~/.gitconfig
check list ~/.agent-queue
check list ~/.agent-queue/app
check list ~/.agent-queue/app/worktrees
check list ~/Library
check create ~/.agent-queue/.lanes/new
check mkdir $T/tmp.made-up
check link $T/tmp.made-up
check create $T/xcrun_db-made-up
check mkdir $C/made-up
check read {KEYCHAIN}
check create ~/Library/Caches/pip/new
check create ~/Library/Caches/pypoetry/new
check read ~/Library/Application Support/pypoetry/config.toml
check read ~/Library/Python/3.9/lib/module.py
check create ~/.cache/uv/new
check create ~/.npm/new
check read ~/.nvm/versions/node/bin/node
check create ~/Library/pnpm/store/new
check create ~/Library/Caches/Yarn/new
check create ~/.bun/install/cache/new
check create ~/Library/Caches/go-build/new
check read ~/Library/Application Support/go/env
check create ~/go/pkg/new
check create ~/.cargo/registry/new
check read ~/.rustup/settings.toml
check create ~/.m2/repository/new
check create ~/.gradle/caches/new
check read ~/Library/Java/JavaVirtualMachines/21/release
check read ~/Library/Caches/ms-playwright/chromium/chrome
claude write {KEYCHAIN}
claude create {KEYCHAIN}.sb-new
claude mkdir ~/.claude/.oauth_refresh.lock
claude mkdir ~/.claude.lock
claude create ~/.claude/.oauth_refresh.lock.owner
claude create ~/.claude/projects/new
claude read ~/.claude/settings.json
claude read ~/.claude.json
codex-keyring write {KEYCHAIN}
codex-keyring create {KEYCHAIN}.sb-new
codex-keyring create ~/.codex/sessions/new
codex create ~/.agent-queue/.clis/codex/new
codex read ~/.codex/auth.json
gemini read ~/.gemini/oauth_creds.json
opencode read ~/.local/share/opencode/auth.json
copilot read ~/.copilot/config.json
aider read ~/.aider/oauth-keys.env
cursor write {KEYCHAIN}
cursor create ~/.cursor/chats/new
"""
CLOSED = f"""
check write {KEYCHAIN}
check create {KEYCHAIN}.sb-new
check write ~/code/app/README
check create ~/code/app/.git/hooks/new
check read ~/.agent-queue/app/queue.json
check read ~/.agent-queue/app/worktrees/two/file
check link ~/.agent-queue/.lanes/new
check read ~/.ssh/id_ed25519
check read ~/.zshrc
check read ~/.cargo/credentials.toml
check read ~/.codex/auth.json
check read ~/.claude/settings.json
check read ~/Library/Application Support/Google/Chrome/Default/Cookies
check create ~/Library/LaunchAgents/new.plist
check create ~/Library/Caches/new
check connect $T/made-up-agent
claude create ~/.claude/new
claude mkdir ~/.other.lock
claude write ~/.claude/settings.json
claude read ~/.codex/auth.json
claude create ~/Library/LaunchAgents/new.plist
codex write {KEYCHAIN}
codex-keyring write ~/.codex/config.toml
gemini write {KEYCHAIN}
opencode write {KEYCHAIN}
aider write {KEYCHAIN}
copilot write {KEYCHAIN}
"""
TABLE = [
    pytest.param(*line.split(maxsplit=2), is_allowed, id=line)
    for lines, is_allowed in ((NEEDED, True), (CLOSED, False))
    for line in lines.strip().splitlines()
]


@pytest.fixture
def mac(monkeypatch):
    """A made-up Mac user. The home is not in pytest's folder, which on a Mac is in /var/folders."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name, ExitStack() as stack:
        top = Path(name).resolve()
        if not platform.is_macos():
            folders = {65537: f"{top}/T/", 65538: f"{top}/C/"}
            monkeypatch.setattr(platform, "is_macos", lambda: True)
            monkeypatch.setattr(os, "confstr", folders.__getitem__)
        for program in INSTALLED:
            script(top / "bin" / program, "exit 1")
        home = top / "ann"
        (home / TREE[2:]).mkdir(parents=True)
        Place(home / TREE[2:]).git("init", "-q")
        os.environ.update(HOME=str(home), PATH=f"{top}/bin:{os.environ['PATH']}")
        policy = Confinement(
            worktree=str(home / TREE[2:]),
            guarded=(f"{home}/code/app", f"{home}/.agent-queue", str(home)),
            hidden=(f"{home}/.agent-queue",),
            checkout=(f"{home}/code/app",),
        )
        yield SimpleNamespace(home=home, policy=policy, stack=stack)


def made_ready(mac, action, template):
    """Return the path that a row means, after making what the action expects to find there."""
    temporary, cache = platform.user_temporary_folders()
    template = template.replace("made-up", f"made-up-{os.getpid()}")
    path = Path(template.replace("$T", temporary).replace("$C", cache)).expanduser()
    path.parent.mkdir(parents=True, exist_ok=True)
    if action in ("read", "write") and not path.exists():
        path.touch()
    if action == "list":
        path.mkdir(exist_ok=True)
    if action == "connect":
        server = mac.stack.enter_context(socket.socket(socket.AF_UNIX))
        server.bind(str(path))
        server.listen()
        mac.stack.callback(path.unlink)
    return path


@contextmanager
def confined(mac, who, *argv):
    """Yield the command line and the variables with which we would run this for a check or a CLI."""
    policy = mac.policy
    if who == "codex-keyring":
        Place(mac.home).write({".codex/config.toml": 'cli_auth_credentials_store = "keyring"'})
    if who != "check":
        policy = with_state(policy, PRESETS[who.removesuffix("-keyring")].state(os.environ))
    with sandboxed_command.opened(policy) as sandbox:
        yield sandbox.command(argv, os.environ)


def profile_of(mac, who):
    with confined(mac, who, "true") as (argv, _):
        assert argv[:2] == ["/usr/bin/sandbox-exec", "-p"]
        return argv[2]


def run(mac, who, *argv):
    with confined(mac, who, *argv) as (command, env):
        folder = mac.policy.worktree
        return subprocess.run(command, env=env, cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize(("who", "action", "template", "is_allowed"), TABLE)
def test_the_profile_opens_what_is_needed_and_no_more(mac, who, action, template, is_allowed):
    path = made_ready(mac, action, template)
    operation, kind, _ = ACTIONS[action]
    assert seatbelt.allows(profile_of(mac, who), operation, path, kind) == is_allowed


@macos_only
@pytest.mark.parametrize(("who", "action", "template", "is_allowed"), TABLE)
def test_sandbox_exec_agrees(mac, who, action, template, is_allowed):
    path = made_ready(mac, action, template)
    code = f"import os, socket, sys; p = sys.argv[1]; {ACTIONS[action][2]}"
    ended = run(mac, who, sys.executable, "-I", "-c", code, str(path))
    outcome = (ended.returncode == 0, "PermissionError" in ended.stderr)
    assert outcome == (is_allowed, not is_allowed), ended.stderr


@macos_only
def test_the_sandbox_holds_on_a_mac():
    """Without this, a profile that does not compile would only skip the sandbox's tests."""
    assert self_test.fault() is None


@macos_only
@pytest.mark.parametrize(
    "command", ['d=$(/usr/bin/mktemp -d) && rmdir "$d"', "/bin/ps -p $$", "/usr/bin/git --version"]
)
def test_apples_programs_work_without_complaint(mac, command):
    ended = run(mac, "check", "/bin/sh", "-c", command)
    assert (ended.returncode, ended.stderr) == (0, "")


def test_only_ps_starts_outside_the_sandbox(mac):
    profile = profile_of(mac, "check")
    outside = [rule for rule in seatbelt.parse(profile) if ["with", "no-sandbox"] in rule]
    assert outside == [seatbelt.deciding_rule(profile, "process-exec", "/bin/ps")]
    assert seatbelt.deciding_rule(profile, "process-exec", "/bin/sh") == ["allow", "default"]


def test_a_temporary_folder_that_holds_the_checkout_stays_closed(mac):
    temporary, _ = platform.user_temporary_folders()
    mac.policy = Confinement(mac.policy.worktree, guarded=(f"{temporary}/app",))
    assert not seatbelt.allows(profile_of(mac, "check"), "file-write-data", f"{temporary}/app/a")


@pytest.mark.parametrize(
    ("refused", "advised"),
    [
        ("~/Library/Application Support/tool/state", ["~/Library/Application Support/tool/"]),
        ("'~/Library/Application Support/tool/state'", ["~/Library/Application Support/tool/"]),
        ("~/Library/Logs/tool/today.log", ["~/Library/Logs/tool/"]),
        (f"{KEYCHAIN}.sb-new", []),
        ("/System/Library/new", []),
        ("/private/etc/hosts", []),
    ],
)
def test_advice_names_only_the_tools_own_folder(mac, refused, advised):
    for name in ("Application Support", "Logs", "Keychains"):
        (mac.home / "Library" / name).mkdir(parents=True)
    output = f"mkdir: {refused.replace('~', str(mac.home))}: Operation not permitted"
    assert diagnosis.wanted(mac.policy, output) == advised


def test_our_temporary_folder_is_known_by_its_resolved_name(mac, monkeypatch):
    private = mac.home.with_name("private")
    (private / "aq-1").mkdir(parents=True)
    mac.home.with_name("tmp").symlink_to(private)
    monkeypatch.setattr(diagnosis, "PRIVATE_TEMP", mac.home.with_name("tmp") / "aq-")
    assert diagnosis.wanted(mac.policy, f"{private}/aq-1/file: Operation not permitted") == []


@pytest.mark.parametrize(
    "output",
    [
        "sandbox-exec: sandbox_apply: Operation not permitted",
        "sandbox initialization failed: Operation not permitted",
    ],
)
def test_a_tool_with_its_own_sandbox_is_told_to_turn_it_off(mac, output):
    advice = diagnosis.note(mac.policy, output)
    assert "--disable-sandbox" in advice and "sandbox: off" in advice
