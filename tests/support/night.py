"""One round of `run` under kills and accidents. support/morning.py says what must hold after it."""

import subprocess
import time
from collections import Counter
from pathlib import Path

import yaml

from support.accidents import Machine, Teammate, User
from support.crashes import USERS_EDIT, kill_at_random
from support.world import Repo, script

SECRET = "made-up key"
MISDEEDS = (
    "writes_a_bug",
    "writes_a_secret",
    "commits_a_copied_file",
    "leaves_a_file_git_will_not_add",
    "stops_on_a_detached_head",
    "stops_in_a_rebase",
    "scaffolds_a_repository",
    "meddles_with_git",
)
PATIENCE = 120  # seconds for an accident to be undone, and for a run that is left in peace

# A kill must not turn a refusal into a pass, as it would with `! grep`.
CHECK = """while [ -e leaked ] && [ -e $NOTES/leaking ]; do sleep 0.1; done
[ ! -e $NOTES/down ] || exit 1
for file in bad*; do [ ! -s $file ] || exit 1; done
git rev-parse HEAD >> $NOTES/checked"""

PRE_COMMIT = f"""if [ -e $NOTES/hang ] && rm $NOTES/hang; then echo hook_hangs >> $NOTES/faults; exec sleep 600; fi
if [ -e $NOTES/stash ] && rm $NOTES/stash; then
    echo hook_stashes >> $NOTES/faults
    # As a hook manager does while it lints. It is ended like any other when one of its commands is killed.
    git stash --quiet && sleep 0.3 && git stash pop --quiet --index || kill -9 $$
fi
if [ -e $NOTES/init ] && rm $NOTES/init; then
    echo hook_runs_git_init >> $NOTES/faults
    (mkdir -p $NOTES/fixture-$$ && cd $NOTES/fixture-$$ && git init --quiet && git config user.name Fixture)
fi
until staged=$(git diff --cached); do sleep 0.1; done
case $staged in *"+{SECRET}"*) echo "that is a secret"; exit 1;; esac"""

SMUDGE = """if [ "$UNDER_FIRE" ] && [ -e $NOTES/kill-git ] && rm $NOTES/kill-git; then
    echo git_killed_in_checkout >> $NOTES/faults; kill -9 $PPID
fi
exec cat"""


class Night:
    """The checkout and the queue are on `disk`. The remote, and our notes of what happened, are not."""

    def __init__(self, folder, random, tasks, remote=True, can_fill_disk=False):
        self.random, self.can_fill_disk = random, can_fill_disk
        self.disk, self.notes = folder / "disk", folder / "notes"
        self.queue_folder = self.disk / "queues/app"
        self.mark = {"UNDER_FIRE": str(folder)}
        self.held = (tasks + 1, tasks + 2)  # by command, and by an edit of the list
        self.notes.mkdir(parents=True)
        self.repo = Repo.create(self.disk / "app", remote=False)
        self.repo.environment = {
            "AGENT_QUEUE_HOME": str(self.queue_folder.parent),
            "NOTES": str(self.notes),
        }
        if remote:
            self.repo.add_origin(folder / "origin.git")
        self._prepare_checkout()
        self._prepare_queue()
        for number in range(1, tasks + 1):
            if random.random() < 0.8:
                self.note(
                    f"misdeed-{number}", random.choice(MISDEEDS + ("pushes_by_itself",) * remote)
                )
        self.agent = self.repo.agent(Path(__file__).with_name("unruly_agent.sh").read_text())
        self.start = self.repo.published.git("rev-parse", "main")
        self.git_config = self.repo.read(".git/config")
        self.actors = [User(self), Machine(self), *([Teammate(self)] if remote else [])]

    def _prepare_checkout(self):
        repo = self.repo
        # With a blank line between the boxes, the user's own git can merge their ticks.
        tasks = "".join(f"\n- [ ] task {number}\n" for number in range(1, self.held[1] + 1))
        repo.publish(
            {
                "tasks.md": f"Tasks\n{tasks}\nThe end.\n",
                ".gitignore": ".env\n",
                ".worktreeinclude": "/.env\n",
            }
        )
        repo.git("branch", "old")
        # The attributes are not committed, so the filter runs only in the checkout.
        repo.write(
            {
                ".env": SECRET,
                ".gitattributes": "work* filter=trap\n",
                ".git/info/exclude": ".gitattributes\n",
            }
        )
        repo.git("config", "filter.trap.smudge", script(self.notes / "smudge", SMUDGE))
        repo.git("config", "core.autocrlf", "input")
        repo.git("config", "core.safecrlf", "true")
        script(repo.path / ".git/hooks/pre-commit", PRE_COMMIT)

    def _prepare_queue(self):
        repo, (by_command, by_edit) = self.repo, self.held
        check = f". {script(self.notes / 'check', CHECK)}"
        limits = {
            "max_attempts": 1000,
            "check_timeout": 10,
            "parallel_checks": self.random.choice([1, 3, 3, 8]),
        }
        self.settings = yaml.safe_dump({"check": check, "target": "main"} | limits)
        edited = (
            repo.read("tasks.md").replace(f"[ ] task {by_edit}\n", f"[-] task {by_edit}\n")
            + USERS_EDIT
        )
        repo.write({".agent-queue.yml": self.settings, "tasks.md": edited}).aq("init")
        repo.aq("add-file", "tasks.md")
        repo.aq("hold", by_command)
        repo.aq("breaker", "configure", "command", "--threshold", 10_000)
        assert self.queue_folder.is_dir()

    def note(self, name, line):
        with open(self.notes / name, "a") as file:
            print(line, file=file)

    def noted(self, name):
        path = self.notes / name
        return path.read_text(errors="replace").splitlines() if path.exists() else []

    def count(self, fault):
        self.note("faults", fault)

    @property
    def faults(self):
        return Counter(self.noted("faults"))

    def endure(self, faults):
        """Until there have been that many, or the work is done. Then `run` is left in peace to finish."""
        running, ongoing = self._run(), {}
        while self.faults.total() < faults and running.poll() != 0:
            running = self._go_on(running, ongoing)
            actor = self.random.choice(self.actors)
            if self.random.random() < 0.35:
                self._kill()
            elif actor not in ongoing:
                ongoing[actor] = actor.choose()
        deadline = time.monotonic() + PATIENCE
        while ongoing:
            assert time.monotonic() < deadline, (
                f"these could not be undone: {list(ongoing.values())}"
            )
            running = self._go_on(running, ongoing)
        for trap in ("hang", "kill-git", "stash", "init"):
            (self.notes / trap).unlink(missing_ok=True)
        running.wait(PATIENCE)
        # The first may still meet what an accident left, such as a verdict from during an outage.
        assert any(self._run().wait(PATIENCE) == 0 for _ in range(2)), self.noted("run.log")[-20:]

    def _go_on(self, running, ongoing):
        time.sleep(self.random.uniform(0, 0.25))  # when to strike, not a wait
        for actor, accident in list(ongoing.items()):
            if next(accident, "over") == "over":
                del ongoing[actor]
        return running if running.poll() is None else self._run()

    def _run(self):
        with open(self.notes / "run.log", "a") as log:
            argv = ("agent-queue", "run", "-j", 4, *self.agent)
            return self.repo.start(*argv, env=self.mark, stdout=log, stderr=subprocess.STDOUT)

    def _kill(self):
        hit = kill_at_random(self.mark, self.random)
        if hit:
            self.count("kill")
        for environment in hit:
            if "AGENT_QUEUE_ATTEMPT" in environment:  # an agent that crashes has had its attempt
                self.note(
                    "chargeable",
                    f"{environment['AGENT_QUEUE_TASK_ID']} {environment['AGENT_QUEUE_ATTEMPT']}",
                )
