"""A repository as a whole: its branches, its target and its list of worktrees."""

import os
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from agent_queue.core.errors import QueueError
from agent_queue.core.model.landing import Route
from agent_queue.git import discovery, local_tools, pins
from agent_queue.git.command import Git, Result
from agent_queue.git.discovery import Checkout
from agent_queue.git.marker import Marker, read_marker, write_marker
from agent_queue.git.remote import Remote
from agent_queue.system import files
from agent_queue.system.locks import locked

REFS = "refs/agent-queue"
KEPT_PREFIX = "kept-"  # of a worktree that was set aside, and that only a person removes
_FORMER_TIPS = 1000
_USUAL_TARGETS = ("main", "master", "trunk", "develop")


class Repository:
    def __init__(self, main: Checkout, network_timeout: float) -> None:
        self.main = main
        self.git = Git(main.top)
        self.network_timeout = network_timeout
        self.own_folder = main.common_dir / "agent-queue"

    def remote(self, name: str) -> Remote:
        return Remote(self.main.top, name, self.network_timeout)

    def guess_remote(self) -> str | None:
        remotes = self.git("remote").splitlines()
        return "origin" if "origin" in remotes else next(iter(remotes), None)

    def guess_target(self, remote: str | None) -> str:
        if remote and (
            head := self.git.attempt("symbolic-ref", "--quiet", f"refs/remotes/{remote}/HEAD").out
        ):
            return head.removeprefix(f"refs/remotes/{remote}/")
        found = self.git(
            "for-each-ref",
            "--format=%(refname:lstrip=2)",
            *(f"refs/heads/{n}" for n in _USUAL_TARGETS),
        )
        usual = [name for name in _USUAL_TARGETS if name in found.splitlines()]
        if target := next(iter(usual), None) or self.git.current_branch():
            return target
        raise QueueError(
            "no_target",
            "Cannot tell which branch to merge into.",
            "agent-queue init --target BRANCH",
        )

    def require_identity(self) -> None:
        if not self.git.attempt("-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT").ok:
            hint = 'git config user.name "Your Name" && git config user.email you@example.com'
            raise QueueError(
                "no_identity",
                "git has no user.name or user.email, so nothing can be committed.",
                hint,
            )

    @contextmanager
    def _exclusive(self) -> Iterator[Path]:
        """Fetches and changes to the list of worktrees trip over each other, so they take turns."""
        self.own_folder.mkdir(exist_ok=True)
        journal = self.own_folder / "worktree-in-progress"
        with locked(self.own_folder / "lock"):
            if path := files.read_record(journal, str):
                self._erase(Path(path))
                journal.unlink()
            yield journal

    def last_known_tip(self, route: Route) -> str | None:
        if route.remote is None:
            return self.git.branch_head(route.target)
        with suppress(
            OSError
        ):  # every attempt asks several times, and a loose ref spares it a process
            if tip := (self.main.common_dir / _fetched(route)).read_text().strip():
                return tip
        return self.git.commit_of(_fetched(route)) or self.git.commit_of(_tracking(route))

    def tip(self, route: Route) -> str:
        """Where the target stands now, on the remote if there is one."""
        if route.remote:
            asked = time.time()
            stamp = self.own_folder / "last-fetch"
            with self._exclusive():
                last = files.read_record(stamp, tuple[str, float])
                # A fetch that began while we waited for the lock is as good as our own.
                if not last or last[0] != _fetched(route) or not asked < last[1] <= time.time():
                    began = time.time()
                    self.remote(route.remote).fetch(f"+refs/heads/{route.target}:{_fetched(route)}")
                    files.write_record(stamp, (_fetched(route), began))
        if tip := self.last_known_tip(route):
            return tip
        message = f"The target branch {route.target} has no commit."
        raise QueueError(
            "no_target", message, "commit something, or: agent-queue init --target BRANCH"
        )

    def forget_tip(self, route: Route) -> None:
        self.git.attempt("update-ref", "-d", _fetched(route))

    def pull_request_head(self, remote: str, number: int) -> str:
        """As it was when it was merged or closed, whatever has become of its branch."""
        ref = f"{REFS}/pulls/{number}"
        with self._exclusive():
            self.remote(remote).fetch(f"+refs/pull/{number}/head:{ref}")
        return self.git("rev-parse", ref)

    def fork_point(
        self, route: Route, head: str, also: Iterable[str | None] = (), by_reflog: bool = True
    ) -> str | None:
        """Where a branch's own commits begin: after those that are on the target, once were, or lead to `also`."""
        tip = self.last_known_tip(route)
        others = [commit for commit in (tip, *also) if commit and self.git.commit_of(commit)]
        names = (
            [_fetched(route), _tracking(route)] if route.remote else [f"refs/heads/{route.target}"]
        )
        for name in names if by_reflog else ():
            others += self._former_tips(name)
        bases = (
            self.git.attempt("merge-base", "--all", head, *dict.fromkeys(others)).out.split()
            if others
            else []
        )
        if (
            len(bases) > 1
        ):  # one that has left the target matters most: what stands below it must not come back
            fresh_tip = self.tip(route)
            bases.sort(key=lambda base: self.git.contains(fresh_tip, base))
        return bases[0] if bases else None

    def _former_tips(self, ref: str) -> list[str]:
        tips = self.git.attempt(
            "rev-list", "--walk-reflogs", f"-{_FORMER_TIPS}", ref, "--"
        ).out.split()
        before_the_first = self.git.commit_of(f"{ref}@{{{len(tips)}}}" if tips else ref)
        return [*tips, *filter(None, [before_the_first])]

    def unpushed(self, route: Route) -> int:
        tip, local = self.tip(route), self.git.branch_head(route.target)
        return int(self.git("rev-list", "--count", f"{tip}..{local}")) if local else 0

    def how_to_push(self, route: Route) -> str:
        tip, where = self.last_known_tip(route), f"{route.remote} {route.target}"
        is_behind = tip and not self.git.contains(f"refs/heads/{route.target}", tip)
        return (
            f"git pull --rebase {where} && git push {where}" if is_behind else f"git push {where}"
        )

    def has_hook(self, name: str) -> bool:
        return local_tools.has_hook(self.main.top, name)

    def first_commit(self) -> str | None:
        is_shallow = (self.main.common_dir / "shallow").exists()
        return (
            None
            if is_shallow
            else self.git.attempt("rev-list", "--first-parent", "--max-parents=0", "HEAD").out
            or None
        )

    def delete_free_branch(self, branch: str, head: str) -> bool:
        """Unless it is checked out, or has newer commits."""
        return (
            not self.checkout_of(branch)
            and self.git.attempt("update-ref", "-d", f"refs/heads/{branch}", head).ok
        )

    def checkout_of(self, branch: str) -> Path | None:
        """The worktree that has this branch checked out, or is rebasing it."""
        ref = f"refs/heads/{branch}"
        with self._exclusive():
            entries = self.git("worktree", "list", "--porcelain", "-z").split("\0\0")
        for index, entry in enumerate(entries):
            top, *details = entry.split("\0")
            path = Path(top.removeprefix("worktree ")) if index else self.main.top
            if (checkout := discovery.checkout_at(path)) and top:
                rebasing = [
                    name.read_text().strip() for name in checkout.git_dir.glob("rebase-*/head-name")
                ]
                if f"branch {ref}" in details or ref in rebasing:
                    return path
        return None

    def has_changes_for(self, tip: str, head: str) -> bool:
        """False if all that `head` changed is on the target already, under whatever commits."""
        if self.git.contains(tip, head):
            return False
        merged = self.git.attempt("merge-tree", "--write-tree", tip, head)
        if merged.ok:
            return merged.out != self.git("rev-parse", f"{tip}^{{tree}}")
        has_merges = self.git("rev-list", "--merges", "-1", f"{tip}..{head}")
        return bool(has_merges) or "+" in self.git("cherry", tip, head)

    def has_content_of(self, commit: str, others: Iterable[str | None]) -> bool:
        """Each saving of the same files makes another commit."""
        return any(
            self.git.attempt("diff-tree", "--quiet", commit, other, "--").ok
            for other in others
            if other
        )

    def merge_text(self, base: str, ours: str, theirs: str) -> str | None:
        """A three-way merge, or None if it conflicts."""
        if base in (ours, theirs) or ours == theirs:
            return theirs if ours == base else ours
        result = self._merge_file(base, ours, theirs)
        return result.raw.decode(errors="surrogateescape") if result.ok else None

    def mark_conflicts(self, base: str, ours: str, theirs: str, marker_size: int) -> str | None:
        """A three-way merge in which each conflict shows its base. None for what is no text."""
        result = self._merge_file(base, ours, theirs, "--diff3", f"--marker-size={marker_size}")
        return result.raw.decode(errors="surrogateescape") if result.code < 128 else None

    def _merge_file(self, base: str, ours: str, theirs: str, *flags: str) -> Result:
        from tempfile import TemporaryDirectory

        with TemporaryDirectory() as folder:
            paths = [Path(folder, name) for name in ("ours", "base", "theirs")]
            for path, text in zip(paths, (ours, base, theirs), strict=True):
                path.write_bytes(text.encode(errors="surrogateescape"))
            return self.git.attempt("merge-file", "--stdout", *flags, *map(str, paths))

    def ensure_worktree(self, path: Path, commit: str, marker: Marker) -> Path:
        """One of our worktrees. A new one has no files yet: filling it needs no lock."""
        with self._exclusive() as journal:
            if path.exists() and not discovery.checkout_at(path):
                self.git.attempt("worktree", "repair", str(path))
            if read_marker(path) and not self._is_foreign(path):
                self._adopt(path)
                return path
            if path.exists():
                self._set_aside(path, path.parent)
            files.write_record(journal, str(path))
            self._erase(path)
            self.git("worktree", "add", "--quiet", "--detach", "--no-checkout", str(path), commit)
            self._widen(path)
            self._adopt(path)
            write_marker(path, marker)
            journal.unlink()
        return path

    def _widen(self, path: Path) -> None:
        """A new worktree inherits the cone of a sparse checkout."""
        git_dir = discovery.require_checkout(path).git_dir
        (git_dir / "info" / "sparse-checkout").unlink(missing_ok=True)
        own_config = git_dir / "config.worktree"
        if own_config.exists():
            self.git("config", "--file", str(own_config), "core.sparseCheckout", "false")

    def _adopt(self, path: Path) -> None:
        git_dir = discovery.require_checkout(path).git_dir
        pins.pin(path, git_dir)
        link = git_dir / "git-crypt"  # it looks for its keys in each worktree's own git folder
        if (self.main.common_dir / "git-crypt").is_dir() and not os.path.lexists(link):
            link.symlink_to(Path("..", "..", "git-crypt"))

    def _is_foreign(self, path: Path) -> bool:
        checkout = discovery.checkout_at(path)
        return checkout is not None and checkout.common_dir != self.main.common_dir

    def remove_worktree(self, path: Path) -> None:
        with self._exclusive() as journal:
            files.write_record(journal, str(path))
            self._erase(path)
            journal.unlink()

    def set_aside(self, path: Path, folder: Path) -> Path:
        """Free a worktree's name without deleting what is in it. It goes into `folder`."""
        with self._exclusive():
            return self._set_aside(path, folder)

    def _set_aside(self, path: Path, folder: Path) -> Path:
        name = (
            path.name
            if path.name.startswith(KEPT_PREFIX)
            else f"{KEPT_PREFIX}{path.name}-{time.time_ns()}"
        )
        if git_dir := pins.pinned_git_dir(path):
            pins.pin(folder / name, git_dir)
            pins.restore_link(path)
        kept = Path(shutil.move(path, folder / name))
        pins.unpin(path)
        if not self._is_foreign(kept):
            self.git.attempt("worktree", "repair", str(kept))
        return kept

    def _erase(self, path: Path) -> None:
        if self._is_foreign(path):
            return
        pins.unpin(path)
        # Not `worktree prune`, which would also drop the user's worktrees on a disk that is not mounted.
        files.remove_folder(path)
        for entry in self.main.common_dir.glob(f"worktrees/{path.name}*"):
            pointer = entry / "gitdir"
            points_to = os.fsdecode(pointer.read_bytes()).strip() if pointer.exists() else ""
            if not points_to or (entry / points_to).resolve() == path / ".git":
                shutil.rmtree(entry, ignore_errors=True)


def rescue_ref(owner: str, commit: str) -> str:
    return f"{REFS}/rescue/{owner}-{commit[:10]}"


def _fetched(route: Route) -> str:
    return f"{REFS}/fetched/{route.remote}/{route.target}"


def _tracking(route: Route) -> str:
    return f"refs/remotes/{route.remote}/{route.target}"
