"""One worktree: filling it, seeing what changed in it, and getting that safely into commits."""

import os
import re
import shutil
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from zlib import crc32

from agent_queue.core.errors import QueueError
from agent_queue.git import discovery, local_tools, objects, private_repository, submodule_links
from agent_queue.git.command import Git
from agent_queue.git.marker import Marker, read_marker
from agent_queue.system import files
from agent_queue.system.locks import locked

LEFT_STASH = "agent-queue-stash.json"  # the newest that the last command left behind
LOST_LINKS = (
    "agent-queue-links.json"  # the submodules that it staged at a commit which is not checked out
)
UNFINISHED_OPERATIONS = (
    "rebase-merge",
    "rebase-apply",
    "MERGE_HEAD",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "sequencer",
)
_FIELDS_BEFORE_PATH = {
    "1": 8,
    "u": 10,
    "?": 1,
}  # by the kind of entry in `git status --porcelain=v2`


class Worktree:
    def __init__(self, path: Path) -> None:
        self.path = path
        _, self.git_dir, self.common_dir = discovery.require_checkout(path)
        submodule_links.restore(path, self.git_dir)
        self.git = Git(path)
        self.git_without_hooks = Git(path, config=[f"core.hooksPath={os.devnull}"])

    @property
    def git_with_hooks(self) -> Git:
        return local_tools.git_for_hooks(self.path)

    def has_hook(self, name: str) -> bool:
        return local_tools.has_hook(self.path, name)

    def saving(self) -> AbstractContextManager[None]:
        """The lock under which its marker and its work are looked at together."""
        return locked(self.git_dir / "agent-queue-saving")

    def unfinished_operation(self) -> str | None:
        found = [name for name in UNFINISHED_OPERATIONS if (self.git_dir / name).exists()]
        if discovery.uses_reftable(self.common_dir):  # there, these two are refs and not files
            found += [
                name for name in ("CHERRY_PICK_HEAD", "REVERT_HEAD") if self.git.commit_of(name)
            ]
        return next(iter(found), None)

    def reset(self, commit: str, branch: str | None = None) -> None:
        """Make it exactly this commit, but for ignored files. Only for our worktrees, once their work is saved."""
        self._despite_permissions(lambda: self._reset(commit, branch))

    def _despite_permissions(self, action: Callable[[], object]) -> None:
        """Tests and Go's module cache leave read-only folders, which git cannot empty."""
        try:
            action()
        except QueueError as error:
            if error.code != "git_failed":
                raise
            files.open_up_folders(self.path)
            action()

    def _reset(self, commit: str, branch: str | None) -> None:
        submodule_links.forget(self.git_dir)
        private_repository.end(self.path)
        for name in (LEFT_STASH, LOST_LINKS):
            (self.git_dir / name).unlink(missing_ok=True)
        for name in UNFINISHED_OPERATIONS:
            shutil.rmtree(self.git_dir / name, ignore_errors=True)
        for leftover in self.git_dir.glob("*.lock"):
            leftover.unlink(missing_ok=True)
        has_same_attributes = self.git.attempt(
            "diff-tree", "--quiet", "-r", "HEAD", commit, "--", "*.gitattributes"
        ).ok
        # A post-checkout hook may install, and nothing shields the user's environment yet.
        git = self.git_without_hooks
        git(
            "checkout",
            "--quiet",
            "--force",
            *(("-B", branch) if branch else ("--detach",)),
            commit,
            "--",
        )
        if (
            not has_same_attributes
        ):  # they apply to files that git has no other reason to write again
            git("read-tree", "--empty")
            git("reset", "--quiet", "--hard")
        self.git("clean", "--quiet", "-ffd")

    def detach(self) -> None:
        """Free its branch, and change no file."""
        self.git("update-ref", "--no-deref", "HEAD", "HEAD")

    def run_post_checkout(self) -> None:
        """As `git worktree add` would have. It cannot refuse anything."""
        if self.has_hook("post-checkout"):
            head = self.git("rev-parse", "HEAD")
            self.git_with_hooks.attempt(
                "hook", "run", "post-checkout", "--", "0" * len(head), head, "1"
            )

    def stage_tree(self, tree: str) -> None:
        """Make the files that differ between HEAD and this tree as it has them, and leave the others alone."""
        changed = self.git.paths("diff-tree", "-r", "--name-only", "--no-renames", "HEAD", tree)
        if changed:
            self.git_without_hooks.on_paths(
                changed, "restore", f"--source={tree}", "--staged", "--worktree"
            )

    def count_moves(self) -> int:
        return int(self.git.attempt("rev-list", "--walk-reflogs", "--count", "HEAD", "--").out or 0)

    def commits_made(self, moves_before: int = 0) -> set[str]:
        """Those that were made here since then, as opposed to pulled or checked out."""
        latest = f"-{max(0, self.count_moves() - moves_before)}"
        moves = self.git.attempt(
            "log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", latest
        ).out
        return set(
            re.findall(
                r"(?m)^(\w+) (?:commit|cherry-pick|revert|am|[^:\n]*\((?:pick|continue|squash|fixup)\))",
                moves,
            )
        )

    def remove_ignored(self, kept: Sequence[str]) -> None:
        """But for what these gitignore lines match."""
        exclusions = [f"--exclude={line}" for line in kept]
        self._despite_permissions(lambda: self.git("clean", "--quiet", "-ffdx", *exclusions))
        if (self.path / ".gitmodules").exists():
            self.git("submodule", "--quiet", "foreach", "--recursive", "git clean --quiet -ffdx")

    def untracked(self) -> list[str]:
        return self.git.paths("ls-files", "--others", "--exclude-standard")

    def ignored(self) -> list[str]:
        return self.git.paths(
            "ls-files", "--others", "--ignored", "--exclude-standard", "--directory"
        )

    def exposed(self) -> list[str]:
        """But for our copies, which are known to be nobody's work."""
        copied = self._provisioned_files()[0]
        return [name for name in self._exposed(self._changed()) if name not in copied]

    def _exposed(self, changed: Sequence[str]) -> list[str]:
        """Files from before the work began, such as a `.env` from set-up, that a new .gitignore no longer hides."""
        marker = read_marker(self.path) or Marker("")
        names, folders = (
            set(marker.ignored),
            tuple(name for name in marker.ignored if name.endswith("/")),
        )
        were_ignored = (name for name in changed if name in names or name.startswith(folders))
        paths = ((name, self.path / name) for name in were_ignored)
        # A file that is moved keeps its mtime, but not its ctime.
        return [
            name
            for name, path in paths
            if os.path.lexists(path) and path.lstat().st_ctime_ns <= marker.ready_at
        ]

    def _status(self, env: dict[str, str] | None = None) -> tuple[list[str], list[str]]:
        """The changed files, and those that git only reads as changed, being older than their attributes."""
        listed = self.git(
            "status", "-z", "--porcelain=v2", "--no-renames", "--untracked-files=all", env=env
        )
        names, committed_as = [], {}
        for entry in listed.split("\0"):
            if entry[:1] not in _FIELDS_BEFORE_PATH:
                continue
            fields = entry.split(" ", _FIELDS_BEFORE_PATH[entry[0]])
            name = fields[-1]
            names.append(name)
            is_edit = entry[0] == "1" and fields[3] == fields[5] and fields[3].startswith("100")
            if is_edit and name.isprintable() and not name.startswith('"'):
                committed_as[name] = fields[6]
        stdin = os.fsencode("\n".join(committed_as))
        on_disk = (
            self.git.attempt("hash-object", "--no-filters", "--stdin-paths", stdin=stdin).out
            if stdin
            else ""
        )
        same = {
            name
            for name, blob in zip(committed_as, on_disk.split(), strict=False)
            if committed_as[name] == blob
        }
        return [name for name in names if name not in same], list(same)

    def _changed(self) -> list[str]:
        return self._status()[0]

    def edited(self) -> list[str]:
        """The tracked files among the changed ones."""
        untracked = set(self.untracked())
        return [name for name in self._changed() if name not in untracked]

    def uncommitted(self) -> list[str]:
        copied, set_up = self._provisioned_files()
        changed = self._changed()
        no_work = {*copied, *set_up, *self._exposed(changed)}
        return [name for name in changed if name not in no_work]

    def fingerprints(self) -> dict[str, tuple[int, int]]:
        return {
            name: (_modified(self.path / name), _checksum(self.path / name))
            for name in self._changed()
        }

    def last_edit(self, changed: list[str]) -> float:
        times = [0.0]
        for path in (
            *(self.git_dir / name for name in ("logs/HEAD", "HEAD", "reftable/tables.list")),
            *(self.path / name for name in changed),
        ):
            with suppress(OSError):
                times.append((path if os.path.lexists(path) else path.parent).lstat().st_mtime)
        return max(times)

    def _provisioned_files(self) -> tuple[list[str], list[str]]:
        """The files that we copied, and those that are still as set-up left them."""
        marker = read_marker(self.path) or Marker("")
        return marker.copied, [
            name
            for name, (modified, checksum) in marker.set_up.items()
            if _modified(self.path / name) == modified or _checksum(self.path / name) == checksum
        ]

    def stage_all(self, env: dict[str, str] | None = None, flags: Sequence[str] = ()) -> None:
        changed, unchanged = self._status(env)
        inner_repositories = [f":(exclude,literal){name}" for name in changed if name.endswith("/")]
        added = self.git.attempt(*flags, "add", "--all", "--", ".", *inner_repositories, env=env)
        if not added.ok:
            raise added.failure("add_refused", "git will not add the work")
        copied, set_up = self._provisioned_files()
        if no_work := [*set_up, *unchanged, *self._exposed(changed)]:
            self.git.on_paths(no_work, "reset", "--quiet", env=env)
        if copied:
            self.git(
                "update-index",
                "--force-remove",
                "-z",
                "--stdin",
                stdin=os.fsencode("\0".join(copied)),
                env=env,
            )

    def content(self) -> str:
        """Return the tree that all of the work here comes to. Nothing in the worktree changes."""
        with (
            TemporaryDirectory() as folder
        ):  # not in the repository, where a kill would leave it for good
            env = {"GIT_INDEX_FILE": shutil.copy2(self.git_dir / "index", f"{folder}/index")}
            self.stage_all(env, ("-c", "core.safecrlf=false"))
            return self.git("write-tree", env=env)

    def write_files(self, tree: str, paths: Collection[str]) -> None:
        """Make these files as that tree has them, which may be not at all. The index stays as it is."""
        if not paths:
            return
        present = objects.entries(self.git, tree).keys() & paths
        if present:
            self.git_without_hooks.on_paths(present, "restore", f"--source={tree}", "--worktree")
        for path in (self.path / name for name in paths if name not in present):
            if path.parent.resolve().is_relative_to(self.path.resolve()) and not path.is_dir():
                path.unlink(missing_ok=True)

    def snapshot(self, message: str) -> tuple[str, str]:
        """A commit of everything here, and its tree. Nothing in the worktree changes, and no hook can refuse."""
        head, head_tree = self.git("rev-parse", "HEAD", "HEAD^{tree}").split()
        if not (self.git_dir / "index").exists():  # it was never filled
            return head, head_tree
        tree = self.content()
        if tree == head_tree:
            return head, tree
        if objects.wants_signing(self.git):
            with suppress(QueueError):  # saving the work matters more
                return objects.write_commit(self.git, tree, [head], message, signed=True), tree
        return objects.write_commit(self.git, tree, [head], message), tree

    def inner_repositories(self, base: str | None = None) -> list[str]:
        """Folders with a `.git` of their own that are no submodule, whether or not they have been added."""
        found = [name for name in self.untracked() if name.endswith("/")]
        set_up = self._provisioned_files()[1] if found else []
        marker = read_marker(self.path)
        added = objects.stray_links(self.git, base or (marker and marker.base) or "HEAD")
        return [*(name.rstrip("/") for name in found if name not in set_up), *added]

    def nested_work(self, base: str | None = None) -> list[str]:
        """Submodules and inner repositories with work that no commit of this repository can hold."""
        found = self.inner_repositories(base)
        if not found and (self.path / ".gitmodules").exists():
            probe = 'test -z "$(git status --porcelain)$(git rev-list -1 HEAD --not --remotes --tags)" || echo "$name"'
            found = self.git("submodule", "--quiet", "foreach", "--recursive", probe).splitlines()
        return found

    def absorb_scaffolds(self, base: str | None = None) -> None:
        """A scaffolder's `git init` does not make its files another project. A clone has a remote, and stays one."""
        while names := [
            name for name in self.inner_repositories(base) if _is_scaffold(self.path / name)
        ]:
            for name in names:
                shutil.move(self.path / name / ".git", self.place_for_history(Path(name).name))
                self.git("update-index", "--force-remove", "--", name)

    def place_for_history(self, name: str) -> Path:
        """Return a new path at which a git folder is kept when only its files go on."""
        folder = self.common_dir / "agent-queue" / "inner-repositories"
        folder.mkdir(parents=True, exist_ok=True)
        return folder / f"{name}-{time.time_ns()}.git"


def _is_scaffold(folder: Path) -> bool:
    return (folder / ".git").is_dir() and not Git(folder).attempt("remote").out


def _modified(path: Path) -> int:
    return path.lstat().st_mtime_ns if os.path.lexists(path) else 0


def _checksum(path: Path) -> int:
    checksum = 0
    if path.is_file():
        with open(path, "rb") as file:
            while chunk := file.read(2**20):
                checksum = crc32(chunk, checksum)
    return checksum
