"""How often the gate would stop ordinary work: the last commits of real repositories, each judged as one change."""

import argparse
import statistics
import time
from pathlib import Path

from agent_queue.core.checks import folders
from agent_queue.core.gate.findings import Terms
from agent_queue.git.command import Git
from agent_queue.git.trees import tree_of
from agent_queue.service.gate.inspection import findings

REFUSED = {"secret", "large_file", "link"}


def measure(repository: Path, check: str | None, count: int, verbose: bool) -> None:
    git = Git(repository.resolve())
    listed = git("rev-list", "--no-merges", "--min-parents=1", "--parents", f"--max-count={count}", "HEAD")
    commits = [line.split() for line in listed.splitlines()]
    check = check or folders.guess(tree_of(git.top, commits[0][0]), "")
    waiting, refused, editing_ci, seconds = 0, 0, 0, []
    for commit, parent in commits:
        subject = git("log", "-1", "--format=%s", commit)  # it stands in for the task's text
        began = time.perf_counter()
        found = findings(git, parent, commit, Terms(check, None, (), subject))
        seconds.append(time.perf_counter() - began)
        kinds = {finding.kind for finding in found}
        waits = "ci" not in kinds and bool(kinds - REFUSED)
        editing_ci += "ci" in kinds
        waiting += waits
        refused += bool(kinds & REFUSED)
        shown = [finding.text for finding in found if finding.kind in REFUSED or (verbose and waits)]
        if shown:
            print(f"  {commit[:8]} {subject[:50]}: {'; '.join(shown[:3])}")
    judged = len(commits) - editing_ci
    print(
        f"{repository} at {commits[0][0][:10]}, check `{check}`: {waiting} of {judged} wait "
        f"({waiting / max(judged, 1):.1%}), {editing_ci} more edit CI, {refused} refused; "
        f"median {statistics.median(seconds):.3f} s, slowest {max(seconds):.3f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="+", type=Path, metavar="REPO")
    parser.add_argument("--check", help="guessed if not given")
    parser.add_argument("--commits", type=int, default=100)
    parser.add_argument("--verbose", action="store_true", help="say why each commit would wait")
    options = parser.parse_args()
    for repository in options.repositories:
        measure(repository, options.check, options.commits, options.verbose)


if __name__ == "__main__":
    main()
