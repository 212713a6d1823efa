"""Gathering a change's evidence: the tests that it touches are run, old and new, on the old code and on the new."""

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


def touching_tests(edits: Sequence[Edit]) -> list[Edit]:
    return [
        edit
        for edit in edits
        if discovery.belongs_to_tests(edit.path) or _changes_inline_tests(edit)
    ]


def _changes_inline_tests(edit: Edit) -> bool:
    if not edit.path.endswith(".rs"):
        return False
    return discovery.rust_parts(edit.before or "")[1] != discovery.rust_parts(edit.after or "")[1]


class EvidenceRuns:
    def __init__(
        self, judge: Judge, since: str, head: str, edits: Sequence[Edit], task_id: int | None
    ) -> None:
        self._checker, self._since, self._head, self._edits = judge.checker, since, head, edits
        self._checks = [check for check, _ in judge.checks_for(since, head) if check.has_tests]
        self._log = logs.new_path(judge.project, "evidence", task_id)
        self._old, self._new = (
            entries_of(judge.project.root, since),
            entries_of(judge.project.root, head),
        )
        tests = touching_tests(edits)
        self._tests = {edit.path for edit in tests}
        self._added = {edit.path for edit in tests if edit.before is None}
        self._scope = discovery.touched_tests(
            self._tests, self._added, self._old.keys() | self._new.keys()
        )
        self._needs_builds = False

    def gather(self, unknown: Evidence) -> Evidence:
        if not self._scope:  # only a helper is new, and no test uses it yet
            return replace(unknown, touches_tests=False)
        new_on_new = self._run(self._head)
        has_builds = any(step.kind == "build" for check in self._checks for step in check.steps)
        if has_builds and (not new_on_new or evidence.failed(new_on_new)):
            self._needs_builds = True
            new_on_new = self._run(self._head)
        old_on_new = self._old_tests_on_new_code(new_on_new)
        if new_on_new is None and not old_on_new:
            return unknown
        # Where the old tests give results and the new give none, the change has silenced them.
        new_on_new, old_on_new = new_on_new or {}, old_on_new or {}
        old_on_old = old_on_new
        old_code = self._mixed(tests_are_new=True)
        if old_code and evidence.failed(old_on_new):
            old_on_old = self._run(self._since) or {}
        new_on_old = self._run(old_code) if old_code and evidence.passed(new_on_new) else None
        return evidence.of_runs(Runs(new_on_new, new_on_old, old_on_new, old_on_old), unknown)

    def _old_tests_on_new_code(self, new_on_new: TestResults | None) -> TestResults | None:
        places = {test.partition("::")[0] for test in new_on_new or ()}
        if self._scope <= self._added and places <= self._added:
            return {}
        return self._run(self._mixed(tests_are_new=False) or self._head)

    def _run(self, commit: str) -> TestResults | None:
        found = [
            self._checker.run_tests(commit, self._log, self._steps(each), self._scope)
            for each in self._checks
        ]
        known = [results for results in found if results is not None]
        return (
            {test: result for results in known for test, result in results.items()}
            if known
            else None
        )

    def _steps(self, check: Check) -> Check:
        kinds = ("build", "tests") if self._needs_builds else ("tests",)
        return replace(check, steps=tuple(step for step in check.steps if step.kind in kinds))

    def _mixed(self, tests_are_new: bool) -> str | None:
        """Return a commit with the tests of one side and the code of the other, or None if that is the head itself.

        It keeps the new manifests, so that nothing is installed twice, and a new test library proves nothing.
        """
        replaced: dict[str, Entry | None] = {}
        for edit in self._edits:
            is_of_tests = discovery.belongs_to_tests(edit.path)
            if edit.path in self._tests and not is_of_tests:
                replaced[edit.path] = self._spliced(edit, tests_are_new)
            elif is_of_tests != tests_are_new and (
                is_of_tests or not installs.is_manifest(edit.path)
            ):
                replaced[edit.path] = self._old.get(edit.path)
        if not _differs(replaced, self._new) or (
            tests_are_new and all(map(discovery.is_prose, replaced))
        ):
            return None
        git = self._checker.tree.git
        return objects.write_commit(
            git, objects.changed_tree(git, self._head, replaced), [self._head], "Evidence"
        )

    def _spliced(self, edit: Edit, tests_are_new: bool) -> Entry | None:
        """Rust has its tests in the file of the code."""
        code, tests = (edit.before, edit.after) if tests_are_new else (edit.after, edit.before)
        if code is None:
            return None
        text = discovery.rust_parts(code)[0] + discovery.rust_parts(tests or "")[1]
        if edit.after is not None and text == "".join(discovery.rust_parts(edit.after)):
            return self._new[edit.path]
        blob = self._checker.tree.git(
            "hash-object", "-w", "--stdin", stdin=text.encode(errors="surrogateescape")
        )
        return Entry("100644", blob)


def _differs(replaced: dict[str, Entry | None], entries: Mapping[str, Entry]) -> bool:
    return any(entries.get(path) != entry for path, entry in replaced.items())
