"""Kills at the steps of a claim and a landing, and kills and accidents at random. scripts/crash-test starts this."""

import os
import shutil
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from itertools import count
from math import ceil
from pathlib import Path
from random import Random

from support import morning, small_disk
from support.crashes import Ordeal
from support.night import Night
from support.world import Repo, link_tools, scratch_environment, signal_all, start_fork_server

ROUND = 25  # tasks in one repository
NIGHT = 125  # faults in one, at most
STEP_SHARE = (
    8  # one fault in so many may be a kill at a step. Of 2,000, that is enough for every step.
)


def kills_at_steps(folder, random, most):
    """Yields the faults of each round."""
    steps = None
    for number in count():
        ordeal = Ordeal(Repo.create(folder / f"steps-{number}/app", remote=number % 4 != 3), random)
        ordeal.prepare(ROUND + 1)
        total = ordeal.work_once(0)
        steps = steps or range(1, total + 1, ceil(total / most))
        for step in steps[:ROUND]:
            ordeal.work_once(step, with_children=random.random() < 0.5)
            ordeal.verify()
        yield Counter(kill_at_a_step=ordeal.kills)
        if not (steps := steps[ROUND:]):
            return


def one_night(folder, random, faults, remote, can_fill_disk):
    with small_disk.mounted(folder / "disk") if can_fill_disk else nullcontext():
        night = Night(folder, random, ROUND, remote, can_fill_disk)
        night.endure(faults)
        morning.verify(night)
    return night.faults


class Tally(Counter):
    began = time.monotonic()
    lock = threading.Lock()

    def add(self, faults):
        with self.lock:
            self.update(faults)
            print(f"{self.total()} faults in {time.monotonic() - self.began:.0f} s", flush=True)


def endure(folder, seed, faults, can_fill_disk):
    """The two kinds of round go side by side, since each spends much of its time waiting."""
    tally, random, has_failed = Tally(), Random(seed), threading.Event()

    def step_by_step():
        for found in kills_at_steps(folder, Random(seed), ceil(faults / STEP_SHARE)):
            if has_failed.is_set():
                return
            tally.add(found)

    with ThreadPoolExecutor() as beside:
        steps = beside.submit(step_by_step)
        try:
            for number in count():
                if steps.done():
                    steps.result()
                if (left := min(faults - tally.total(), NIGHT)) <= 0:
                    break
                tally.add(
                    one_night(
                        folder / f"night-{number}", random, left, number % 4 != 3, can_fill_disk
                    )
                )
        except BaseException:
            has_failed.set()
            raise
    steps.result()
    return tally


def main(seed=1, faults=2000):
    if not (can_fill_disk := small_disk.enter_namespace()):
        print("No mount namespace can be made here, so no disk will fill.")
    folder = Path(tempfile.mkdtemp(prefix="aq-crash-"))
    print(f"Working in {folder}, which is kept if anything fails.", flush=True)
    (folder / "bin").mkdir()
    environment = scratch_environment(folder / "home", link_tools(folder / "bin"))
    start_fork_server()
    os.environ.clear()
    os.environ.update(environment)
    try:
        tally = endure(folder, seed, faults, can_fill_disk)
    finally:
        signal_all({"STARTED_BY_TEST": environment["STARTED_BY_TEST"]})
    shutil.rmtree(folder)
    for kind, number in tally.most_common():
        print(f"{number:6} {kind.replace('_', ' ')}")
    print(f"{tally.total()} faults, and nothing was lost, unchecked or left to clean up.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
