"""A claim, a landing and the start of a slot, beside another installation: beside.py ITS_BIN_FOLDER [NAME...]"""

import sys
import time
from pathlib import Path
from statistics import median

from scratch import call, measure, report, repository, task_list, workspace

SIDES = (Path(sys.executable).parent, Path(sys.argv[1]).resolve())
ONLY = tuple(sys.argv[2:]) or ""
TESTS = "".join(
    f"def test_{number}():\n    assert double({number}) == {2 * number}\n\n\n"
    for number in range(200)
)


def claims(folder, size):
    repos = [
        repository(folder / f"claims{size}-{side}", {"tasks.md": task_list(size)})
        for side in range(2)
    ]
    for programs, repo in zip(SIDES, repos, strict=True):
        call(repo, programs / "agent-queue", "add-file", "tasks.md")
    for _ in range(41):
        yield [
            measure(repo, programs / "agent-queue", "claim", "--agent", "a")[0]
            for programs, repo in zip(SIDES, repos, strict=True)
        ]


def landings(folder):
    """Each edits a module and adds a test to a file of 200."""
    files = {"app.py": "", "test_app.py": TESTS}
    repos = [
        repository(folder / f"landings-{side}", files, check="true", setup="true")
        for side in range(2)
    ]
    for repo in repos:
        call(repo, "git", "worktree", "add", "-q", "-b", "work", f"{repo}-work")
    for number in range(15):
        edit = f"echo 'x{number} = 1' >> app.py; printf 'def test_x{number}():\\n    assert x{number}\\n' >> test_app.py"
        for repo in repos:
            call(f"{repo}-work", "sh", "-c", f"{edit}; git commit -qam more")
        yield [
            measure(f"{repo}-work", programs / "agent-merge")[0]
            for programs, repo in zip(SIDES, repos, strict=True)
        ]


def slot_starts(folder, is_new):
    """From the start of `run` to that of its agent, among 50,000 files. The agent fails, so nothing lands."""
    files = {f"src/{number // 100}/{number}.txt": f"{number}\n" for number in range(50_000)} | {
        "tasks.md": task_list(1)
    }
    repos = [
        repository(folder / f"slots{is_new}-{side}", files, check="none", max_attempts=1)
        for side in range(2)
    ]
    stamp = folder / "started"
    for round_number in range(12):
        pair = []
        for programs, repo in zip(SIDES, repos, strict=True):
            began = time.time()
            call(
                repo,
                programs / "agent-queue",
                "run",
                "tasks.md",
                "-j",
                1,
                "--command",
                f"touch {stamp}",
                check=False,
            )
            pair.append(stamp.stat().st_mtime - began)
            call(repo, programs / "agent-queue", "retry", 1)
            if is_new:
                call(repo, programs / "agent-queue", "clean")
        if round_number:
            yield pair


with workspace() as folder:
    for name, pairs in (
        ("claim, 1,000 tasks", claims(folder, 1000)),
        ("claim, 10,000 tasks", claims(folder, 10_000)),
        ("landing", landings(folder)),
        ("slot start, new worktree", slot_starts(folder, is_new=True)),
        ("slot start, used worktree", slot_starts(folder, is_new=False)),
    ):
        if not name.startswith(ONLY):
            continue
        ours, theirs = (median(times) for times in zip(*pairs, strict=True))
        report(name, f"{ours / theirs:.2f}x ({ours * 1000:.0f} / {theirs * 1000:.0f} ms)")
