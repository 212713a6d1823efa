"""What the user, a teammate and the machine do to a run.

An accident is a generator. Wherever it yields, the run and the kills go on, and by its end it has been undone.
"""

import fcntl
import subprocess
import time
from contextlib import contextmanager

from support import small_disk
from support.world import finish

LATIN_1 = b"caf\xe9\n"
FORCED_OFF = "a commit to be forced off"
GIT_AT_WORK = (
    "agent-queue-advance.json",
    "index.lock",
    "HEAD.lock",
    "refs/heads/main.lock",
    "packed-refs.lock",
)


def lasting(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        yield


class Actor:
    """Has one accident at a time. `ACCIDENTS` says how likely each is."""

    def __init__(self, night):
        self.night, self.repo, self.notes, self.random = (
            night,
            night.repo,
            night.notes,
            night.random,
        )

    def choose(self):
        (name,) = self.random.choices(list(self.ACCIDENTS), list(self.ACCIDENTS.values()))
        return getattr(self, name)()

    def a_while(self):
        return lasting(self.random.uniform(0.2, 1.5))


class User(Actor):
    ACCIDENTS = {"stash_and_pop": 5, "switch_and_back": 5, "hold_a_ref_lock": 1}  # noqa: RUF012

    def stash_and_pop(self):
        yield from self.type("stash --quiet --include-untracked")
        self.night.count("stash_and_pop")
        yield from self.a_while()
        # A box may have been ticked on disk meanwhile, and git pops only onto what is staged.
        yield from self.type("add tasks.md", "stash pop --quiet", "reset --quiet")

    def switch_and_back(self):
        yield from self.type("switch --quiet --merge old")
        self.night.count("switch_and_back")
        yield from self.a_while()
        yield from self.type("switch --quiet --merge main", "reset --quiet")

    def hold_a_ref_lock(self):
        """For longer than it takes a lock to look stale."""
        git = self.repo.start("git", "update-ref", "--stdin", stdin=subprocess.PIPE)
        head = self.repo.git("rev-parse", "main")
        print(f"start\nverify refs/heads/main {head}\nprepare", file=git.stdin, flush=True)
        if [git.stdout.readline(), git.stdout.readline()] != ["start: ok\n", "prepare: ok\n"]:
            git.communicate()  # ours came first
            return
        self.night.count("live_ref_lock")
        lock = self.repo.path / ".git/refs/heads/main.lock"
        made_at = lock.stat().st_mtime_ns
        yield from lasting(4)
        assert lock.exists() and lock.stat().st_mtime_ns == made_at, (
            "a live git was robbed of its lock"
        )
        print("commit", file=git.stdin, flush=True)
        finish(git)

    def type(self, *commands):
        """Two gits at once in one checkout do damage whoever starts them, so these wait until ours is through."""
        while True:
            with self.turn() as is_quiet:
                if is_quiet:
                    for command in commands:
                        self.repo.git("-c", "core.packedRefsTimeout=10000", *command.split())
                    return
            yield

    @contextmanager
    def turn(self):
        with open(self.night.queue_folder / "checkout.lock", "a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                yield False
            else:
                yield not any((self.repo.path / ".git" / name).exists() for name in GIT_AT_WORK)


class Teammate(Actor):
    ACCIDENTS = {"push": 4, "push_latin_1": 3, "break_and_mend": 1, "push_and_force_off": 2}  # noqa: RUF012

    def __init__(self, night):
        super().__init__(night)
        self.clone = self.repo.clone(self.notes / "teammate")

    def push(self):
        yield from self.publish(lambda: {"theirs": f"{self.random.random()}\n"})
        self.night.count("teammate_push")

    def push_latin_1(self):
        yield from self.publish(
            lambda: {"tasks.md": LATIN_1 + (self.clone.path / "tasks.md").read_bytes()}
        )
        self.night.count("teammate_latin_1")

    def break_and_mend(self):
        yield from self.publish(lambda: {"bad": "theirs\n"})
        self.night.count("red_target_mended")
        yield from self.a_while()
        yield from self.publish(lambda: {"bad": ""})

    def push_and_force_off(self):
        """A check on top of that commit is slow, so the teammate forces off nothing that has landed."""
        (self.notes / "leaking").touch()
        yield from self.publish(lambda: {"leaked": f"{self.random.random()}\n"}, FORCED_OFF)
        yield from self.a_while()
        leak = self.clone.git("rev-parse", "HEAD")
        self.night.note("pushed-by-teammate", self.clone.git("rev-parse", "HEAD~"))
        while not self.try_push(f"--force-with-lease=main:{leak}", "HEAD~:main"):
            yield
        self.night.count("force_push")
        (self.notes / "leaking").unlink()

    def publish(self, changes, message="a teammate's change"):
        while True:
            self.clone.git("fetch", "--quiet")
            self.clone.git("reset", "--quiet", "--hard", "origin/main")
            self.clone.commit(changes(), message)
            if self.try_push("HEAD:main"):
                self.night.note("pushed-by-teammate", self.clone.git("rev-parse", "HEAD"))
                return
            yield

    def try_push(self, *args):
        return finish(self.clone.start("git", "push", "origin", *args), None).code == 0


class Machine(Actor):
    ACCIDENTS = {  # noqa: RUF012
        "outage": 10,
        "fill_the_disk": 8,
        "kill_git_in_the_checkout": 20,
        "hang_a_hook": 1,
        "stash_in_a_hook": 15,
        "run_git_init_in_a_hook": 10,
    }

    def outage(self):
        (self.notes / "down").touch()
        self.night.count("outage")
        yield from self.a_while()
        (self.notes / "down").unlink()
        yield from lasting(
            2
        )  # one that flaps in step with the checks cannot be told from a bad branch

    def fill_the_disk(self):
        """Nobody else acts meanwhile, since the user's git would fail too."""
        if self.night.can_fill_disk:
            (self.notes / "disk-was-full").touch()
            with small_disk.filled(self.night.disk):
                time.sleep(self.random.uniform(0.05, 0.4))
            self.night.count("full_disk")
        yield

    def kill_git_in_the_checkout(self):
        """The checkout's filter springs this trap, and counts it."""
        (self.notes / "kill-git").touch()
        yield

    def stash_in_a_hook(self):
        (self.notes / "stash").touch()
        yield

    def run_git_init_in_a_hook(self):
        (self.notes / "init").touch()
        yield

    def hang_a_hook(self):
        """The hook springs this trap, and counts it."""
        (self.notes / "hang").touch()
        yield
