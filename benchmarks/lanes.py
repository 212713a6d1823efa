"""Hand-over between 8 waiters, beside agent-task-queue 0.4.1 (installed into a scratch folder) and `flock`."""

import subprocess
import sys
import time
from statistics import median

from scratch import call, report, workspace

WAITERS, ROUNDS = 8, 3


def hand_overs(folder, *wrapper):
    """The gaps between one command's end and the next one's start."""
    stamps, gate = folder / "stamps", folder / "gate"
    call(folder, *wrapper, "true")  # so that none of the waiters has to create the state
    gaps = []
    for _ in range(ROUNDS):
        stamps.write_text("")
        gate.touch()
        step = f"date +%s.%N >> {stamps}; while [ -e {gate} ]; do sleep 0.01; done; sleep 0.05; date +%s.%N >> {stamps}"
        (folder / "step").write_text(step)
        command = [*map(str, wrapper), "sh", str(folder / "step")]
        processes = [
            subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(WAITERS + 1)
        ]
        time.sleep(5)  # until all have started and are in line
        gate.unlink()
        assert not any(process.wait() for process in processes)
        times = [float(line) for line in stamps.read_text().split()]
        gaps += [start - end for end, start in zip(times[1::2], times[2::2], strict=False)]
    return median(gaps) * 1000


with workspace() as folder:
    call(folder, sys.executable, "-m", "venv", "theirs")
    call(folder, "theirs/bin/pip", "install", "--quiet", "agent-task-queue==0.4.1")
    ours = hand_overs(folder, "tq")
    theirs = hand_overs(folder, folder / "theirs/bin/tq", "--data-dir", folder / "data")
    bare = hand_overs(folder, "flock", folder / "lock")
    figures = f"{ours / theirs:.3f}x ({ours:.1f} / {theirs:.0f} ms; flock {bare:.1f})"
    report("median hand-over, tq / agent-task-queue", figures, "0.1")
