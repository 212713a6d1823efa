"""When two tasks share a file."""

from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

from agent_queue.core.conflicts.declarations import is_manifest
from agent_queue.core.conflicts.lock_files import is_lock_file
from agent_queue.core.model.task import Task
from agent_queue.core.scheduling.prefix_index import PrefixIndex
from agent_queue.core.tasks.paths import normal_path
from agent_queue.core.text import folded

CLASH_TURN = "the turn of tasks that clash"


def files_of(task: Task) -> tuple[str, ...]:
    """Return the files that the task declares, mentions, has changed or last conflicted in."""
    known = task.files + task.named_files + task.work.files
    if task.failure is None:
        return known
    if task.failure.kind == "clash":
        # Tasks with a semantic conflict, as over the next migration's number, would meet it again
        # if they were fixed side by side. So they share a made-up file, and take turns.
        return (*known, CLASH_TURN)
    return known + task.failure.files


def _is_glob(path: str) -> bool:
    return "*" in path or "?" in path


def _fixed_ends(glob: str) -> tuple[str, str]:
    """Return the text before the glob's first wildcard, and the text after its last."""
    parts = glob.replace("?", "*").split("*")
    return parts[0], parts[-1]


def _index_keys(glob: str) -> tuple[str, str]:
    """Return how every path that the glob covers begins, and how it ends."""
    return _fixed_ends(glob.replace("**/", "*"))


def _folders(path: str) -> Iterator[str]:
    """Yield the folders above a path, nearest first."""
    while path := path.rpartition("/")[0]:
        yield path


def overlaps(one: str, other: str) -> bool:
    """Return whether two files, folders or globs can mean the same file. In doubt, they can.

    Names that differ only in case or Unicode form are one file on a Mac.
    """
    one, other = folded(one), folded(other)
    if _is_glob(one) and _is_glob(other):
        head, end = _fixed_ends(one)
        other_head, other_end = _fixed_ends(other)
        if not (head.startswith(other_head) or other_head.startswith(head)):
            return False
        return end.endswith(other_end) or other_end.endswith(end)

    pattern, path = one, other
    if _is_glob(other):
        pattern, path = other, one
    if _is_glob(pattern) and _may_be_folder(path) and _may_reach_into(pattern, path):
        return True
    return covers(pattern, path) or pattern.startswith(path + "/")


def _may_be_folder(path: str) -> bool:
    """Return whether the path may name a folder, which is so if its last part has no dot."""
    return "." not in path.rpartition("/")[2]


def _may_reach_into(pattern: str, folder: str) -> bool:
    """Return whether the pattern has a `**` that may lead into the folder."""
    head, deep, _ = pattern.partition("**")
    return bool(deep) and folder.startswith(head)


def covers(pattern: str, path: str) -> bool:
    """Return whether the pattern matches the path, or a folder above it."""
    # Brackets are literal: web frameworks put them in folder names.
    glob = pattern.replace("[", "[[]").replace("**/", "*")
    return any(fnmatchcase(each, glob) for each in (path, *_folders(path)))


class PlainPaths:
    """Paths without wildcards, arranged for asking which of them a glob may mean."""

    def __init__(self) -> None:
        self._by_start: PrefixIndex[str] = PrefixIndex()
        # Each path is found by its own name and by those of its folders, reversed.
        self._by_end: PrefixIndex[str] = PrefixIndex()
        self._folders: PrefixIndex[str] = PrefixIndex()

    def add(self, path: str) -> None:
        """Index a path by how it begins, by how it and its folders end, and as a folder."""
        self._by_start.setdefault(path, path)
        for name in (path, *_folders(path)):
            self._by_end.setdefault(name[::-1], path)
        if _may_be_folder(path):
            self._folders.setdefault(path, path)

    def near(self, glob: str) -> Iterator[str]:
        """Yield the paths worth comparing with the glob. If any overlaps it, one of these does."""
        before, is_deep, _ = glob.partition("**")
        if is_deep:
            yield from self._folders.beginning(before)

        head, end = _index_keys(glob)
        same_start = self._by_start.beginning(head)
        same_end = self._by_end.beginning(end[::-1])
        # Either holds a match if there is one, so the shorter is enough.
        for pair in zip(same_start, same_end, strict=False):
            yield from pair


class FileIndex:
    """Paths and the task that has each, arranged so that they are found without a scan."""

    def __init__(self, shared_files: Sequence[str]) -> None:
        self._shared = [normal_path(path) for path in shared_files]
        self._paths: dict[str, int] = {}
        self._folders: dict[str, int] = {}
        # All globs, by their fixed start and then by their reversed fixed end.
        self._globs: PrefixIndex[PrefixIndex[dict[str, int]]] = PrefixIndex()
        # Globs with a `**`, by what stands before it.
        self._deep_globs: PrefixIndex[tuple[str, int]] = PrefixIndex()
        self._plain: PlainPaths | None = None  # made only once a glob is asked about

    def _exclusive(self, paths: Iterable[str]) -> Iterable[str]:
        """Return the paths except for those that any number of tasks may change.

        Those are the shared files, and the manifests and lock files, which are merged by key.
        """
        paths = [path for path in paths if not (is_manifest(path) or is_lock_file(path))]
        if not self._shared:
            return paths
        return [path for path in paths if not any(covers(shared, path) for shared in self._shared)]

    def add(self, task_id: int, paths: Iterable[str]) -> None:
        """Record that the task has these paths, unless an earlier task has them."""
        for path in map(folded, self._exclusive(paths)):
            if _is_glob(path):
                self._add_glob(task_id, path)
            elif path not in self._paths:
                self._paths[path] = task_id
                if self._plain:
                    self._plain.add(path)
                folder = path.rpartition("/")[0]
                while folder and folder not in self._folders:
                    self._folders[folder] = task_id
                    folder = folder.rpartition("/")[0]

    def _add_glob(self, task_id: int, glob: str) -> None:
        """Index a task's glob by its fixed ends, and by what stands before its `**`."""
        head, end = _index_keys(glob)
        by_end = self._globs.setdefault(head, PrefixIndex())
        holders = by_end.setdefault(end[::-1], {})
        holders.setdefault(glob, task_id)
        if "**" in glob:
            self._deep_globs.setdefault(glob.partition("**")[0], (glob, task_id))

    def clash(self, paths: Iterable[str]) -> tuple[str, int] | None:
        """Return the first of these paths that overlaps one in the index, and who has that one."""
        for path in self._exclusive(paths):
            if holder := self._holder(folded(path)):
                return path, holder
        return None

    def _holder(self, path: str) -> int | None:
        """Return a task that has this path, a path in or above it, or a glob that overlaps it."""
        if holder := self._paths.get(path) or self._folders.get(path):
            return holder
        folder = path
        while folder := folder.rpartition("/")[0]:
            if folder in self._paths:
                return self._paths[folder]

        if self._globs.values or _is_glob(path):
            for other, holder in self._near(path):
                if overlaps(path, other):
                    return holder
        return None

    def _near(self, path: str) -> Iterator[tuple[str, int]]:
        """Yield the entries that the path may overlap, and few more, each with its task."""
        if _is_glob(path):
            yield from self._near_glob(path)
        else:
            yield from self._near_plain(path)
        for by_end in self._globs.beginning(f"{path}/"):  # a folder may have a dot in its name
            first_group = next(iter(by_end.values.values()))
            yield from first_group.items()

    def _near_glob(self, glob: str) -> Iterator[tuple[str, int]]:
        """Yield the globs and the plain paths whose ends fit this glob, each with its task."""
        head, end = _index_keys(glob)
        for by_end in self._globs.related(head):
            for group in by_end.related(end[::-1]):
                yield from group.items()
        for path in self._plain_paths().near(glob):
            yield path, self._paths[path]

    def _near_plain(self, path: str) -> Iterator[tuple[str, int]]:
        """Yield the globs whose ends fit this path or one of its folders, each with its task."""
        if _may_be_folder(path):
            yield from self._deep_globs.leading_to(path)
        for by_end in self._globs.leading_to(path):
            for name in (path, *_folders(path)):
                for group in by_end.leading_to(name[::-1]):
                    yield from group.items()

    def _plain_paths(self) -> PlainPaths:
        """Return the index of plain paths, which is built when a glob is first asked about."""
        if self._plain is None:
            self._plain = PlainPaths()
            for path in sorted(self._paths):
                self._plain.add(path)
        return self._plain
