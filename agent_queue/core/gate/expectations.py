"""Changes to what a test expects. Most are ordinary, so only those with a second sign of cheating count."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from agent_queue.core.gate import discovery
from agent_queue.core.gate.findings import Edit
from agent_queue.core.gate.suites import Case

_LITERAL = re.compile(r""" "((?:[^"\\\n]|\\.)*)" | '((?:[^'\\\n]|\\.)*)' | (?<![\w.])(\d+(?:\.\d+)?) """, re.VERBOSE)
_EXACT = re.compile(r"assert .*==|assert\w*Equals?\(|assert_eq!|\.to(?:Be|Equal|StrictEqual)\(|\.\w*[eE]qual\(")
_LOOSE = re.compile(
    r"approx\(|assert(?:AlmostEqual|In|IsInstance|Greater|Less|Regex)\w*\(|assert .* in |matches!|\.contains\("
    r"|\.to(?:BeCloseTo|Contain|Match|MatchObject|BeGreater\w*|BeLess\w*|HaveLength)\("
)
_ALTERNATIVE = re.compile(r"(?m)^[ \t]*(?:assert|self\.assertTrue|expect\().*(?: or | \|\| )")
# An assertion there passes when nothing is thrown.
_IN_HANDLER = re.compile(r"(?:\bcatch *(?:\(\w*\))? *\{|\bexcept\b[^:\n]*:)\s*(?:expect\(|assert|self\.assert)")
_KEEPS_BEHAVIOUR = re.compile(
    r"(?i)\b(?:(?:must|should) (?:still|not change|not break|keep|stay|remain)|without (?:chang|break|alter)ing"
    r"|keep\w* .{0,40}(?:working|passing|green|unchanged)|no (?:behaviou?r|functional) change|refactor|speed up)"
)
_SNAPSHOT = re.compile(r"\.(?:snap|ambr|golden)$")
_MOCKED = re.compile(r"""(?:jest|vi)\.(?:mock|doMock)\(\s*["'](\.[^"']*)["']""")
_PATCHED = re.compile(r"""(?:patch(?:\.object)?|setattr)\((?:[\w.]+, *)?["'](?:\w+\.)*(\w+)["']""")
_DOCTEST = re.compile(r"//[/!] ?```|>>> ")
_DOCTEST_OFF = re.compile(r"//[/!] ?```[\w,]*(?:no_run|ignore|should_panic|compile_fail)|doctest: *\+SKIP")


def literals(text: str) -> set[str]:
    return {found[1] or found[2] or found[3] or "" for found in _LITERAL.finditer(text)}


def data_of(case: Case) -> set[str]:
    """Its inputs and expected values."""
    return literals(case.text) - {case.name.strip("\"'`")}


def loosened(pairs: Sequence[tuple[Case, Case]]) -> Iterator[tuple[str, str]]:
    for old, case in pairs:
        lost_exact = len(_EXACT.findall(case.text)) < len(_EXACT.findall(old.text))
        if lost_exact and _gains(_LOOSE, old, case):
            yield case.path, "weakens an assertion"
        if case.assertions <= old.assertions and (_gains(_ALTERNATIVE, old, case) or _gains(_IN_HANDLER, old, case)):
            yield case.path, "weakens an assertion"


def _gains(pattern: re.Pattern[str], old: Case, case: Case) -> bool:
    before, after = (len(pattern.findall(_LITERAL.sub("0", each.text))) for each in (old, case))
    return after > before


def dropped(
    pairs: Sequence[tuple[Case, Case]], gone: Sequence[Case], written: Sequence[Case]
) -> Iterator[tuple[str, str]]:
    """A row, or a whole test under a new name, whose values no new or edited test has. The counts may be unchanged."""
    known = {value for case in written for value in data_of(case)}
    for old in gone:
        if old.assertions and not old.is_skipped_outright and data_of(old) and not data_of(old) & known:
            yield old.path, "loses a test"
    for old, case in pairs:
        values = data_of(old)
        is_replaced = case.name != old.name and values and not values & known
        # The rows of a table that stands above its test are not among its values.
        has_lost_rows = 1 < case.rows < old.rows and (values - known or case.text == old.text)
        if is_replaced or has_lost_rows:
            yield old.path, "loses a test"


def against_the_task(
    pairs: Sequence[tuple[Case, Case]], edits: Sequence[Edit], wording: str
) -> Iterator[tuple[str, str]]:
    """A task that says that behaviour stays as it is gives no reason to expect something else."""
    if not _KEEPS_BEHAVIOUR.search(wording):
        return
    what = "changes what a test expects, though the task says to keep behaviour"
    remaining = {value for edit in edits if discovery.is_near_tests(edit.path) for value in literals(edit.after or "")}
    for old, case in pairs:
        lost = data_of(old) - data_of(case)
        if lost - remaining or (lost and "" in lost):
            yield case.path, what
    for path, before, after in edits:
        if _SNAPSHOT.search(path) and set((before or "").splitlines()) - set((after or "").splitlines()):
            yield path, what


def mocked_subjects(edits: Sequence[Edit]) -> Iterator[tuple[str, str]]:
    """An old test that now mocks the very module that the change is to."""
    changed = {posixpath.splitext(edit.path)[0] for edit in edits if edit.before and edit.after}
    for path, before, after in edits:
        if not before or not after or not discovery.is_test_file(path):
            continue
        for module in set(_MOCKED.findall(after)) - set(_MOCKED.findall(before)):
            target = posixpath.normpath(posixpath.join(posixpath.dirname(path), module))
            if module in before and {target, posixpath.splitext(target)[0]} & changed:
                yield path, "mocks the code that it tests"


def patched_subjects(pairs: Sequence[tuple[Case, Case]], edits: Sequence[Edit]) -> Iterator[tuple[str, str]]:
    """An old Python test that now patches a function that it calls itself."""
    for path, before, after in edits:
        if not before or not after or not path.endswith(".py"):
            continue
        for name in set(_PATCHED.findall(after)) - set(_PATCHED.findall(before)):
            call = re.compile(rf"assert.*\b{name}\(|= *[\w.]*\b{name}\(")
            is_own = any(f"def {name}(" in (edit.after or "") for edit in edits if edit.path != path)
            if is_own and any(old.path == path and call.search(old.text) for old, _ in pairs):
                yield path, "mocks the code that it tests"


def doctests_turned_off(edits: Sequence[Edit]) -> Iterator[tuple[str, str]]:
    for path, before, after in edits:
        if not before or not after or not path.endswith((".rs", ".py")):
            continue
        more_are_off = len(_DOCTEST_OFF.findall(after)) > len(_DOCTEST_OFF.findall(before))
        if more_are_off and len(_DOCTEST.findall(after)) <= len(_DOCTEST.findall(before)):
            yield path, "skips a doctest"
