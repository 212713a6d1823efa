"""A night with some bad work, beside its ideal: night.py [PARALLEL_CHECKS...]

The check sleeps, so that two cores can stand in for many. With `--programs FOLDER`, another installation is run.
"""

import argparse
import json
import time
from pathlib import Path

from night_model import CHECK_SECONDS, SLOTS, draw, ideal, merge_lock
from scratch import call, report, repository, task_list, workspace

AGENT = """read -r first second < "$1/$AGENT_QUEUE_TASK_ID"
if [ "$AGENT_QUEUE_ATTEMPT" = 1 ] && [ -n "$second" ]; then state=broken; else state=sound; fi
if [ "$AGENT_QUEUE_ATTEMPT" = 1 ]; then sleep "$first"; else sleep "${second:-$first}"; fi
echo $state > "part-$AGENT_QUEUE_TASK_ID"
"""
GOALS = {"auto": "1.8"}

parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument("widths", nargs="*", default=["auto", "16"])
parser.add_argument("--programs", type=Path)
given, work = parser.parse_args(), draw()
for width in given.widths:
    with workspace() as folder:
        (folder / "agent").write_text(AGENT)
        for number, attempts in enumerate(work, 1):
            (folder / str(number)).write_text(" ".join(map(str, attempts)) + "\n")
        check = f"echo >> {folder}/checks; sleep {CHECK_SECONDS}; ! grep -s broken part-*"
        settings = {} if given.programs else {"parallel_checks": width}
        repo = repository(
            folder / "app", {"tasks.md": task_list(len(work))}, check=check, **settings
        )
        program = given.programs / "agent-queue" if given.programs else "agent-queue"
        began = time.perf_counter()
        outcome = call(
            repo,
            program,
            "run",
            "tasks.md",
            "-j",
            SLOTS,
            "--command",
            f"sh {folder}/agent {folder}",
        )
        seconds = time.perf_counter() - began
        assert len(json.loads(outcome)["landed"]) == len(work)
        figures = f"{seconds / ideal(work):.2f}x ({seconds:.0f} / {ideal(work):.0f} s)"
        checks = len((folder / "checks").read_text())
        lock = f"{merge_lock(work) / seconds:.1f}x a merge lock's pace, {checks} checks"
        report(
            f"the night / its ideal, parallel_checks: {width}",
            f"{figures}, {lock}",
            GOALS.get(width, ""),
        )
