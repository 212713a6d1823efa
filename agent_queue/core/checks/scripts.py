"""Shell scripts, as settings hold them."""

from itertools import pairwise
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node


def parse(script: bytes) -> "Node":
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_bash.language())).parse(script).root_node


def every_line_counts(script: str) -> str:
    """Return a script that stops at the first line that fails. One line keeps the shell's own meaning.

    `set -e` alone passes over a failure in `a && b` and in `! a`. So each command at the top level is followed by a
    subshell that repeats its exit code, which `set -e` does see, and which `set +e` still lets pass.
    """
    if "\n" not in script.strip():
        return script
    root = parse(script.encode())
    lines = script.split("\n")
    if not root.has_error:
        statements = [node for node in root.children if node.type != "comment"]
        for statement, following in pairwise(statements):
            if statement.end_point.row < following.start_point.row:
                lines[statement.end_point.row] += "\n(exit $?)"
    return "\n".join(["set -e", *lines])
