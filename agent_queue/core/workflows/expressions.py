"""The `${{ }}` language, evaluated with what is known before a run."""

import json
import re
from collections.abc import Mapping
from enum import Enum

UNRESOLVED, SECRET = (
    "__UNRESOLVED__",
    "__SECRET__",
)  # stand in the text for a value that is not known

_TEMPLATE = re.compile(r"\$\{\{(.*?)\}\}", re.DOTALL)
_TOKEN = re.compile(r"'(?:[^']|'')*'|-?\d[\d.]*|[\w-]+|&&|\|\||[=!<>]=|\S")
_LITERALS = {"true": True, "false": False, "null": None}
_MAX_TOKENS = 400
_MAX_TEXT = 20_000


class Unknown(Enum):
    VALUE = UNRESOLVED
    HIDDEN = SECRET


class Partial(dict[str, object]):
    """A context whose missing keys are unknown, where those of a plain mapping are null."""


Contexts = Mapping[str, object]


def filled(template: str, contexts: Contexts) -> str:
    return _TEMPLATE.sub(lambda found: _text(evaluate(found[1], contexts)), template)


def is_known(text: str) -> bool:
    return UNRESOLVED not in text and SECRET not in text


def value_of(template: object, contexts: Contexts) -> object:
    """Return a YAML value, which may be a list or a mapping if it is one whole expression."""
    if not isinstance(template, str):
        return template
    if template.count("${{") == 1 and (whole := _TEMPLATE.fullmatch(template.strip())):
        return evaluate(whole[1], contexts)
    return filled(template, contexts)


def holds(condition: str, contexts: Contexts) -> bool | None:
    """Return whether an `if:` is true, or None if that is not known."""
    value = evaluate(condition.replace("${{", "(").replace("}}", ")"), contexts)
    if isinstance(value, Unknown):
        return None
    return _is_true(value)


def evaluate(expression: str, contexts: Contexts) -> object:
    tokens = _TOKEN.findall(expression)
    if len(tokens) > _MAX_TOKENS:
        return Unknown.VALUE
    try:
        return _Parser(tokens, contexts).whole()
    except (IndexError, ValueError, RecursionError):
        return Unknown.VALUE


def _is_true(value: object) -> bool:
    # YAML is loaded as text, so its false arrives as a word.
    return bool(value) and value not in ("false", "0")


def _text(value: object) -> str:
    if isinstance(value, Unknown):
        return value.value
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, dict | list) or len(str(value)) > _MAX_TEXT:
        return UNRESOLVED
    return str(value)


class _Parser:
    def __init__(self, tokens: list[str], contexts: Contexts) -> None:
        self._tokens = tokens[::-1]
        self._contexts = contexts

    def whole(self) -> object:
        value = self._either()
        return Unknown.VALUE if self._tokens else value

    def _takes(self, *tokens: str) -> str | None:
        if self._tokens and self._tokens[-1] in tokens:
            return self._tokens.pop()
        return None

    def _either(self) -> object:
        value = self._both()
        while self._takes("||"):
            right = self._both()
            if not _is_true(value):
                value = right
        return value

    def _both(self) -> object:
        value = self._comparison()
        while self._takes("&&"):
            right = self._comparison()
            if isinstance(value, Unknown):
                if right is False:
                    value = False
            elif _is_true(value):
                value = right
        return value

    def _comparison(self) -> object:
        value = self._operand()
        while operator := self._takes("==", "!=", "<", ">", "<=", ">="):
            value = _compare(operator, value, self._operand())
        return value

    def _operand(self) -> object:
        if self._takes("!"):
            negated = self._operand()
            return negated if isinstance(negated, Unknown) else not _is_true(negated)
        value = self._atom()
        while opener := self._takes(".", "["):
            if opener == ".":
                value = _member(value, self._tokens.pop())
            else:
                value = _member(value, _text(self._either()))
                self._takes("]")
        return value

    def _atom(self) -> object:
        token = self._tokens.pop()
        if token == "(":
            value = self._either()
            self._takes(")")
            return value
        if token.startswith("'"):
            return token[1:-1].replace("''", "'")
        if token in _LITERALS:
            return _LITERALS[token]
        if token.lstrip("-")[:1].isdigit():
            return token
        if not self._takes("("):
            return self._contexts.get(token, Unknown.VALUE)
        arguments = []
        while not self._takes(")"):
            arguments.append(self._either())
            self._takes(",")
        return _call(token.lower(), arguments)


def _member(value: object, key: str) -> object:
    if isinstance(value, Unknown) or (isinstance(value, list) and key == "*"):
        return value
    if isinstance(value, Partial):
        return value.get(key, Unknown.VALUE)
    if isinstance(value, dict):
        return value.get(key)
    return None


def _compare(operator: str, left: object, right: object) -> object:
    first, second = _text(left), _text(right)
    if not is_known(first + second):
        return Unknown.VALUE
    if operator in ("==", "!="):
        return (first.lower() == second.lower()) == (operator == "==")
    difference = float(first) - float(second)
    return {"<": difference < 0, ">": difference > 0, "<=": difference <= 0, ">=": difference >= 0}[
        operator
    ]


def _call(name: str, arguments: list[object]) -> object:
    if name in ("always", "success", "failure", "cancelled"):
        return name in ("always", "success")
    unknown = [value for value in arguments if isinstance(value, Unknown)]
    if unknown:
        return unknown[0]
    texts = [_text(value) for value in arguments]
    if name == "format":
        return re.sub(r"\{(\d+)\}", lambda found: texts[int(found[1]) + 1], texts[0])
    if name == "fromjson":
        return json.loads(texts[0], parse_float=str, parse_int=str)
    if name == "contains" and isinstance(arguments[0], list):
        return texts[1].lower() in [_text(item).lower() for item in arguments[0]]
    if name in ("contains", "startswith", "endswith") and is_known("".join(texts)):
        whole, part = texts[0].lower(), texts[1].lower()
        return {
            "contains": part in whole,
            "startswith": whole.startswith(part),
            "endswith": whole.endswith(part),
        }[name]
    return Unknown.VALUE
