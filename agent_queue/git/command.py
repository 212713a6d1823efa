"""Running git without prompts, in bounded time, and despite the locks of killed commands.

This module must not log, because the log's handler runs git.
"""

import os
import re
import signal
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from agent_queue.core.errors import QueueError
from agent_queue.core.text import line_end
from agent_queue.git import lock_files, pins
from agent_queue.git.discovery import checkout_at
from agent_queue.git.marker import read_marker
from agent_queue.system import environment, processes
from agent_queue.system.time_limits import limits

_ENV = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GIT_EDITOR": "true",
    "GIT_OPTIONAL_LOCKS": "0",
    "LANGUAGE": "en",  # we read its messages
    "LC_ALL": "C",
}
_TRIES = 4  # How often a command is run while it meets lock files.
_TIMED_OUT = 124  # The exit code that timeout(1) uses.
_LONGEST_COMPLAINT = 600
_CONFIG = ("submodule.recurse=false", "core.quotePath=false")
_NO_HOOKS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    # Since git 2.54, the config can define hooks too.
    "hook.post-checkout.enabled=false",
    "hook.post-index-change.enabled=false",
    "hook.reference-transaction.enabled=false",
)
# For a ref, the index or a file that it checks out, git does not say why the write failed.
_OUT_OF_SPACE = re.compile(
    r"(?im)No space left on device|Disk quota exceeded|Out of diskspace"
    r"|couldn't write '.*\.lock'|unable to write (new.index|file [^:\n]*$)"
)


class Result(NamedTuple):
    """The exit code, standard output (`raw`) and standard error of a git command."""

    code: int
    raw: bytes
    err: str

    @property
    def ok(self) -> bool:
        return self.code == 0

    @property
    def out(self) -> str:
        """Return the standard output as text, without its last line ends."""
        return os.fsdecode(self.raw).rstrip("\n")

    @property
    def complaint(self) -> str:
        """Return what git said as one short line, without its hints or any login in a URL."""
        said = self.err or self.out
        lines = [line for line in said.splitlines() if not line.startswith("hint:")]
        without_logins = re.sub(r"://[^/@\s]+@", "://", " ".join(lines))
        return line_end(without_logins, _LONGEST_COMPLAINT)

    def failure(self, code: str, doing: str) -> QueueError:
        """Return the error to raise for this result. A full disk has a code of its own."""
        if self.is_out_of_space:
            return QueueError("disk_full", f"The disk is full: {self.complaint}", "free some space")
        return QueueError(code, f"{doing}: {self.complaint}")

    @property
    def is_out_of_space(self) -> bool:
        return bool(_OUT_OF_SPACE.search(self.err))


class Git:
    """Runs git in one folder. `local_remote` is the remote's folder, if on this machine."""

    def __init__(
        self,
        top: Path,
        local_remote: Path | None = None,
        config: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
    ) -> None:
        self.top = top
        self._env = dict(env or {})
        self._config = config_flags([*_CONFIG, *config])
        # Our own children work in it, so killed ones leave locks there too.
        self.local_remote = local_remote

    def __call__(self, *args: str, stdin: bytes = b"", env: dict[str, str] | None = None) -> str:
        """Run a git command and return its output. Raise if it fails."""
        return self.must(*args, stdin=stdin, env=env).out

    def must(self, *args: str, stdin: bytes = b"", env: dict[str, str] | None = None) -> Result:
        """Run a git command and return its whole result. Raise if it fails."""
        result = self.attempt(*args, stdin=stdin, env=env)
        if not result.ok:
            raise result.failure("git_failed", f"git {_subcommand(args)} failed in {self.top}")
        return result

    def paths(self, command: str, *args: str) -> list[str]:
        """Run a git command with `-z`, and return the items that it lists."""
        return [path for path in self(command, "-z", *args).split("\0") if path]

    def on_paths(self, paths: Iterable[str], *args: str, env: dict[str, str] | None = None) -> None:
        """Run a git command on any number of paths, none of which is read as a pattern."""
        from_stdin = ("--pathspec-from-file=-", "--pathspec-file-nul")
        self("--literal-pathspecs", *args, *from_stdin, stdin=nul_separated(paths), env=env)

    def attempt(
        self,
        *args: str,
        stdin: bytes = b"",
        env: dict[str, str] | None = None,
        timeout: float | None = None,
    ) -> Result:
        """Run a git command, which may fail. Run it again if a lock that it met has gone.

        Running out of its own `timeout` is a result. The usual time limit raises, as a kill does.
        """
        for _ in range(_TRIES):
            result = self._run(args, stdin, env or {}, timeout)
            has_outwaited_lock = "lock" in result.err and self._outwait_locks(result.err)
            if result.ok or not has_outwaited_lock:
                break
        return result

    def _run(
        self, args: tuple[str, ...], stdin: bytes, env: dict[str, str], timeout: float | None
    ) -> Result:
        """Run git once, within the time limit. Raise if it or a child of it is killed."""
        environment.forget_git_location()
        with self._start(args, env) as child:
            try:
                output = processes.collect(child, stdin, lambda: limits.seconds(timeout))
            except BaseException:  # such as Ctrl-C, which does not reach git itself
                child.terminate()
                child.wait()
                raise

        if output is None:
            waited = f"no answer within {limits.seconds(timeout):g}s"
            if timeout:
                return Result(_TIMED_OUT, b"", f"timed out: {waited}")
            raise QueueError(
                "git_timeout",
                f"git {_subcommand(args)}, or a hook that it ran, "
                f"timed out in {self.top}: {waited}.",
                "fix the hook, or raise check_timeout",
            )

        stdout, stderr = output
        result = Result(child.returncode, stdout, stderr.decode(errors="replace"))
        # A kill must raise, or git's silence would be read as "no".
        if victim := _killed_in(result):
            # A hook must not go on in a worktree that we reuse.
            processes.signal_group(child.pid, signal.SIGKILL)
            raise QueueError(
                "git_killed", f"{victim} was killed in {self.top}.", "run the same command again"
            )
        return result

    def _start(self, args: tuple[str, ...], env: dict[str, str]) -> subprocess.Popen[bytes]:
        """Start git as the leader of a process group, which also holds its hooks."""
        try:
            return subprocess.Popen(
                ["git", "-C", str(self.top), *self._pinned_flags(), *self._config, *args],
                cwd="/",  # Our own working directory may be gone.
                env={**os.environ, **self._environment(), **env},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,  # no terminal to prompt on, and out of reach of Ctrl-C
            )
        except OSError as error:
            if error.filename != "git":
                raise
            raise QueueError(
                "no_git", "git is not on PATH.", "install git 2.39 or later"
            ) from error

    def _environment(self) -> dict[str, str]:
        """Return the variables that git gets on top of this process's own."""
        # Git starts hooks, filters and merge drivers, and any of them may run what an agent wrote.
        hidden = (environment.STORE, *environment.FORGE_TOKENS)
        blanked = {name: "" for name in hidden if name in os.environ}
        # Without a ceiling, a command for a broken worktree would act on a repository around it.
        ceiling = {"GIT_CEILING_DIRECTORIES": str(self.top.parent)}
        return self._env | _ENV | blanked | ceiling

    def _pinned_flags(self) -> list[str]:
        """Return the flags that keep git from trusting a worktree in which commands run.

        There, git must not go by the worktree's `.git`, or find a hook by itself.
        """
        git_dir = pins.pinned_git_dir(self.top)
        if git_dir is None:
            return []
        return [f"--git-dir={git_dir}", *config_flags(_NO_HOOKS)]

    def _outwait_locks(self, complaint: str) -> bool:
        """Wait for the lock that git complained of, and return whether it is gone now."""
        checkout = checkout_at(self.top)
        for name in lock_files.named_in(complaint, checkout):
            lock = (self.top / name).resolve()
            if checkout and lock.is_relative_to(checkout.common_dir):
                repository = checkout.common_dir
            elif self.local_remote and lock.is_relative_to(self.local_remote):
                repository = self.local_remote
            else:
                continue

            # The user's index may be locked by an editor that we know nothing of.
            is_users_index = lock.name == "index.lock" and not read_marker(self.top)
            if lock_files.outwait(lock, repository, may_remove=not is_users_index):
                return True
        return False

    def commit_of(self, revision: str) -> str | None:
        """Return the id of the commit that a revision names, or None if it names none."""
        flags = ("--quiet", "--verify", "--end-of-options")
        return self.attempt("rev-parse", *flags, f"{revision}^{{commit}}").out or None

    def branch_head(self, branch: str) -> str | None:
        return self.commit_of(f"refs/heads/{branch}")

    def current_branch(self) -> str | None:
        """Return the branch that is checked out, or None if HEAD is detached."""
        ref = self.attempt("symbolic-ref", "--quiet", "HEAD").out
        return ref.removeprefix("refs/heads/") or None

    def contains(self, tip: str, commit: str) -> bool:
        """Return whether `commit` is `tip` or one of its ancestors."""
        return tip == commit or self.attempt("merge-base", "--is-ancestor", commit, tip).ok


def config_flags(settings: Iterable[str]) -> list[str]:
    """Return the flags that give a git command these `key=value` settings."""
    flags = []
    for setting in settings:
        flags += ["-c", setting]
    return flags


def nul_separated(paths: Iterable[str]) -> bytes:
    """Return the paths as the input of a git command that has `-z --stdin`."""
    return os.fsencode("\0".join(paths))


def _killed_in(result: Result) -> str | None:
    """Return the name of git, or of its child, if that was killed."""
    if result.code < 0:
        return "git"
    child = re.search(r"(?m)^error: (.*) died of signal (9|15)$", result.err)
    if child and not result.ok:
        return child[1]
    return None


def _subcommand(args: Sequence[str]) -> str:
    """Return the name of the git command, which may follow flags and `-c key=value`."""
    if len(args) == 1:
        return args[0]
    return next(word for word in args if not word.startswith("-") and "=" not in word)
