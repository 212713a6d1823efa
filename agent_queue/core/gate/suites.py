"""One file's tests, each with what it asserts and what holds it back."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from agent_queue.core.gate import discovery, evasions
from agent_queue.core.gate.assertions import DEFINERS, Assertion, assertions
from agent_queue.core.gate.discovery import Block
from agent_queue.core.gate.source import Source, language_of

_TABLE = {
    "py": r"parametrize\(|expand\(|for [\w, ()]{1,80} in (?=[\[(]|\w+:)",
    "js": r"\.(?:each|for)\(|\bof (?=\[|\w+\))",
    "go": r"\[\]struct *(?=\{)|\[\w*\]\w+(?=\{\s*\{)|map\[string\]struct *(?=\{)|\brange (?=\w+ \{)",
    "rs": r"\bin &?(?=\[|\w+ \{)",
    "java": r"@\w+Source\((?:\w+ *= *)?",
}


class Case(NamedTuple):
    path: str
    name: str
    text: str
    assertions: int  # those that can fail
    strong: int  # of which these ask for more than that something exists
    is_trivial: bool
    rows: int  # in its tables; 1 if it has none
    evasions: Counter[tuple[str, str]]  # each with its condition
    is_skipped_outright: bool
    visibility: int


class Suite(NamedTuple):
    cases: list[Case]
    shared_assertions: int  # in helpers, and in scripts that have no test functions
    helpers: set[str]
    tampering: Counter[tuple[str, str]]


def read(path: str, text: str | None, check: str) -> Suite:
    language = language_of(path)
    if not text or not language or _is_generated(text) or (language == "rs" and "test" not in text + path):
        return Suite([], 0, set(), Counter())
    source = Source(text, language)
    blocks = discovery.blocks(source, check)
    tests = [block for block in blocks if block.role == "test"]
    start = 0
    if language == "rs" and "test" not in path:  # what comes before its tests is the product's own code
        of_tests = [block for block in blocks if block.role == "test" or "test" in block.name]
        start = min(
            (block.start for block in of_tests if not source.code.startswith(";", block.end)), default=len(text)
        )
    helpers = [block for block in blocks if block.role == "helper" and block.start >= start]
    found = _with_helper_calls(source, [each for each in assertions(source) if each.position >= start], helpers)
    positions = [assertion.position for assertion in found]
    held = _evasions_by_test(source, blocks, positions)
    visibility, cases = discovery.visibility(path, check), []
    shared = {assertion.position for assertion in found if assertion.worth != "nothing"}
    for test in tests:
        own = found[bisect_left(positions, test.start) : bisect_left(positions, test.end)]
        shared -= {assertion.position for assertion in own}
        worths = [assertion.worth for assertion in own]
        effective = len(worths) - worths.count("nothing")
        against = [*held.get(test, ()), *evasions.in_test(source, (test.header, test.end), positions)]
        case = Case(
            path,
            test.name,
            text=source.text[test.header : test.end].rstrip(),
            assertions=effective,
            strong=worths.count("full"),
            is_trivial=not effective and (bool(own) or _calls_nothing(source, test)),
            rows=_rows(source, test),
            evasions=Counter((evasion.what, evasion.condition) for evasion in against),
            is_skipped_outright=any(evasion.is_outright for evasion in against),
            visibility=visibility,
        )
        cases.append(case)
    tampering = Counter(evasions.tampering(Source(source.text[start:], language) if start else source))
    if path.endswith("conftest.py"):
        tampering.update((evasion.what, evasion.condition) for evasion in held.get(None, ()))
    return Suite(cases, len(shared), {helper.name for helper in helpers}, tampering)


def _is_generated(text: str) -> bool:
    """Nobody writes tests like that, and reading them would take too long."""
    return len(text) > min(2_000_000, 20_000 + 500 * text.count("\n"))


def _with_helper_calls(source: Source, found: list[Assertion], helpers: Sequence[Block]) -> list[Assertion]:
    """A call of a helper that asserts counts as an assertion, so that making such a helper loses none."""
    positions = [assertion.position for assertion in found if assertion.worth != "nothing"]
    asserting = {h.name for h in helpers if bisect_left(positions, h.start) < bisect_left(positions, h.end)}
    known = {assertion.position for assertion in found}
    for call in source.find(*(rf"{re.escape(name)}\(" for name in asserting)):
        if call.start() not in known and not source.code.endswith(DEFINERS, 0, call.start()):
            found.append(Assertion(call.start(), "full"))
    return sorted(found)


def _evasions_by_test(
    source: Source, blocks: Sequence[Block], asserted: Sequence[int]
) -> dict[Block | None, list[evasions.Evasion]]:
    """Under None are those that hold for the whole file."""
    held: dict[Block | None, list[evasions.Evasion]] = {}
    tests = [block for block in blocks if block.role == "test"]
    for evasion in evasions.in_file(source, asserted):
        around = [block for block in blocks if block.start <= evasion.position < block.end]
        for test in _affected(source, evasion.position, around, tests):
            held.setdefault(test, []).append(evasion)
    return held


def _affected(source: Source, position: int, around: Sequence[Block], tests: Sequence[Block]) -> Sequence[Block | None]:
    if own := [block for block in around if block.role == "test"]:
        return own[-1:]
    if source.language == "rs":
        # The product's own code has conditions too. Only those on a module or a file hold for tests.
        is_on_module = around and around[-1].role == "group" and position < around[-1].header
        if not is_on_module and not source.code.startswith("#!", position):
            return []
    if not around:
        return [None, *tests]
    if around[-1].role == "group":
        return [test for test in tests if around[-1].start <= test.start < around[-1].end]
    use = re.compile(rf"\b{re.escape(around[-1].name)}\b")
    return [test for test in tests if use.search(source.code, test.start, test.end)]


def _calls_nothing(source: Source, test: Block) -> bool:
    calls = re.findall(r"\b(\w+)!?(?:::<[^()\n]{1,80}>)?\(", source.code[test.header : test.end])
    idle = {test.name, "print", "println", "log", "Log", "Logf", "Parallel", "function", "async"}
    return set(calls) <= idle and not source.code.startswith("mod ", test.header)


def _rows(source: Source, test: Block) -> int:
    code, tables = source.code, {}
    for table in re.compile(_TABLE[source.language]).finditer(code, test.start, test.end):
        position = table.end()
        if source.language == "py" and table[0].endswith("("):
            position = next((start for start, _ in source.items(position - 1)[1:2]), position)
        elif "struct" in table[0]:
            position = source.after(position)
        value = re.compile(r"\s*(?:([\[({])|(\w+)\b(?![.(\[]))").match(code, position)
        if value and value[2]:
            value = _definition(source, value[2], test.end)
        if value:
            opener = source.after(value.end() - 1) if "struct" in value[0] else value.end() - 1
            tables[opener] = len(source.items(opener))
    return sum(tables.values()) if tables else 1


def _definition(source: Source, name: str, before: int) -> re.Match[str] | None:
    """The nearest literal that is given this name."""
    literal = r"(?:\[\w*\]|map\[\w+\])[\w.]+ *\{" if source.language == "go" else r"&?[\[(]"
    pattern = re.compile(rf"{name}(?<!\w{name})(?:: [^=\n]{{1,80}})? *:?= *{literal}")
    return next(reversed(list(pattern.finditer(source.code, 0, before))), None)
