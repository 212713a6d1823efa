"""When two tasks share a file."""

import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

from agent_queue.core.model.task import Task
from agent_queue.core.tasks.paths import normal_path


def files_of(task: Task) -> tuple[str, ...]:
    known = task.files + task.named_files + task.work.files
    return known + task.failure.files if task.failure else known  # those in which it has conflicted


def _is_glob(path: str) -> bool:
    return "*" in path or "?" in path


def _folders(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def overlaps(one: str, other: str) -> bool:
    """Whether two files, folders or globs can mean the same file. In doubt, they can."""
    if _is_glob(one) and _is_glob(other):
        (head, *_, end), (other_head, *_, other_end) = re.split(r"[*?]", one), re.split(r"[*?]", other)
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
    """Paths and the task that has each, arranged so that plain paths are found without a scan."""

    def __init__(self, shared_files: Sequence[str]) -> None:
        self._shared = [normal_path(path) for path in shared_files]
        self._paths: dict[str, int] = {}
        self._folders: dict[str, int] = {}
        self._globs: dict[str, int] = {}

    def _exclusive(self, paths: Iterable[str]) -> Iterable[str]:
        if not self._shared:
            return paths
        return [path for path in paths if not any(covers(shared, path) for shared in self._shared)]

    def add(self, task_id: int, paths: Iterable[str]) -> None:
        for path in self._exclusive(paths):
            if _is_glob(path):
                self._globs.setdefault(path, task_id)
            elif path not in self._paths:
                self._paths[path] = task_id
                while (path := path.rpartition("/")[0]) and path not in self._folders:
                    self._folders[path] = task_id

    def clash(self, paths: Iterable[str]) -> tuple[str, int] | None:
        for path in self._exclusive(paths):
            if holder := self._holder(path):
                return path, holder
        return None

    def _holder(self, path: str) -> int | None:
        if holder := self._paths.get(path) or self._folders.get(path) or self._globs.get(path):
            return holder
        folder = path
        while folder := folder.rpartition("/")[0]:
            if folder in self._paths:
                return self._paths[folder]
        for other, holder in (self._globs | self._paths if _is_glob(path) else self._globs).items():
            if overlaps(path, other):
                return holder
        return None
