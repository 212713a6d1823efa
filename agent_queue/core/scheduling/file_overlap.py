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
    if _is_glob(pattern) and "." not in path.rpartition("/")[2] and _may_reach_into(pattern, path):
        return True
    return covers(pattern, path) or pattern.startswith(path + "/")


def _may_reach_into(pattern: str, folder: str) -> bool:
    head, deep, _ = pattern.partition("**")
    return bool(deep) and folder.startswith(head)


def covers(pattern: str, path: str) -> bool:
    # Brackets are literal: web frameworks put them in folder names.
    glob = pattern.replace("[", "[[]").replace("**/", "*")
    return any(fnmatchcase(each, glob) for each in (path, *_folders(path)))


class FileIndex:
    """Paths and the task that has each, arranged so that they are found without a scan."""

    def __init__(self, shared_files: Sequence[str]) -> None:
        self._shared = [normal_path(path) for path in shared_files]
        self._paths: dict[str, int] = {}
        self._folders: dict[str, int] = {}
        self._globs: PrefixIndex[PrefixIndex[dict[str, int]]] = PrefixIndex()  # by fixed start, then by end, reversed
        self._plain: PrefixIndex[str] | None = None  # made only once a glob is asked about

    def _exclusive(self, paths: Iterable[str]) -> Iterable[str]:
        if not self._shared:
            return paths
        return [path for path in paths if not any(covers(shared, path) for shared in self._shared)]

    def add(self, task_id: int, paths: Iterable[str]) -> None:
        for path in self._exclusive(paths):
            if _is_glob(path):
                head, end = _fixed_ends(path)
                self._globs.setdefault(head, PrefixIndex()).setdefault(end[::-1], {}).setdefault(path, task_id)
            elif path not in self._paths:
                self._paths[path] = task_id
                if self._plain:
                    self._plain.setdefault(path, path)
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
        head, end = _fixed_ends(path)
        ends = [end] if _is_glob(path) else [path, *_folders(path)]
        if not _is_glob(path) and "." not in path.rpartition("/")[2]:
            ends = [""]  # it may be a folder
        for by_end in self._globs.related(head):
            for group in (group for each in ends for group in by_end.related(each[::-1])):
                yield from group.items()
        for by_end in self._globs.beginning(f"{path}/"):  # a folder may have a dot in its name
            yield from next(iter(by_end.values.values())).items()
        if _is_glob(path):
            yield from ((other, self._paths[other]) for other in self._plain_paths().related(head))

    def _plain_paths(self) -> PrefixIndex[str]:
        if self._plain is None:
            self._plain = PrefixIndex()
            for path in sorted(self._paths):
                self._plain.setdefault(path, path)
        return self._plain
