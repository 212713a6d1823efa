"""Evaluates the `${{ }}` expressions of workflows, with what is known before a run."""

import json
import re
from collections.abc import Mapping
from enum import Enum

# These stand in the text for a value that is not known.
UNRESOLVED = "__UNRESOLVED__"
SECRET = "__SECRET__"

_TEMPLATE = re.compile(r"\$\{\{(.*?)\}\}", re.DOTALL)
_TOKEN = re.compile(r"'(?:[^']|'')*'|-?\d[\d.]*|[\w-]+|&&|\|\||[=!<>]=|\S")
_LITERALS = {"true": True, "false": False, "null": None}
_MAX_TOKENS = 400
_MAX_TEXT = 20_000


class Unknown(Enum):
    """A value that only CI knows, which is either an ordinary one or a secret."""

    VALUE = UNRESOLVED
    HIDDEN = SECRET


class Partial(dict[str, object]):
    """A context whose missing keys are unknown, where those of a plain mapping are null."""


Contexts = Mapping[str, object]


def filled(template: str, contexts: Contexts) -> str:
    """Return the text with each `${{ }}` replaced by its value, or by a marker if unknown."""
    return _TEMPLATE.sub(lambda found: _text(evaluate(found[1], contexts)), template)


def is_known(text: str) -> bool:
    """Return whether the text is free of the markers for secrets and unresolved values."""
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
    """Return an expression's value, which is unknown if it is malformed or too long."""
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
    """Return a value as it is written into a workflow's text."""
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
    """A recursive-descent parser that evaluates an expression as it reads the tokens."""

    def __init__(self, tokens: list[str], contexts: Contexts) -> None:
        self._tokens = tokens[::-1]
        self._contexts = contexts

    def whole(self) -> object:
        """Evaluate the whole expression. Its value is unknown if tokens are left over."""
        value = self._either()
        if self._tokens:
            return Unknown.VALUE
        return value

    def _takes(self, *tokens: str) -> str | None:
        """Consume and return the next token if it is one of these."""
        if self._tokens and self._tokens[-1] in tokens:
            return self._tokens.pop()
        return None

    def _either(self) -> object:
        """Evaluate a chain of `||`, whose value is the first true operand."""
        value = self._both()
        while self._takes("||"):
            right = self._both()
            if not _is_true(value):
                value = right
        return value

    def _both(self) -> object:
        """Evaluate a chain of `&&`. An unknown value and `false` together are false."""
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
        """Evaluate an operand and any comparisons that follow it."""
        value = self._operand()
        while operator := self._takes("==", "!=", "<", ">", "<=", ">="):
            value = _compare(operator, value, self._operand())
        return value

    def _operand(self) -> object:
        """Evaluate a negation, or an atom followed by `.name` and `[key]` look-ups."""
        if self._takes("!"):
            negated = self._operand()
            if isinstance(negated, Unknown):
                return negated
            return not _is_true(negated)

        value = self._atom()
        while opener := self._takes(".", "["):
            if opener == ".":
                value = _member(value, self._tokens.pop())
            else:
                value = _member(value, _text(self._either()))
                self._takes("]")
        return value

    def _atom(self) -> object:
        """Evaluate a bracketed expression, a literal, a context's name or a function call."""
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
    """Return `value.key` as a workflow's expression sees it."""
    if isinstance(value, Unknown) or (isinstance(value, list) and key == "*"):
        return value
    if isinstance(value, Partial):
        return value.get(key, Unknown.VALUE)
    if isinstance(value, dict):
        return value.get(key)
    return None


def _compare(operator: str, left: object, right: object) -> object:
    """Compare two values as GitHub does: equality ignores case, and order is numeric."""
    first, second = _text(left), _text(right)
    if not is_known(first + second):
        return Unknown.VALUE
    if operator == "==":
        return first.lower() == second.lower()
    if operator == "!=":
        return first.lower() != second.lower()

    difference = float(first) - float(second)
    if operator == "<":
        return difference < 0
    if operator == ">":
        return difference > 0
    if operator == "<=":
        return difference <= 0
    return difference >= 0


def _call(name: str, arguments: list[object]) -> object:
    """Return the result of a built-in function, in a run where nothing has failed so far."""
    if name in ("always", "success"):
        return True
    if name in ("failure", "cancelled"):
        return False
    for value in arguments:
        if isinstance(value, Unknown):
            return value

    texts = [_text(value) for value in arguments]
    if name == "format":
        return re.sub(r"\{(\d+)\}", lambda found: texts[int(found[1]) + 1], texts[0])
    if name == "fromjson":
        return json.loads(texts[0], parse_float=str, parse_int=str)
    if name == "contains" and isinstance(arguments[0], list):
        return texts[1].lower() in [_text(item).lower() for item in arguments[0]]
    if name in ("contains", "startswith", "endswith") and is_known("".join(texts)):
        whole, part = texts[0].lower(), texts[1].lower()
        if name == "startswith":
            return whole.startswith(part)
        if name == "endswith":
            return whole.endswith(part)
        return part in whole
    return Unknown.VALUE
