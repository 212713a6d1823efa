"""Running git: no prompts, bounded time, and no stumbling over the lock files of killed commands."""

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
}
_CONFIG = ("submodule.recurse=false", "core.quotePath=false")
_NO_HOOKS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    # Since git 2.54, the config can define hooks too.
    *(
        f"hook.{event}.enabled=false"
        for event in ("post-checkout", "post-index-change", "reference-transaction")
    ),
)
# For a ref, the index or a file that it checks out, git does not say why the write failed.
_OUT_OF_SPACE = re.compile(
    r"(?im)No space left on device|Disk quota exceeded|Out of diskspace"
    r"|couldn't write '.*\.lock'|unable to write (new.index|file [^:\n]*$)"
)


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
        lines = [
            line for line in (self.err or self.out).splitlines() if not line.startswith("hint:")
        ]
        return line_end(re.sub(r"://[^/@\s]+@", "://", " ".join(lines)), 600)

    def failure(self, code: str, doing: str) -> QueueError:
        if self.is_out_of_space:
            return QueueError("disk_full", f"The disk is full: {self.complaint}", "free some space")
        return QueueError(code, f"{doing}: {self.complaint}")

    @property
    def is_out_of_space(self) -> bool:
        return bool(_OUT_OF_SPACE.search(self.err))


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
        self.local_remote = (
            local_remote  # our own children work in it, so killed ones leave locks there too
        )

    def __call__(self, *args: str, stdin: bytes = b"", env: dict[str, str] | None = None) -> str:
        return self.must(*args, stdin=stdin, env=env).out

    def must(self, *args: str, stdin: bytes = b"", env: dict[str, str] | None = None) -> Result:
        result = self.attempt(*args, stdin=stdin, env=env)
        if not result.ok:
            raise result.failure("git_failed", f"git {_subcommand(args)} failed in {self.top}")
        return result

    def paths(self, command: str, *args: str) -> list[str]:
        return [path for path in self(command, "-z", *args).split("\0") if path]

    def on_paths(self, paths: Iterable[str], *args: str, env: dict[str, str] | None = None) -> None:
        """For any number of paths, none of which is read as a pattern."""
        from_stdin = ("--pathspec-from-file=-", "--pathspec-file-nul")
        self(
            "--literal-pathspecs", *args, *from_stdin, stdin=os.fsencode("\0".join(paths)), env=env
        )

    def attempt(
        self,
        *args: str,
        stdin: bytes = b"",
        env: dict[str, str] | None = None,
        timeout: float | None = None,
    ) -> Result:
        """With its own `timeout`, running out of it is a result. Otherwise that raises, as a kill does."""
        for _ in range(4):
            result = self._run(args, stdin, env or {}, timeout)
            if "lock" not in result.err or not self._outwait_locks(result.err) or result.ok:
                break
        return result

    def _run(
        self, args: tuple[str, ...], stdin: bytes, env: dict[str, str], timeout: float | None
    ) -> Result:
        environment.forget_git_location()
        try:
            from git import Git as Wrapper
        except ImportError as error:
            raise QueueError(
                "no_git", "git is not on PATH.", "install git 2.39 or later"
            ) from error
        # Git starts hooks, filters and merge drivers, and any of them may run what an agent wrote.
        blanked = {
            name: ""
            for name in (environment.STORE, *environment.FORGE_TOKENS)
            if name in os.environ
        }
        # GitPython's own time-out ends git, but not what its hooks have started.
        handle = Wrapper("/").execute(
            ["git", "-C", str(self.top), *self._distrust(), *self._config, *args],
            as_process=True,
            istream=subprocess.PIPE,
            # Without a ceiling, a command meant for a broken worktree would act on a repository around it.
            env=self._env
            | _ENV
            | blanked
            | {"GIT_CEILING_DIRECTORIES": str(self.top.parent)}
            | env,
            start_new_session=True,  # no terminal to prompt on, and out of reach of Ctrl-C
        )
        assert handle.proc is not None
        output = processes.collect(handle.proc, stdin, lambda: limits.seconds(timeout))
        if output is None:
            waited = f"no answer within {limits.seconds(timeout):g}s"
            if timeout:
                return Result(124, b"", f"timed out: {waited}")
            message = f"git {_subcommand(args)}, or a hook that it ran, timed out in {self.top}: {waited}."
            raise QueueError("git_timeout", message, "mend the hook, or raise check_timeout")
        result = Result(handle.proc.returncode, output[0], output[1].decode(errors="replace"))
        if victim := _killed_in(result):  # or its silence would be read as "no"
            processes.signal_group(
                handle.proc.pid, signal.SIGKILL
            )  # a hook must not go on in a worktree that we reuse
            raise QueueError(
                "git_killed", f"{victim} was killed in {self.top}.", "run the same command again"
            )
        return result

    def _distrust(self) -> list[str]:
        """Where commands run, git must not go by the worktree's `.git`, or find a hook by itself."""
        git_dir = pins.pinned_git_dir(self.top)
        if git_dir is None:
            return []
        return [
            f"--git-dir={git_dir}",
            *(word for setting in _NO_HOOKS for word in ("-c", setting)),
        ]

    def _outwait_locks(self, complaint: str) -> bool:
        """True if git stumbled over a lock that is gone now."""
        checkout = checkout_at(self.top)
        repositories = list(filter(None, (checkout and checkout.common_dir, self.local_remote)))
        for name in lock_files.named_in(complaint, checkout):
            lock = (self.top / name).resolve()
            repository = next(
                (folder for folder in repositories if lock.is_relative_to(folder)), None
            )
            # The user's index may be locked by an editor that we know nothing of.
            is_users_index = lock.name == "index.lock" and not read_marker(self.top)
            if repository and lock_files.outwait(lock, repository, may_remove=not is_users_index):
                return True
        return False

    def commit_of(self, revision: str) -> str | None:
        return (
            self.attempt(
                "rev-parse", "--quiet", "--verify", "--end-of-options", f"{revision}^{{commit}}"
            ).out
            or None
        )

    def branch_head(self, branch: str) -> str | None:
        return self.commit_of(f"refs/heads/{branch}")

    def current_branch(self) -> str | None:
        return (
            self.attempt("symbolic-ref", "--quiet", "HEAD").out.removeprefix("refs/heads/") or None
        )

    def contains(self, tip: str, commit: str) -> bool:
        return tip == commit or self.attempt("merge-base", "--is-ancestor", commit, tip).ok


def _killed_in(result: Result) -> str | None:
    """Return the name of git, or of its child, if that was killed."""
    if result.code < 0:
        return "git"
    child = re.search(r"(?m)^error: (.*) died of signal (9|15)$", result.err)
    return child[1] if child and not result.ok else None


def _subcommand(args: Sequence[str]) -> str:
    return (
        next(word for word in args if not word.startswith("-") and "=" not in word)
        if args[1:]
        else args[0]
    )
