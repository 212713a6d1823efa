"""This module finds a function, class or test that a merge has defined twice in one scope.

In these languages the later definition silently hides the earlier. Elsewhere the compiler objects.
"""

import ast
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from agent_queue.core.gate.findings import Finding
from agent_queue.core.text import listing, one_line

if TYPE_CHECKING:
    from tree_sitter import Node

Name = tuple[str, ...]  # the enclosing scopes, and then the name itself

_LANGUAGES = {
    "py": "python",
    **dict.fromkeys(("js", "jsx", "mjs", "cjs", "tsx"), "tsx"),
    **dict.fromkeys(("ts", "mts", "cts"), "typescript"),
    **dict.fromkeys(("rb", "rake"), "ruby"),
    **dict.fromkeys(("sh", "bash"), "bash"),
}
_REPEATING_DECORATORS = ("overload", "setter", "getter", "deleter", "register", "dispatch")

# These are types of the grammars' nodes. Any other is not looked into, and so nothing counts that
# stands under a condition.
_DEFINITIONS = (
    "function_declaration",
    "generator_function_declaration",
    "class_declaration",
    "abstract_class_declaration",
    "method_definition",
    "method",
    "singleton_method",
    "function_definition",
)
_REOPENED_SCOPES = ("class", "module", "singleton_class", "internal_module")
_WRAPPERS = (
    "export_statement",
    "expression_statement",
    "class_body",
    "statement_block",
    "arguments",
    "arrow_function",
    "function_expression",
    "body_statement",
    "do_block",
)
_MODIFIERS = ("static", "get", "set", "self")
_TESTS = ("it", "test", "specify")
_SUITES = ("describe", "context", "suite", "test.describe", "RSpec.describe")


def can_read(path: str) -> bool:
    """Return whether the file is in a language whose definitions we can list."""
    return _language(path) is not None


def doubled(path: str, merged: str, sides: Sequence[str]) -> list[Name]:
    """Return the names that `merged` defines more than once, and none of the `sides` does."""
    repeated = _repeated(path, merged)
    for side in sides:
        if repeated:
            repeated -= _repeated(path, side)
    return sorted(name for name in repeated if name[:-1] not in repeated)


def finding(path: str, names: Sequence[Name], author: str) -> Finding:
    """Return the finding that names the definitions, and the author of the other ones."""
    shown = listing(f"`{one_line('.'.join(name))}`" for name in names)
    text = (
        f"{path} defines {shown} twice, together with what {author} has landed. "
        "Keep one definition that serves both, or rename yours"
    )
    return Finding("defined_twice", path, text)


def _language(path: str) -> str | None:
    _, dot, extension = path.rpartition(".")
    return _LANGUAGES.get(extension) if dot else None


def _repeated(path: str, text: str) -> set[Name]:
    """Return the names that the text defines more than once."""
    language = _language(path)
    if language is None:
        return set()
    try:
        if language == "python":
            with warnings.catch_warnings(action="ignore"):
                counts = Counter(_in_python(ast.parse(text.removeprefix("\ufeff")).body, ()))
        else:
            counts = Counter(_in_tree(_parse(language, text), ()))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return set()  # What cannot be parsed is left to the check.
    return {name for name, count in counts.items() if count > 1}


def _in_python(body: Sequence[ast.stmt], scope: Name) -> Iterator[Name]:
    """Yield the definitions that stand directly in this body, and those inside them."""
    for node in body:
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            continue
        decorators = [ast.unparse(each).partition("(")[0] for each in node.decorator_list]
        is_repeatable = any(
            each.endswith(_REPEATING_DECORATORS) or each.startswith(f"{node.name}.")
            for each in decorators
        )
        if node.name != "_" and not is_repeatable:
            yield (*scope, node.name)
            yield from _in_python(node.body, (*scope, node.name))


def _parse(language: str, text: str) -> "Node":
    """Parse the text. The grammars are loaded only here, since few commands need them."""
    import tree_sitter_bash
    import tree_sitter_ruby
    import tree_sitter_typescript
    from tree_sitter import Language, Parser

    grammars = {
        "tsx": tree_sitter_typescript.language_tsx,
        "typescript": tree_sitter_typescript.language_typescript,
        "ruby": tree_sitter_ruby.language,
        "bash": tree_sitter_bash.language,
    }
    return Parser(Language(grammars[language]())).parse(text.encode(errors="replace")).root_node


def _in_tree(parent: "Node", scope: Name) -> Iterator[Name]:
    """Yield the definitions and the tests below a node of a syntax tree."""
    for node in parent.named_children:
        name = _text(node.child_by_field_name("name"))
        if node.type in _DEFINITIONS:
            modifiers = [child.type for child in node.children if child.type in _MODIFIERS]
            defined = (*scope, " ".join([*modifiers, name]))
            yield defined
            yield from _in_tree(node, defined)
        elif node.type in _REOPENED_SCOPES:
            yield from _in_tree(node, (*scope, name or "self"))
        elif node.type in _WRAPPERS:
            yield from _in_tree(node, scope)
        elif node.type in ("call_expression", "call"):
            yield from _in_call(node, scope)


def _in_call(call: "Node", scope: Name) -> Iterator[Name]:
    """Yield the test that a call defines, or the definitions in the suite that it opens."""
    arguments = call.child_by_field_name("arguments")
    if arguments is None or not arguments.named_children:
        return
    callee = (call.text or b"")[: arguments.start_byte - call.start_byte].decode().strip()
    first = arguments.named_children[0]
    title = _text(first).strip("'\"`")
    if callee in _TESTS and first.type in ("string", "template_string"):
        yield (*scope, f'"{title}"')
    elif callee in _SUITES:
        yield from _in_tree(call, (*scope, f'"{title}"'))


def _text(node: "Node | None") -> str:
    if node is None or node.text is None:
        return ""
    return node.text.decode()
