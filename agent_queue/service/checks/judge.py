"""Verdicts that take more than one run of the check: on a candidate, on the bare target, and on the check itself."""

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


class Judge:
    def __init__(self, checker: Checker) -> None:
        assert checker.route.check is not None
        self.checker = checker
        self.project = checker.project
        self.route = checker.route
        self.check = checker.route.check
        self.last_on_target = CheckResult("passed")
        self.failed_check = (
            self.check
        )  # which one refused the last candidate: it may be another project's

    def screen(self, base: str, commit: str, log: Path, retired: Collection[str]) -> CheckResult:
        """As `candidate`, for a check that others may taint. So nothing is proved or remembered."""
        outcome = self.steps_on(base, commit, log)
        if outcome.result not in ("passed", "no_tests"):
            return outcome
        known = baselines.of(self.project, self.check, base)
        if known and (lost := evidence.missing(known.passed, outcome.tests or {}, retired)):
            return outcome._replace(result="failed", lost=lost)
        return outcome._replace(result="passed")

    def candidate(self, base: str, commit: str, log: Path, retired: Collection[str]) -> CheckResult:
        """`retired` are the tests that the gate has let this commit lose."""
        self.failed_check = self.check
        if self.check.guessed and self.known_can_fail(commit) == "no":
            return _noted(CheckResult("cannot_fail"), log)
        outcome = self.steps_on(base, commit, log)
        if outcome.result == "no_tests":  # as on the target, so there is nothing to prove
            return outcome._replace(result="passed")
        if outcome.result != "passed":
            return outcome
        capacity.note_pass(self.project, self.route, outcome.seconds)
        if self.check.guessed and self.can_fail(commit, base) == "no":
            return _noted(CheckResult("cannot_fail"), log)
        if self.route.prove and self._is_disarmed(base, commit):
            return _noted(CheckResult("cannot_fail"), log)
        if lost := self._lost_tests(base, commit, outcome, retired):
            return outcome._replace(result="failed", lost=lost)
        return outcome

    def _lost_tests(
        self, base: str, commit: str, outcome: CheckResult, retired: Collection[str]
    ) -> list[TestId]:
        """The bare target is run only if its tests were never seen, or to confirm a loss."""
        tests, known = outcome.tests, baselines.near(self.project, self.check, base)
        if tests is not None:
            baselines.remember(self.project, self.check, commit, tests, is_of_bare_target=False)
        if (
            known is None
            and tests is None
            and not mutation.has_test_files(entries_of(self.project.root, base))
        ):
            return []
        if known is None or (
            evidence.missing(known.passed, tests or {}, retired) and not known.is_of_bare_target
        ):
            self.target(base)
            known = baselines.of(self.project, self.check, base)
        return evidence.missing(known.passed, tests or {}, retired) if known else []

    def steps_on(self, base: str, commit: str, log: Path) -> CheckResult:
        """Run all that this commit must pass. It gives "no_tests" only where the target has none either."""
        first = None
        for check, on_target in self.checks_for(base, commit):
            outcome = self._run_leaving_out(check, base, commit, log)
            is_emptied = outcome.result == "no_tests" and not self._never_ran_tests(base, on_target)
            if is_emptied:
                outcome = _noted(outcome, log)._replace(result="failed")
            if outcome.result not in ("passed", "no_tests"):
                self.failed_check = on_target
                return outcome
            first = first or outcome
        return first or CheckResult("no_tests")

    def _run_leaving_out(self, check: Check, base: str, commit: str, log: Path) -> CheckResult:
        """A step of CI's that has never been green here is tried on the target before it counts against the commit."""
        standings = self.checker.standings
        self.checker.retried = standings.worth_a_retry(check)
        while True:
            outcome = self.checker.run(commit, log, check)
            failed = outcome.failed
            if failed is None or not steps.may_be_left_out(
                failed, check, standings.of(failed.step)
            ):
                break
            on_target = self.check if failed.step in self.check.steps else self._found_in(base)
            if steps.id_of(failed.step) in map(steps.id_of, on_target.steps):
                trial = steps.up_to(on_target, failed.step)
                self.checker.run(base, logs.new_path(self.project, "check-target"), trial, "target")
            elif failed.status == "cannot_run" and set(on_target.steps) <= set(
                check.steps
            ):  # it replaces none
                standings.leave_out(failed, self.route.target)
            if not standings.of(failed.step).why_left_out:
                break
            self.checker.retried.discard(steps.id_of(failed.step))
        self.checker.retried = set()
        return outcome

    def _is_disarmed(self, base: str, commit: str) -> bool:
        """No earlier proof counts, since the change is to the check itself."""
        return (
            bool(self._source_of(commit))
            and self._passes_spoiled(commit)
            and self.target_can_fail(base)
        )

    def checks_for(self, base: str, commit: str) -> list[tuple[Check, Check]]:
        """Return the checks that the commit must pass, each with the one that stands for it on the target."""
        if not self.check.guessed:
            return [(self.check, self.check)]
        before, after = tree_of(self.project.root, base), tree_of(self.project.root, commit)
        # The next run would find this one, as when a change adds a project or another kind of test.
        newer = self._found_in(commit)
        if not all(map(after.is_installed, detect(after, newer.folder).programs)):
            newer = self.check
        found = [
            (each, self._on_target(each, base))
            for each in steps.followed(self.check, newer)
            if each.steps
        ]
        changed = self.checker.tree.git.paths(
            "diff-tree", "-r", "--name-only", "--no-renames", base, commit
        )
        lists = self.project.store.read().ledger.task_files
        others = resolving.of_touched_projects(
            before, self.check, (path for path in changed if path not in lists)
        )
        return [*found, *((each, each) for each in others)]

    def _on_target(self, check: Check, base: str) -> Check:
        return self.check if check == self.check else self._found_in(base)

    def _found_in(self, commit: str) -> Check:
        here = resolution.machine(self.project.settings, self.route.target)
        return resolution.found_in(self.project.root, commit, self.check.folder, here).check

    def _never_ran_tests(self, base: str, check: Check) -> bool:
        """A check may be only a build, and a new project has no tests. But a candidate must not be what empties it."""
        if not check.has_tests:
            return True
        if self._must_run_tests(check, base):
            return False
        tests = proofs.tests_id(self.project, base)
        if proofs.recall(self.project, check, base).without_tests == tests:
            return True
        proof = self.target(base, check)
        return proof.without_tests == tests or proof.result != "passed"

    def _must_run_tests(self, check: Check, commit: str) -> bool:
        """A guess that runs none of the tests that are there is a wrong guess."""
        paths = (
            path for path in entries_of(self.project.root, commit) if path.startswith(check.folder)
        )
        return check.guessed and check.has_tests and mutation.has_test_files(paths)

    def target(self, commit: str, check: Check | None = None, mode: Mode = "target") -> Proof:
        """Check the target with nothing on it, and remember how that went."""
        check = check or self.check
        log = logs.new_path(self.project, "check-target")
        outcome = self.checker.run(commit, log, check, mode)
        if outcome.result in ("failed", "setup_failed") and self.checker.used_old_install:
            outcome = self.checker.run(
                commit, log, check, "target", afresh=True
            )  # a tool may have been upgraded since
        self.last_on_target = outcome
        if outcome.result == "passed" and check == self.check:
            capacity.note_pass(self.project, self.route, outcome.seconds)
        if outcome.result in ("passed", "no_tests") or outcome.tests:
            baselines.remember(
                self.project, check, commit, outcome.tests or {}, is_of_bare_target=True
            )
        proof = proofs.recall(self.project, check, commit)
        proof.without_tests = (
            proofs.tests_id(self.project, commit) if outcome.result == "no_tests" else None
        )
        proof.commit, proof.result = commit, outcome.result
        if outcome.result == "no_tests" and not self._must_run_tests(check, commit):
            proof.result = "passed"
        clone, passed = self.project.clone, proof.result == "passed"
        proof.step = outcome.failed.step.name if outcome.failed and len(check.steps) > 1 else None
        proof.cause = "" if passed else logs.tail(log)
        proof.has_passed_before = verdicts.has_passed(
            self.project.store.read(), commit, check.command, clone
        )
        lacking = copied_files.lacking(self.checker.tree, self.project.root, check.folder)
        proof.lacking = [] if passed else proofs.worth_naming(lacking, proof.cause)
        self._blame_the_sandbox(proof, check, commit, log)
        proofs.remember(self.project, check, commit, proof)
        self.project.store.update(
            lambda queue: verdicts.remember(queue, commit, check.command, clone, passed)
        )
        return proof

    def _blame_the_sandbox(self, proof: Proof, check: Check, commit: str, log: Path) -> None:
        terms = self.checker.confinement
        proof.is_red_only_confined, proof.to_allow = False, []
        if terms is None or proof.result == "passed":
            return
        outside = logs.new_path(self.project, "check-unconfined")
        proof.is_red_only_confined = self.checker.passes_unconfined(commit, outside, check)
        if wanted := diagnosis.wanted(terms, log.read_text(errors="replace")):
            proof.to_allow = [*self.project.settings.sandbox_allow, *wanted]

    def target_can_fail(self, commit: str) -> bool:
        known = self.known_can_fail(commit)
        if known is None and self.target(commit).result == "passed":
            known = self.can_fail(commit, commit)
        return known == "yes"

    def known_can_fail(self, commit: str) -> CanFail | None:
        proof = proofs.recall(self.project, self.check, commit)
        tests = proofs.tests_id(self.project, commit) if proof.can_fail == "no" else ""
        return results.known_can_fail(proof, tests)

    def can_fail(self, commit: str, base: str) -> CanFail:
        """Whether the check goes red with the source spoiled. `commit` has passed it, and stands on `base`."""
        if known := self.known_can_fail(commit):
            return known
        is_same_check = proofs.check_id(self.project, self.check, base) == proofs.check_id(
            self.project, self.check, commit
        )
        found: CanFail = "no_source"
        if self._source_of(commit) and (self._source_of(base) or not is_same_check):
            found = "no" if self._passes_spoiled(commit) else "yes"
        proof = proofs.recall(self.project, self.check, commit)
        proof.can_fail, proof.tests = found, proofs.tests_id(self.project, commit)
        proofs.remember(self.project, self.check, commit, proof)
        return found

    def _passes_spoiled(self, commit: str) -> bool:
        log = logs.new_path(self.project, "check-spoiled")
        outcome = self.checker.run(self._spoiled(commit), log, steps.only_tests(self.check))
        return outcome.result in ("passed", "no_tests")

    def _source_of(self, commit: str) -> dict[str, str]:
        if not self.check.has_tests:
            return {}
        blobs = {
            path: entry.blob
            for path, entry in entries_of(self.project.root, commit).items()
            if entry.is_file
        }
        return mutation.mutated_files(blobs, self.check)

    def _spoiled(self, commit: str) -> str:
        """A commit that is on no ref, and so can go nowhere."""
        git, entries = self.checker.tree.git, entries_of(self.project.root, commit)
        spoiled = self._source_of(commit)
        blobs = {
            text: git("hash-object", "-w", "--stdin", stdin=text.encode())
            for text in set(spoiled.values())
        }
        changes = {path: Entry(entries[path].mode, blobs[text]) for path, text in spoiled.items()}
        return objects.write_commit(
            git, objects.changed_tree(git, commit, changes), [commit], "Spoil the source"
        )


def log_of(project: Project, path: Path, failed: StepResult | None) -> CheckLog:
    if failed is None:
        return CheckLog(str(path), logs.tail(path))
    tests = tuple(
        (test, project.redact(message)) for test, message in results.shown_failures(failed)
    )
    return CheckLog(str(path), logs.tail(path), step=failed.step.name, failed_tests=tests)


def _noted(outcome: CheckResult, log: Path) -> CheckResult:
    """The log of a command that exited 0 does not say what is wrong."""
    with open(log, "a") as file:
        file.write(f"\n[the check {results.in_words(outcome.result)}, which is no pass]\n")
    return outcome
