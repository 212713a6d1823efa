"""When two tasks share a file."""

from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

from agent_queue.core.model.task import Task
from agent_queue.core.scheduling.prefix_index import PrefixIndex
from agent_queue.core.tasks.paths import normal_path

CLASH_TURN = "the turn of tasks that clash"


def files_of(task: Task) -> tuple[str, ...]:
    known = task.files + task.named_files + task.work.files
    if task.failure is None:
        return known
    # Tasks that clash, as over the next migration's number, would clash again if they were mended side by side.
    return known + ((CLASH_TURN,) if task.failure.kind == "clash" else task.failure.files)


def _is_glob(path: str) -> bool:
    return "*" in path or "?" in path


def _fixed_ends(glob: str) -> tuple[str, str]:
    parts = glob.replace("?", "*").split("*")
    return parts[0], parts[-1]


def _index_keys(glob: str) -> tuple[str, str]:
    """How everything that it covers begins and ends."""
    return _fixed_ends(glob.replace("**/", "*"))


def _folders(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def overlaps(one: str, other: str) -> bool:
    """Whether two files, folders or globs can mean the same file. In doubt, they can."""
    if _is_glob(one) and _is_glob(other):
        (head, end), (other_head, other_end) = _fixed_ends(one), _fixed_ends(other)
        return (head.startswith(other_head) or other_head.startswith(head)) and (
            end.endswith(other_end) or other_end.endswith(end)
        )
    pattern, path = (other, one) if _is_glob(other) else (one, other)
    if _is_glob(pattern) and _may_be_folder(path) and _may_reach_into(pattern, path):
        return True
    return covers(pattern, path) or pattern.startswith(path + "/")


def _may_be_folder(path: str) -> bool:
    return "." not in path.rpartition("/")[2]


def _may_reach_into(pattern: str, folder: str) -> bool:
    head, deep, _ = pattern.partition("**")
    return bool(deep) and folder.startswith(head)


def covers(pattern: str, path: str) -> bool:
    # Brackets are literal: web frameworks put them in folder names.
    glob = pattern.replace("[", "[[]").replace("**/", "*")
    return any(fnmatchcase(each, glob) for each in (path, *_folders(path)))


class PlainPaths:
    """Paths without wildcards, arranged for asking which of them a glob may mean."""

    def __init__(self) -> None:
        self._by_start: PrefixIndex[str] = PrefixIndex()
        self._by_end: PrefixIndex[str] = (
            PrefixIndex()
        )  # by its name and those of its folders, reversed
        self._folders: PrefixIndex[str] = PrefixIndex()

    def add(self, path: str) -> None:
        self._by_start.setdefault(path, path)
        for name in (path, *_folders(path)):
            self._by_end.setdefault(name[::-1], path)
        if _may_be_folder(path):
            self._folders.setdefault(path, path)

    def near(self, glob: str) -> Iterator[str]:
        before, is_deep, _ = glob.partition("**")
        yield from self._folders.beginning(before) if is_deep else ()
        head, end = _index_keys(glob)
        # Either holds a match if there is one, so the shorter is enough.
        for pair in zip(
            self._by_start.beginning(head), self._by_end.beginning(end[::-1]), strict=False
        ):
            yield from pair


class FileIndex:
    """Paths and the task that has each, arranged so that they are found without a scan."""

    def __init__(self, shared_files: Sequence[str]) -> None:
        self._shared = [normal_path(path) for path in shared_files]
        self._paths: dict[str, int] = {}
        self._folders: dict[str, int] = {}
        self._globs: PrefixIndex[PrefixIndex[dict[str, int]]] = (
            PrefixIndex()
        )  # by fixed start, then by end, reversed
        self._deep_globs: PrefixIndex[tuple[str, int]] = (
            PrefixIndex()
        )  # by what stands before their `**`
        self._plain: PlainPaths | None = None  # made only once a glob is asked about

    def _exclusive(self, paths: Iterable[str]) -> Iterable[str]:
        if not self._shared:
            return paths
        return [path for path in paths if not any(covers(shared, path) for shared in self._shared)]

    def add(self, task_id: int, paths: Iterable[str]) -> None:
        for path in self._exclusive(paths):
            if _is_glob(path):
                head, end = _index_keys(path)
                self._globs.setdefault(head, PrefixIndex()).setdefault(end[::-1], {}).setdefault(
                    path, task_id
                )
                if "**" in path:
                    self._deep_globs.setdefault(path.partition("**")[0], (path, task_id))
            elif path not in self._paths:
                self._paths[path] = task_id
                if self._plain:
                    self._plain.add(path)
                while (path := path.rpartition("/")[0]) and path not in self._folders:
                    self._folders[path] = task_id

    def clash(self, paths: Iterable[str]) -> tuple[str, int] | None:
        for path in self._exclusive(paths):
            if holder := self._holder(path):
                return path, holder
        return None

    def _holder(self, path: str) -> int | None:
        if holder := self._paths.get(path) or self._folders.get(path):
            return holder
        folder = path
        while folder := folder.rpartition("/")[0]:
            if folder in self._paths:
                return self._paths[folder]
        if not (self._globs.values or _is_glob(path)):
            return None
        return next((holder for other, holder in self._near(path) if overlaps(path, other)), None)

    def _near(self, path: str) -> Iterator[tuple[str, int]]:
        """All that it may overlap, and few more."""
        yield from self._near_glob(path) if _is_glob(path) else self._near_plain(path)
        for by_end in self._globs.beginning(f"{path}/"):  # a folder may have a dot in its name
            yield from next(iter(by_end.values.values())).items()

    def _near_glob(self, glob: str) -> Iterator[tuple[str, int]]:
        head, end = _index_keys(glob)
        for by_end in self._globs.related(head):
            for group in by_end.related(end[::-1]):
                yield from group.items()
        yield from ((path, self._paths[path]) for path in self._plain_paths().near(glob))

    def _near_plain(self, path: str) -> Iterator[tuple[str, int]]:
        yield from self._deep_globs.leading_to(path) if _may_be_folder(path) else ()
        for by_end in self._globs.leading_to(path):
            for name in (path, *_folders(path)):
                for group in by_end.leading_to(name[::-1]):
                    yield from group.items()

    def _plain_paths(self) -> PlainPaths:
        if self._plain is None:
            self._plain = PlainPaths()
            for path in sorted(self._paths):
                self._plain.add(path)
        return self._plain
