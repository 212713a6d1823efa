"""The merge train beside a merge lock, on a real project with its own tests.

The plan is a JSON file. `good` has the files that each branch adds, in which NUMBER stands for its number. `bad` has
edits that each break some test, as [path, old text, new text]. `tests` has the files that
a task adds besides. `settings` may give the check; the rest are defaults.
"""

import argparse
import json
import random
import subprocess
import sys
import time
from pathlib import Path

from scratch import call, report, task_list, workspace

LOCK = (
    "git fetch -q origin && git rebase -q origin/main && ({check}) && git push -q origin HEAD:main"
)
AGENT = """import json, os, pathlib, sys
number, attempt = os.environ["AGENT_QUEUE_TASK_ID"], os.environ["AGENT_QUEUE_ATTEMPT"]
good, bad = json.loads(pathlib.Path(sys.argv[1]).read_text())
for name, text in good.items():
    pathlib.Path(name.replace("NUMBER", number)).write_text(text.replace("NUMBER", number))
if number in bad:
    name, old, new = bad[number]
    old, new = (old, new) if attempt == "1" else (new, old)
    pathlib.Path(name).write_text(pathlib.Path(name).read_text().replace(old, new, 1))
print("DONE")
"""

parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument("repository", type=Path)
parser.add_argument("plan", type=Path)
parser.add_argument(
    "--run", action="store_true", help="60 tasks on 20 slots, in place of 30 waiting branches"
)
parser.add_argument(
    "--cold", action="store_true", help="count the time that the slots take to install the project"
)
parser.add_argument(
    "--lock-sample", type=int, help="time the lock on so many branches, and multiply that out"
)
parser.add_argument("--seed", type=int, default=1)
given = parser.parse_args()
plan = json.loads(given.plan.read_text())


def clone(folder, name):
    call(folder, "git", "init", "-q", "--bare", "-b", "main", f"{name}.git")
    call(given.repository, "git", "push", "-q", folder / f"{name}.git", "HEAD:refs/heads/main")
    call(folder, "git", "clone", "-q", f"{name}.git", name)
    (folder / name / ".git/info/exclude").write_text(".agent-queue.yml\n.venv\n")
    (folder / name / ".agent-queue.yml").write_text(json.dumps(plan.get("settings", {})))
    return folder / name


def branch(repo, number, edit=None):
    call(repo, "git", "switch", "-qc", f"b{number}", "main")
    for name, text in plan["good"].items():
        (repo / name.replace("NUMBER", str(number))).write_text(text.replace("NUMBER", str(number)))
    if edit:
        name, old, new = edit
        assert old in (repo / name).read_text()
        (repo / name).write_text((repo / name).read_text().replace(old, new, 1))
    call(repo, "sh", "-c", f"git add -A && git commit -qm 'Change {number}' && git switch -q main")
    return f"b{number}"


def bad_ones(count):
    numbers = random.Random(given.seed).sample(range(1, count + 1), count // 10)
    return {number: plan["bad"][place % len(plan["bad"])] for place, number in enumerate(numbers)}


def with_lock(folder, attempts):
    """Return the seconds. The lock's checkout is installed and has passed once, as ours has."""
    repo, bad = clone(folder, "lock"), bad_ones(attempts)
    found = json.loads(call(repo, "agent-queue", "init"))
    call(repo, "sh", "-c", found["setup"] or "true")
    shell = ["sh", "-c", 'PATH=$PWD/.venv/bin:$PATH; eval "$0"']
    call(repo, *shell, found["check"])
    numbers = range(1, (given.lock_sample or attempts) + 1)
    names = [branch(repo, number, bad.get(number)) for number in numbers]
    began = time.perf_counter()
    for name in names:
        call(
            repo,
            *shell,
            f"git switch -q {name} && {LOCK.format(check=found['check'])}",
            check=False,
        )
    seconds = time.perf_counter() - began
    landed = call(repo, "git", "log", "--format=%s", "origin/main").splitlines()
    assert [f"Change {number}" in landed for number in numbers] == [
        number not in bad for number in numbers
    ]
    return seconds * attempts / len(names)


def merge_all(repo, names):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    callers = [
        subprocess.Popen(["agent-merge", name, "--wait", "1h"], cwd=repo, **streams)
        for name in names
    ]
    return [json.loads(caller.communicate()[0])["status"] for caller in callers]


def with_train(repo):
    bad = bad_ones(30)
    names = [branch(repo, number, bad.get(number)) for number in range(1, 31)]
    began = time.perf_counter()
    statuses = merge_all(repo, names)
    assert statuses == ["check_failed" if number in bad else "merged" for number in range(1, 31)], (
        statuses
    )
    return time.perf_counter() - began


def with_run(folder, repo):
    (folder / "agent.py").write_text(AGENT)
    (folder / "tasks.md").write_text(task_list(60))
    first = (
        0 if given.cold else 20
    )  # So many tasks come before, for which each slot installs the project.
    bad = {first + number: edit for number, edit in bad_ones(60).items()}
    (folder / "work.json").write_text(json.dumps([plan["good"] | plan["tests"], bad]))
    agent = f"{sys.executable} -S {folder}/agent.py {folder}/work.json"
    if first:
        (folder / "first.md").write_text(task_list(first).replace("feature", "preparation"))
        call(repo, "agent-queue", "run", folder / "first.md", "-j", 20, "--command", agent)
    began = time.perf_counter()
    outcome = json.loads(
        call(repo, "agent-queue", "run", folder / "tasks.md", "-j", 20, "--command", agent)
    )
    assert len(outcome["landed"]) == 60, outcome
    return time.perf_counter() - began


with workspace() as folder:
    repo = clone(folder, "ours")
    assert merge_all(repo, [branch(repo, 0)]) == [
        "merged"
    ]  # This installs the project, and proves its check.
    ours = with_run(folder, repo) if given.run else with_train(repo)
    report(f"{given.repository.name}: our time", f"{ours:.1f} s")
    lock = with_lock(folder, 66 if given.run else 30)
    report(
        f"{given.repository.name}: a merge lock",
        f"{lock:.0f} s, {lock / ours:.1f}x",
        "5x" if given.run else "8x",
    )
