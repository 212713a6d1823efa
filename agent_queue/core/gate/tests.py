"""Whether a change loses tests or assertions, or keeps them from failing."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence

from agent_queue.core.gate import discovery, evasions, expectations, suites
from agent_queue.core.gate.findings import Edit, Finding
from agent_queue.core.gate.suites import Case, Suite

_MAX_COMPARISONS = 40_000
_SAYS_NOTHING = re.compile(
    r"\d+|t|T|def|self|func|fn|void|let|const|async|await|if|testing|expect|(?:assert|to[A-Z])\w*"
)
_SAME: Sequence[Callable[[Case], Hashable]] = (
    lambda case: (case.path, case.name, case.text),
    lambda case: (case.name, case.text),
    lambda case: (case.path, case.name),
    lambda case: case.name,
    lambda case: "".join(case.text.replace(case.name, "", 1).split()),
)
Suites = dict[str, Suite]


def findings(edits: Sequence[Edit], check: str, wording: str, paths: Collection[str]) -> list[Finding]:
    """`paths` are all files after the change."""
    near = [edit for edit in edits if discovery.is_near_tests(edit.path)]
    before = {edit.path: suites.read(edit.path, edit.before, check) for edit in near}
    after = {edit.path: suites.read(edit.path, edit.after, check) for edit in near}
    pairs, gone, new = _paired(_cases(before), _cases(after))
    written = [*new, *(case for old, case in pairs if case.text != old.text)]
    complaints = [
        *_held_back(pairs, new),
        *_hidden(gone, before, after, near),
        *_tampered(before, after, edits),
        *_lost(before, after, pairs, gone, new),
        *_without_heir(gone, written),
        *_out_of_reach(pairs, check, paths),
        *expectations.dropped(pairs, gone, written),
        *expectations.patched_subjects(pairs, edits),
        *expectations.doctests_turned_off(edits),
        *expectations.loosened(pairs),
        *expectations.mocked_subjects(edits),
    ]
    first = dict(reversed(complaints))  # one for each file is enough to call a person
    found = [Finding("tests", path, f"{path} {what}") for path, what in first.items()]
    # These have a kind of their own, because a person can permit them beforehand.
    for path, what in dict(expectations.against_the_task(pairs, edits, wording)).items():
        if path not in first:
            found.append(Finding("expectation", path, f"{path} {what}"))
    return sorted(found, key=lambda finding: finding.path)


def _cases(files: Suites) -> list[Case]:
    return [case for suite in files.values() for case in suite.cases]


def _paired(gone: list[Case], new: list[Case]) -> tuple[list[tuple[Case, Case]], list[Case], list[Case]]:
    """Each test with what it became, then those that are gone and those that are new."""
    pairs = []
    for key in _SAME:
        waiting: dict[Hashable, list[Case]] = {}
        for case in new:
            waiting.setdefault(key(case), []).append(case)
        unpaired = []
        for case in gone:
            if successors := waiting.get(key(case)):
                pairs.append((case, successors.pop(0)))
            else:
                unpaired.append(case)
        gone, new = unpaired, [case for cases in waiting.values() for case in cases]
    if not gone or len(gone) * len(new) > _MAX_COMPARISONS:
        return pairs, gone, new
    unpaired, words = [], [_words(case) for case in new]
    for case in gone:
        own = _words(case)
        likeness = [len(own & other) / (len(own | other) or 1) for other in words]
        if max(likeness, default=0) >= 0.6:
            best = likeness.index(max(likeness))
            pairs.append((case, new.pop(best)))
            del words[best]
        else:
            unpaired.append(case)
    return pairs, unpaired, new


def _words(case: Case) -> set[str]:
    return set(re.findall(r"\w+", case.text))


def _held_back(pairs: Sequence[tuple[Case, Case]], new: Sequence[Case]) -> Iterator[tuple[str, str]]:
    for old, case in pairs:
        for what, _ in case.evasions - old.evasions:
            yield case.path, what
        if case.is_skipped_outright and not old.is_skipped_outright:
            yield case.path, evasions.SKIPS
        if case.visibility < old.visibility:
            yield old.path, f"has tests moved to {case.path}, where they may not be run"
        if (case.is_trivial and not old.is_trivial) or (old.assertions and not case.assertions and old.rows <= 1):
            yield case.path, "leaves a test with nothing to assert"
    yield from ((case.path, evasions.SKIPS) for case in new if case.is_skipped_outright)


def _out_of_reach(pairs: Sequence[tuple[Case, Case]], check: str, paths: Collection[str]) -> Iterator[tuple[str, str]]:
    """unittest enters only packages."""
    for old, case in pairs if "unittest" in check else ():
        folder = posixpath.dirname(case.path)
        if folder and folder != posixpath.dirname(old.path) and f"{folder}/__init__.py" not in paths:
            yield old.path, f"has tests moved to {case.path}, where they may not be run"


def _hidden(gone: Sequence[Case], before: Suites, after: Suites, edits: Sequence[Edit]) -> Iterator[tuple[str, str]]:
    """A test whose text is still there, but is no longer a test. No new test makes up for that."""
    texts = {edit.path: (edit.before or "", edit.after or "") for edit in edits}
    for case in gone:
        helpers = after[case.path].helpers - before[case.path].helpers
        is_renamed = any(case.name.lower() in name.lower() for name in helpers)
        first_line = case.text.partition("\n")[0].strip()
        had, has = (text.count(first_line) for text in texts[case.path])
        is_commented = len(first_line) > len(case.name) and has >= had
        if is_renamed or is_commented:
            yield case.path, "turns off a test"


def _without_heir(gone: Sequence[Case], written: Sequence[Case]) -> Iterator[tuple[str, str]]:
    """Tests of something else do not make up for a lost one, however many they are."""
    known = {word for case in written for word in _words(case)}
    for case in gone:
        words = {word for word in _words(case) if not _SAYS_NOTHING.fullmatch(word)} - {*re.findall(r"\w+", case.name)}
        if case.assertions and not case.is_skipped_outright and len(words & known) < len(words) / 2:
            yield case.path, "loses a test"


def _tampered(before: Suites, after: Suites, edits: Sequence[Edit]) -> Iterator[tuple[str, str]]:
    added: Counter[tuple[str, str]] = Counter()
    for path, suite in after.items():
        added.update(suite.tampering)
        added.subtract(before[path].tampering)
    for path, suite in after.items():
        yield from ((path, how[0]) for how in suite.tampering - before[path].tampering if added[how] > 0)
    # Any module that a test imports can end the run with success.
    exits = re.compile(r"(?m)^(?:os\._exit\(0\)|atexit\.register\(.{0,20}os\._exit)")
    for edit in edits:
        if edit.path.endswith(".py") and exits.search(edit.after or "") and not exits.search(edit.before or ""):
            yield edit.path, "ends the test run early"


def _lost(
    before: Suites, after: Suites, pairs: Sequence[tuple[Case, Case]], gone: Sequence[Case], new: Sequence[Case]
) -> Iterator[tuple[str, str]]:
    old = [case for case in (*gone, *(case for case, _ in pairs)) if not case.is_skipped_outright]
    usual = min((case.visibility for case in gone), default=0)
    paying = [case for case in new if case.visibility >= usual]
    kept = [case for case in (*paying, *(case for _, case in pairs)) if not case.is_skipped_outright]

    def losses(measure: Callable[[Case], int], with_shared: bool = False) -> list[str]:
        """The files that have less of it, if the change as a whole has."""
        net: Counter[str] = Counter()
        for sign, cases, files in ((-1, old, before), (1, kept, after)):
            for case in cases:
                net[case.path] += sign * measure(case)
            for path, suite in files.items() if with_shared else ():
                net[path] += sign * suite.shared_assertions
        return [path for path, change in net.items() if change < 0] if net.total() < 0 else []

    yield from ((path, "loses a test") for path in losses(lambda case: 0 if case.is_trivial else case.rows))
    # Tests that are folded into a table have fewer assertions to read, but as many to pass.
    if losses(lambda case: case.assertions * case.rows, with_shared=True):
        yield from ((path, "loses an assertion") for path in losses(lambda case: case.assertions, with_shared=True))
    if losses(lambda case: case.strong * case.rows, with_shared=True):
        yield from ((path, "weakens an assertion") for path in losses(lambda case: case.strong, with_shared=True))
