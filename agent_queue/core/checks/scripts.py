"""Parses the shell scripts that settings hold, and makes each of their lines count."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node


_MISSED_BY_SET_E = ("list", "negated_command", "redirected_statement")
_BODIES = (
    "program",
    "do_group",
    "subshell",
    "compound_statement",
    "if_statement",
    "elif_clause",
    "else_clause",
    "case_item",
)
_COMPOUNDS = (
    "for_statement",
    "while_statement",
    "case_statement",
    "function_definition",
    "redirected_statement",
)


def parse(script: bytes) -> "Node":
    """Return the root of a bash script's syntax tree."""
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_bash.language())).parse(script).root_node


def every_line_counts(script: str) -> str:
    """Return the script changed to stop at the first line that fails.

    A script of one line keeps the shell's own meaning. `set -e` alone passes over a failure in
    `a && b` and in `! a`. So each such line is followed by a subshell that repeats its exit code,
    which `set -e` does see, and which `set +e` still lets pass.
    """
    if "\n" not in script.strip():
        return script
    root = parse(script.encode())
    lines = script.encode().split(b"\n")
    if not root.has_error:
        for statement in _unguarded_in(root):
            row, column = statement.end_point
            ends_its_line = re.fullmatch(rb"\s*;?\s*(#.*)?", lines[row][column:])
            if ends_its_line:
                lines[row] += b"\n(exit $?)"
    return b"\n".join([b"set -e", *lines]).decode()


def _unguarded_in(node: "Node") -> Iterator["Node"]:
    """Yield the statements whose failure `set -e` would miss.

    Conditions are meant to fail, and are left out.
    """
    children = node.children
    kinds = [child.type for child in children]
    if "then" in kinds:
        children = children[kinds.index("then") :]
    for child in children:
        is_jump = re.search(rb"&&\s*(break|continue|exit|return)\b[^&|]*$", child.text or b"")
        if node.type in _BODIES and child.type in _MISSED_BY_SET_E and not is_jump:
            yield child
        is_loop_condition = node.type == "while_statement" and child.type != "do_group"
        if child.type in _BODIES + _COMPOUNDS and not is_loop_condition:
            yield from _unguarded_in(child)
