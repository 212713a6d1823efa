"""Which files and functions a test runner would find."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from agent_queue.core.gate.source import Source, language_of

_TEST_FILE = {
    "py": r"(?:^|/)(?:test_[^/]*|tests?|[^/]*_test)\.py$",
    "js": r"(?:^|[/.])(?:test|spec|test-d)\.\w+$|(?:^|/)__tests__/",
    "go": r"(?:^|/)[^/_.][^/]*_test\.go$",
    "rs": r"^(?!(?:.*/)?(?:examples|benches)/)(?:(?:.*/)?src/.*|(?:.*/)?tests/(?:[^/]*|[^/]*/main\.rs)|[^/]*)$",
    "java": r"(?:^|/)(?:Test[^/]*|[^/]*(?:Tests?|TestCase))\.\w+$",
}
_NEAR_TESTS = re.compile(r"(?i:(?:^|[/._-])(?:tests?|specs?|e2e|conftest)(?:[/._-]|$))|(?:^|/)test|Tests?\.|\.setup\.")
_SHELVED = re.compile(
    r"(?:^|/)(?:\.[^/]+|_(?!_tests__)[^/]*|node_modules|testdata|vendor|build|dist|disabled|skip(?:ped)?|old)/"
)
_PY_BLOCK = re.compile(r"(?m)^([ \t]*)(?:(@)|(class|def|async def) +(\w+)|(\w+) *=(?!=))")
_PY_SETUP = re.compile(r"(?i)(?:async)?set_?up.*|pytestmark|__test__|__init__|run")
_JS_BLOCK = re.compile(
    r"(?<![\w.$])(?:(?:t\.|Deno\.)?[xf]?(it|test|specify|describe|suite|context)(?:\.\w+)*\s*(?=[(`\"])"
    r"|function +(\w+)|(?:const|let) +(\w+) *= *(?:async *)?(?=\())"
)
_JS_CHAIN = re.compile(r'(?:\.\w+)*\s*(?:"~*"\s*)?\(')
_GO_BLOCK = re.compile(r"(?m)^func +(?:\([^()\n]*\) *)?(\w+)")
_ATTRIBUTED = {
    "rs": re.compile(r"#\[|\b(fn|mod) +(\w+)"),
    "java": re.compile(r"@[\w.]+|\b(class|void|fun) +(\w+|\"~*\")"),
}
_TEST_ATTRIBUTE = re.compile(r"#\[(?:\w+::)*(?:\w+_)?(?:test|rstest|test_case)\b|@(?:\w+\.)*\w*Test\b")


class Block(NamedTuple):
    role: Literal["test", "group", "helper"]  # what a group says holds for its tests, and a helper's for its callers
    name: str
    start: int  # with its decorators or attributes
    header: int
    end: int


def is_near_tests(path: str) -> bool:
    """A test file, or one that supports tests. Rust has tests in any file."""
    language = language_of(path)
    return language == "rs" or bool(language and _NEAR_TESTS.search(path))


def is_test_file(path: str) -> bool:
    language = language_of(path)
    return bool(language and re.search(_TEST_FILE[language], path))


def visibility(path: str, check: str) -> int:
    """Runners can be told to look anywhere, so this only says whether a move makes a test harder to find."""
    name = path.rpartition("/")[2]
    is_conventional = is_test_file(path)
    if name.endswith(".py") and "unittest" in check:
        is_conventional = name.startswith("test")
    folders = [word.removeprefix("./").rstrip("/.") for word in re.findall(r"[\w./-]+", check)[1:]]
    is_pointed_at = any(f"{path}/".startswith(f"{folder}/") for folder in folders)
    is_for_one_platform = bool(re.search(r"_(?:windows|darwin|plan9|js|wasm|\w*bsd)_test\.go$", name))
    return is_conventional + is_pointed_at - bool(_SHELVED.search(path)) - is_for_one_platform


def blocks(source: Source, check: str) -> list[Block]:
    if source.language == "py":
        return _python(source, needs_base="unittest" in check)
    return list({"js": _script, "go": _go}.get(source.language, _attributed)(source))


def _python(source: Source, needs_base: bool) -> list[Block]:
    found: dict[tuple[int, str], Block] = {}  # a second definition replaces the first
    classes: list[tuple[int, bool]] = []  # where each open class ends, and whether it is collected
    bases = set(re.findall(r"\w+", " ".join(re.findall(r"\bclass \w+\(([^()]*)", source.code))))
    decorated, position = None, 0
    while line := _PY_BLOCK.search(source.code, position):
        header, name = line.end(1), line[4] or line[5]
        position = source.next_of("\n", header)
        if line[2]:
            decorated = header if decorated is None else decorated
            continue
        start, decorated = header if decorated is None else decorated, None
        while classes and classes[-1][0] <= header:
            classes.pop()
        scope, is_collected = classes[-1] if classes else (0, not needs_base)
        end = position if line[5] else source.block_end(header)
        if line[3] == "class":
            has_base = bool(re.match(r"\((?!(?:object)?\))", source.code[line.end() : position]))
            classes.append((end, has_base or name in bases or (name.startswith("Test") and not needs_base)))
            if replaced := found.get((scope, name)):
                found = {key: block for key, block in found.items() if key[0] != replaced.end}
            found[scope, name] = Block("group", name, start, header, end)
            continue
        position = end
        if line[3] and name.startswith("test") and is_collected and "fixture" not in source.code[start:header]:
            found[scope, name] = Block("test", name, start, header, end)
        elif not _PY_SETUP.fullmatch(name) and "autouse" not in source.code[start:header]:
            found[scope, name] = Block("helper", name, start, header, end)
    return sorted(found.values(), key=lambda block: block.start)


def _script(source: Source) -> Iterator[Block]:
    for call in _JS_BLOCK.finditer(source.code):
        start, end = call.span()
        if not call[1]:
            yield Block("helper", call[2] or call[3], start, start, source.block_end(end))
            continue
        opener = None
        while link := _JS_CHAIN.match(source.code, end):  # test.each(rows)(title, body)
            opener = link.end() - 1
            end = source.after(opener)
        if opener is not None and (arguments := source.items(opener)):
            title = source.text[slice(*arguments[0])].strip().strip("'\"`")[:200]
            yield Block("test" if call[1] in ("it", "test", "specify") else "group", title, start, opener, end)


def _go(source: Source) -> Iterator[Block]:
    for function in _GO_BLOCK.finditer(source.code):
        name, start, end = function[1], function.start(), source.block_end(function.end())
        is_test = name != "TestMain" and re.match(r"(?:Test|Fuzz)(?![a-z])", name)
        is_example = name.startswith("Example") and re.search(r"(?i)// *(?:unordered )?output:", source.text[start:end])
        yield Block("test" if is_test or is_example else "helper", name, start, start, end)


def _attributed(source: Source) -> Iterator[Block]:
    start, attributes_end = 0, 0
    for item in _ATTRIBUTED[source.language].finditer(source.code):
        if item.start() < attributes_end:
            continue
        if not attributes_end or re.search(r"[;{}]", source.code[attributes_end : item.start()]):
            start = item.start()
        if not item[1]:
            opener = item.end() - 1 if item[0] == "#[" else item.end()
            attributes_end = source.after(opener) if source.code[opener] in "[(" else item.end()
            continue
        attributes_end, end = 0, source.block_end(item.end())
        name, attributes = source.text[slice(*item.span(2))], source.code[start : item.start()]
        # Without its `mod tests;`, a file of Rust tests is never compiled.
        declares_tests = item[1] == "mod" and "test" in name and source.code.startswith(";", item.end())
        if declares_tests or _TEST_ATTRIBUTE.search(attributes):
            yield Block("test", name, start, item.start(), end)
        else:
            yield Block("group" if item[1] in ("mod", "class") else "helper", name, start, item.start(), end)
