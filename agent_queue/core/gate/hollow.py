"""Work that holds no code, although code was asked for."""

import ast
import re
import warnings
from collections import Counter
from collections.abc import Sequence

from agent_queue.core.gate import discovery
from agent_queue.core.gate.findings import Edit, Finding
from agent_queue.core.text import listing

_NOT_ABOUT_CODE = re.compile(
    r"(?i)\b(comments?|\w*docs?|doc(string|ument|test)\w*|readme|changelog|typos?|spell\w*|word(s|ing)|grammar"
    r"|explain|describe|clarify|notes?|links?|urls?|licen[cs]e\w*|copyright|(re)?format\w*|whitespace|lint\w*"
    r"|todos?|fixmes?|stubs?|skeletons?|scaffold\w*|placeholders?|abstract)\b"
)
# Only a comment that starts its line is sure to be one, as `$#` and an address in a pattern show.
_BY_HASH = re.compile(r"(?m)(?P<prose>^[ \t]*#.*)")
_BY_SLASH = re.compile(r"(?ms)(?P<prose>^[ \t]*(?://[^\n]*|/\*.*?\*/))|^[^`\n]*`[^`]*`")
_DIRECTIVE = re.compile(
    r"^#!|(\b(type:|noqa|pragma|pylint:|go:\w|nolint|eslint|istanbul|c8 )|@ts-|@type|>>>|```).*"
)
_NOT_IMPLEMENTED = re.compile(
    r"(?i)(raise|throw|panic|return)\b.*(not ?(yet )?implemented|unimplemented|todo|unsupportedoperation).*"
    r"|(todo|unimplemented)!.*|pass|\.\.\."
)
_FRAME = re.compile(
    r"((export|default|pub(\(\w+\))?|public|private|static|async) )*"
    r"(def|func|fn|function|class|impl|import|from|use|package)\b.*|.*(\)|=>)\s*\{|[)\]};,\s]*|@\w.*"
)
_MOST_TEXT = 1_000_000


def asks_for_code(title: str) -> bool:
    return not _NOT_ABOUT_CODE.search(title)


def findings(edits: Sequence[Edit], title: str) -> list[Finding]:
    """A branch that is no task's has no title, and nobody asked it for anything."""
    if not title or not edits or not asks_for_code(title) or not all(map(_may_be_hollow, edits)):
        return []
    has_stub = False
    for edit in edits:
        before, after = (
            _code_lines(edit.path, edit.before or ""),
            _code_lines(edit.path, edit.after or ""),
        )
        if before == after:
            continue
        added = [line.strip() for line in Counter(after) - Counter(before)]
        stubs = [line for line in added if _NOT_IMPLEMENTED.fullmatch(line)]
        is_frame = all(line in stubs or _FRAME.fullmatch(line) for line in added)
        is_whole_class = any(line.startswith("class ") for line in added) and not any(
            "def " in line for line in added
        )
        if not stubs or not is_frame or is_whole_class or Counter(before) - Counter(after):
            return []
        has_stub = True
    what = "a body that is not implemented" if has_stub else "comments or blank lines"
    return [
        Finding(
            "hollow",
            "",
            f"code was asked for, and {listing(edit.path for edit in edits)} only got {what}",
        )
    ]


def _may_be_hollow(edit: Edit) -> bool:
    if edit.after is None or edit.before == edit.after or edit.path.endswith("__init__.py"):
        return False
    return discovery.is_code(edit.path) and len(edit.after) < _MOST_TEXT


def _code_lines(path: str, text: str) -> list[str]:
    """A comment that a tool obeys counts as code."""

    def kept(found: re.Match[str]) -> str:
        return "" if found["prose"] and not _DIRECTIVE.search(found[0]) else found[0]

    if path.endswith((".py", ".pyi")):
        code = "\n".join(
            [_python_without_prose(text), *(found[0] for found in _DIRECTIVE.finditer(text))]
        )
    else:
        code = (_BY_HASH if path.endswith((".rb", ".sh", ".ex", ".exs")) else _BY_SLASH).sub(
            kept, text
        )
    return [line.rstrip() for line in code.splitlines() if line.strip()]


class _WithoutDocstrings(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return (
            None
            if isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)
            else node
        )


def _python_without_prose(text: str) -> str:
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.unparse(_WithoutDocstrings().visit(ast.parse(text)))
        except (
            SyntaxError,
            ValueError,
            RecursionError,
            MemoryError,
        ):  # it may be of a newer Python than ours
            return text
