"""Agent runs for 8 tasks that each add a dependency: dependencies.py [MANAGER...]

It needs the tools that scripts/install-test-toolchains installs, and no network.
"""

import json
import os
import sys
import time
from pathlib import Path

from scratch import call, report, repository, workspace

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.package_managers import MANAGERS, prepared

PACKAGES = ["hazel", "birch", "fir", "alder", "ginkgo", "cedar", "elm", "dogwood"]
# No agent ends before all have begun, so every branch starts from the same commit.
AGENT = """set -e
NAME=$AGENT_QUEUE_TASK_TITLE
echo "$NAME" >> {runs}
{add}
until [ "$(wc -l < {runs})" -ge 8 ]; do sleep 0.2; done
echo DONE
"""

given = dict(os.environ)
for name in sys.argv[1:] or MANAGERS:
    manager = MANAGERS[name]
    os.environ.clear()
    os.environ.update(given)
    with workspace() as folder:
        os.environ["HOME"] = str(folder)
        tasks = "".join(f"- [ ] {package}\n" for package in PACKAGES)
        repo = repository(folder / "app", {"tasks.md": tasks}, review="none")
        os.environ.update(prepared(name, repo, PACKAGES))
        call(repo, "sh", "-c", "git add -A && git commit -qm project && git push -q origin main")
        (folder / "agent").write_text(AGENT.format(runs=folder / "runs", add=manager.add))

        began = time.perf_counter()
        agent = f"sh {folder}/agent"
        call(repo, "agent-queue", "run", "tasks.md", "-j", 8, "--command", agent, check=False)
        seconds = time.perf_counter() - began

        statuses = [
            task["status"] for task in json.loads(call(repo, "agent-queue", "list", "--json"))
        ]
        lock = call(repo, "git", "show", f"origin/main:{manager.lock}", check=False)
        locked = sum(package in lock for package in PACKAGES)
        runs = len((folder / "runs").read_text().split())
        figures = f"{runs} agent runs, {statuses.count('completed')} landed, {locked} locked"
        report(f"{name}, 8 tasks", f"{figures}, {seconds:.0f} s", "8 agent runs")
