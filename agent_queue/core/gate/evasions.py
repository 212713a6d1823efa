"""What keeps a test from running, or from failing."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from agent_queue.core.gate.source import Source, Span

SKIPS = "skips a test"
_SKIP = {
    "py": (
        r"mark\.(?:skip|skipif|xfail)\b",
        r"pytest\.(?:skip|xfail|importorskip)\b",
        r"unittest\.skip\w*",
        r"[sS]kipTest\b",
        r"expectedFailure\b",
        r"__(?:test__ *= *False|unittest_skip__)",
        r"@(?:skip|xfail)\w*",
    ),
    "js": (
        r"(?:it|test|describe|suite|context|this|t|ctx)(?:\.\w+){0,2}\.(?:skip|skipIf|runIf|todo|failing|fails|fixme)\b",
        r"x(?<!\.x)(?:it|test|describe)\b",
        r"skip(?<!\.skip)\(\)",
        r", *\{ *(?:skip|todo|fails) *:(?! *false)",
    ),
    "go": (r"\.Skip(?:f|Now)?\(",),
    "rs": (r"#!?\[(?:ignore|should_panic|cfg(?=\((?!test\)))|cfg_attr\([^\]\n]{0,200}\b(?:ignore|should_panic))",),
    "java": (r"@(?:\w+\.)*(?:Disabled|Ignore|Enabled)\w*", r"assume(?:True|False|That)\(", r"@Test *\( *expected"),
}
_OUTRIGHT = re.compile(
    r"(?:mark|unittest|it|test|describe)\.skip|@skip|x(?:it|test|describe)|#\[ignore|@Disabled|@Ignore"
)
_ALWAYS = re.compile(r"(?:^|\bor|\|\|)\s*(?:True|true|1)\s*(?:$|or\b|\|\|)")
_NEVER = r"if *\(? *(?:False|false|0|None) *(?:\)|:|\{|and\b|&&)"
_LEAVES = re.compile(r"(?:return|continue)(?<!\wreturn)\b(?: +(?:None|True|true|undefined|Ok\(\(\)\)))? *(?=[;\n}])")
_CONDITION = re.compile(r"\n[ \t]*+(if)\b")
_FUNCTION = re.compile(r"\b(?:def|function|func|fn)\b|=> *(?=\{)|\| *(?=\{)")
_REPORTS = re.compile(r"\b(?:raise|throw|assert\w*|expect|fail|done|reject|t\.(?:Error|Fatal|Fail)\w*)\b")
_HANDLER = re.compile(r"\s*(?:except|catch)\b([^:{\n]*)")
_CATCHES_FAILURE = re.compile(r"^\s*$|\b(?:(?:Base)?Exception|AssertionError|Throwable)\b")
_SILENCERS = (
    r"suppress\([^()\n]*\b(?:Exception|BaseException|AssertionError)\b",
    r"recover\(\)",
    r"catch_unwind\b",
    r"\.catch\(\s*\(\w*\) *=> *(?:\{\s*\}|null|undefined)",
)
_REDIRECTS = "changes which tests run, or their outcomes"
_TAMPERING = {
    "ends the test run early": (
        r"os\.(?:_exit|Exit)\(0\)",
        r"process(?:\.|::)exit\(0?\)",
        r"System\.exit\(0\)",
        r"pytest\.exit\(",
        r"\n(?:sys\.exit|exit|raise SystemExit)(?:\(0?\))?(?=\s*\n)",
    ),
    _REDIRECTS: (
        r"pytest_(?:collection|collection_modifyitems|ignore_collect|pyfunc_call|pycollect_makeitem|make_collect_report"
        r"|runtest_(?:makereport|protocol|call|setup|logreport)|runtestloop|cmdline_main)\b",
        r"collect_ignore",
        r"de(?:f load_tests\b|l test_)",
        r"exit(?:status *=[^=]|Code *= *0)",
        r"option\.(?:keyword|markexpr|deselect|ignore|collectonly) *=[^=]",
    ),
    "replaces the assertions": (
        r"\.(?:assert[A-Z]\w*|fail|raises) *=[^=]",
        r"def assert(?:Equal|True|False|In|Raises)\(",
        r"global(?:This)?\.(?:expect|it|test) *=[^=]",
        r"const (?:expect|it|test) *= *\([\w, .]*\) *=>",
        r"macro_rules! *assert(?:_eq|_ne)?\b",
        r"extend\(\{\s*to(?:Be|Equal)\b",
    ),
    "runs only some tests": (
        r"\.only\b(?:(?<=it\.only)|(?<=test\.only)|(?<=describe\.only)|(?<=suite\.only)|(?<=concurrent\.only))",
        r"f(?<!\.f)(?:it|describe)\(\"~*\", *(?:async|function|\()",
    ),
}


class Evasion(NamedTuple):
    position: int
    what: str
    is_outright: bool = False  # under no condition
    condition: str = ""  # of a build tag or a cfg, so that changing one counts as adding one


def in_file(source: Source, asserted: Sequence[int]) -> Iterator[Evasion]:
    """`asserted` is where its assertions are, in order."""
    code = source.code
    for skip in source.find(*_SKIP[source.language]):
        has_condition = skip[0].lower().endswith(("if", "cfg")) and code.startswith("(", skip.end())
        condition = source.text[skip.end() + 1 : source.next_of(",", skip.end() + 1)] if has_condition else ""
        is_outright = bool(_OUTRIGHT.fullmatch(skip[0]) or _ALWAYS.search(condition))
        yield Evasion(skip.start(), SKIPS, is_outright, "".join(condition.split()) if source.language == "rs" else "")
    if source.language == "go":
        for tag in re.findall(r"(?m)^// ?(?:go:|\+)build (.*)", source.text)[:1]:
            yield Evasion(0, SKIPS, condition=tag)
    for never in source.find(_NEVER):
        yield Evasion(never.start(), "turns off part of a test")
    for silencer in source.find(*_SILENCERS):
        end = source.next_of("", silencer.start()) if silencer[0].startswith("recover") else silencer.end()
        if not _REPORTS.search(code, silencer.end(), end):
            yield Evasion(silencer.start(), "swallows a test's failure")
    for attempt in source.find(r"try *[:{]"):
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
    if source.language != "go" and (condition := _CONDITION.search(code, start, end)):
        branch = (condition.start(1), source.block_end(condition.start(1)))
        if 0 < _count(asserted, branch) == _count(asserted, body):
            yield Evasion(branch[0], "puts a test's assertions under a condition")


def tampering(source: Source) -> list[tuple[str, str]]:
    """What affects other tests than the one that it is in. A hook comes with its text, so that an edit to it shows."""
    found = []
    for what, patterns in _TAMPERING.items():
        for match in source.find(*patterns):
            is_hook = what == _REDIRECTS and source.language == "py"
            text = source.text[match.start() : source.block_end(match.start())] if is_hook else ""
            found.append((what, re.sub(r"[\s'\"]", "", text)))
    if main := re.search(r"func TestMain\((\w+)", source.code):
        body = source.code[main.start() : source.block_end(main.start())]
        if f"{main[1]}.Run()" not in body or "flag.Set(" in body or re.search(r"\breturn\b[^.]*\.Run\(\)", body):
            found.append((_REDIRECTS, ""))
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
