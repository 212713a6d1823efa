"""Prints the steps that are taken from each project's CI, what is left out, and how long reading takes.

Usage: python benchmarks/workflows.py [--all-installed] GIT_FOLDER...
Nothing of a project is run.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

from agent_queue.core.workflows.reading import Machine, Reading, read
from agent_queue.git.trees import tree_of


def git(folder: Path, *arguments: str) -> str:
    return subprocess.run(
        ["git", "-C", folder, *arguments], capture_output=True, text=True
    ).stdout.strip()


def show(reading: Reading) -> None:
    for step in reading.steps:
        print(f"  {step.kind:5} {step.name}: {step.line}".replace("\n", "\n          "))
        env = " ".join(f"{name}={value}" for name, value in step.env if name != "CI")
        for label, text in (
            ("env", env),
            ("installs", "; ".join(step.installs)),
            ("fix", step.fix),
        ):
            if text:
                print(f"        {label}: {text}")
    for entry in reading.left_out:
        print(f"  left out: {entry.name}: {entry.why}")
    if reading.databases:
        print(f"  databases: {', '.join(reading.databases)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument(
        "--all-installed", action="store_true", help="take every program to be on PATH"
    )
    options = parser.parse_args()
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    for folder in options.folders:
        tree = tree_of(folder, git(folder, "rev-parse", "HEAD"))
        if options.all_installed:
            tree = tree._replace(is_installed=lambda program: True)
        target = git(folder, "symbolic-ref", "--short", "HEAD") or "main"
        start = time.perf_counter()
        reading = read(
            tree, Machine("macos" if sys.platform == "darwin" else "linux", python, target, False)
        )
        print(
            f"{folder} ({target}): {len(reading.steps)} steps in {time.perf_counter() - start:.3f} s"
        )
        show(reading)


if __name__ == "__main__":
    main()
