"""Running git: no prompts, bounded time, and no stumbling over the lock files of killed commands."""

import os
import re
import signal
import subprocess
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agent_queue.core.errors import QueueError
from agent_queue.core.values import line_end
from agent_queue.git.layout import checkout_at, read_marker
from agent_queue.system import environment, processes

STALE_LOCK_SECONDS = 3

_ENV = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GIT_EDITOR": "true",
    "GIT_OPTIONAL_LOCKS": "0",
}
_CONFIG = ("submodule.recurse=false", "core.quotePath=false")


class Result(NamedTuple):
    code: int
    raw: bytes
    err: str

    @property
    def ok(self) -> bool:
        return self.code == 0

    @property
    def out(self) -> str:
        return os.fsdecode(self.raw).rstrip("\n")

    @property
    def complaint(self) -> str:
        lines = [line for line in (self.err or self.out).splitlines() if not line.startswith("hint:")]
        return line_end(re.sub(r"://[^/@\s]+@", "://", " ".join(lines)), 600)


class Git:
    def __init__(
        self,
        top: Path,
        local_remote: Path | None = None,
        config: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
    ) -> None:
        self.top = top
        self._env = dict(env or {})
        self._config = [word for setting in (*_CONFIG, *config) for word in ("-c", setting)]
        self.local_remote = local_remote  # our own children work in it, so killed ones leave locks there too

    def __call__(self, *args: str, stdin: bytes = b"", env: dict[str, str] | None = None) -> str:
        return self.must(*args, stdin=stdin, env=env).out

    def must(self, *args: str, stdin: bytes = b"", env: dict[str, str] | None = None) -> Result:
        result = self.attempt(*args, stdin=stdin, env=env)
        if not result.ok:
            raise QueueError("git_failed", f"git {_subcommand(args)} failed in {self.top}: {result.complaint}")
        return result

    def paths(self, command: str, *args: str) -> list[str]:
        return [path for path in self(command, "-z", *args).split("\0") if path]

    def on_paths(self, paths: Iterable[str], *args: str, env: dict[str, str] | None = None) -> None:
        """For any number of paths, none of which is read as a pattern."""
        from_stdin = ("--pathspec-from-file=-", "--pathspec-file-nul")
        self("--literal-pathspecs", *args, *from_stdin, stdin=os.fsencode("\0".join(paths)), env=env)

    def attempt(
        self, *args: str, stdin: bytes = b"", env: dict[str, str] | None = None, timeout: float | None = None
    ) -> Result:
        for _ in range(4):
            result = self._run(args, stdin, env or {}, timeout)
            lock = re.search(r"Unable to create '(.+\.lock)': File exists", result.err)
            if not lock or not self._outwait(self.top / lock[1]) or result.ok:
                break
        return result

    def _run(self, args: tuple[str, ...], stdin: bytes, env: dict[str, str], timeout: float | None) -> Result:
        environment.forget_git_location()
        try:
            from git import Git as Wrapper
        except ImportError as error:
            raise QueueError("no_git", "git is not on PATH.", "install git 2.39 or later") from error

        blanked = {name: "" for name in environment.withheld if name in os.environ}
        handle = Wrapper("/").execute(
            ["git", "-C", str(self.top), *self._config, *args],
            as_process=True,
            istream=subprocess.PIPE,
            # Without a ceiling, a command meant for a broken worktree would act on the checkout around it.
            env=self._env | _ENV | blanked | {"GIT_CEILING_DIRECTORIES": str(self.top.parent)} | env,
            start_new_session=True,  # no terminal to prompt on, and out of reach of Ctrl-C
        )
        assert handle.proc is not None
        try:
            out, err = handle.proc.communicate(stdin, timeout)
        except subprocess.TimeoutExpired:
            processes.signal_group(handle.proc.pid, signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                handle.proc.wait(processes.GRACE_SECONDS)
            processes.signal_group(handle.proc.pid, signal.SIGKILL)
            return Result(124, b"", f"timed out: no answer within {timeout:g}s")
        if handle.proc.returncode < 0:  # or its silence would be read as "no"
            raise QueueError("git_killed", f"git was killed in {self.top}.", "run the same command again")
        return Result(handle.proc.returncode, out, err.decode(errors="replace"))

    def _outwait(self, lock: Path) -> bool:
        """Wait for one of git's locks, and remove it if it is a killed command's. False if it stays."""
        checkout = checkout_at(self.top)
        folders = filter(None, (checkout and checkout.common_dir, self.local_remote))
        if not any(lock.resolve().is_relative_to(folder) for folder in folders):
            return False
        with suppress(FileNotFoundError):
            seen = lock.stat()
            deadline = min(seen.st_mtime, time.time()) + STALE_LOCK_SECONDS
            while time.time() < deadline:
                time.sleep(0.02)
                if lock.stat().st_mtime_ns != seen.st_mtime_ns:
                    return True
            # Git holds a ref's lock for an instant, but the index's for as long as an editor or a hook runs.
            if lock.name == "index.lock" and (not read_marker(self.top) or git_is_running_in(self.top)):
                return False
            lock.unlink()
        return True

    def commit_of(self, revision: str) -> str | None:
        return (
            self.attempt("rev-parse", "--quiet", "--verify", "--end-of-options", f"{revision}^{{commit}}").out or None
        )

    def branch_head(self, branch: str) -> str | None:
        return self.commit_of(f"refs/heads/{branch}")

    def current_branch(self) -> str | None:
        return self.attempt("symbolic-ref", "--quiet", "HEAD").out.removeprefix("refs/heads/") or None

    def contains(self, tip: str, commit: str) -> bool:
        return tip == commit or self.attempt("merge-base", "--is-ancestor", commit, tip).ok


def _subcommand(args: Sequence[str]) -> str:
    return next(word for word in args if not word.startswith("-") and "=" not in word) if args[1:] else args[0]


def git_is_running_in(top: Path) -> bool:
    import psutil

    details = (process.info for process in psutil.process_iter(["name", "cwd"]))
    return any(each["name"] == "git" and each["cwd"] == str(top) for each in details)
