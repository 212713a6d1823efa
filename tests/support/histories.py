"""A person and a scripted agent who do random things to a task list, with real commands.

The player notes what it did. `history_oracle.py` says what must then be told of that.
"""

import json
import re
from random import Random

from support.world import finish, until

GOAL, MEMBERS, LAST = 3, (4, 5), 7
CHECK = "! grep -s . bad-*"
ACTS = {"land": 9, "break": 2, "ask": 2, "block": 1, "nothing": 1, "crash": 1}

# Each try writes a file of its own, so git can say whose work is on main, and from which try.
AGENT = """
read -r act step < {notes}/act-$ID
echo $ID >> {notes}/started
rm -f bad-$ID
[ $act = nothing ] || printf '%s\\n' $ID $step | head -n $((1 + step % 2)) > work-$ID-$step
case $act in
  land) echo "Did task $ID in step $step."; echo DONE ;;
  nothing) echo 'NO CHANGE: it is there already' ;;
  break) echo broken > bad-$ID; echo DONE ;;
  ask) echo "QUESTION: Which way in step $step?" ;;
  block) echo "BLOCKED: No key in step $step" ;;
  crash) exit 1 ;;
  hang) touch {notes}/hangs-$step-$ID; exec sleep 1000 ;;
esac
"""


class History:
    """One list's life. Each move is a method, which `play_one` picks from those that apply."""

    def __init__(self, repo, seed):
        self.repo, self.random = repo, Random(seed)
        self.steps = []
        self.after = {}  # the dependencies that each task was given
        self.deleted = set()  # over HTTP
        self.removed = set()  # from the list
        self.reverted = set()  # and not done again since
        self.marked = set()  # as done, by hand
        self.last_move = {}  # for each task
        self.favourite = self.random.choice([1, 2, *MEMBERS])
        self.is_red = False
        self.live_run = None
        self.live_step = None  # in which that was started
        self.account = None  # what the step's `run` closed with
        self.server = None

        self.notes = repo.path.with_name("notes")
        self.notes.mkdir()
        (self.notes / "started").touch()
        self.agent = repo.agent(AGENT.format(notes=self.notes))
        repo.configured(check=CHECK, max_attempts=1).plan(self._list())
        self.teammate = repo.clone(repo.path.with_name("teammate"))

    def _list(self):
        lines = []
        for number in range(1, LAST + 1):
            earlier = [each for each in range(1, number) if each != GOAL or number not in MEMBERS]
            count = min(len(earlier), self.random.choice([0, 0, 1, 1, 2]))
            self.after[number] = self.random.sample(earlier, count)
            line = f"{'  ' * (number in MEMBERS)}- [ ] task {number} (id: t{number})"
            if count:
                line += f" (after: {', '.join(f't{each}' for each in self.after[number])})"
            if number != GOAL and self.random.random() < 0.25:
                line += " (review: person)"
            lines.append(f"{line}\n")
        self.steps.append("".join(["the list:\n", *lines]))
        return "".join(lines)

    @property
    def started(self):
        return set(map(int, (self.notes / "started").read_text().split()))

    def _hanging(self):
        paths = self.notes.glob(f"hangs-{self.live_step}-*")
        return {int(path.name.rpartition("-")[2]) for path in paths}

    def is_still(self, tasks):
        """Return whether no task will move before the next move, which is chosen from `tasks`."""
        if not self.live_run or self.live_run.poll() is not None:
            return True
        working = {key for key in tasks if tasks[key]["status"] == "in-progress"}
        pending = [tasks[key] for key in tasks if key != GOAL and tasks[key]["status"] == "pending"]
        ready = [task["id"] for task in pending if "blocked" not in task]
        if self.is_red:  # One that has met the red target waits until that is fixed.
            queue = self.repo.project.store.read()
            ready = [key for key in ready if not queue.get(key).delay]
        will_claim = len(working) < 2 and ready
        return working <= self._hanging() and not will_claim

    def play_one(self, tasks, landed):
        """Make one move, given `list --json` by id, and the tasks that have work on main."""
        self.account = None

        def having(*statuses):
            return [key for key in tasks if key != GOAL and tasks[key]["status"] in statuses]

        asking = [key for key in tasks if tasks[key]["needs"]]
        offered = [key for key in asking if tasks[key]["needs"]["kind"] == "approval"]
        held = [key for key in tasks if tasks[key]["status"] == "held" and key not in asking]
        goal = [GOAL] * (GOAL in tasks and tasks[GOAL]["status"] == "pending")
        under_way = having("pending", "in-progress")
        has_work = any("blocked" not in tasks[key] for key in under_way)
        # A goal that loses its last line becomes a task, so one member keeps its line.
        removable = sorted(tasks.keys() - self.removed - {GOAL, MEMBERS[-1]})
        is_idle = not self.live_run
        moves = [
            (self.run, 14 if has_work else 1, [None] * is_idle),
            (self.start_run, 4, [None] * (is_idle and has_work)),
            (self.kill_while_landing, 2, [None] * (is_idle and has_work)),
            (self.kill_run, 16, [None] * (not is_idle)),
            (self.fix_target, 6, [None] * self.is_red),
            (self.break_target, 1, [None] * (not self.is_red)),
            (self.approve, 8, offered),
            (self.reply, 5, asking),
            (self.reply, 1, having("failed", "held", "in-progress")),
            (self.retry, 5, having("failed", "cancelled")),
            (self.revert, 5, sorted(landed)),
            (self.reopen, 5, having("completed")),
            (self.hold, 2, under_way + goal),
            (self.unhold, 5, held),
            (self.cancel, 1.5, having("pending", "in-progress", "held", "failed") + goal),
            (self.mark_done, 0.7, having("pending", "held", "failed")),
            (self.remove_line, 1, removable),
            (self.delete, 1, sorted(tasks.keys() - {GOAL})),
        ]
        moves = [each for each in moves if each[2]]
        ((move, _, subjects),) = self.random.choices(moves, [each[1] for each in moves])
        # Faults hide where many things have happened to one task.
        weights = [6 if each == self.favourite else 1 for each in subjects]
        (task_id,) = self.random.choices(subjects, weights)
        self.steps.append(f"{move.__name__} {task_id or ''}")
        if task_id:
            self.last_move[task_id] = move.__name__
            move(task_id)
        else:
            move()

    def _command(self, *args, codes=(0,)):
        reply = self.repo.aq(*args, code=None)
        self.steps[-1] += f" -> {reply.code}"
        assert reply.code in codes, reply
        return reply

    def _script(self, acts):
        chosen = self.random.choices(list(acts), list(acts.values()), k=LAST)
        for number, act in enumerate(chosen, 1):
            (self.notes / f"act-{number}").write_text(f"{act} {len(self.steps)}\n")
        self.steps[-1] += str(dict(enumerate(chosen, 1)))

    def run(self):
        self._script(ACTS)
        self.account = self._command("run", *self.agent, "-j", 2, codes=(0, 1, 8)).json

    def start_run(self):
        """Start a run, and leave it once an agent hangs, or let it end if none does."""
        self._script({"hang": 3, "land": 1, "break": 0.3})
        self.live_step = len(self.steps)
        process = self.repo.start("agent-queue", "run", *self.agent, "-j", 2)
        until(lambda: self._hanging() or process.poll() is not None)
        if process.poll() is None:
            self.live_run = process
        else:
            self.account = finish(process, None).json

    def kill_while_landing(self):
        self._script({"land": 2, "break": 1})
        store = self.repo.project.store
        self.live_run = self.repo.start("agent-queue", "run", *self.agent, "-j", 2)
        until(lambda: store.read().open_landings() or self.live_run.poll() is not None)
        self.kill_run()

    def kill_run(self):
        self.live_run.kill()
        finish(self.live_run, None)
        self.live_run = None

    def break_target(self):
        self._push({"bad-main": "red\n"})
        self.is_red = True

    def fix_target(self):
        self._push({"bad-main": None})
        self.is_red = False

    def _push(self, files):
        self.teammate.git("pull", "-q", "--ff-only")
        self.teammate.commit(files)
        # A live run may land something in between.
        while finish(self.teammate.start("git", "push", "-q"), None).code:
            self.teammate.git("pull", "-q", "--rebase")

    def approve(self, task_id):
        self._command("approve", task_id, codes=(0, 1, 6))

    def reply(self, task_id):
        self._command("reply", task_id, f"Go on, in step {len(self.steps)}")

    def retry(self, task_id):
        self._command("retry", task_id)

    def revert(self, task_id):
        if not self._command("revert", task_id, codes=(0, 1, 6) if self.is_red else (0,)).code:
            self.reverted.add(task_id)
            self.marked.discard(task_id)
        else:
            del self.last_move[task_id]

    def reopen(self, task_id):
        self._command("reopen", task_id)
        self.marked.discard(task_id)

    def hold(self, task_id):
        self._command("hold", task_id)

    def unhold(self, task_id):
        self._command("unhold", task_id)

    def cancel(self, task_id):
        self._command("cancel", task_id)

    def mark_done(self, task_id):
        self._command("complete", task_id, "--force")
        self.marked.add(task_id)

    def remove_line(self, task_id):
        text = re.sub(rf"(?m)^.* task {task_id} \(.*\n", "", self.repo.read("tasks.md"))
        self.repo.write({"tasks.md": text})
        self._command("add-file", "tasks.md")
        self.removed.add(task_id)

    def delete(self, task_id):
        if not self.server:
            self.server = self.repo.start("agent-queue", "serve", "--port", 0)
            self.url = json.loads(self.server.stdout.readline())["url"]
        address = self.url.replace("/?", "/delete?")
        finish(self.repo.start("curl", "-sf", "-d", f"task_id={task_id}", address))
        self.deleted.add(task_id)

    def close(self):
        for process in filter(None, [self.live_run, self.server]):
            process.kill()
            finish(process, None)
