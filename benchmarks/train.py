"""The merge train beside a plain `flock; fetch; rebase; check; push` loop. Arguments pick rows by a word."""

import random
import subprocess
import sys
import time
from collections import Counter

from scratch import call, report, repository, workspace

LOOP = "git fetch -q origin && git rebase -q origin/main && {check} && git push -q origin HEAD:main"
SLEEP = "sleep 2"
BUSY = f"{sys.executable} -S -c 'sum(range(600_000_000))'"


def race(folder, branches, bad, work, with_train, files=0):
    """Every branch asks at once, from its own worktree. Returns the seconds, the checks, and those less reruns."""
    folder.mkdir()
    check = f"git rev-parse HEAD >> {folder}/checks && {work} && test ! -e bad"
    filler = {f"src/{number // 200}/{number}.txt": f"{number}\n" for number in range(files)}
    repo = repository(folder / "app", filler | {"README": ""}, check=check)
    for number in range(branches + bool(files)):
        call(repo, "git", "worktree", "add", "-q", "-b", f"b{number}", folder / str(number), "main")
        name = f"bad/{number}" if number in bad else f"good/{number}"
        call(
            folder / str(number),
            "sh",
            "-c",
            f"mkdir {name.split('/')[0]}; touch {name}; git add .; git commit -qm x",
        )
    command = ["agent-merge", "--wait", "1h"]
    if not with_train:
        command = ["flock", folder / "lock", "sh", "-c", LOOP.format(check=check)]
    if files:  # the first landing in a repository fills the merge worktree, once
        call(folder / str(branches), *command)
    (folder / "checks").write_text("")
    began = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    for caller in [
        subprocess.Popen(command, cwd=folder / str(number), **quiet) for number in range(branches)
    ]:
        caller.wait()
    elapsed = time.perf_counter() - began
    landed = call(
        folder / "app.git", "git", "ls-tree", "-r", "--name-only", "main", "good", "bad"
    ).split()
    assert set(landed) == {
        f"good/{number}" for number in range(branches + bool(files)) if number not in bad
    }
    checks = Counter((folder / "checks").read_text().split())
    return elapsed, checks.total(), len(checks)


def chosen(count, among=100):
    return set(random.Random(1).sample(range(among), count))


ROWS = [
    ("16 good branches", (16, (), SLEEP), "4 checks, 3x"),
    ("16 branches, one bad", (16, {8}, SLEEP), "10 checks"),
    (
        "30 branches, 3 bad, a busy check",
        (30, chosen(3, 30), BUSY),
        "18 checks' time, which is 1.67x",
    ),
    ("100 branches, 5% bad", (100, chosen(5), "true"), "0.33x"),
    ("100 branches, 30% bad", (100, chosen(30), "true"), "115 without reruns"),
    ("one branch alone", (1, (), SLEEP), "within 1 s"),
    ("one branch, 50,000 files", (1, (), SLEEP), ""),
]
for name, work, goal in ROWS:
    if all(word in name for word in sys.argv[1:]):
        with workspace() as folder:
            files = 50_000 if "files" in name else 0
            (ours, checks, distinct), (theirs, loop_checks, _) = (
                race(folder / str(with_train), *work, with_train, files)
                for with_train in (True, False)
            )
        figures = f"{checks} checks ({distinct} without reruns) in {ours:.1f} s; loop {loop_checks} in {theirs:.1f} s"
        report(name, f"{figures}; {theirs / ours:.2f}x", goal)
