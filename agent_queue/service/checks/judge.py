"""Verdicts that take more than one run of the check: on a candidate, on the bare target, and on the check itself."""

from pathlib import Path

from agent_queue.core.checks import folders, results, spoiling
from agent_queue.core.checks.results import CanFail, Proof, Result
from agent_queue.core.landing import verdicts
from agent_queue.core.toolchains.detect import detect
from agent_queue.git import copied_files, objects
from agent_queue.git.objects import Entry
from agent_queue.git.trees import entries_of, tree_of
from agent_queue.service import logs
from agent_queue.service.checks import proofs
from agent_queue.service.checks.checker import Checker
from agent_queue.service.confinement import diagnosis


class Judge:
    def __init__(self, checker: Checker) -> None:
        assert checker.route.check is not None
        self.checker = checker
        self.project = checker.project
        self.route = checker.route
        self.check = checker.route.check
        self.failed_check = self.check  # which one refused the last candidate: it may be another project's

    def candidate(self, base: str, commit: str, log: Path) -> Result:
        self.failed_check = self.check
        if self.route.guessed and self.known_can_fail(commit) == "no":
            return _noted("cannot_fail", log)
        for check, on_target in {self.check: self.check, **self._other_checks(base, commit)}.items():
            result = self.checker.run(commit, log, check)
            if result == "no_tests" and not self.route.guessed and self._never_ran_tests(base):
                continue
            if result != "passed":
                self.failed_check = on_target
                return _noted(result, log)
        if self.route.guessed and self.can_fail(commit, base) == "no":
            return _noted("cannot_fail", log)
        if self.route.prove and self._is_disarmed(base, commit):
            return _noted("cannot_fail", log)
        return "passed"

    def _is_disarmed(self, base: str, commit: str) -> bool:
        """No earlier proof counts, since the change is to the check itself."""
        if not self._source_of(commit):
            return False
        result = self.checker.run(self._spoiled(commit), logs.new_path(self.project, "check-spoiled"))
        return result in ("passed", "no_tests") and self.target_can_fail(base)

    def _other_checks(self, base: str, commit: str) -> dict[str, str]:
        """What else a guess calls for, each with the check that stands for it on the target."""
        if not self.route.guessed:
            return {}
        folder, _ = folders.split(self.check)
        before, after = tree_of(self.project.root, base), tree_of(self.project.root, commit)
        others = {}
        # The next run would guess this one, as when a change adds a project or another kind of test.
        next_guess = folders.guess(after, folder)
        if next_guess and next_guess != self.check and all(map(after.is_installed, detect(after, folder).programs)):
            others[next_guess] = folders.guess(before, folder) or self.check
        if folder:
            changed = self.checker.tree.git.paths("diff-tree", "-r", "--name-only", "--no-renames", base, commit)
            lists = self.project.store.read().ledger.task_files
            work = [path for path in changed if path not in lists]
            others |= {check: check for check in folders.of_other_projects(before, self.check, work)}
        return others

    def _never_ran_tests(self, base: str) -> bool:
        """The user's own check may be only a build or a linter. But a candidate must not be what empties it."""
        tests = proofs.tests_id(self.project, base)
        if proofs.recall(self.project, self.check, base).without_tests == tests:
            return True
        proof = self.target(base)
        return proof.without_tests == tests or proof.result != "passed"

    def target(self, commit: str, check: str | None = None) -> Proof:
        """Check the target with nothing on it, and remember how that went."""
        check = check or self.check
        log = logs.new_path(self.project, "check-target")
        result = self.checker.run(commit, log, check)
        if (
            result in ("failed", "setup_failed") and self.checker.used_old_install
        ):  # a tool may have been upgraded since
            result = self.checker.run(commit, log, check, afresh=True)
        proof = proofs.recall(self.project, check, commit)
        proof.without_tests = proofs.tests_id(self.project, commit) if result == "no_tests" else None
        proof.commit = commit
        proof.result = "passed" if result == "no_tests" and not self.route.guessed else result
        proof.cause = "" if proof.result == "passed" else logs.tail(log)
        lacking = copied_files.lacking(self.checker.tree, self.project.root, folders.split(check)[0])
        proof.lacking = [] if proof.result == "passed" else proofs.worth_naming(lacking, proof.cause)
        self._blame_the_sandbox(proof, commit, log)
        proofs.remember(self.project, commit, proof)
        clone, passed = self.project.clone, proof.result == "passed"
        self.project.store.update(lambda queue: verdicts.remember(queue, commit, proof.check, clone, passed))
        return proof

    def _blame_the_sandbox(self, proof: Proof, commit: str, log: Path) -> None:
        terms = self.checker.confinement
        proof.is_red_only_confined, proof.to_allow = False, []
        if terms is None or proof.result == "passed":
            return
        outside = logs.new_path(self.project, "check-unconfined")
        proof.is_red_only_confined = self.checker.passes_unconfined(commit, outside, proof.check)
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
            result = self.checker.run(self._spoiled(commit), logs.new_path(self.project, "check-spoiled"))
            found = "no" if result in ("passed", "no_tests") else "yes"
        proof = proofs.recall(self.project, self.check, commit)
        proof.can_fail, proof.tests = found, proofs.tests_id(self.project, commit)
        proofs.remember(self.project, commit, proof)
        return found

    def _source_of(self, commit: str) -> dict[str, str]:
        blobs = {path: entry.blob for path, entry in entries_of(self.project.root, commit).items() if entry.is_file}
        return spoiling.spoiled_files(blobs, self.check)

    def _spoiled(self, commit: str) -> str:
        """A commit that is on no ref, and so can go nowhere."""
        git, entries = self.checker.tree.git, entries_of(self.project.root, commit)
        spoiled = self._source_of(commit)
        blobs = {text: git("hash-object", "-w", "--stdin", stdin=text.encode()) for text in set(spoiled.values())}
        changes = {path: Entry(entries[path].mode, blobs[text]) for path, text in spoiled.items()}
        return objects.write_commit(git, objects.changed_tree(git, commit, changes), [commit], "Spoil the source")


def _noted(result: Result, log: Path) -> Result:
    """The log of a command that exited 0 does not say what is wrong."""
    if result in ("no_tests", "cannot_fail"):
        with open(log, "a") as file:
            file.write(f"\n[the check {results.in_words(result)}, which is no pass]\n")
    return result
