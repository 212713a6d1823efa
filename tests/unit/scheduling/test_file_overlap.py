"""When two tasks share a file. See "Files" in docs/task-lists.md."""

import pytest
from support.queues import put_task, queue_of

from agent_queue.core.model.status import Failure
from agent_queue.core.model.task import Work
from agent_queue.core.scheduling.file_overlap import FileIndex, covers, files_of, overlaps


def index_of(*paths, shared=()):
    index = FileIndex(shared)
    index.add(1, paths)
    return index


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("src/a.py", "src/a.py", True),
        ("src/a.py", "src/ab.py", False),
        ("src/a.py", "lib/src/a.py", False),
        ("src", "src/deep/a.py", True),
        ("src", "src2/a.py", False),
        ("v1.2", "v1.2/*.py", True),
        ("src/*.py", "src/a.py", True),
        ("src/*.py", "src/a.js", False),
        ("src/*.py", "src", True),
        ("src/?.py", "src/a.py", True),
        ("src/?.py", "src/ab.py", False),
        ("src/**/*.py", "src/a.py", True),
        ("src/**/*.py", "src/deep/er/a.py", True),
        ("src/**/*.py", "src/deep", True),
        ("src/**/*.py", "docs", False),
        ("src/a*", "src/*.py", True),
        ("src/*.py", "src/*.js", False),
        ("src/*.py", "docs/*.py", False),
        ("app/[id]/*.tsx", "app/[id]/page.tsx", True),
        ("app/[id]/*.tsx", "app/i/page.tsx", False),
    ],
)
def test_which_paths_can_mean_the_same_file(one, other, expected):
    for taken, wanted in ((one, other), (other, one)):
        assert overlaps(taken, wanted) == expected
        assert index_of(taken).clash([wanted]) == ((wanted, 1) if expected else None)


def test_a_folder_covers_its_files_but_a_file_does_not_cover_its_folder():
    assert covers("src", "src/a.py")
    assert not covers("src/a.py", "src")


@pytest.mark.parametrize(
    ("shared", "is_exempt"),
    [("docs/NEWS.md", True), ("./docs/", True), ("docs/*.md", True), ("docs/other.md", False)],
)
def test_shared_files_are_nobodys(shared, is_exempt):
    index = index_of("docs/NEWS.md", shared=[shared])
    assert (index.clash(["docs/NEWS.md"]) is None) == is_exempt


@pytest.mark.parametrize("path", ["package.json", "web/pnpm-lock.yaml", "go.mod", "uv.lock"])
def test_manifests_and_lock_files_are_nobodys(path):
    assert index_of(path).clash([path]) is None


@pytest.mark.parametrize("path", ["src/a.py", "src/*.py"])
def test_the_first_task_to_have_a_file_is_named(path):
    index = index_of(path)
    index.add(2, [path])
    assert index.clash(["free.py", "src/a.py"]) == ("src/a.py", 1)


def test_a_tasks_files_are_those_declared_named_changed_and_conflicted_in():
    queue = queue_of({"title": "Tidy `src/named.py`", "files": ["declared.py"]})
    conflict = Failure("conflict", files=("conflicted.py",))
    task = put_task(queue, 1, work=Work(files=("changed.py",)), failure=conflict)
    assert set(files_of(task)) == {"declared.py", "src/named.py", "changed.py", "conflicted.py"}


@pytest.mark.parametrize(("kind", "take_turns"), [("clash", True), ("check_failed", False)])
def test_tasks_that_clashed_with_newer_work_are_fixed_one_at_a_time(kind, take_turns):
    queue = queue_of({}, {})
    one, other = (files_of(put_task(queue, task, failure=Failure(kind))) for task in (1, 2))
    assert (index_of(*one).clash(other) is not None) == take_turns


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("README.md", "Readme.md"),
        ("Src", "src/a.py"),
        ("SRC/*.py", "src/A.PY"),
        ("caf\u00e9.md", "cafe\u0301.md"),
    ],
)
def test_names_that_are_one_file_on_a_mac_overlap(one, other):
    index = FileIndex([])
    index.add(1, [one])
    assert overlaps(one, other)
    assert index.clash([other]) == (other, 1)
