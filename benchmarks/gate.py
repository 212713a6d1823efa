"""How often the gate stops ordinary work, and what evidence costs.

The last commits of a real repository are replayed one by one, each as a task with its subject as the title, with no
reviewer and with the project's own tests running.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from agent_queue.core.checks import resolving
from agent_queue.core.gate import evidence
from agent_queue.core.gate.decision import Admit, Refuse
from agent_queue.core.model.landing import LandingRequest, Route
from agent_queue.core.model.record import replace
from agent_queue.core.tasks.callers import Caller
from agent_queue.core.views import evidence as evidence_views
from agent_queue.service.checks import checker
from agent_queue.service.checks.judge import Judge
from agent_queue.service.processes import logs
from agent_queue.service.project import routes
from agent_queue.service.project.context import Project
from agent_queue.service.project.locate import open_project
from agent_queue.service.submit import admission


class Replay:
    def __init__(self, project: Project, route: Route) -> None:
        self.project, self.route = project, route
        self.counts: Counter[str] = Counter()
        self.evidence_seconds: list[float] = []  # of the commits that touch tests
        self.gate_seconds: list[float] = []
        self.suite_seconds: list[float] = []

    def commit(self, parent: str, commit: str) -> None:
        subject = self.project.repository.git("log", "-1", "--format=%s", commit)
        subprocess.run(
            ["agent-queue", "add", "--", subject],
            cwd=self.project.root,
            check=True,
            capture_output=True,
        )
        task_id = max(self.project.store.read().tasks)
        request = LandingRequest("replayed", commit, self.route, since=parent, task=task_id)
        began = time.perf_counter()
        decided = self._assess(task_id, request)
        self.gate_seconds.append(time.perf_counter() - began)
        if isinstance(decided, Refuse):  # its author would insist
            decided = self._assess(task_id, request)
        task = self.project.store.read().get(task_id)
        if task.gate.evidence and task.gate.evidence.touches_tests:
            self.evidence_seconds.append(self.gate_seconds[-1])
        result, lost = self._land(
            parent, commit, decided.request if isinstance(decided, Admit) else None
        )
        why = getattr(decided, "text", None) or (f"its landing misses {lost[0]}" if lost else "")
        outcome = (
            "edits CI"
            if "changes CI" in why
            else "waits"
            if why
            else "lands"
            if result == "passed"
            else "red here"
        )
        self.counts[outcome] += 1
        print(
            f"  {commit[:8]} {outcome}: {subject[:50]}: {why[:150] or evidence_views.line(task)}",
            flush=True,
        )

    def _assess(self, task_id: int, request: LandingRequest) -> object:
        task = self.project.store.read().get(task_id)
        return admission.assess(self.project, admission.FinishedWork(task, request, Caller(), None))

    def _land(
        self, parent: str, commit: str, admitted: LandingRequest | None
    ) -> tuple[str, list[str]]:
        """Run the whole check, as its landing would."""
        retired = admitted.retired if admitted else (evidence.ALL_TESTS,)
        with checker.opened(self.project, self.route, parent) as opened:
            outcome = Judge(opened).candidate(
                parent, commit, logs.new_path(self.project, "replay"), retired
            )
        self.suite_seconds.append(sum(step.seconds for step in outcome.steps))
        return outcome.result, list(outcome.lost)


def measure(source: Path, check: str, setup: str | None, count: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["AGENT_QUEUE_HOME"] = f"{scratch}/queues"
        top = Path(scratch, "project")
        subprocess.run(["git", "clone", "-q", source, top], check=True)
        subprocess.run(
            ["agent-queue", "init", "--check", check], cwd=top, check=True, capture_output=True
        )
        project = open_project(at=top).with_settings(setup=setup)
        listed = project.repository.git(
            "rev-list", "--first-parent", "--reverse", "--parents", f"-{count}", "HEAD"
        )
        replay = Replay(
            project, replace(routes.for_folder(project), check=resolving.of_command(check))
        )
        for commit, parent, *_ in map(str.split, listed.splitlines()):
            replay.commit(parent, commit)
    with_tests = statistics.median(replay.evidence_seconds or [0])
    print(
        f"{source.name}: {dict(replay.counts)}. Medians: the suite {statistics.median(replay.suite_seconds):.1f} s, "
        f"the gate {statistics.median(replay.gate_seconds):.2f} s, "
        f"and {with_tests:.1f} s for the {len(replay.evidence_seconds)} commits that touch tests."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--check", required=True, help="the project's tests")
    parser.add_argument("--setup", help="guessed if not given")
    parser.add_argument("--commits", type=int, default=50)
    options = parser.parse_args()
    measure(options.repository, options.check, options.setup, options.commits)


if __name__ == "__main__":
    main()
