"""A repository as a whole: its branches, its target and its list of worktrees."""

import logging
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

log = logging.getLogger(__name__)

REFS = "refs/agent-queue"
KEPT_PREFIX = "kept-"  # of a worktree that was set aside, and that only a person removes
_FORMER_TIPS = 1000
_FIRST_ERROR_CODE = 128  # Below this, the exit code of `git merge-file` counts the conflicts.
_USUAL_TARGETS = ("main", "master", "trunk", "develop")


class Repository:
    """The user's repository, reached through its main checkout."""

    def __init__(self, main: Checkout, network_timeout: float) -> None:
        self.main = main
        self.git = Git(main.top)
        self.network_timeout = network_timeout
        self.own_folder = main.common_dir / "agent-queue"

    def remote(self, name: str) -> Remote:
        return Remote(self.main.top, name, self.network_timeout)

    def guess_remote(self) -> str | None:
        """Return origin, or else the first remote, or None if there is none."""
        remotes = self.git("remote").splitlines()
        if "origin" in remotes:
            return "origin"
        return remotes[0] if remotes else None

    def guess_target(self, remote: str | None) -> str:
        """Return the remote's default branch, or one with a usual name, or the current one."""
        if remote:
            head = self.git.attempt("symbolic-ref", "--quiet", f"refs/remotes/{remote}/HEAD").out
            if head:
                return head.removeprefix(f"refs/remotes/{remote}/")

        usual_refs = [f"refs/heads/{name}" for name in _USUAL_TARGETS]
        found = self.git("for-each-ref", "--format=%(refname:lstrip=2)", *usual_refs).splitlines()
        for name in _USUAL_TARGETS:
            if name in found:
                return name

        if current := self.git.current_branch():
            return current
        raise QueueError(
            "no_target",
            "Cannot tell which branch to merge into.",
            "agent-queue init --target BRANCH",
        )

    def require_identity(self) -> None:
        """Raise unless git has been given a name and an address to commit with."""
        if not self.git.attempt("-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT").ok:
            hint = 'git config user.name "Your Name" && git config user.email you@example.com'
            raise QueueError(
                "no_identity",
                "git has no user.name or user.email, so nothing can be committed.",
                hint,
            )

    @contextmanager
    def _exclusive(self) -> Iterator[Path]:
        """Hold the lock under which fetches and changes to the list of worktrees take turns.

        Yield the path of a journal, which names the worktree that is being added or removed. If a
        killed process has left one, that worktree is erased first.
        """
        self.own_folder.mkdir(exist_ok=True)
        journal = self.own_folder / "worktree-in-progress"
        with locked(self.own_folder / "lock"):
            if path := files.read_record(journal, str):
                self._erase(Path(path))
                journal.unlink()
                log.info("Erased the worktree %s, which was left half added or removed", path)
            yield journal

    def last_known_tip(self, route: Route) -> str | None:
        """Return where the target stood when it was last fetched, without asking the remote."""
        if route.remote is None:
            return self.git.branch_head(route.target)

        # Every attempt asks several times, and a loose ref spares it a process.
        with suppress(OSError):
            if tip := (self.main.common_dir / _fetched(route)).read_text().strip():
                return tip
        return self.git.commit_of(_fetched(route)) or self.git.commit_of(_tracking(route))

    def tip_beyond(self, route: Route, commit: str) -> str | None:
        """Return where the target has been seen since it stood at that commit, if it has moved.

        The user's own pushes and fetches count too. The remote is not asked.
        """
        if route.remote is None:
            tip = self.git.branch_head(route.target)
            return None if tip == commit else tip

        # A ref that is only behind says nothing, and neither does a commit that this clone lacks.
        newer = ("--count=1", "--sort=-committerdate", f"--no-merged={commit}")
        refs = (_fetched(route), _tracking(route))
        found = self.git.attempt("for-each-ref", "--format=%(objectname)", *newer, *refs)
        return found.out.strip() or None

    def tip(self, route: Route) -> str:
        """Return where the target stands now, on the remote if there is one."""
        if route.remote:
            self._fetch_target(route.remote, route)
        if tip := self.last_known_tip(route):
            return tip
        raise QueueError(
            "no_target",
            f"The target branch {route.target} has no commit.",
            "commit something, or: agent-queue init --target BRANCH",
        )

    def _fetch_target(self, remote: str, route: Route) -> None:
        """Fetch the target, unless another fetch of it began while we waited for the lock."""
        asked_at = time.time()
        ref = _fetched(route)
        stamp = self.own_folder / "last-fetch"
        with self._exclusive():
            if last := files.read_record(stamp, tuple[str, float]):
                last_ref, last_began = last
                if last_ref == ref and asked_at < last_began <= time.time():
                    return

            began = time.time()
            self.remote(remote).fetch(f"+refs/heads/{route.target}:{ref}")
            files.write_record(stamp, (ref, began))

    def forget_tip(self, route: Route) -> None:
        """Delete our own ref of the remote's target, with its reflog."""
        self.git.attempt("update-ref", "-d", _fetched(route))

    def pull_request_head(self, remote: str, number: int) -> str:
        """Fetch and return a pull request's last commit, even if its branch is gone."""
        ref = f"{REFS}/pulls/{number}"
        with self._exclusive():
            self.remote(remote).fetch(f"+refs/pull/{number}/head:{ref}")
        return self.git("rev-parse", ref)

    def fork_point(
        self, route: Route, head: str, also: Iterable[str | None] = (), by_reflog: bool = True
    ) -> str | None:
        """Return the commit after which a branch's own commits begin.

        Commits are not its own if they are on the target, once were by the reflog, or lead to
        `also`.
        """
        tip = self.last_known_tip(route)
        others = [commit for commit in (tip, *also) if commit and self.git.commit_of(commit)]
        if by_reflog and route.remote:
            others += self._former_tips(_fetched(route))
            others += self._former_tips(_tracking(route))
        elif by_reflog:
            others += self._former_tips(f"refs/heads/{route.target}")
        if not others:
            return None

        bases = self.git.attempt("merge-base", "--all", head, *dict.fromkeys(others)).out.split()
        if len(bases) > 1:
            # One that has left the target comes first: what stands below it must not come back.
            fresh_tip = self.tip(route)
            bases.sort(key=lambda base: self.git.contains(fresh_tip, base))
        return bases[0] if bases else None

    def _former_tips(self, ref: str) -> list[str]:
        """Return the commits that a ref has pointed to, as far back as its reflog goes."""
        listed = self.git.attempt("rev-list", "--walk-reflogs", f"-{_FORMER_TIPS}", ref, "--")
        tips = listed.out.split()
        before_the_first = f"{ref}@{{{len(tips)}}}" if tips else ref
        if oldest := self.git.commit_of(before_the_first):
            tips.append(oldest)
        return tips

    def unpushed(self, route: Route) -> int:
        """Return how many commits the local target branch has that the remote's has not."""
        tip = self.tip(route)
        local = self.git.branch_head(route.target)
        if not local:
            return 0
        return int(self.git("rev-list", "--count", f"{tip}..{local}"))

    def how_to_push(self, route: Route) -> str:
        """Return the command with which the user can push their local target branch."""
        tip = self.last_known_tip(route)
        where = f"{route.remote} {route.target}"
        if tip and not self.git.contains(f"refs/heads/{route.target}", tip):
            return f"git pull --rebase {where} && git push {where}"
        return f"git push {where}"

    def has_hook(self, name: str) -> bool:
        return local_tools.has_hook(self.main.top, name)

    def first_commit(self) -> str | None:
        """Return the root of HEAD's history, or None in an empty or a shallow repository."""
        if (self.main.common_dir / "shallow").exists():
            return None
        return self.git.attempt("rev-list", "--first-parent", "--max-parents=0", "HEAD").out or None

    def delete_free_branch(self, branch: str, head: str) -> bool:
        """Delete a branch unless it is checked out or has left `head`. Return whether it went."""
        if self.checkout_of(branch):
            return False
        return self.git.attempt("update-ref", "-d", f"refs/heads/{branch}", head).ok

    def checkout_of(self, branch: str) -> Path | None:
        """Return the worktree that has this branch checked out, or is rebasing it."""
        ref = f"refs/heads/{branch}"
        with self._exclusive():
            entries = self.git("worktree", "list", "--porcelain", "-z").split("\0\0")

        for index, entry in enumerate(entries):
            top, *details = entry.split("\0")
            path = self.main.top if index == 0 else Path(top.removeprefix("worktree "))
            checkout = discovery.checkout_at(path)
            if not checkout or not top:
                continue
            records = checkout.git_dir.glob("rebase-*/head-name")
            rebasing = [record.read_text().strip() for record in records]
            if f"branch {ref}" in details or ref in rebasing:
                return path
        return None

    def has_changes_for(self, tip: str, head: str) -> bool:
        """Return whether `head` changes anything that `tip` lacks, under whatever commits."""
        if self.git.contains(tip, head):
            return False
        merged = self.git.attempt("merge-tree", "--write-tree", tip, head)
        if merged.ok:
            return merged.out != self.git("rev-parse", f"{tip}^{{tree}}")
        has_merges = self.git("rev-list", "--merges", "-1", f"{tip}..{head}")
        return bool(has_merges) or "+" in self.git("cherry", tip, head)

    def has_content_of(self, commit: str, others: Iterable[str | None]) -> bool:
        """Return whether one of the other commits has exactly this commit's files.

        Their ids do not tell, because each saving of the same files makes another commit.
        """
        return any(
            self.git.attempt("diff-tree", "--quiet", commit, other, "--").ok
            for other in others
            if other
        )

    def merge_text(self, base: str, ours: str, theirs: str) -> str | None:
        """Return the three-way merge of these texts, or None if it conflicts."""
        if ours == base:
            return theirs
        if theirs in (base, ours):
            return ours

        result = self._merge_file(base, ours, theirs)
        if not result.ok:
            return None
        return result.raw.decode(errors="surrogateescape")

    def mark_conflicts(self, base: str, ours: str, theirs: str, marker_size: int) -> str | None:
        """Return a three-way merge in which each conflict shows its base, or None for binaries."""
        result = self._merge_file(base, ours, theirs, "--diff3", f"--marker-size={marker_size}")
        if result.code >= _FIRST_ERROR_CODE:
            return None
        return result.raw.decode(errors="surrogateescape")

    def _merge_file(self, base: str, ours: str, theirs: str, *flags: str) -> Result:
        """Run `git merge-file` on temporary files that hold these texts."""
        from tempfile import TemporaryDirectory

        with TemporaryDirectory() as folder:
            paths = [Path(folder, name) for name in ("ours", "base", "theirs")]
            for path, text in zip(paths, (ours, base, theirs), strict=True):
                path.write_bytes(text.encode(errors="surrogateescape"))
            return self.git.attempt("merge-file", "--stdout", *flags, *map(str, paths))

    def ensure_worktree(self, path: Path, commit: str, marker: Marker) -> Path:
        """Return the path of one of our worktrees, and add it first if it is not there.

        A new one has no files yet, since filling it needs no lock.
        """
        with self._exclusive() as journal:
            if path.exists() and not discovery.checkout_at(path):
                self.git.attempt("worktree", "repair", str(path))
            if read_marker(path) and not self._is_foreign(path):
                self._adopt(path)
                return path

            if path.exists():
                kept = self._set_aside(path, path.parent)
                log.info("Moved %s to %s, since it is no worktree of ours", path, kept)
            files.write_record(journal, str(path))
            self._erase(path)
            self.git("worktree", "add", "--quiet", "--detach", "--no-checkout", str(path), commit)
            self._widen(path)
            self._adopt(path)
            write_marker(path, marker)
            journal.unlink()
        return path

    def _widen(self, path: Path) -> None:
        """Turn off the sparse checkout that a new worktree inherits."""
        git_dir = discovery.require_checkout(path).git_dir
        (git_dir / "info" / "sparse-checkout").unlink(missing_ok=True)
        own_config = git_dir / "config.worktree"
        if own_config.exists():
            self.git("config", "--file", str(own_config), "core.sparseCheckout", "false")

    def _adopt(self, path: Path) -> None:
        """Pin the worktree's git folder, and give it the keys of git-crypt if there are any."""
        git_dir = discovery.require_checkout(path).git_dir
        pins.pin(path, git_dir)
        link = git_dir / "git-crypt"  # it looks for its keys in each worktree's own git folder
        if (self.main.common_dir / "git-crypt").is_dir() and not os.path.lexists(link):
            link.symlink_to(Path("..", "..", "git-crypt"))

    def _is_foreign(self, path: Path) -> bool:
        """Return whether this is a worktree of another repository."""
        checkout = discovery.checkout_at(path)
        return checkout is not None and checkout.common_dir != self.main.common_dir

    def remove_worktree(self, path: Path) -> None:
        """Remove a worktree with all that it holds. After a kill, the next caller finishes."""
        with self._exclusive() as journal:
            files.write_record(journal, str(path))
            self._erase(path)
            journal.unlink()

    def set_aside(self, path: Path, folder: Path) -> Path:
        """Free a worktree's name without deleting what is in it. It goes into `folder`."""
        with self._exclusive():
            return self._set_aside(path, folder)

    def _set_aside(self, path: Path, folder: Path) -> Path:
        """Move a worktree into `folder` as a kept one, and return its path. Hold the lock."""
        name = path.name
        if not name.startswith(KEPT_PREFIX):
            name = f"{KEPT_PREFIX}{name}-{time.time_ns()}"

        if git_dir := pins.pinned_git_dir(path):
            pins.pin(folder / name, git_dir)
            pins.restore_link(path)
        kept = Path(shutil.move(path, folder / name))
        pins.unpin(path)
        if not self._is_foreign(kept):
            self.git.attempt("worktree", "repair", str(kept))
        return kept

    def _erase(self, path: Path) -> None:
        """Delete a worktree and git's record of it, unless it is another repository's."""
        if self._is_foreign(path):
            return
        pins.unpin(path)
        files.remove_folder(path)

        # `git worktree prune` would also drop the user's worktrees on a disk that is not mounted.
        for entry in self.main.common_dir.glob(f"worktrees/{path.name}*"):
            pointer = entry / "gitdir"
            points_to = ""
            if pointer.exists():
                points_to = os.fsdecode(pointer.read_bytes()).strip()
            if not points_to or (entry / points_to).resolve() == path / ".git":
                shutil.rmtree(entry, ignore_errors=True)


def rescue_ref(owner: str, commit: str) -> str:
    """Return the name of the ref that keeps a commit which would otherwise be lost."""
    return f"{REFS}/rescue/{owner}-{commit[:10]}"


def _fetched(route: Route) -> str:
    """Return our own ref for the remote's target, which the user's fetches do not move."""
    return f"{REFS}/fetched/{route.remote}/{route.target}"


def _tracking(route: Route) -> str:
    """Return the user's remote-tracking ref for the target."""
    return f"refs/remotes/{route.remote}/{route.target}"
