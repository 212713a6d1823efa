"""Talking to a remote."""

import re
from collections.abc import Sequence
from pathlib import Path

from agent_queue.core.errors import QueueError
from agent_queue.core.text import tail_of
from agent_queue.git import local_tools
from agent_queue.git.command import Git, Result
from agent_queue.system import environment
from agent_queue.system.time_limits import limits

_LOST_RACE = re.compile(r"\[rejected\]|but expected|incorrect old value|reference already exists")
_LOCKED = re.compile(r"\.lock': File exists|cannot lock references")
_SERVER_TROUBLE = re.compile(
    r"(?i)\[remote (rejected|failure)\] \((failure|failed to (update ref|lock|write)|unpacker error|bad pack"
    r"|internal server|unable to migrate|missing necessary|remote failed|reference update failed)"
)
_REFS_AT_ONCE = 200


class Remote:
    def __init__(self, top: Path, name: str, timeout: float) -> None:
        self.git = Git(top)
        self.name = name
        self.timeout = timeout
        self._login = environment.for_credential_helpers()

    def _url(self) -> tuple[str, Path | None]:
        """With its folder, if it is on this machine."""
        url = self.git.attempt("remote", "get-url", "--push", "--", self.name).out or self.name
        return url, None if ":" in url else (self.git.top / Path(url).expanduser()).resolve()

    def location(self) -> str:
        url, folder = self._url()
        return str(folder or url)

    def fetch(self, *refspecs: str) -> None:
        flags = [
            "--quiet",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
            "--refmap=",
        ]
        flags.append("--no-auto-maintenance")  # our commits start that often enough
        with_reflog = (
            "-c",
            "core.logAllRefUpdates=always",
        )  # it shows what has been removed from the target
        result = self.git.attempt(
            *with_reflog,
            "fetch",
            *flags,
            "--",
            self.name,
            *refspecs,
            env=self._login,
            timeout=self.timeout,
        )
        if not result.ok:
            raise self._failure(result)

    def refs(self, prefix: str) -> list[str]:
        result = self.git.attempt(
            "ls-remote",
            "--refs",
            "--",
            self.name,
            f"{prefix}/*",
            env=self._login,
            timeout=self.timeout,
        )
        if not result.ok:
            raise self._failure(result)
        return [line.partition("\t")[2] for line in result.out.splitlines()]

    def push(self, commit: str, ref: str, cwd: Path) -> bool:
        """A plain push, from a worktree that has the commit for hooks to see. False if the ref has moved."""
        return self._push(cwd, (), [f"{commit}:{ref}"])

    def create(self, commit: str, ref: str) -> None:
        """At a commit that the remote has already, so hooks have nothing to judge. Someone else may be first."""
        self._push(self.git.top, ("--no-verify", f"--force-with-lease={ref}:"), [f"{commit}:{ref}"])

    def delete(self, refs: Sequence[str]) -> None:
        for start in range(
            0, len(refs), _REFS_AT_ONCE
        ):  # no content leaves, so hooks have nothing to judge
            self._push(
                self.git.top,
                ("--no-verify",),
                [f":{ref}" for ref in refs[start : start + _REFS_AT_ONCE]],
            )

    def _push(self, cwd: Path, options: Sequence[str], refspecs: Sequence[str]) -> bool:
        flags = ("--porcelain", "--no-follow-tags", "--no-recurse-submodules", *options)
        url, folder = self._url()
        anchor = (
            [f"url.{folder}.insteadOf={url}"] if folder else []
        )  # ../origin.git differs in a worktree
        git = local_tools.git_for_hooks(cwd, folder, anchor)
        runs_hook = "--no-verify" not in options and local_tools.has_hook(cwd, "pre-push")
        timeout = self.timeout + (limits.usual if runs_hook else 0)  # the hook may run the tests
        result = git.attempt(
            "push", *flags, "--", self.name, *refspecs, env=self._login, timeout=timeout
        )
        if result.ok or _LOST_RACE.search(result.out + result.err):
            return result.ok
        if (
            _hook_refused(result) and ":refs/heads/" not in refspecs[0]
        ):  # work that no check has seen yet
            message = f"The pre-push hook refused the work: {tail_of(result.out + result.err)}"
            raise QueueError(
                "commit_refused", message, "mend that, then run the same command again"
            )
        raise self._failure(result)

    def _failure(self, result: Result) -> QueueError:
        remote, said, test = self.name, result.complaint, f"git ls-remote {self.name}"
        if "couldn't find remote ref" in said:
            branch = said.rpartition("refs/heads/")[2].split()[0]
            return QueueError(
                "no_target",
                f"{remote} has no branch {branch}.",
                f"git push -u {remote} {branch}, or: agent-queue init --target {branch}",
            )
        if re.search(
            r"could not read (Username|Password)|Authentication failed|Permission denied \(|Host key",
            said,
        ):
            message = f"{remote} asks for a password or key, and nobody is here to give one: {said}"
            return QueueError(
                "remote_auth",
                message,
                f"set up a credential helper or ssh-agent until this works: {test}",
            )
        if result.is_out_of_space:
            return result.failure("disk_full", "")
        if _LOCKED.search(result.out + result.err):
            message = f"A ref is locked, here or on {remote}: {said}"
            return QueueError(
                "remote_locked", message, "if that lasts, delete the lock file that it names"
            )
        reasons = " ".join(re.findall(r"\[remote \w+\] \(.*\)", result.out))
        if _SERVER_TROUBLE.search(reasons):
            return QueueError(
                "push_failed",
                f"{remote} failed to take the push: {said} {reasons}",
                "try again later",
            )
        if "[remote rejected]" in result.out or _hook_refused(result):
            hook_said = tail_of(result.out) if _hook_refused(result) else reasons
            message = f"The push to {remote} was refused, by a hook or a protected branch: {said} {hook_said}".strip()
            return QueueError("push_rejected", message, "allow the push, or add --land pr")
        return QueueError("remote_unreachable", f"Cannot reach {remote}: {said}", test)


def _hook_refused(result: Result) -> bool:
    return result.code == 1 and "failed to push" in result.err and "[remote " not in result.out
