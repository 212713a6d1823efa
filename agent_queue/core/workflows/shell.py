"""Splits a shell script into statements, and each of those into the commands that it runs."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from agent_queue.core.checks.scripts import parse

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_SCRIPT = 64_000
_MAX_VALUE = 1000  # characters of one variable
_VARIABLE = re.compile(r"\$(?:\{([A-Za-z_]\w*)(?::?-([^{}]*))?\}|([A-Za-z_]\w*))")
_BASHISM = re.compile(
    r"\[\[|[<>]\(|<<<|&>|\|&|\$'|\w=\(|\{[\w./-]*,[\w.,/-]*\}|pipefail|(?<!\S)source |\[ [^]]* == "
)
_ASSIGNMENTS = ("variable_assignment", "declaration_command")


class Command(NamedTuple):
    """One simple command, with the variable assignments that stand before it."""

    typed: tuple[str, ...]  # the words, with their quotes
    assignments: tuple[str, ...] = ()

    @property
    def words(self) -> list[str]:
        """Return the words without their quotes, in a new list."""
        return [unquoted(word) for word in self.typed]

    @property
    def text(self) -> str:
        return " ".join([*self.assignments, *self.typed])

    def after(self, count: int) -> "Command":
        """Return the command without its first `count` words."""
        return self._replace(typed=self.typed[count:])


class Statement(NamedTuple):
    """A part of a script that can run as a step of its own."""

    text: str
    commands: tuple[Command, ...]  # at any depth
    assigned: tuple[tuple[str, str], ...] = ()
    needed: frozenset[str] = frozenset()  # variables that it reads and does not set
    written: tuple[str, ...] = ()  # the files that output is redirected to
    is_simple: bool = False  # one command and nothing else
    is_malformed: bool = False

    @property
    def posix(self) -> str:
        """Return the statement as `sh` can run it, through bash if it needs bash's syntax."""
        if _BASHISM.search(self.text):
            return f"bash -ec {shlex.quote(self.text)}"
        return self.text


@lru_cache(maxsize=4096)
def unquoted(word: str) -> str:
    """Return a shell word without its quotes, or unchanged if they do not balance."""
    if not re.search(r"""['"\\]""", word):
        return word
    try:
        return " ".join(shlex.split(word))
    except ValueError:
        return word


def expanded(text: str, values: Mapping[str, str]) -> str:
    """Return the text with the variables that are known written out."""

    def value(found: re.Match[str]) -> str:
        default = found[0] if found[2] is None else found[2]
        return values.get(found[1] or found[3], default)[:_MAX_VALUE]

    return _VARIABLE.sub(value, text)


def option(words: Sequence[str], *names: str) -> list[str]:
    """Return each value that an option is given, as `--name value` or `--name=value`."""
    values: list[str] = []
    for index, word in enumerate(words):
        name, equals, value = word.partition("=")
        if name not in names:
            continue
        if equals:
            values.append(value)
        else:
            values += words[index + 1 : index + 2]
    return values


def without(
    words: Sequence[str], flags: Sequence[str] = (), options: Sequence[str] = ()
) -> list[str]:
    """Return the words less these flags, and less these options with their values."""
    kept = []
    for index, word in enumerate(words):
        is_value = index > 0 and words[index - 1] in options
        if not (is_value or word in flags or word.partition("=")[0] in options):
            kept.append(word)
    return kept


def operands(words: Sequence[str], options: Sequence[str] = ()) -> list[str]:
    """Return the words that are no flags, and no values of these options."""
    return [word for word in without(words, options=options) if not word.startswith("-")]


@lru_cache(maxsize=512)
def statements(script: str) -> tuple[Statement, ...]:
    """Split a shell script into statements.

    `a && b` is two statements. A captured output is one together with the lines that test it.
    """
    if len(script) > MAX_SCRIPT:
        return (Statement(script[:80], (), is_malformed=True),)
    root = parse(re.sub(r" \\\n[ \t]*", " ", script).encode(errors="replace"))
    if root.has_error:
        return (_statement([root])._replace(is_malformed=True),)

    nodes: list[Node] = []
    for node in root.named_children:
        if node.type != "comment":
            nodes += _parts(node)

    found = []
    while nodes:
        count = _length_of_first_statement(nodes)
        found.append(_statement(nodes[:count]))
        nodes = nodes[count:]
    return tuple(found)


def _length_of_first_statement(nodes: list["Node"]) -> int:
    """Return how many nodes belong together: one, or `x=$(...)` and the next ones that read `x`."""
    captured = re.match(r"(?:export )?(\w+)=\"?(?:\$\(|`)", _text(nodes[0]))
    if not captured or nodes[0].type not in _ASSIGNMENTS:
        return 1

    uses = re.compile(rf"\$\{{?{captured[1]}\b")
    count = 1
    while count < len(nodes) and uses.search(_text(nodes[count])):
        count += 1
    return count


def _text(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


def _parts(node: "Node") -> list["Node"]:
    """Split `a && b` into its commands, and drop the endings that would hide a failure."""
    parts: list[Node] = []
    # `lint || failed=1` puts the failure off to a later line, which a step of its own lacks.
    if (
        node.type == "list"
        and node.children[1].type == "||"
        and node.children[-1].type == "variable_assignment"
    ):
        node = node.children[0]
    while node.type == "list" and node.children[1].type == "&&":
        if node.children[0].type == "test_command" or _text(node.children[0]).startswith("test "):
            break  # a condition, which the rest depends on
        parts.insert(0, node.children[-1])
        node = node.children[0]
    # `tee` only keeps a log, and in `sh` it would hide a failure.
    if (
        node.type == "pipeline"
        and len(node.children) == 3
        and _text(node.children[2]).startswith("tee ")
    ):
        node = node.children[0]
    return [node, *parts]


def _descendants(nodes: list["Node"]) -> Iterator["Node"]:
    """Yield these syntax nodes and all below them, in the order of the source."""
    waiting = nodes[::-1]
    while waiting:
        node = waiting.pop()
        yield node
        waiting += node.named_children[::-1]


def _command(node: "Node") -> Command:
    """Return the words and assignments of a command's syntax node, without its redirections."""
    typed = []
    assignments = []
    for child in node.named_children:
        if child.type == "variable_assignment":
            assignments.append(_text(child))
        elif "redirect" not in child.type:
            typed.append(_text(child))
    return Command(tuple(typed), tuple(assignments))


def _statement(nodes: list["Node"]) -> Statement:
    """Return one statement of these syntax nodes, with its commands, variables and outputs."""
    commands = []
    assigned = []
    written = []
    read = set()
    bound = set()
    for node in _descendants(nodes):
        if node.type == "command":
            commands.append(_command(node))
        elif node.type == "variable_assignment":
            name, _, value = _text(node).partition("=")
            assigned.append((name, unquoted(value)))
            bound.add(name)
        elif node.type == "for_statement":
            bound.add(_text(node.children[1]))
        elif node.type == "function_definition":
            assigned.append((f"{_text(node.named_children[0])}()", ""))
        elif node.type in ("simple_expansion", "expansion"):
            read.update(re.findall(r"^\$\{?([A-Za-z_]\w*)\b(?!:?-)", _text(node)))
        elif node.type == "file_redirect" and re.match(r"\d*&?>(?!&)", _text(node)):
            written.append(unquoted(_text(node.children[-1])))

    is_simple = len(nodes) == len(commands) == 1 and nodes[0].type == "command"
    text = "\n".join(map(_text, nodes))
    return Statement(
        text, tuple(commands), tuple(assigned), frozenset(read - bound), tuple(written), is_simple
    )
