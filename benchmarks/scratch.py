"""What the benchmarks share: a scratch home, scratch repositories and a stopwatch."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def workspace():
    with tempfile.TemporaryDirectory(prefix="aq-bench-", ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        (folder / "gitconfig").write_text(
            "[user]\nname = Benchmark\nemail = benchmark@example.com\n"
        )
        for variable in [
            variable
            for variable in os.environ
            if variable.startswith(("AGENT_QUEUE", "TASK_QUEUE"))
        ]:
            del os.environ[variable]
        os.environ.update(
            AGENT_QUEUE_HOME=str(folder / "home"), GIT_CONFIG_GLOBAL=str(folder / "gitconfig")
        )
        os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        yield folder


def call(cwd, *argv, check=True):
    done = subprocess.run([*map(str, argv)], cwd=cwd, capture_output=True, text=True)
    if check and done.returncode:
        sys.exit(f"{argv} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout.strip()


def repository(path, files, **settings):
    """A clone of a bare origin."""
    origin = path.with_name(f"{path.name}.git")
    call(path.parent, "git", "init", "-q", "--bare", "-b", "main", origin)
    call(path.parent, "git", "clone", "-q", origin, path)
    for name, text in (
        files | {".agent-queue.yml": json.dumps({"target": "main"} | settings)}
    ).items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_text(text)
    call(
        path,
        "sh",
        "-c",
        "git checkout -q -B main && git add -A && git commit -qm start && git push -q origin main",
    )
    return path


def task_list(count):
    line = "- [ ] Implement feature {0} -- with a sentence of detail #area{1} (files: src/area{1}/feature{0}.py)\n"
    return "".join(line.format(number, number % 20) for number in range(count))


def measure(cwd, *argv):
    """Seconds and peak megabytes of one whole process."""
    began = time.perf_counter()
    child = subprocess.Popen(
        [*map(str, argv)], cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = status
    assert status == 0, argv
    return time.perf_counter() - began, usage.ru_maxrss / (
        2**20 if sys.platform == "darwin" else 2**10
    )


def report(name, value, goal=""):
    print(f"{name:<58} {value:<44} {goal and f'goal: {goal}'}".rstrip(), flush=True)
