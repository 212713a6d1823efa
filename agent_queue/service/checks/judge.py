"""Reaches verdicts that take more than one run of the check.

They are on a candidate, on the bare target, and on the check itself.
"""

import logging
from collections.abc import Collection
from pathlib import Path

from agent_queue.core.checks import mutation, resolving, results, steps
from agent_queue.core.checks.results import CanFail, CheckResult, Proof, StepResult
from agent_queue.core.gate import evidence
from agent_queue.core.landing import verdicts
from agent_queue.core.model.check import Check
from agent_queue.core.model.landing import CheckLog
from agent_queue.core.model.report import TestId
from agent_queue.core.toolchains.detect import detect
from agent_queue.git import copied_files, objects
from agent_queue.git.objects import Entry
from agent_queue.git.trees import entries_of, tree_of
from agent_queue.service.checks import baselines, capacity, proofs
from agent_queue.service.checks.checker import Checker, Mode
from agent_queue.service.confinement import diagnosis
from agent_queue.service.processes import logs
from agent_queue.service.project import resolution
from agent_queue.service.project.context import Project

log = logging.getLogger(__name__)


class Judge:
    """Runs a route's check as often as it takes to tell whose fault a failure is."""

    def __init__(self, checker: Checker) -> None:
        assert checker.route.check is not None
        self.checker = checker
        self.project = checker.project
        self.route = checker.route
        self.check = checker.route.check
        self.last_on_target = CheckResult("passed")
        # which one refused the last candidate: it may be another project's
        self.failed_check = self.check

    def screen(
        self, base: str, commit: str, log_path: Path, retired: Collection[str]
    ) -> CheckResult:
        """Judge a commit as `candidate` does, in a check that others may taint.

        So nothing is proved or remembered.
        """
        outcome = self.steps_on(base, commit, log_path)
        if outcome.result not in ("passed", "no_tests"):
            return outcome
        known = baselines.of(self.project.folder, self.check, base)
        if known and (lost := evidence.missing(known.passed, outcome.tests or {}, retired)):
            return outcome._replace(result="failed", lost=lost)
        return outcome._replace(result="passed")

    def candidate(
        self, base: str, commit: str, log_path: Path, retired: Collection[str]
    ) -> CheckResult:
        """Judge a commit that is meant to land on `base`.

        It must pass the check, the check must be able to fail, and no test may have stopped
        running. `retired` are the tests that the gate has let this commit lose.
        """
        self.failed_check = self.check
        if self.check.guessed and self.known_can_fail(commit) == "no":
            return _noted(CheckResult("cannot_fail"), log_path)

        outcome = self.steps_on(base, commit, log_path)
        if outcome.result == "no_tests":  # as on the target, so there is nothing to prove
            return outcome._replace(result="passed")
        if outcome.result != "passed":
            return outcome

        capacity.note_pass(self.project.folder, self.route, outcome.seconds)
        if self.check.guessed and self.can_fail(commit, base) == "no":
            return _noted(CheckResult("cannot_fail"), log_path)
        if self.route.prove and self._is_disarmed(base, commit):
            return _noted(CheckResult("cannot_fail"), log_path)
        if lost := self._lost_tests(base, commit, outcome, retired):
            return outcome._replace(result="failed", lost=lost)
        return outcome

    def _lost_tests(
        self, base: str, commit: str, outcome: CheckResult, retired: Collection[str]
    ) -> list[TestId]:
        """Return the tests that pass on `base` and no longer run on the commit.

        The bare target is run only if its tests were never seen, or to confirm a loss.
        """
        project = self.project
        tests = outcome.tests
        known = baselines.near(project.folder, project.repository.git, self.check, base)
        if tests is not None:
            baselines.remember(project, self.check, commit, tests, is_of_bare_target=False)

        if known is None:
            if tests is None and not mutation.has_test_files(entries_of(project.root, base)):
                return []
            log.info("Checking the bare target %.12s, since its tests have not been seen", base)
        else:
            lost = evidence.missing(known.passed, tests or {}, retired)
            if not lost or known.is_of_bare_target:
                return lost
            log.info("Checking the bare target %.12s, to confirm %d lost tests", base, len(lost))

        self.target(base)
        known = baselines.of(project.folder, self.check, base)
        if known is None:
            return []
        return evidence.missing(known.passed, tests or {}, retired)

    def steps_on(self, base: str, commit: str, log_path: Path) -> CheckResult:
        """Run all checks that this commit must pass.

        Return the first failure, or else the first result. It is "no_tests" only where the target
        has none either.
        """
        first = None
        for check, on_target in self.checks_for(base, commit):
            outcome = self._run_leaving_out(check, base, commit, log_path)
            is_emptied = outcome.result == "no_tests" and not self._never_ran_tests(base, on_target)
            if is_emptied:
                outcome = _noted(outcome, log_path)._replace(result="failed")
            if outcome.result not in ("passed", "no_tests"):
                self.failed_check = on_target
                return outcome
            first = first or outcome
        return first or CheckResult("no_tests")

    def _run_leaving_out(self, check: Check, base: str, commit: str, log_path: Path) -> CheckResult:
        """Run the check on the commit, and again each time that a failed step is left out."""
        self.checker.retried = self.checker.standings.worth_a_retry(check)
        while True:
            outcome = self.checker.run(commit, log_path, check)
            failed = outcome.failed
            if failed is None or not self._try_to_leave_out(failed, check, base):
                break
            self.checker.retried.discard(steps.id_of(failed.step))
        self.checker.retried = set()
        return outcome

    def _try_to_leave_out(self, failed: StepResult, check: Check, base: str) -> bool:
        """Return whether the failed step is now left out, and so does not count against a commit.

        A step of CI's that has never been green here is tried on the target first.
        """
        standings = self.checker.standings
        step = failed.step
        if not steps.may_be_left_out(failed, check, standings.of(step)):
            return False

        on_target = self.check if step in self.check.steps else self._found_in(base)
        if steps.id_of(step) in map(steps.id_of, on_target.steps):
            log.info(
                "Checking the bare target %.12s, since CI's step %s failed and never passed here",
                base,
                step.name,
            )
            part = steps.up_to(on_target, step)
            self.checker.run(base, logs.new_path(self.project, "check-target"), part, "target")
        elif failed.status == "cannot_run" and set(on_target.steps) <= set(check.steps):
            log.info("Leaving out CI's new step %s: it cannot run, and replaces none", step.name)
            standings.leave_out(failed, self.route.target)
        return bool(standings.of(step).why_left_out)

    def _is_disarmed(self, base: str, commit: str) -> bool:
        """Return whether the commit makes the check pass on mutated source, unlike `base`.

        No earlier proof counts, since the change is to the check itself.
        """
        return (
            bool(self._source_of(commit))
            and self._passes_mutated(commit)
            and self.target_can_fail(base)
        )

    def checks_for(self, base: str, commit: str) -> list[tuple[Check, Check]]:
        """Return the checks that the commit must pass, each with its counterpart on the target."""
        if not self.check.guessed:
            return [(self.check, self.check)]

        before = tree_of(self.project.root, base)
        after = tree_of(self.project.root, commit)
        # The next run would find this one, as when a change adds a project or another kind of test.
        newer = self._found_in(commit)
        if not all(map(after.is_installed, detect(after, newer.folder).programs)):
            newer = self.check
        found = [
            (each, self._on_target(each, base))
            for each in steps.followed(self.check, newer)
            if each.steps
        ]

        git = self.checker.tree.git
        changed = git.paths("diff-tree", "-r", "--name-only", "--no-renames", base, commit)
        lists = self.project.store.read().ledger.task_files
        touched = (path for path in changed if path not in lists)
        for other in resolving.of_touched_projects(before, self.check, touched):
            found.append((other, other))
        return found

    def _on_target(self, check: Check, base: str) -> Check:
        """Return the check that the target has in place of this one."""
        if check == self.check:
            return self.check
        return self._found_in(base)

    def _found_in(self, commit: str) -> Check:
        """Return the check that would be guessed from the files of this commit."""
        here = resolution.machine(self.project.settings, self.route.target)
        return resolution.found_in(self.project.root, commit, self.check.folder, here).check

    def _never_ran_tests(self, base: str, check: Check) -> bool:
        """Return whether the check runs no tests on the target either.

        A check may be only a build, and a new project has no tests. But a candidate must not be
        what empties it.
        """
        if not check.has_tests:
            return True
        if self._must_run_tests(check, base):
            return False
        tests = proofs.tests_id(self.project, base)
        if proofs.recall(self.project, check, base).without_tests == tests:
            return True

        log.info("Checking the bare target %.12s, since a commit on it ran no tests", base)
        proof = self.target(base, check)
        return proof.without_tests == tests or proof.result != "passed"

    def _must_run_tests(self, check: Check, commit: str) -> bool:
        """Return whether the check was guessed, and the commit has tests for it.

        A guess that runs none of the tests that are there is a wrong guess.
        """
        entries = entries_of(self.project.root, commit)
        paths = (path for path in entries if path.startswith(check.folder))
        return check.guessed and check.has_tests and mutation.has_test_files(paths)

    def target(self, commit: str, check: Check | None = None, mode: Mode = "target") -> Proof:
        """Check the target with nothing on it, and remember how that went."""
        project = self.project
        check = check or self.check
        log_path = logs.new_path(project, "check-target")
        outcome = self.checker.run(commit, log_path, check, mode)
        if outcome.result in ("failed", "setup_failed") and self.checker.used_old_install:
            # A tool may have been upgraded since.
            log.info("Checking the bare target %.12s afresh: it failed on an old install", commit)
            outcome = self.checker.run(commit, log_path, check, "target", afresh=True)
        log.info("The check of the bare target %.12s gave %s", commit, outcome.result)

        self.last_on_target = outcome
        if outcome.result == "passed" and check == self.check:
            capacity.note_pass(project.folder, self.route, outcome.seconds)
        if outcome.result in ("passed", "no_tests") or outcome.tests:
            baselines.remember(project, check, commit, outcome.tests or {}, is_of_bare_target=True)

        proof = self._proof_from(outcome, check, commit, log_path)
        proofs.remember(project, check, commit, proof)
        clone = project.clone
        target = self.route.target
        passed = proof.result == "passed"
        project.store.update(
            lambda queue: verdicts.remember(queue, commit, check.command, clone, passed, target)
        )
        return proof

    def _proof_from(self, outcome: CheckResult, check: Check, commit: str, log_path: Path) -> Proof:
        """Return the check's proof, updated with its result on the target and any likely cause."""
        project = self.project
        proof = proofs.recall(project, check, commit)
        proof.commit = commit
        proof.result = outcome.result
        proof.without_tests = None
        if outcome.result == "no_tests":
            proof.without_tests = proofs.tests_id(project, commit)
            if not self._must_run_tests(check, commit):
                proof.result = "passed"

        proof.step = None
        if outcome.failed and len(check.steps) > 1:
            proof.step = outcome.failed.step.name
        queue = project.store.read()
        proof.has_passed_before = verdicts.has_passed(queue, commit, check.command, project.clone)

        lacking = copied_files.lacking(self.checker.tree, project.root, check.folder)
        if proof.result == "passed":
            proof.cause = ""
            proof.lacking = []
        else:
            proof.cause = logs.tail(log_path)
            proof.lacking = proofs.worth_naming(lacking, proof.cause)
        self._blame_the_sandbox(proof, check, commit, log_path)
        return proof

    def _blame_the_sandbox(self, proof: Proof, check: Check, commit: str, log_path: Path) -> None:
        """Note in the proof whether the target is red only in the sandbox, and what to allow."""
        confinement = self.checker.confinement
        proof.is_red_only_confined = False
        proof.to_allow = []
        if confinement is None or proof.result == "passed":
            return

        outside = logs.new_path(self.project, "check-unconfined")
        proof.is_red_only_confined = self.checker.passes_unconfined(commit, outside, check)
        if wanted := diagnosis.wanted(confinement, log_path.read_text(errors="replace")):
            proof.to_allow = [*self.project.settings.sandbox_allow, *wanted]

    def target_can_fail(self, commit: str) -> bool:
        """Return whether the check fails on the target with mutated source. Try it if need be."""
        known = self.known_can_fail(commit)
        if known is None:
            log.info("Checking the bare target %.12s, to learn whether the check can fail", commit)
            if self.target(commit).result == "passed":
                known = self.can_fail(commit, commit)
        return known == "yes"

    def known_can_fail(self, commit: str) -> CanFail | None:
        """Return what an earlier mutation check showed, if that still holds for this commit."""
        proof = proofs.recall(self.project, self.check, commit)
        tests = proofs.tests_id(self.project, commit) if proof.can_fail == "no" else ""
        return results.known_can_fail(proof, tests)

    def can_fail(self, commit: str, base: str) -> CanFail:
        """Return whether the check goes red with the source mutated, and remember that.

        `commit` has passed it, and stands on `base`.
        """
        if known := self.known_can_fail(commit):
            return known

        old_id = proofs.check_id(self.project, self.check, base)
        is_same_check = old_id == proofs.check_id(self.project, self.check, commit)
        found: CanFail = "no_source"
        if self._source_of(commit) and (self._source_of(base) or not is_same_check):
            found = "no" if self._passes_mutated(commit) else "yes"

        proof = proofs.recall(self.project, self.check, commit)
        proof.can_fail = found
        proof.tests = proofs.tests_id(self.project, commit)
        proofs.remember(self.project, self.check, commit, proof)
        return found

    def _passes_mutated(self, commit: str) -> bool:
        """Return whether the test steps pass although the commit's source is made to fail."""
        log_path = logs.new_path(self.project, "check-spoiled")
        outcome = self.checker.run(self._mutated(commit), log_path, steps.only_tests(self.check))
        return outcome.result in ("passed", "no_tests")

    def _source_of(self, commit: str) -> dict[str, str]:
        """Return each source file that a mutation replaces, with the text that it is given."""
        if not self.check.has_tests:
            return {}
        blobs = {
            path: entry.blob
            for path, entry in entries_of(self.project.root, commit).items()
            if entry.is_file
        }
        return mutation.mutated_files(blobs, self.check)

    def _mutated(self, commit: str) -> str:
        """Return a commit whose source files all fail. It is on no ref, and so can go nowhere."""
        git = self.checker.tree.git
        entries = entries_of(self.project.root, commit)
        mutated = self._source_of(commit)
        blobs = {
            text: git("hash-object", "-w", "--stdin", stdin=text.encode())
            for text in set(mutated.values())
        }
        changes = {path: Entry(entries[path].mode, blobs[text]) for path, text in mutated.items()}
        tree = objects.changed_tree(git, commit, changes)
        return objects.write_commit(git, tree, [commit], "Mutate the source")


def log_of(project: Project, path: Path, failed: StepResult | None) -> CheckLog:
    """Return what a refusal shows of a check: its log's tail, its failed step and tests."""
    if failed is None:
        return CheckLog(str(path), logs.tail(path))
    tests = tuple(
        (test, project.redact(message)) for test, message in results.shown_failures(failed)
    )
    return CheckLog(str(path), logs.tail(path), step=failed.step.name, failed_tests=tests)


def _noted(outcome: CheckResult, log_path: Path) -> CheckResult:
    """Add the result to the log, and return it.

    The log of a command that exited 0 does not say what is wrong.
    """
    with open(log_path, "a") as file:
        file.write(f"\n[the check {results.in_words(outcome.result)}, which is no pass]\n")
    return outcome
