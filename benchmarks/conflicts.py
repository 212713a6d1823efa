"""Conflicts with files declared, beside the same work with them hidden: conflicts.py WORKLOAD.jsonl...

A workload has a line for each change, oldest first: {"commit": "id", "files": ["path", ...]}.
"""

import json
import sys
import time
from collections import Counter
from pathlib import Path

from scratch import call, report, repository, workspace

# It appends a line to each of its files, or keeps both sides of a conflict, and takes a second over it.
AGENT = """sleep 1
while read -r file; do
  grep -v '^[<=>]\\{7\\}' "$file" > .kept; mv .kept "$file"
  grep -qx "task $AGENT_QUEUE_TASK_ID" "$file" || echo "task $AGENT_QUEUE_TASK_ID" >> "$file"
done < "$1/$AGENT_QUEUE_TASK_ID"
"""


def run_and_approve(repo, agent):
    """The gate stops a task that changes the likes of CI without naming the file."""
    while True:
        outcome = json.loads(
            call(repo, "agent-queue", "run", "tasks.md", "-j", 8, "--command", agent, check=False)
        )
        if not outcome["needs_you"]:
            return
        call(
            repo,
            "agent-queue",
            "approve",
            *(task["id"] for task in outcome["needs_you"]),
            check=False,
        )


for workload in map(Path, sys.argv[1:] or sys.exit(__doc__)):
    changes = [json.loads(line)["files"] for line in workload.read_text().splitlines()]
    with workspace() as folder:
        (folder / "agent").write_text(AGENT)
        for mode in ("declared", "hidden", "declared, but for a changelog"):
            also = ["CHANGELOG.md"] if "changelog" in mode else []
            for number, paths in enumerate(changes, 1):
                (folder / str(number)).write_text(
                    "\n".join([*(f"work/{path}" for path in paths), *also, ""])
                )
            notes = [
                f" (files: {', '.join(f'work/{path}' for path in paths)})" for paths in changes
            ]
            tasks = "".join(
                f"- [ ] Change {n}{'' if mode == 'hidden' else note}\n"
                for n, note in enumerate(notes)
            )
            files = dict.fromkeys(
                [*(f"work/{path}" for paths in changes for path in paths), *also], "start\n"
            )
            repo = repository(
                folder / f"app{len(mode)}",
                files | {"tasks.md": tasks},
                check="true",
                max_attempts=50,
            )
            began = time.perf_counter()
            run_and_approve(repo, f"sh {folder}/agent {folder}")
            seconds = time.perf_counter() - began
            events = Counter(
                event["event"] for event in json.loads(call(repo, "agent-queue", "log", "--json"))
            )
            assert events["completed"] == len(changes)
            figures = (
                f"{events['conflict']} conflicts, {events['claimed']} agent runs, {seconds:.0f} s"
            )
            report(
                f"{workload.stem}, {len(changes)} tasks, files {mode}",
                figures,
                "" if mode == "hidden" else "0",
            )
