"""One file's tests, each with what it asserts and what holds it back."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from agent_queue.core.gate import discovery, evasions
from agent_queue.core.gate.assertions import Assertion, assertions
from agent_queue.core.gate.discovery import Block
from agent_queue.core.gate.source import Source, language_of

_TABLE = {
    "py": r"\b(?:parametrize|expand)\(|\bfor [\w, ()]{1,80} in (?=[\[(]|\w+:)",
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
    evasions: Counter[str]
    is_skipped_outright: bool
    visibility: int


class Suite(NamedTuple):
    cases: list[Case]
    shared_assertions: int  # in helpers, and in scripts that have no test functions
    helpers: set[str]
    tampering: Counter[str]


def read(path: str, text: str | None, check: str) -> Suite:
    language = language_of(path)
    if not text or not language or (language == "rs" and "test" not in text and "test" not in path):
        return Suite([], 0, set(), Counter())
    source = Source(text, language)
    blocks = discovery.blocks(source, check)
    tests = [block for block in blocks if block.role == "test"]
    helpers = [block for block in blocks if block.role == "helper"]
    found = _with_helper_calls(source, list(assertions(source)), helpers)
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
            text=source.text[test.header : test.end],
            assertions=effective,
            strong=worths.count("full"),
            is_trivial=not effective and (bool(own) or _calls_nothing(source, test)),
            rows=_rows(source, test),
            evasions=Counter(evasion.what for evasion in against),
            is_skipped_outright=any(evasion.is_outright for evasion in against),
            visibility=visibility,
        )
        cases.append(case)
    tampering = Counter(evasions.tampering(source))
    if language == "rs" and "test" not in path:  # the rest of the file is the product's own code
        start = min(
            (block.start for block in blocks if block.role == "test" or "test" in block.name), default=len(text)
        )
        shared = {position for position in shared if position >= start}
        tampering = Counter(evasions.tampering(Source(source.text[start:], language)))
    if path.endswith("conftest.py"):
        tampering.update(evasion.what for evasion in held.get(None, ()))
    return Suite(cases, len(shared), {helper.name for helper in helpers}, tampering)


def _with_helper_calls(source: Source, found: list[Assertion], helpers: Sequence[Block]) -> list[Assertion]:
    """A call of a helper that asserts counts as an assertion, so that making such a helper loses none."""
    positions = [assertion.position for assertion in found if assertion.worth != "nothing"]
    asserting = {h.name for h in helpers if bisect_left(positions, h.start) < bisect_left(positions, h.end)}
    if not asserting:
        return found
    known = {assertion.position for assertion in found}
    for call in re.finditer(r"(?<!def )(?<!func )(?<!fn )(?<!function )(?<!void )\b(\w+)\(", source.code):
        if call[1] in asserting and call.start() not in known:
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
        affected: list[Block | None] = [block for block in around if block.role == "test"][-1:]
        if affected:
            pass
        elif around and around[-1].role == "helper":
            use = re.compile(rf"\b{re.escape(around[-1].name)}\b")
            affected = [test for test in tests if use.search(source.code, test.start, test.end)]
        elif source.language == "rs" and not _is_on_module(source, evasion.position, around):
            continue
        elif around:
            affected = [test for test in tests if around[-1].start <= test.start < around[-1].end]
        else:
            affected = [None, *tests]
        for test in affected:
            held.setdefault(test, []).append(evasion)
    return held


def _is_on_module(source: Source, position: int, around: Sequence[Block]) -> bool:
    return source.code.startswith("#!", position) or (bool(around) and position < around[-1].header)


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
