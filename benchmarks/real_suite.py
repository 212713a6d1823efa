"""Checks side by side on a real test suite: real_suite.py REPOSITORY FILE

Sixteen branches ask at once. Two of them append a line that does not compile to FILE. The check is the guessed one.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

from scratch import call, report, workspace

BRANCHES, BAD = 16, (4, 11)
source, breakable = sys.argv[1:] if len(sys.argv) == 3 else sys.exit(__doc__)


def branch(repo, name, is_bad):
    call(repo, "git", "switch", "-qc", name)
    path = repo / (breakable if is_bad else f"note-{name}.txt")
    path.write_text((path.read_text() if is_bad else "") + "((( no code\n")
    call(repo, "sh", "-c", f"git add -A && git commit -qm {name} && git switch -q -")
    return name


def land(repo, names):
    began = time.perf_counter()
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    callers = [subprocess.Popen(["agent-merge", name, "--wait", "1h"], cwd=repo, **streams) for name in names]
    merged = sum(json.loads(caller.communicate()[0])["status"] == "merged" for caller in callers)
    return time.perf_counter() - began, merged


times = {}
for width in ("1", "2", "auto"):
    with workspace() as folder:
        repo = folder / "app"
        call(folder, "git", "clone", "-q", "--bare", Path(source).resolve(), "app.git")
        call(folder, "git", "clone", "-q", "app.git", repo)
        (repo / ".git/info/exclude").write_text(".agent-queue.yml\n")
        (repo / ".agent-queue.yml").write_text(f"parallel_checks: {width}\n")
        land(repo, [branch(repo, "warm", is_bad=False)])
        times[width], merged = land(repo, [branch(repo, f"b{n}", n in BAD) for n in range(BRANCHES)])
        assert merged == BRANCHES - len(BAD)
        report(
            f"{Path(source).name}, parallel_checks: {width}", f"{times[width]:.0f} s, {times[width] / times['1']:.2f}x"
        )
