"""Gathers a change's evidence.

The tests that it touches are run, old and new, on the old code and on the new.
"""

import logging
from collections.abc import Mapping, Sequence

from agent_queue.core.gate import discovery, evidence
from agent_queue.core.gate.evidence import Runs
from agent_queue.core.gate.findings import Edit
from agent_queue.core.model.check import Check
from agent_queue.core.model.evidence import Evidence
from agent_queue.core.model.record import replace
from agent_queue.core.model.report import TestResults
from agent_queue.core.toolchains import installs
from agent_queue.git import objects
from agent_queue.git.objects import Entry
from agent_queue.git.trees import entries_of
from agent_queue.service.checks.judge import Judge
from agent_queue.service.processes import logs

log = logging.getLogger(__name__)


def touching_tests(edits: Sequence[Edit]) -> list[Edit]:
    """Return the edits to test files, and to the tests inside Rust's source files."""
    return [
        edit
        for edit in edits
        if discovery.belongs_to_tests(edit.path) or _changes_inline_tests(edit)
    ]


def _changes_inline_tests(edit: Edit) -> bool:
    if not edit.path.endswith(".rs"):
        return False
    _, old_tests = discovery.rust_parts(edit.before or "")
    _, new_tests = discovery.rust_parts(edit.after or "")
    return old_tests != new_tests


class EvidenceRuns:
    """Runs the tests that the change from `since` to `head` touches, on mixes of the two."""

    def __init__(
        self, judge: Judge, since: str, head: str, edits: Sequence[Edit], task_id: int | None
    ) -> None:
        self._checker = judge.checker
        self._since = since
        self._head = head
        self._edits = edits
        self._checks = [check for check, _ in judge.checks_for(since, head) if check.has_tests]
        self._log = logs.new_path(judge.project, "evidence", task_id)
        self._old = entries_of(judge.project.root, since)
        self._new = entries_of(judge.project.root, head)
        tests = touching_tests(edits)
        self._tests = {edit.path for edit in tests}
        self._added = {edit.path for edit in tests if edit.before is None}
        self._scope = discovery.touched_tests(
            self._tests, self._added, self._old.keys() | self._new.keys()
        )
        self._needs_builds = False

    def gather(self, unknown: Evidence) -> Evidence:
        """Return what the runs show, or `unknown` if no runner reports.

        The build steps, and the runs on the old code, are spared where they would show nothing.
        """
        if not self._scope:  # Only a helper is new, and no test uses it yet.
            return replace(unknown, touches_tests=False)

        new_on_new = self._run(self._head)
        has_builds = any(step.kind == "build" for check in self._checks for step in check.steps)
        if has_builds and (not new_on_new or evidence.failed(new_on_new)):
            log.info("The gate runs the tests again after the build steps: they did not pass alone")
            self._needs_builds = True
            new_on_new = self._run(self._head)

        old_on_new = self._old_tests_on_new_code(new_on_new)
        if new_on_new is None and not old_on_new:
            return unknown
        # Where the old tests give results and the new give none, the change has silenced them.
        new_on_new = new_on_new or {}
        old_on_new = old_on_new or {}

        old_on_old = old_on_new
        new_on_old = None
        old_code = self._mixed(tests_are_new=True)
        if old_code and evidence.failed(old_on_new):
            old_on_old = self._run(self._since) or {}
        if old_code and evidence.passed(new_on_new):
            new_on_old = self._run(old_code)
        return evidence.of_runs(Runs(new_on_new, new_on_old, old_on_new, old_on_old), unknown)

    def _old_tests_on_new_code(self, new_on_new: TestResults | None) -> TestResults | None:
        """Return how the old tests do on the new code. There are none if all files are new."""
        places = {test.partition("::")[0] for test in new_on_new or ()}
        if self._scope <= self._added and places <= self._added:
            return {}
        return self._run(self._mixed(tests_are_new=False) or self._head)

    def _run(self, commit: str) -> TestResults | None:
        """Return how the touched tests do on the commit, or None if no check reports."""
        joined: TestResults | None = None
        for check in self._checks:
            results = self._checker.run_tests(commit, self._log, self._steps(check), self._scope)
            if results is not None:
                joined = (joined or {}) | results
        return joined

    def _steps(self, check: Check) -> Check:
        """Return the check with only its tests, and its builds if those proved to be needed."""
        kinds = ("build", "tests") if self._needs_builds else ("tests",)
        return replace(check, steps=tuple(step for step in check.steps if step.kind in kinds))

    def _mixed(self, tests_are_new: bool) -> str | None:
        """Return a commit with the tests of one side and the code of the other.

        Return None if that is the head itself, or only has older prose. It keeps the new manifests,
        so that nothing is installed twice, and a new test library proves nothing.
        """
        replaced: dict[str, Entry | None] = {}
        for edit in self._edits:
            if discovery.belongs_to_tests(edit.path):
                if not tests_are_new:
                    replaced[edit.path] = self._old.get(edit.path)
            elif edit.path in self._tests:
                replaced[edit.path] = self._spliced(edit, tests_are_new)
            elif tests_are_new and not installs.is_manifest(edit.path):
                replaced[edit.path] = self._old.get(edit.path)

        if not _differs(replaced, self._new):
            return None
        if tests_are_new and all(map(discovery.is_prose, replaced)):
            return None
        git = self._checker.tree.git
        tree = objects.changed_tree(git, self._head, replaced)
        return objects.write_commit(git, tree, [self._head], "Evidence")

    def _spliced(self, edit: Edit, tests_are_new: bool) -> Entry | None:
        """Return a Rust file with the code of one side and the inline tests of the other."""
        code_side, test_side = edit.after, edit.before
        if tests_are_new:
            code_side, test_side = test_side, code_side
        if code_side is None:
            return None

        code, _ = discovery.rust_parts(code_side)
        _, tests = discovery.rust_parts(test_side or "")
        text = code + tests
        if edit.after is not None and text == "".join(discovery.rust_parts(edit.after)):
            return self._new[edit.path]
        blob = self._checker.tree.git(
            "hash-object", "-w", "--stdin", stdin=text.encode(errors="surrogateescape")
        )
        return Entry("100644", blob)


def _differs(replaced: dict[str, Entry | None], entries: Mapping[str, Entry]) -> bool:
    return any(entries.get(path) != entry for path, entry in replaced.items())
