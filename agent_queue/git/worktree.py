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
from agent_queue.git.command import Git, nul_separated
from agent_queue.git.marker import Marker, read_marker
from agent_queue.system import files
from agent_queue.system.locks import locked

# The record of the newest stash that the last command left behind.
LEFT_STASH = "agent-queue-stash.json"
# The record of the submodules that it staged at a commit which is not checked out.
LOST_LINKS = "agent-queue-links.json"
UNFINISHED_OPERATIONS = (
    "rebase-merge",
    "rebase-apply",
    "MERGE_HEAD",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "sequencer",
)
# This goes by the kind of entry in `git status --porcelain=v2`: changed, unmerged or untracked.
_FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1}
# This matches a reflog line, "COMMIT SUBJECT", of a command that makes a commit.
_COMMIT_MADE = re.compile(
    r"(?m)^(\w+) (?:commit|cherry-pick|revert|am|[^:\n]*\((?:pick|continue|squash|fixup)\))"
)
# This prints the name of a submodule that has uncommitted or unpushed work.
_NAME_IF_UNSAVED = (
    'test -z "$(git status --porcelain)$(git rev-list -1 HEAD --not --remotes --tags)"'
    ' || echo "$name"'
)
_CHUNK_BYTES = 2**20


class Worktree:
    """A folder with checked-out files, which is one of ours or the user's own checkout."""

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
        """Return the lock under which its marker and its work are looked at together."""
        return locked(self.git_dir / "agent-queue-saving")

    def unfinished_operation(self) -> str | None:
        """Return git's name for a rebase, merge, cherry-pick or revert that has stopped here."""
        found = [name for name in UNFINISHED_OPERATIONS if (self.git_dir / name).exists()]
        if discovery.uses_reftable(self.common_dir):  # there, these two are refs and not files
            found += [
                name for name in ("CHERRY_PICK_HEAD", "REVERT_HEAD") if self.git.commit_of(name)
            ]
        return found[0] if found else None

    def reset(self, commit: str, branch: str | None = None) -> None:
        """Make the worktree exactly this commit, apart from its ignored files.

        This is only for our own worktrees, once their work is saved.
        """
        self._despite_permissions(lambda: self._reset(commit, branch))

    def _despite_permissions(self, action: Callable[[], object]) -> None:
        """Run a git action, and if it fails, make the folders writable and run it again.

        Tests and Go's module cache leave read-only folders, which git cannot empty.
        """
        try:
            action()
        except QueueError as error:
            if error.code != "git_failed":
                raise
            files.open_up_folders(self.path)
            action()

    def _reset(self, commit: str, branch: str | None) -> None:
        """Drop all that earlier commands left here, and check the commit out by force."""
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
        where = ["-B", branch] if branch else ["--detach"]
        git("checkout", "--quiet", "--force", *where, commit, "--")
        # New attributes also apply to files that git has no other reason to write again.
        if not has_same_attributes:
            git("read-tree", "--empty")
            git("reset", "--quiet", "--hard")
        self.git("clean", "--quiet", "-ffd")

    def detach(self) -> None:
        """Free its branch, and change no file."""
        self.git("update-ref", "--no-deref", "HEAD", "HEAD")

    def run_post_checkout(self) -> None:
        """Run the post-checkout hook, as `git worktree add` would. It cannot refuse anything."""
        if self.has_hook("post-checkout"):
            head = self.git("rev-parse", "HEAD")
            self.git_with_hooks.attempt(
                "hook", "run", "post-checkout", "--", "0" * len(head), head, "1"
            )

    def stage_tree(self, tree: str) -> None:
        """Write and stage the files in which this tree differs from HEAD, and no others."""
        changed = self.git.paths("diff-tree", "-r", "--name-only", "--no-renames", "HEAD", tree)
        if changed:
            self.git_without_hooks.on_paths(
                changed, "restore", f"--source={tree}", "--staged", "--worktree"
            )

    def count_moves(self) -> int:
        """Return how many entries the reflog of HEAD has."""
        return int(self.git.attempt("rev-list", "--walk-reflogs", "--count", "HEAD", "--").out or 0)

    def commits_made(self, moves_before: int = 0) -> set[str]:
        """Return the commits that were made here, as opposed to pulled or checked out.

        The first `moves_before` entries of the reflog are left out.
        """
        latest = f"-{max(0, self.count_moves() - moves_before)}"
        flags = ("--walk-reflogs", "--no-show-signature", "--format=%H %gs")
        moves = self.git.attempt("log", *flags, latest).out
        return set(_COMMIT_MADE.findall(moves))

    def remove_ignored(self, kept: Sequence[str]) -> None:
        """Remove untracked and ignored files, except those that these gitignore lines match."""
        exclusions = [f"--exclude={line}" for line in kept]
        self._despite_permissions(lambda: self.git("clean", "--quiet", "-ffdx", *exclusions))
        if (self.path / ".gitmodules").exists():
            self.git("submodule", "--quiet", "foreach", "--recursive", "git clean --quiet -ffdx")

    def untracked(self) -> list[str]:
        return self.git.paths("ls-files", "--others", "--exclude-standard")

    def ignored(self) -> list[str]:
        """Return what git ignores here. A wholly ignored folder is one name, with a slash."""
        return self.git.paths(
            "ls-files", "--others", "--ignored", "--exclude-standard", "--directory"
        )

    def exposed(self) -> list[str]:
        """Return the files that were ignored when the work began, and no longer are.

        Our copies from the checkout are left out, since they are known to be nobody's work.
        """
        copied, _ = self._provisioned_files()
        return [name for name in self._exposed(self._changed()) if name not in copied]

    def _exposed(self, changed: Sequence[str]) -> list[str]:
        """Return those of the files that predate the work, and that .gitignore no longer hides.

        A `.env` that set-up wrote is an example.
        """
        marker = read_marker(self.path) or Marker("")
        ignored = set(marker.ignored)
        ignored_folders = tuple(name for name in marker.ignored if name.endswith("/"))

        exposed = []
        for name in changed:
            if name not in ignored and not name.startswith(ignored_folders):
                continue
            path = self.path / name
            # A file that is moved keeps its mtime, but not its ctime.
            if os.path.lexists(path) and path.lstat().st_ctime_ns <= marker.ready_at:
                exposed.append(name)
        return exposed

    def _status(self, env: dict[str, str] | None = None) -> tuple[list[str], list[str]]:
        """Return the changed files, and those that git only reads as changed.

        The second kind have the bytes that were committed. Git reports them only because of a later
        rule in `.gitattributes`, such as one for line endings.
        """
        flags = ("-z", "--porcelain=v2", "--no-renames", "--untracked-files=all")
        names = []
        committed_as = {}
        for entry in self.git("status", *flags, env=env).split("\0"):
            kind = entry[:1]
            if kind not in _FIELDS_BEFORE_PATH:
                continue
            *fields, name = entry.split(" ", _FIELDS_BEFORE_PATH[kind])
            names.append(name)
            if kind != "1":
                continue

            head_mode, _, worktree_mode, head_blob = fields[3:7]
            is_edit = head_mode == worktree_mode and head_mode.startswith("100")
            if is_edit and name.isprintable() and not name.startswith('"'):
                committed_as[name] = head_blob

        same = self._holding(committed_as)
        return [name for name in names if name not in same], list(same)

    def _holding(self, blobs: dict[str, str]) -> set[str]:
        """Return those of the files whose bytes on disk are exactly the blob given for them."""
        if not blobs:
            return set()
        stdin = os.fsencode("\n".join(blobs))
        hashed = self.git.attempt("hash-object", "--no-filters", "--stdin-paths", stdin=stdin)
        on_disk = zip(blobs, hashed.out.split(), strict=False)
        return {name for name, blob in on_disk if blobs[name] == blob}

    def _changed(self) -> list[str]:
        """Return the files that truly differ from HEAD, including the untracked ones."""
        changed, _ = self._status()
        return changed

    def edited(self) -> list[str]:
        """Return the tracked files that have changed."""
        untracked = set(self.untracked())
        return [name for name in self._changed() if name not in untracked]

    def uncommitted(self) -> list[str]:
        """Return the changed files that are work, and were not left by provisioning."""
        copied, set_up = self._provisioned_files()
        changed = self._changed()
        no_work = {*copied, *set_up, *self._exposed(changed)}
        return [name for name in changed if name not in no_work]

    def fingerprints(self) -> dict[str, tuple[int, int]]:
        """Return the mtime and checksum of each changed file, by which a later edit shows."""
        return {
            name: (_modified(self.path / name), _checksum(self.path / name))
            for name in self._changed()
        }

    def last_edit(self, changed: list[str]) -> float:
        """Return when HEAD last moved or one of these files was last changed."""
        paths = [self.git_dir / name for name in ("logs/HEAD", "HEAD", "reftable/tables.list")]
        paths += [self.path / name for name in changed]

        latest = 0.0
        for path in paths:
            # Deleting a file changes its folder.
            witness = path if os.path.lexists(path) else path.parent
            with suppress(OSError):
                latest = max(latest, witness.lstat().st_mtime)
        return latest

    def _provisioned_files(self) -> tuple[list[str], list[str]]:
        """Return the files that we copied, and those that are still as set-up left them."""
        marker = read_marker(self.path) or Marker("")
        untouched = []
        for name, (modified, checksum) in marker.set_up.items():
            path = self.path / name
            if _modified(path) == modified or _checksum(path) == checksum:
                untouched.append(name)
        return marker.copied, untouched

    def stage_all(self, env: dict[str, str] | None = None, flags: Sequence[str] = ()) -> None:
        """Stage all of the work, but no inner repository and nothing that provisioning left."""
        changed, unchanged = self._status(env)
        inner_repositories = [f":(exclude,literal){name}" for name in changed if name.endswith("/")]
        added = self.git.attempt(*flags, "add", "--all", "--", ".", *inner_repositories, env=env)
        if not added.ok:
            raise added.failure("add_refused", "git will not add the work")

        copied, set_up = self._provisioned_files()
        no_work = [*set_up, *unchanged, *self._exposed(changed)]
        if no_work:
            self.git.on_paths(no_work, "reset", "--quiet", env=env)
        if copied:
            stdin = nul_separated(copied)
            self.git("update-index", "--force-remove", "-z", "--stdin", stdin=stdin, env=env)

    def content(self) -> str:
        """Return the tree that all of the work here comes to. Nothing in the worktree changes."""
        # The spare index is not in the repository, where a kill would leave it for good.
        with TemporaryDirectory() as folder:
            env = {"GIT_INDEX_FILE": shutil.copy2(self.git_dir / "index", f"{folder}/index")}
            self.stage_all(env, ("-c", "core.safecrlf=false"))
            return self.git("write-tree", env=env)

    def write_files(self, tree: str, paths: Collection[str]) -> None:
        """Make these files as that tree has them, or delete them. The index stays as it is."""
        if not paths:
            return
        present = objects.entries(self.git, tree).keys() & paths
        if present:
            self.git_without_hooks.on_paths(present, "restore", f"--source={tree}", "--worktree")

        absent = [self.path / name for name in paths if name not in present]
        for path in absent:
            if path.parent.resolve().is_relative_to(self.path.resolve()) and not path.is_dir():
                path.unlink(missing_ok=True)

    def snapshot(self, message: str) -> tuple[str, str]:
        """Return a commit of all the work here, and its tree.

        Nothing in the worktree changes, and no hook can refuse.
        """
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
        """Return the folders with a `.git` of their own that are no submodule, added or not."""
        untracked = [name for name in self.untracked() if name.endswith("/")]
        if untracked:
            _, set_up = self._provisioned_files()
            untracked = [name.rstrip("/") for name in untracked if name not in set_up]

        marker = read_marker(self.path) or Marker("")
        added = objects.stray_links(self.git, base or marker.base or "HEAD")
        return untracked + added

    def nested_work(self, base: str | None = None) -> list[str]:
        """Return the inner repositories, or else submodules, with work no commit here can hold."""
        if inner := self.inner_repositories(base):
            return inner
        if not (self.path / ".gitmodules").exists():
            return []
        unsaved = self.git("submodule", "--quiet", "foreach", "--recursive", _NAME_IF_UNSAVED)
        return unsaved.splitlines()

    def absorb_scaffolds(self, base: str | None = None) -> None:
        """Turn inner repositories that have no remote into plain folders, and keep their history.

        A scaffolder's `git init` does not make its files another project. A clone stays one.
        """
        while True:
            inner = self.inner_repositories(base)
            scaffolds = [name for name in inner if _is_scaffold(self.path / name)]
            if not scaffolds:
                return
            for name in scaffolds:
                shutil.move(self.path / name / ".git", self.place_for_history(Path(name).name))
                self.git("update-index", "--force-remove", "--", name)

    def place_for_history(self, name: str) -> Path:
        """Return a new path at which a git folder is kept when only its files go on."""
        folder = self.common_dir / "agent-queue" / "inner-repositories"
        folder.mkdir(parents=True, exist_ok=True)
        return folder / f"{name}-{time.time_ns()}.git"


def _is_scaffold(folder: Path) -> bool:
    """Return whether the folder is a repository without a remote, as `git init` leaves it."""
    return (folder / ".git").is_dir() and not Git(folder).attempt("remote").out


def _modified(path: Path) -> int:
    """Return the file's mtime in nanoseconds, or 0 if it is missing."""
    if not os.path.lexists(path):
        return 0
    return path.lstat().st_mtime_ns


def _checksum(path: Path) -> int:
    """Return the CRC-32 of the file's content, or 0 if it is no regular file."""
    checksum = 0
    if path.is_file():
        with open(path, "rb") as file:
            while chunk := file.read(_CHUNK_BYTES):
                checksum = crc32(chunk, checksum)
    return checksum
