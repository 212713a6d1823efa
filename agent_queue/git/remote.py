"""Talking to a remote."""

import re
from collections.abc import Sequence
from pathlib import Path

from agent_queue.core import push_refusals
from agent_queue.core.errors import QueueError
from agent_queue.core.forge import pulls
from agent_queue.core.text import tail_of
from agent_queue.git import local_tools
from agent_queue.git.command import Git, Result
from agent_queue.system import environment
from agent_queue.system.time_limits import limits

_LOST_RACE = re.compile(r"\[rejected\]|but expected|incorrect old value|reference already exists")
_LOCKED = re.compile(r"\.lock': File exists|cannot lock references")
_SERVER_TROUBLE = re.compile(
    r"(?i)\[remote (rejected|failure)\] \((failure|failed to (update ref|lock|write)"
    r"|unpacker error|bad pack|internal server|unable to migrate|missing necessary"
    r"|remote failed|reference update failed)"
)
_NEEDS_LOGIN = re.compile(
    r"could not read (Username|Password)|Authentication failed|Permission denied \(|Host key"
)
_REFS_AT_ONCE = 200


class Remote:
    """Fetches from and pushes to one remote, and explains its failures."""

    def __init__(self, top: Path, name: str, timeout: float) -> None:
        self.git = Git(top)
        self.name = name
        self.timeout = timeout
        self._login = environment.for_credential_helpers()

    def _url(self) -> tuple[str, Path | None]:
        """Return the URL that pushes go to, and its folder if that is on this machine."""
        url = self.git.attempt("remote", "get-url", "--push", "--", self.name).out or self.name
        if ":" in url:
            return url, None
        return url, (self.git.top / Path(url).expanduser()).resolve()

    def location(self) -> str:
        """Return the remote's URL, or its absolute path if it is on this machine."""
        url, folder = self._url()
        return str(folder or url)

    def fetch(self, *refspecs: str) -> None:
        """Fetch exactly these refs. Tags and remote-tracking branches stay as they are."""
        flags = (
            "--quiet",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
            "--refmap=",
            "--no-auto-maintenance",  # Our commits start that often enough.
        )
        # The reflog shows what has been removed from the target.
        with_reflog = ("-c", "core.logAllRefUpdates=always")
        self._ask(*with_reflog, "fetch", *flags, "--", self.name, *refspecs)

    def refs(self, prefix: str) -> list[str]:
        """Return the names of the remote's refs under this prefix."""
        listed = self._ask("ls-remote", "--refs", "--", self.name, f"{prefix}/*")
        return [line.partition("\t")[2] for line in listed.splitlines()]

    def default_branch(self) -> str | None:
        listed = self._ask("ls-remote", "--symref", "--", self.name, "HEAD")
        found = re.match(r"ref: refs/heads/(\S+)", listed)
        return found[1] if found else None

    def _ask(self, *args: str) -> str:
        """Run a git command that reads from the remote, and return its output or raise."""
        result = self.git.attempt(*args, env=self._login, timeout=self.timeout)
        if not result.ok:
            raise self._failure(result)
        return result.out

    def push(self, commit: str, ref: str, cwd: Path) -> bool:
        """Push without force, and return False if the ref has moved.

        `cwd` is a worktree that has the commit, for the hooks to see.
        """
        return self._push(cwd, (), [f"{commit}:{ref}"])

    def create(self, commit: str, ref: str) -> None:
        """Create a ref on the remote, unless someone else is first.

        The remote has the commit already, so the hooks have nothing to judge.
        """
        self._push(self.git.top, ("--no-verify", f"--force-with-lease={ref}:"), [f"{commit}:{ref}"])

    def delete(self, refs: Sequence[str]) -> None:
        """Delete these refs on the remote. No content leaves, so no hook runs."""
        for start in range(0, len(refs), _REFS_AT_ONCE):
            deletions = [f":{ref}" for ref in refs[start : start + _REFS_AT_ONCE]]
            self._push(self.git.top, ("--no-verify",), deletions)

    def _push(self, cwd: Path, options: Sequence[str], refspecs: Sequence[str]) -> bool:
        """Push from `cwd`. Return False if another push was first, and raise for other failures."""
        url, folder = self._url()
        config = []
        if folder:  # A path such as ../origin.git means another folder in a worktree.
            config.append(f"url.{folder}.insteadOf={url}")
        git = local_tools.git_for_hooks(cwd, folder, config)

        timeout = self.timeout
        if "--no-verify" not in options and local_tools.has_hook(cwd, "pre-push"):
            timeout += limits.usual  # The hook may run the tests.

        flags = ("--porcelain", "--no-follow-tags", "--no-recurse-submodules", *options)
        result = git.attempt(
            "push", *flags, "--", self.name, *refspecs, env=self._login, timeout=timeout
        )
        if result.ok:
            return True
        if _LOST_RACE.search(result.out + result.err):
            return False

        # What goes to a ref that is no branch is work that no check has seen yet.
        if _hook_refused(result) and ":refs/heads/" not in refspecs[0]:
            message = f"The pre-push hook refused the work: {tail_of(result.out + result.err)}"
            raise QueueError("commit_refused", message, "fix that, then run the same command again")
        raise self._failure(result)

    def _failure(self, result: Result) -> QueueError:
        """Return the error for a failed fetch or push, going by what git said."""
        remote = self.name
        said = result.complaint
        test = f"git ls-remote {remote}"

        if "couldn't find remote ref" in said:
            branch = said.rpartition("refs/heads/")[2].split()[0]
            return QueueError(
                "no_target",
                f"{remote} has no branch {branch}.",
                f"git push -u {remote} {branch}, or: agent-queue init --target {branch}",
            )
        if _NEEDS_LOGIN.search(said):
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
            if push_refusals.is_for_content(result.out + result.err):
                message = f"{remote} refused a commit for what it holds: {said} {hook_said}"
                hint = "take that out of the work, or allow it on the remote"
                return QueueError(push_refusals.CONTENT_REFUSED, message.strip(), hint)
            refusal = f"The push to {remote} was refused, by a hook or a rule"
            message = f"{refusal}: {said} {hook_said}".strip()
            hint = "allow the push, or add --land pr"
            if f"refs/heads/{pulls.PREFIX}" in result.out:
                hint = f"allow pushes to the branches {pulls.PREFIX}*"
            return QueueError(push_refusals.PUSH_REJECTED, message, hint)
        return QueueError("remote_unreachable", f"Cannot reach {remote}: {said}", test)


def _hook_refused(result: Result) -> bool:
    """Return whether a push was stopped here by the pre-push hook, and not by the remote."""
    return result.code == 1 and "failed to push" in result.err and "[remote " not in result.out
