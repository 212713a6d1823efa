"""Scratch repositories, and our programs run in them."""

import json
import multiprocessing.forkserver
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import psutil
import pytest
import yaml

from agent_queue.cli import programs
from agent_queue.service.project.locate import open_project
from agent_queue.system import platform
from agent_queue.system.processes import UNREADABLE

ROOT = Path(__file__).parents[2]
MACHINE_PATH = os.environ["PATH"]
# This is read before a test clears the environment.
ARE_TOOLS_REQUIRED = bool(os.environ.get("REQUIRE_TEST_TOOLS"))
PROGRAMS = ("agent-queue", "agent-merge", "agent-orchestrate", "tq")
TOOLS = (
    "git sh bash cat cp mv rm ln ls mkdir touch chmod grep sed head tail tr wc env sleep true false test printf echo "
    "mktemp rmdir realpath sort basename dirname uname readlink cksum curl "
    "ssh-keygen unshare mount umount setsid flock ip"
)

macos_only = pytest.mark.skipif(not platform.is_macos(), reason="it needs macOS")


def linux_only(needed):
    """Return a mark that skips a test on macOS, and says what it needs of Linux."""
    return pytest.mark.skipif(platform.is_macos(), reason=f"macOS has no {needed}")


# Most calls fork from a server that has done the imports: real processes, at a tenth of the cost.
_forks = multiprocessing.get_context("forkserver")


def start_fork_server():
    _forks.set_forkserver_preload(["support.preload"])
    with mock.patch.dict(os.environ, PYTHONPATH=str(ROOT / "tests")):
        multiprocessing.forkserver.ensure_running()


def link_tools(folder):
    """A PATH with nothing else on it, so that `run` cannot find an agent CLI of this machine."""
    for name in TOOLS.split():
        if found := shutil.which(name):
            (folder / name).symlink_to(found)
    for name in PROGRAMS:
        (folder / name).symlink_to(Path(sys.executable).with_name(name))
    script(folder / "python3", f'exec "{sys.executable}" "$@"')
    if platform.is_macos():  # Its `sed -i` takes the next word for a backup's suffix.
        (folder / "sed").unlink()
        in_place = """if [ "$1" = -i ]; then shift; set -- -i '' "$@"; fi"""
        script(folder / "sed", f'{in_place}\nexec /usr/bin/sed "$@"')
    return folder


def scratch_environment(home, tools):
    home.mkdir(parents=True)
    (home / ".gitconfig").write_text(
        "[user]\nname = Test\nemail = test@example.com\n[maintenance]\nauto = false\n"
    )
    environment = {
        "HOME": home,
        "PATH": tools,
        "GIT_CONFIG_NOSYSTEM": 1,
        "LC_ALL": "en_US.UTF-8" if platform.is_macos() else "C.UTF-8",
        "STARTED_BY_TEST": home,
    }
    return {name: str(value) for name, value in environment.items()}


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def until(condition, seconds=60):
    began = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - began
        assert waited < seconds, "the condition never held"
        time.sleep(
            min(0.02 + waited / 10, 0.5)
        )  # asking costs time that the awaited processes need
    return value


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def processes_with(variables):
    """The processes that were started with these variables, which must be ones that only the test sets."""
    found = []
    for process in psutil.process_iter():
        with suppress(*UNREADABLE):
            if process.pid != os.getpid() and variables.items() <= process.environ().items():
                found.append(process)
    return found


def signal_all(variables, number=signal.SIGKILL):
    """Goes on until none is left that a signalled one had started."""
    reached = set()
    while fresh := set(processes_with(variables)) - reached:
        reached |= fresh
        for process in fresh:
            with suppress(psutil.Error):
                process.send_signal(number)


def missing_tool(reason):
    """Skip the test for want of a tool that `.ci/run` installs, or fail it if REQUIRE_TEST_TOOLS is set.

    For what no script can promise, such as a feature of the kernel, call `pytest.skip` instead.
    """
    if ARE_TOOLS_REQUIRED:
        pytest.fail(f"{reason} (REQUIRE_TEST_TOOLS is set)", pytrace=False)
    pytest.skip(reason)


def required(program, *folders):
    """Return the path of a program of this machine that only some tests need."""
    found = shutil.which(program, path=os.pathsep.join([*map(str, folders), MACHINE_PATH]))
    if not found:
        missing_tool(f"{program} is not installed")
    return found


def namespaces(*flags):
    command = ["unshare", "--map-root-user", *flags]
    if (
        not shutil.which("unshare")
        or subprocess.run([*command, "true"], capture_output=True).returncode
    ):
        pytest.skip("this machine cannot make namespaces")
    return command


def boxes(count):
    return "".join(f"- [ ] task {number}\n" for number in range(1, count + 1))


class Gate:
    """A shell command that stops until the test lets it through."""

    def __init__(self, folder, name="gate"):
        self.arrived, self.opened = folder / f"{name}-arrived", folder / f"{name}-open"
        self.command = f"echo $$ >> {self.arrived}; until [ -e {self.opened} ]; do sleep 0.1; done"
        # This is `wait` for a shell, whose work must come after that of the first visitor.
        self.wait_command = f"until [ -e {self.arrived} ]; do sleep 0.1; done"

    def visitors(self):
        return (
            [int(pid) for pid in self.arrived.read_text().split()] if self.arrived.exists() else []
        )

    def wait(self, count=1):
        until(lambda: len(self.visitors()) >= count)

    def open(self):
        self.opened.touch()


class Reply(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def __getitem__(self, key):
        return self.json[key]


def _main(argv, cwd, environment, out, err):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in ((1, out), (2, err)):
        os.dup2(os.open(path, os.O_WRONLY), descriptor)
    sys.argv = argv
    getattr(programs, argv[0].replace("-", "_"))()


def finish(process, code=0):
    out, err = process.communicate(timeout=120)
    assert code in (None, process.returncode), (process.returncode, out, err)
    return Reply(process.returncode, out, err)


class Place:
    """A folder to run commands in."""

    def __init__(self, path, **environment):
        self.path = Path(path)
        self.environment = environment

    def call(self, *argv, code=0, **environment):
        with tempfile.NamedTemporaryFile("r") as out, tempfile.NamedTemporaryFile("r") as err:
            environment = {**os.environ, **self.environment, **environment}
            process = _forks.Process(
                target=_main, args=([*map(str, argv)], self.path, environment, out.name, err.name)
            )
            process.start()
            process.join(200)
            process.kill()
            reply = Reply(process.exitcode, out.read(), err.read())
        assert "Traceback" not in reply.err and code in (None, reply.code), (
            f"{reply.code}\n{reply.out}\n{reply.err}"
        )
        return reply

    def aq(self, *args, **options):
        return self.call("agent-queue", *args, **options)

    def merge(self, *args, **options):
        return self.call("agent-merge", *args, **options)

    def start(self, *argv, env=None, **options):
        pipes = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "text": True,
        }
        environment = {**os.environ, **self.environment, **(env or {})}
        return subprocess.Popen(
            [*map(str, argv)], cwd=self.path, env=environment, **pipes | options
        )

    def git(self, *args, code=0):
        return finish(self.start("git", *args), code).out.strip()

    def write(self, files):
        for name, text in files.items():
            if text is None:
                (self.path / name).unlink()
                continue
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return self

    def read(self, name):
        return (self.path / name).read_bytes().decode()

    def commit(self, files, message="change"):
        self.write(files).git("add", "--", *files)
        self.git("commit", "-qm", message)
        return self


class Repo(Place):
    target = "main"
    origin = None

    @classmethod
    def create(cls, path, target="main", remote=True):
        path.mkdir(parents=True)
        repo = cls(path)
        repo.target = target
        repo.git("init", "-qb", target)
        repo.commit({"README": "start\n"}, "start")
        if remote:
            repo.add_origin(path.with_name(f"{path.name}-origin.git"))
        return repo

    def add_origin(self, path):
        self.origin = Place(path)
        self.git("clone", "-q", "--bare", ".", path)
        self.origin.git("config", "core.logAllRefUpdates", "always")
        self.git("remote", "add", "origin", path)

    def clone(self, path, **environment):
        self.git("clone", "-q", self.origin.path, path)
        other = Repo(path, **environment)
        other.origin, other.target = self.origin, self.target
        return other

    def configured(self, **settings):
        settings = {"check": "! grep . bad*", "target": self.target, "review": "none"} | settings
        self.write(
            {
                ".agent-queue.yml": yaml.safe_dump(settings),
                ".git/info/exclude": ".agent-queue.yml\n",
            }
        )
        self.aq("init")
        return self

    def publish(self, files):
        self.commit(files)
        if self.origin:
            self.git("push", "-q", "origin", self.target)
        return self

    def plan(self, text):
        """Publish a task list and queue it."""
        return self.publish({"tasks.md": text}).aq("add-file", "tasks.md").json

    def agent(self, text):
        """The flags that make this shell text the agent. $ID and $TRY are its task and attempt."""
        path = self.path.with_name(f"agent-{abs(hash(text))}")
        return "--command", script(
            path, f"ID=$AGENT_QUEUE_TASK_ID TRY=$AGENT_QUEUE_ATTEMPT\n{text}"
        )

    def run(self, text, *args, **options):
        return self.aq("run", *self.agent(text), *args, **options)

    def branch(self, name, files):
        """A branch with one commit, in a worktree of its own."""
        place = Place(self.path.with_name(f"{self.path.name}-{name}"), **self.environment)
        self.git("worktree", "add", "-q", "-b", name, place.path, self.target)
        return place.commit(files, name)

    def claim(self, *args, agent="a1"):
        """Claim a task, and return its worktree."""
        task = self.aq("claim", "--agent", agent, "--worktree", *args).json
        place = Place(task["worktree"], **self.environment)
        place.task = task
        return place

    @property
    def published(self):
        return self.origin or self

    def landed(self, name):
        """The file's text on the target, or None. An empty file must not pass for a missing one."""
        shown = finish(self.published.start("git", "show", f"{self.target}:{name}"), None)
        if shown.code:
            return None
        return shown.out.strip() or "(empty)"

    def subjects(self):
        return self.published.git("log", "--reverse", "--format=%s", self.target).splitlines()

    @property
    def project(self):
        return open_project(at=self.path)

    def task(self, task_id):
        return self.aq("show", task_id, "--json").json

    def statuses(self):
        return [task["status"] for task in self.aq("list", "--json").json]

    def events(self, task_id=None):
        return [event["event"] for event in self.aq("log", *filter(None, [task_id]), "--json").json]

    def age_claims(self, seconds):
        """Make it as if the live claims were last renewed that long ago."""
        from msgspec.structs import replace

        def decision(queue):
            for task in queue.active():
                queue.put(
                    replace(
                        task, claim=replace(task.claim, expires_at=task.claim.expires_at - seconds)
                    )
                )

        self.project.store.update(decision)
        for folder in (self.project.worktrees.folder, self.path / ".git/worktrees"):
            for path in folder.rglob("*"):
                os.utime(path, (time.time() - seconds,) * 2)
