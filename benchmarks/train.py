"""The merge train beside a plain `flock; fetch; rebase; check; push` loop. Arguments pick rows by a word."""

import random
import subprocess
import sys
import time
from collections import Counter

from scratch import call, report, repository, workspace

LOOP = "git fetch -q origin && git rebase -q origin/main && {check} && git push -q origin HEAD:main"


def race(folder, branches, bad, seconds, with_train, files=0):
    """Every branch asks at once, from its own worktree. Returns the seconds, the checks, and those less reruns."""
    folder.mkdir()
    check = f"git rev-parse HEAD >> {folder}/checks && sleep {seconds} && test ! -e bad"
    filler = {f"src/{number // 200}/{number}.txt": f"{number}\n" for number in range(files)}
    repo = repository(folder / "app", filler | {"README": ""}, check=check)
    for number in range(branches + bool(files)):
        call(repo, "git", "worktree", "add", "-q", "-b", f"b{number}", folder / str(number), "main")
        name = f"bad/{number}" if number in bad else f"good/{number}"
        call(folder / str(number), "sh", "-c", f"mkdir {name.split('/')[0]}; touch {name}; git add .; git commit -qm x")
    command = ["agent-merge", "--wait", "1h"]
    if not with_train:
        command = ["flock", folder / "lock", "sh", "-c", LOOP.format(check=check)]
    if files:  # the first landing in a repository fills the merge worktree, once
        call(folder / str(branches), *command)
    (folder / "checks").write_text("")
    began = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    for caller in [subprocess.Popen(command, cwd=folder / str(number), **quiet) for number in range(branches)]:
        caller.wait()
    elapsed = time.perf_counter() - began
    landed = call(folder / "app.git", "git", "ls-tree", "-r", "--name-only", "main", "good", "bad").split()
    assert set(landed) == {f"good/{number}" for number in range(branches + bool(files)) if number not in bad}
    checks = Counter((folder / "checks").read_text().split())
    return elapsed, checks.total(), len(checks)


def chosen(count):
    return set(random.Random(1).sample(range(100), count))


ROWS = [
    ("16 good branches", (16, (), 2), "4 checks, 3x"),
    ("16 branches, one bad", (16, {8}, 2), "10 checks"),
    ("100 branches, 5% bad", (100, chosen(5), 0), "50 checks"),
    ("100 branches, 30% bad", (100, chosen(30), 0), "115 without reruns"),
    ("one branch alone", (1, (), 2), "within 1 s"),
    ("one branch, 50,000 files", (1, (), 2), ""),
]
for name, work, goal in ROWS:
    if all(word in name for word in sys.argv[1:]):
        with workspace() as folder:
            files = 50_000 if "files" in name else 0
            (ours, checks, distinct), (theirs, loop_checks, _) = (
                race(folder / str(with_train), *work, with_train, files) for with_train in (True, False)
            )
        figures = f"{checks} checks ({distinct} without reruns) in {ours:.1f} s; loop {loop_checks} in {theirs:.1f} s"
        report(name, f"{figures}; {theirs / ours:.1f}x", goal)
