"""A project's command with and without per-test results, in turns: reports.py FOLDER COMMAND [ROUNDS]"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median

from scratch import report

from agent_queue.reports.collector import Collector

TOP, COMMAND = Path(sys.argv[1]).resolve(), sys.argv[2]
ROUNDS = int(sys.argv[3]) if sys.argv[3:] else 9


def processor_seconds():
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def shell(variables):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(
        COMMAND, shell=True, cwd=TOP, env=os.environ | variables, errors="replace", **pipes
    )


def plain():
    return shell({}), None


def collected():
    with tempfile.TemporaryDirectory() as folder:
        collector = Collector(TOP, Path(folder))
        ended = shell(collector.variables(os.environ))
        return ended, collector.results(ended.stdout)


def timed(side):
    began, used = time.perf_counter(), processor_seconds()
    side()
    return {"elapsed": time.perf_counter() - began, "processor": processor_seconds() - used}


# The first run of each side also fills the caches.
(without, _), (ended, results) = plain(), collected()
print(*without.stdout.strip().splitlines()[-3:], sep="\n")
report("exit code, with and without", f"{ended.returncode} / {without.returncode}")
report("results", str(results and dict(Counter(result.status for result in results.values()))))
times = {plain: [], collected: []}
for number in range(ROUNDS):
    for side in (plain, collected) if number % 2 else (collected, plain):
        times[side].append(timed(side))
for clock in ("elapsed", "processor"):
    ours, theirs = (median(each[clock] for each in times[side]) for side in (collected, plain))
    report(
        f"{clock} time",
        f"{ours / theirs:.3f}x ({ours * 1000:.0f} / {theirs * 1000:.0f} ms)",
        "1.05x",
    )
