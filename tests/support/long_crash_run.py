"""A kill at every step of a claim and a landing, then kills at random. scripts/crash-test starts this."""

import os
import shutil
import sys
import tempfile
from pathlib import Path
from random import Random

from support.crashes import Ordeal
from support.world import Repo, link_tools, scratch_environment, start_fork_server

ROUND = 25  # tasks in one repository


def ordeals(folder, random):
    for number in range(10_000):
        yield Ordeal(Repo.create(folder / str(number) / "app", remote=number % 4 != 3), random)


def main(seed=1, random_kills=300):
    folder = Path(tempfile.mkdtemp(prefix="aq-crash-"))
    print(f"Working in {folder}, which is kept if anything fails.", flush=True)
    (folder / "bin").mkdir()
    environment = scratch_environment(folder / "home", link_tools(folder / "bin"))
    start_fork_server()
    os.environ.clear()
    os.environ.update(environment)
    fresh, kills, step, steps = ordeals(folder, Random(seed)), 0, 0, 1
    while step < steps:
        ordeal = next(fresh)
        ordeal.prepare(ROUND + 1)
        steps = ordeal.work_once(0)
        for _ in range(ROUND):
            step += 1
            ordeal.work_once(step, with_children=(step + seed) % 2)
            ordeal.verify()
        print(f"step {step} of {steps}: {(kills := kills + ordeal.kills)} kills", flush=True)
    goal = kills + random_kills
    while kills < goal:
        ordeal = next(fresh)
        ordeal.prepare(2 * ROUND)
        ordeal.run_under_fire(goal - kills)
        ordeal.verify()
        print(f"at random: {(kills := kills + ordeal.kills)} kills", flush=True)
    shutil.rmtree(folder)
    print(f"{kills} kills, and nothing was lost.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
