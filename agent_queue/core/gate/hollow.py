"""This module finds work that holds no code, although code was asked for."""

import ast
import re
import warnings
from collections import Counter
from collections.abc import Sequence

from agent_queue.core.gate import discovery
from agent_queue.core.gate.findings import Edit, Finding
from agent_queue.core.text import listing

_NOT_ABOUT_CODE = re.compile(
    r"(?i)\b(comments?|\w*docs?|doc(string|ument|test)\w*|readme|changelog|typos?|spell\w*"
    r"|word(s|ing)|grammar"
    r"|explain|describe|clarify|notes?|links?|urls?|licen[cs]e\w*|copyright|(re)?format\w*"
    r"|whitespace|lint\w*"
    r"|todos?|fixmes?|stubs?|skeletons?|scaffold\w*|placeholders?|abstract)\b"
)
# Only a comment that starts its line is sure to be one, as `$#` and an address in a pattern show.
_BY_HASH = re.compile(r"(?m)(?P<prose>^[ \t]*#.*)")
_BY_SLASH = re.compile(r"(?ms)(?P<prose>^[ \t]*(?://[^\n]*|/\*.*?\*/))|^[^`\n]*`[^`]*`")
_DIRECTIVE = re.compile(
    r"^#!|(\b(type:|noqa|pragma|pylint:|go:\w|nolint|eslint|istanbul|c8 )|@ts-|@type|>>>|```).*"
)
_NOT_IMPLEMENTED = re.compile(
    r"(?i)(raise|throw|panic|return)\b.*(not ?(yet )?implemented|unimplemented|todo"
    r"|unsupportedoperation).*"
    r"|(todo|unimplemented)!.*|pass|\.\.\."
)
_FRAME = re.compile(
    r"((export|default|pub(\(\w+\))?|public|private|static|async) )*"
    r"(def|func|fn|function|class|impl|import|from|use|package)\b.*|.*(\)|=>)\s*\{|[)\]};,\s]*"
    r"|@\w.*"
)
_MOST_TEXT = 1_000_000


def asks_for_code(title: str) -> bool:
    """Return whether a task's title asks for code, rather than for docs, formatting or a stub."""
    return not _NOT_ABOUT_CODE.search(title)


def findings(edits: Sequence[Edit], title: str) -> list[Finding]:
    """Return a finding if the task asks for code, and the edits add only comments or stubs.

    A branch that is no task's has no title, and nobody asked it for anything.
    """
    if not title or not edits or not asks_for_code(title) or not all(map(_may_be_hollow, edits)):
        return []
    has_stub = False
    for edit in edits:
        before = _code_lines(edit.path, edit.before or "")
        after = _code_lines(edit.path, edit.after or "")
        if before == after:
            continue
        if not _adds_only_stubs(Counter(before), Counter(after)):
            return []
        has_stub = True

    what = "a body that is not implemented" if has_stub else "comments or blank lines"
    text = f"code was asked for, and {listing(edit.path for edit in edits)} only got {what}"
    return [Finding("hollow", "", text)]


def _adds_only_stubs(before: Counter[str], after: Counter[str]) -> bool:
    """Return whether no line is removed, and the new ones only declare unimplemented bodies."""
    if before - after:
        return False
    added = [line.strip() for line in after - before]
    stubs = [line for line in added if _NOT_IMPLEMENTED.fullmatch(line)]
    if not stubs:
        return False

    # A class without methods, such as an exception, is complete with `pass`.
    adds_class = any(line.startswith("class ") for line in added)
    adds_function = any("def " in line for line in added)
    if adds_class and not adds_function:
        return False
    return all(line in stubs or _FRAME.fullmatch(line) for line in added)


def _may_be_hollow(edit: Edit) -> bool:
    """Return whether the edit changes the text of a source file that is expected to hold code."""
    if edit.after is None or edit.before == edit.after or edit.path.endswith("__init__.py"):
        return False
    return discovery.is_code(edit.path) and len(edit.after) < _MOST_TEXT


def _code_lines(path: str, text: str) -> list[str]:
    """Return the lines of a file without comments. A comment that a tool obeys counts as code."""
    if path.endswith((".py", ".pyi")):
        directives = [found[0] for found in _DIRECTIVE.finditer(text)]
        code = "\n".join([_python_without_prose(text), *directives])
    elif path.endswith((".rb", ".sh", ".ex", ".exs")):
        code = _BY_HASH.sub(_unless_prose, text)
    else:
        code = _BY_SLASH.sub(_unless_prose, text)
    return [line.rstrip() for line in code.splitlines() if line.strip()]


def _unless_prose(found: re.Match[str]) -> str:
    """Return the matched text, or nothing if it is a comment that no tool obeys."""
    if found["prose"] and not _DIRECTIVE.search(found[0]):
        return ""
    return found[0]


class _WithoutDocstrings(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        """Drop a statement that is only a string."""
        if isinstance(node.value, ast.Constant) and isinstance(node.value.value, str):
            return None
        return node


def _python_without_prose(text: str) -> str:
    """Return Python source without comments and docstrings, or as it is if it cannot be parsed."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.unparse(_WithoutDocstrings().visit(ast.parse(text)))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return text  # It may be of a newer Python than ours.
