"""The assertions in a file of tests, and how much each of them shows."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from agent_queue.core.gate.source import Source

DEFINERS = ("def ", "func ", "fn ", "function ", "void ")
_HELPER = r"_?(?:assert|check|verify|expect)[A-Z_]\w*\("
_ASSERTION = {
    "py": rf"\b(?:assert\b|{_HELPER}|(?:raises|warns|deprecated_call|fail)\(|raise AssertionError)",
    "js": rf"\b(?:(?:expect|assert)(?:\.(?!any|\w+Containing|stringM|extend)\w+)*[(<]|{_HELPER}|should\."
    r"|(?<!\.)(?:t\.)?(?:is|not|ok|(?:not|deep|strict|Deep|Strict)*[eE]quals?|throws|rejects|match)\("
    r"|t\.(?:true|false|truthy|falsy|same|like|snapshot|throwsAsync)\()",
    "go": rf"\b(?:(?:t|tb|tt|f)\.(?:Error|Fatal|Fail)\w*\(|(?:assert|require)\.\w+\(|{_HELPER})",
    "rs": rf"\b(?:(?:prop_)?assert\w*!|panic!|{_HELPER})",
    "java": rf"\b(?:{_HELPER}|(?:fail|verify)\()",
}
_CONSTANTS = {"True", "False", "None", "true", "false", "null", "undefined", "nil", "t", "not", "is", "in", "and", "or"}
_ALWAYS = re.compile(r"\bor (?:True|1|not False)\s*$|\|\| *(?:true|1)\s*$|^\s*(?:True or|true *\|\|)|\bif False else")
_WEAK = re.compile(
    r"is (?:not )?None\s*$|^assert (?:callable|isinstance|hasattr)\(|^assert(?:Is)?(?:Not)?(?:None|Null|Instance)\("
    r"|\.toBe(?:Defined|Undefined|Null|Truthy|Falsy)\(|expect\.anything\(|>= 0\s*$"
)
_MATCHER = re.compile(r"(?:\s*\.\w+)+\(?")


class Assertion(NamedTuple):
    position: int
    worth: Literal["nothing", "little", "full"]


def assertions(source: Source) -> Iterator[Assertion]:
    for found in re.finditer(_ASSERTION[source.language], source.code):
        start = found.start()
        if not source.code.endswith(DEFINERS, 0, start):
            yield Assertion(start, _worth(source, found))


def _worth(source: Source, found: re.Match[str]) -> Literal["nothing", "little", "full"]:
    code, word, end = source.code, found[0], found.end()
    if word == "assert":
        end = source.next_of("\n,;", end)
        operands = [(found.end(), end)]
        opener = code.find("(", found.end(), found.end() + 2)
        if opener >= 0 and source.after(opener) == end and len(source.items(opener)) > 1:
            return "nothing"  # a tuple is always true
    elif word.startswith("t.") and source.language == "go":
        return "full"
    elif re.match(r"(?:prop_)?assert|expect\(|(?:t\.)?(?:is|ok|equal)\(", word) and not word.endswith("<"):
        opener = end if word.endswith("!") else end - 1
        operands, end = source.items(opener), source.after(opener)
        if word == "expect(":
            if not (matcher := _MATCHER.match(code, end)):
                return "nothing"
            operands, end = operands[:1] + source.items(matcher.end() - 1), source.after(matcher.end() - 1)
        elif not operands or not re.search(r"(?i)eq|true|false|same|(?:assert!?|is|ok|in)\(?$", word):
            return "little" if _WEAK.match(word) else "full"
    else:
        return "full"
    if _is_trivial(source, operands):
        return "nothing"
    return "little" if _WEAK.search(code, found.start(), end) or _WEAK.match(code[found.start() : end]) else "full"


def _is_trivial(source: Source, operands: list[tuple[int, int]]) -> bool:
    codes = [source.code[start:end] for start, end in operands]
    if set(re.findall(r"\b[^\W\d]\w*", " ".join(codes))) <= _CONSTANTS or any(map(_ALWAYS.search, codes)):
        return True
    sides = [source.text[start:end] for start, end in operands]
    sides = [side.strip() for side in (re.split(r"===?| is ", sides[0]) if len(sides) == 1 else sides)]
    return len(sides) == 2 and sides[0] == sides[1]
