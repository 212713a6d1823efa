"""What a landing costs beyond its check, once the dependencies are installed: warm_landing.py PROJECT..."""

import json
import statistics
import sys
from pathlib import Path

from scratch import call, measure, report, workspace

ROUNDS = 7


def compare(folder, project):
    """With no settings. The yardstick is the guessed check, run by hand in an installed clone."""
    origin, repo, branch = folder / "origin.git", folder / "app", folder / "branch"
    call(folder, "git", "clone", "-q", "--bare", project, origin)
    call(folder, "git", "clone", "-q", origin, repo)
    guess = json.loads(call(repo, "agent-queue", "init"))
    call(repo, "sh", "-c", guess["setup"] or "true")
    call(repo, "git", "worktree", "add", "-q", "-b", "work", branch)
    pairs = []
    for number in range(ROUNDS + 1):
        (branch / f"note-{number}.txt").write_text("a change\n")
        call(branch, "sh", "-c", "git add . && git commit -qm 'docs: add a note'")
        pairs.append(
            (measure(branch, "agent-merge")[0], measure(repo, "sh", "-c", guess["check"])[0])
        )
    warm = pairs[1:]  # the first landing installs, and proves the check
    return [statistics.median(times) for times in zip(*warm, strict=True)]


for path in sys.argv[1:]:
    with workspace() as folder:
        landing, check = compare(folder, Path(path).resolve())
    report(
        path,
        f"landing {landing:.2f} s, check {check:.2f} s: +{landing - check:.2f} s",
        "at most +1.5 s",
    )
