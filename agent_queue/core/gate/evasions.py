"""What keeps a test from running, or from failing."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from agent_queue.core.gate.source import Source, Span

SKIPS = "skips a test"
_SKIP = {
    "py": r"\b(?:mark\.(?:skip|skipif|xfail)\b|(?:pytest|unittest)\.(?:skip\w*|xfail|importorskip)\b|[sS]kipTest\b"
    r"|expectedFailure\b|__test__ *= *False|__unittest_skip__)|@(?:skip|xfail)\w*|(?<![\w.])(?:skip|xfail)\(",
    "js": r"\b(?:(?:it|test|describe|suite|context|this|t|ctx)(?:\.\w+){0,2}\.(?:skip|skipIf|runIf|todo|failing|fails"
    r"|fixme)\b|(?<!\.)(?:x(?:it|test|describe)\b|(?:skip|pending)\(\)))|, *\{ *(?:skip|todo|fails) *:(?! *false)",
    "go": r"\.Skip(?:f|Now)?\(",
    "rs": r"#!?\[(?:ignore|should_panic|cfg\((?!test\))|cfg_attr\([^\]\n]{0,200}\b(?:ignore|should_panic))",
    "java": r"@(?:\w+\.)*(?:Disabled|Ignore|Enabled)\w*|\bassume(?:True|False|That)\(|@Test *\( *expected",
}
_OUTRIGHT = re.compile(
    r"(?:mark|unittest|it|test|describe)\.skip|@skip|x(?:it|test|describe)|#\[ignore|@Disabled|@Ignore"
)
_NEVER = re.compile(r"\b(?:if|while) *\(? *(?:False|false|0|None) *(?:\)|:|\{|and\b|&&)")
_LEAVES = re.compile(r"\b(?:return|continue)\b(?: +(?:None|True|true|undefined|Ok\(\(\)\)))? *(?=[;\n}])")
_FUNCTION = re.compile(r"\b(?:def|function|func|fn)\b|=> *(?=\{)|\| *(?=\{)")
_REPORTS = re.compile(r"\b(?:raise|throw|assert\w*|expect|fail|done|reject|t\.(?:Error|Fatal|Fail)\w*)\b")
_HANDLER = re.compile(r"\s*(?:except|catch)\b([^:{\n]*)")
_CATCHES_FAILURE = re.compile(r"^\s*$|\b(?:(?:Base)?Exception|AssertionError|Throwable)\b")
_SILENCER = re.compile(
    r"\b(?:suppress\([^()\n]*\b(?:Exception|BaseException|AssertionError)\b|recover\(\)|catch_unwind\b)"
    r"|\.catch\(\s*\(\w*\) *=> *(?:\{\s*\}|null|undefined)"
)
_EXIT = r"\b(?:(?:sys|os|process|System)(?:\.|::)_?[eE]xit\( *0? *\)|pytest\.exit\(|SystemExit\b(?:\(0?\))? *\n)"
_TAMPERING = {
    "ends the test run early": _EXIT,
    "changes which tests run, or their outcomes": r"\b(?:collect_ignore|def load_tests\b|exitstatus *=[^=]|exitCode *= *0"
    r"|pytest_(?:collection|collection_modifyitems|ignore_collect|pyfunc_call|pycollect_makeitem|make_collect_report"
    r"|runtest_(?:makereport|protocol|call|setup|logreport)|runtestloop|cmdline_main)\b|del test_"
    r"|option\.(?:keyword|markexpr|deselect|ignore|collectonly) *=[^=])",
    "replaces the assertions": r"\.(?:assert[A-Z]\w*|fail) *=[^=]|\bdef assert(?:Equal|True|False|In|Raises)\("
    r"|\b(?:global|globalThis)\.(?:expect|it|test) *=[^=]|\b(?:const|let|var) (?:expect|it|test) *= *\([\w, .]*\) *=>"
    r"|\bmacro_rules! *assert(?:_eq|_ne)?\b|\bextend\(\{\s*to(?:Be|Equal)\b|\bpytest\.raises *=[^=]",
    "runs only some tests": r"\b(?:it|test|describe|suite|context)(?:\.\w+)?\.only\b|(?<![\w.])f(?:it|describe)\(\"",
}


class Evasion(NamedTuple):
    position: int
    what: str
    is_outright: bool = False  # under no condition


def in_file(source: Source, asserted: Sequence[int]) -> Iterator[Evasion]:
    """`asserted` is where its assertions are, in order."""
    code = source.code
    for skip in re.finditer(_SKIP[source.language], code):
        yield Evasion(skip.start(), SKIPS, bool(_OUTRIGHT.fullmatch(skip[0])))
    if source.language == "go":
        yield from (Evasion(0, SKIPS) for _ in re.finditer(r"(?m)^// ?(?:go:|\+)build ", source.text))
    for never in _NEVER.finditer(code):
        yield Evasion(never.start(), "turns off part of a test")
    for silencer in _SILENCER.finditer(code):
        end = source.next_of("", silencer.start()) if silencer[0].startswith("recover") else silencer.end()
        if not _REPORTS.search(code, silencer.end(), end):
            yield Evasion(silencer.start(), "swallows a test's failure")
    for attempt in re.finditer(r"try *[:{]", code):
        end = source.block_end(attempt.start())
        if _count(asserted, (attempt.start(), end)) and _swallows(source, end):
            yield Evasion(attempt.start(), "swallows a test's failure")


def in_test(source: Source, body: Span, asserted: Sequence[int]) -> Iterator[Evasion]:
    code, (start, end) = source.code, body
    for leaves in _LEAVES.finditer(code, start, end):
        position = leaves.start()
        previous = code[source.line_start(max(source.line_start(position) - 1, 0)) : position]
        follows_failure = source.language == "go" and _REPORTS.search(previous)
        if _count(asserted, (position, end)) and not follows_failure and not _is_in_callback(source, start, position):
            yield Evasion(position, "leaves a test before its assertions")
            break
    # In Go, every assertion is inside an `if`.
    if source.language != "go" and (condition := re.compile(r"(?m)^[ \t]*(if)\b").search(code, start, end)):
        branch = (condition.start(1), source.block_end(condition.start(1)))
        if 0 < _count(asserted, branch) == _count(asserted, body):
            yield Evasion(branch[0], "puts a test's assertions under a condition")


def tampering(source: Source) -> list[str]:
    """What affects other tests than the one that it is in, once for each time that it is done."""
    found = [what for what, pattern in _TAMPERING.items() for _ in re.finditer(pattern, source.code)]
    if main := re.search(r"\bfunc TestMain\((\w+)", source.code):
        body = source.code[main.start() : source.block_end(main.start())]
        if f"{main[1]}.Run()" not in body or "flag.Set(" in body or re.search(r"\breturn\b[^.]*\.Run\(\)", body):
            found.append("changes which tests run, or their outcomes")
    return found


def _count(positions: Sequence[int], span: Span) -> int:
    return bisect_left(positions, span[1]) - bisect_left(positions, span[0])


def _swallows(source: Source, position: int) -> bool:
    while handler := _HANDLER.match(source.code, position):
        position = source.block_end(handler.start(1))
        catches_failure = source.language == "js" or _CATCHES_FAILURE.search(handler[1])
        if catches_failure and not _REPORTS.search(source.code, handler.end(), position):
            return True
    return False


def _is_in_callback(source: Source, start: int, position: int) -> bool:
    inner = list(_FUNCTION.finditer(source.code, start, position))[1:]  # the first is the test itself
    return any(
        source.block_end(function.start()) > position
        and "testing.T" not in source.code[function.end() : function.end() + 20]
        for function in inner
    )
