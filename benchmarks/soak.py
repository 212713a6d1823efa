"""2,000 tasks through 16 slots, with conflicts, failing checks and kills: the last tenth beside the first.

soak.py [TASKS]
"""

import os
import random
import subprocess
import sys
import time
from collections import Counter, defaultdict
from contextlib import suppress
from statistics import median

import psutil
from scratch import call, report, repository, task_list, workspace

from agent_queue.service.project.locate import open_project

TASKS = int(sys.argv[1]) if sys.argv[1:] else 2000
KILL_EVERY = 20  # tasks

# Neighbours 1 and 2 of every 25 rewrite the same file, and task 3 fails the check at first.
AGENT = """ID=$AGENT_QUEUE_TASK_ID
mkdir -p "work/$((ID / 100))"; echo $ID > "work/$((ID / 100))/$ID"; rm -f "bad$ID"
case $((ID % 25)).$AGENT_QUEUE_ATTEMPT in
  [12].*) echo $ID > "contested$((ID / 25 % 10))" ;;
  3.1) echo bug > "bad$ID" ;;
esac
"""


def ours(folder):
    """What this benchmark started, itself or not."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("SOAK") == str(folder):
                found.append(process)
    return found


def gauges(repo, project, runner):
    def megabytes(*paths):
        return (
            sum(
                int(line.split()[0])
                for line in call(repo, "du", "-sk", *paths, check=False).splitlines()
            )
            / 1024
        )

    return {
        "the runner's memory, MB": runner.memory_info().rss / 2**20,
        "the runner's open files": runner.num_fds(),
        "refs": len(call(repo, "git", "for-each-ref", check=False).splitlines()),
        "worktrees": len(call(repo, "git", "worktree", "list").splitlines()) - 1,
        "the queue's folder, MB": megabytes(project.folder) - megabytes(project.worktrees.folder),
        ".git, MB": megabytes(".git"),
        "worktrees beyond the checkout's own files, MB": megabytes(project.worktrees.folder)
        - 17 * megabytes("work"),
    }


def soak(folder):
    files = {"tasks.md": task_list(TASKS), "work/.keep": ""}
    repo = repository(folder / "app", files, check="! grep . bad*", max_attempts=20)
    (folder / "agent").write_text(AGENT)
    call(repo, "agent-queue", "add-file", "tasks.md")
    call(repo, "agent-queue", "breaker", "configure", "command", "--threshold", 10_000)
    project, chance = open_project(at=repo), random.Random(1)
    samples, reached, kills, runner = (
        defaultdict(lambda: defaultdict(list)),
        {0: time.monotonic()},
        0,
        None,
    )
    command = ["agent-queue", "run", "-j", "16", "--command", f"sh {folder}/agent"]
    quietly = {
        "stdout": subprocess.DEVNULL,
        "stderr": subprocess.DEVNULL,
        "env": os.environ | {"SOAK": str(folder)},
    }
    while True:
        queue = project.store.read()
        done = queue.ledger.archived.get("completed", 0) + sum(
            t.status == "completed" for t in queue.tasks.values()
        )
        reached.setdefault(tenth := 10 * done // TASKS, time.monotonic())
        if done == TASKS:
            break
        assert not any(task.status == "failed" for task in queue.tasks.values())
        if runner is None or runner.poll() is not None:
            runner = psutil.Popen(command, cwd=repo, **quietly)
        time.sleep(1)
        with suppress(psutil.Error):
            for name, value in gauges(repo, project, runner).items():
                samples[name][tenth].append(value)
            if done > KILL_EVERY * (kills + 1):
                # The runner only once, so that a leak in it has time to show.
                others = [process for process in ours(folder) if process.pid != runner.pid]
                (runner if kills == 1 or not others else chance.choice(others)).kill()
                kills += 1
    runner.wait()

    landed = Counter(
        call(
            repo, "git", "log", "--format=%(trailers:key=Agent-Queue-Task,valueonly)", "main"
        ).split()
    )
    assert landed == {str(number): 1 for number in range(1, TASKS + 1)}
    assert call(repo, "git", "show", "origin/main:tasks.md").count("[x]") == TASKS
    events = Counter(event.kind for event in project.store.history())
    trouble = (
        f"{events['conflict']} conflicts, {events['check_failed']} failed checks, {kills} kills"
    )
    report(f"{TASKS:,} tasks landed once each", trouble)
    tenths = {"seconds for a task": [(reached[n + 1] - reached[n]) * 10 / TASKS for n in range(10)]}
    tenths |= {name: [median(values[n]) for n in range(10)] for name, values in samples.items()}
    for name, values in tenths.items():
        report(
            name, f"{values[-1] / values[0]:.2f}x  " + " ".join(f"{value:.3g}" for value in values)
        )
    report("branches left besides main", len(call(repo, "git", "branch").splitlines()) - 1, "0")


with workspace() as scratch:
    try:
        soak(scratch)
    finally:
        for left in ours(scratch):
            with suppress(psutil.Error):
                left.kill()
