"""Work under SIGKILL, and what must hold afterwards. CI runs a little of this, and scripts/crash-test a lot."""

import subprocess
import time
from contextlib import suppress

import psutil

from agent_queue.service.processes import detached_processes
from support.world import ROOT, Place, boxes, finish, processes_with, until

USERS_EDIT = "\nA note that the user has not committed.\n"


def kill_at_random(mark, random):
    """One of the processes with these variables, or now and then all. Returns the environments of those that it hit."""
    ours, hit = processes_with(mark), []
    for victim in ours if random.random() < 0.1 else random.sample(ours, min(1, len(ours))):
        with suppress(psutil.Error):
            environment = victim.environ()
            victim.kill()
            hit.append(environment)
    return hit


class Ordeal:
    def __init__(self, repo, random):
        self.repo, self.random = repo, random
        self.checked = repo.path.with_name("checked")
        self.kills = 0

    def prepare(self, tasks, **settings):
        check = f"! grep . bad* && git rev-parse HEAD >> {self.checked}"
        self.repo.configured(check=check, max_attempts=1000, **settings).plan(boxes(tasks))
        self.repo.write({"tasks.md": boxes(tasks) + USERS_EDIT})
        self.repo.aq("breaker", "configure", "command", "--threshold", 10_000)
        self.start = self.repo.published.git("rev-parse", "main")

    def work_once(self, step, with_children=False):
        """One task by hand, with a kill at that step. A command that fails is only ever run again."""
        record = self.repo.path.with_name(f"record-{self.random.random()}")
        hook = {
            "PYTHONPATH": str(ROOT / "tests/crash/hook"),
            "KILL_AT": str(step),
            "KILL_DELAY": str(self.random.uniform(0.001, 0.012) if with_children else 0),
            "KILL_RECORD": str(record),
        }

        def insist(place, *argv):
            for _ in range(4):
                if (reply := finish(place.start("agent-queue", *argv, env=hook), None)).code == 0:
                    return reply
            raise AssertionError(f"step {step}: {reply}")

        task = insist(
            self.repo, "claim", "--agent", "a", "--worktree", "--request-id", record.name
        ).json
        Place(task["worktree"]).write({f"work{task['id']}": "done\n", "README": f"{task['id']}\n"})
        insist(self.repo, "done", task["id"], "--token", task["token"], "--wait", 30)
        until(lambda: not detached_processes.MERGE_WORKER.is_running(self.repo.project))
        self.kills += record.with_name(f"{record.name}.kills").stat().st_size
        return record.with_name(f"{record.name}.steps").stat().st_size

    def run_under_fire(self, kills, jobs=4):
        """`run`, while processes of ours are killed at random: one at a time, or all at once."""
        agent = self.repo.agent(
            "echo done > work$ID; rm -f bad$ID; [ $((ID % 5))$TRY != 01 ] || echo bug > bad$ID"
        )
        mark = {"UNDER_FIRE": str(self.repo.path)}
        goal = self.kills + kills
        while self.kills < goal and set(self.repo.statuses()) != {"completed"}:
            running = self.repo.start(
                "agent-queue", "run", "-j", jobs, *agent, env=mark, stderr=subprocess.DEVNULL
            )
            while running.poll() is None and self.kills < goal:
                time.sleep(self.random.uniform(0, 0.7))  # when to strike, not a wait
                self.kills += bool(kill_at_random(mark, self.random))
            finish(running, None)
        self.repo.aq("run", "-j", jobs, *agent)

    def verify(self):
        repo = self.repo
        until(lambda: not detached_processes.MERGE_WORKER.is_running(repo.project))
        done = [task for task in repo.aq("list", "--json").json if task["status"] != "pending"]
        assert {task["status"] for task in done} == {"completed"}
        subjects, files = (
            repo.subjects(),
            repo.published.git("ls-tree", "--name-only", "main").split(),
        )
        assert all(
            subjects.count(task["title"]) == 1 and f"work{task['id']}" in files for task in done
        ), subjects
        history = repo.published.git("rev-list", "main").split()
        assert all(task["commit"] in history for task in done)
        tips = repo.published.git("reflog", "--format=%H", "main").split()
        assert set(tips[: tips.index(self.start)]) <= set(self.checked.read_text().split())
        assert repo.landed("tasks.md").count("[x]") == len(done)
        assert repo.read("tasks.md") == repo.landed("tasks.md") + "\n" + USERS_EDIT
        assert (repo.git("status", "--porcelain"), repo.git("rev-parse", "HEAD")) == (
            "M tasks.md",
            history[0],
        )
        repo.git("fsck", "--no-dangling")
