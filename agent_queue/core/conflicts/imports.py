"""Keeps the imports that two sides have added at the same place of a source file.

They go in the order that the language's usual formatter wants. In doubt, it stays a conflict.
"""

import ast
import heapq
import posixpath
import re
from collections.abc import Callable, Collection
from typing import NamedTuple

from agent_queue.core.conflicts import entries
from agent_queue.core.text import indent_of


class Import(NamedTuple):
    text: str
    order: tuple[str, ...]  # Its first part names a group, and a blank line parts two groups.
    names: dict[str, str]  # what each name that it binds stands for


class Context(NamedTuple):
    above: str  # the text of the file, down to the imports in question
    standard_modules: Collection[str]  # those of Python's own library


class Language(NamedTuple):
    statement: re.Pattern[str]
    read: Callable[[re.Match[str], Context], Import | None]
    may_bind_twice: bool = False  # one name, to the same thing


_END = r"[ \t]*(?://.*)?\r?\n"
_NAME_PER_LINE = re.compile(r"(?m)^(from \S+ import )\w+\r?\n\1\w+\r?$")
_FOREMOST = ("", "")  # the order of a polyfill, which was put at the top so that it runs first
_SHORT_LINE = 79  # No formatter wraps a line of this length.


def _python(found: re.Match[str], context: Context) -> Import | None:
    try:
        (node,) = ast.parse(found[0].strip()).body
    except (SyntaxError, ValueError):
        return None

    names = {}
    if isinstance(node, ast.Import):
        kind, module = "1", node.names[0].name
        for alias in node.names:
            package = alias.name.partition(".")[0]
            names[alias.asname or package] = alias.name if alias.asname else package
    elif isinstance(node, ast.ImportFrom) and node.names[0].name != "*":
        kind, module = "2", "." * node.level + (node.module or "")
        names = {alias.asname or alias.name: f"{module}.{alias.name}" for alias in node.names}
    else:
        return None

    if module == "__future__":
        group = "0"
    elif module.partition(".")[0] in context.standard_modules:
        group = "1"
    elif module.startswith("."):
        group = "3"
    else:
        group = "2"
    # Of two relative imports, the one that reaches further up comes first.
    distance = "0" * (len(module) - len(module.lstrip("."))) + "1"
    order = (group, kind, distance, module.lower(), node.names[0].name.lower())
    return Import(found[0], order, names)


def _script(found: re.Match[str], context: Context) -> Import:
    module = found["module"]
    outside, _, inside = re.sub(r"\btype\s+", "", found["names"] or "").partition("{")
    names = {}
    for item in re.findall(r"[^,\s][^,]*", outside):
        names[item.split()[-1]] = f"{module} {'*' if '*' in item else 'default'}"
    for item in re.findall(r"[^,}\s][^,}]*", inside):
        names[item.split()[-1]] = f"{module} {item.split()[0]}"
    distance = "2" if module.startswith(".") else "1"
    if module.startswith("node:"):
        distance = "0"
    if not names and not re.search(r"(?m)^import\b", context.above):
        return Import(found[0], _FOREMOST, names)
    return Import(found[0], ("", distance, module.lower()), names)


def _go(found: re.Match[str], context: Context) -> Import | None:
    is_in_block = re.search(r"(?m)^import \((?:(?!^\))[\s\S])*\Z", context.above)
    if not (found["keyword"] or is_in_block):
        return None
    path = found["path"]
    name = found["name"] or posixpath.basename(re.sub(r"[/.]v\d+$", "", path))
    if name in ("_", "."):
        return Import(found[0], ("", path), {})
    return Import(found[0], ("", path), {name: path})


def _rust(found: re.Match[str], context: Context) -> Import | None:
    if context.above.rstrip().endswith("]") and not context.above.endswith("\n\n"):
        return None  # An attribute would pass to another line.

    names = {}
    prefixes = [""]
    for item, sign in re.findall(r"\s*([^{},]*)([{},]|$)", found["tree"]):
        if sign == "{":
            prefixes.append(prefixes[-1] + item)
            continue
        if words := item.split():
            path = (prefixes[-1] + words[0]).removesuffix("::self")
            name = words[-1] if len(words) > 1 else path.rpartition("::")[2]
            if name not in ("*", "_"):
                names[name] = path
        if sign == "}" and len(prefixes) > 1:
            prefixes.pop()

    first = found["tree"].partition("::")[0]
    rank = {"self": "0", "super": "1", "crate": "2"}.get(first, "3")
    return Import(found[0], ("", rank, *found["tree"].split("::")), names)


def _java(found: re.Match[str], _context: Context) -> Import:
    path = found["path"]
    order = ("", "0" if found["static"] else "1", path)
    if path.endswith("*"):
        return Import(found[0], order, {})
    return Import(found[0], order, {path.rpartition(".")[2]: path})


_PYTHON = Language(
    re.compile(r"[ \t]*(?:from \S+ import \([^)]*\)|from |import ).*\n"),
    _python,
    may_bind_twice=True,
)
_SCRIPT = Language(
    re.compile(
        r"""import\s+(?:(?P<names>[\w$*{},\s]+?)\s+from\s+)?["'](?P<module>[^"'\n]+)["'];?""" + _END
    ),
    _script,
)
_GO = Language(
    re.compile(r'(?:(?P<keyword>import )|[ \t]+)(?:(?P<name>[\w.]+) )?"(?P<path>[^"\n]+)"' + _END),
    _go,
)
_RUST = Language(
    re.compile(r"[ \t]*(?:pub(?:\(\w+\))? )?use (?P<tree>[\w:*{},\s]+);" + _END), _rust
)
_JAVA = Language(re.compile(r"import (?P<static>static )?(?P<path>[\w.$*]+);" + _END), _java)
_LANGUAGES = {".py": _PYTHON, ".pyi": _PYTHON, ".go": _GO, ".rs": _RUST, ".java": _JAVA}
_LANGUAGES |= dict.fromkeys((".js", ".jsx", ".mjs", ".ts", ".tsx", ".mts", ".cts"), _SCRIPT)


def is_source(path: str) -> bool:
    """Return whether the file is in a language whose imports we can read."""
    return posixpath.splitext(path)[1] in _LANGUAGES


def with_both(path: str, marked: str, size: int, standard_modules: Collection[str]) -> str | None:
    """Return the file with both sides' new imports, or None if a conflict holds anything else.

    It is also None if the two sides bind one name to different things, or twice where the
    language forbids that.
    """
    language = _LANGUAGES.get(posixpath.splitext(path)[1])
    found = entries.additions(marked, size)
    if language is None or found is None:
        return None

    merged, conflicts = found
    may_join = not _NAME_PER_LINE.search(marked)
    around = merged + "".join(conflict.following for conflict in conflicts)
    added: list[Import] = []
    for ours, theirs, following in conflicts:
        context = Context(merged, standard_modules)
        first, second = _read(language, ours, context), _read(language, theirs, context)
        if not first or not second:
            return None
        added += {each.text: each for each in first + second}.values()

        above, _, below = _frame(ours)
        line_break = "\r\n" if ours.endswith("\r\n") else "\n"
        if _frame(ours) == _frame(theirs):
            merged += above + _joined(first, second, line_break, may_join) + below
        elif _stands_before(ours, first, theirs, second):
            merged += ours + theirs
        elif _stands_before(theirs, second, ours, first):
            merged += theirs + ours
        else:
            return None
        merged += following

    if _bind_a_name_twice(language, added, _found_in(language, around, standard_modules)):
        return None
    return merged


def _stands_before(text: str, imports: list[Import], later: str, others: list[Import]) -> bool:
    """Return whether `text` belongs wholly above `later`, since one of them is a new group."""
    above, indentation, below = _frame(text)
    later_above, later_indentation, later_below = _frame(later)
    if indentation != later_indentation or above or later_below or bool(below) == bool(later_above):
        return False
    if others[0].order[:2] == _FOREMOST:
        return False
    is_repeated = any(one.text == other.text for one in imports for other in others)
    return not is_repeated and imports[-1].order[0] <= others[0].order[0]


def _found_in(language: Language, text: str, standard_modules: Collection[str]) -> list[Import]:
    """Return the imports that stand anywhere in the text."""
    imports = []
    for found in re.finditer(f"(?m)^(?:{language.statement.pattern})", text):
        if statement := language.read(found, Context(text[: found.start()], standard_modules)):
            imports.append(statement)
    return imports


def _bind_a_name_twice(language: Language, added: list[Import], others: list[Import]) -> bool:
    """Return whether a new import has a name that another one at its depth has as well."""
    for index, one in enumerate(added):
        for other in added[:index] + others:
            if indent_of(one.text) != indent_of(other.text):
                continue
            for name in one.names.keys() & other.names.keys():
                if not language.may_bind_twice or one.names[name] != other.names[name]:
                    return True
    return False


def _frame(text: str) -> tuple[str, str, str]:
    """Return the blank lines above some lines, their indentation, and the blank lines below."""
    above = text[: len(text) - len(text.lstrip("\r\n"))]
    indentation = text[len(above) : len(text) - len(text.lstrip())]
    below = text[len(text.rstrip()) :].partition("\n")[2]
    return above, indentation, below


def _read(language: Language, text: str, context: Context) -> list[Import] | None:
    """Return the imports that the text consists of, or None if it holds anything else."""
    imports: list[Import] = []
    rest = text
    while rest.strip():
        found = language.statement.match(rest.lstrip("\r\n"))
        statement = language.read(found, context) if found else None
        if statement is None:
            return None
        if imports and rest[0] in "\r\n" and imports[-1].order[0] == statement.order[0]:
            return None  # The project has groups that we do not know.
        imports.append(statement)
        rest = rest.lstrip("\r\n")[len(statement.text) :]
    return imports


def _joined(ours: list[Import], theirs: list[Import], line_break: str, may_join: bool) -> str:
    """Return the imports of both sides, sorted as far as each side's own order allows."""
    known = {each.text for each in ours}
    fresh = [each for each in theirs if each.text not in known]

    result: list[Import] = []
    for each in heapq.merge(ours, fresh, key=lambda each: each.order):
        if may_join and result and (both := _as_one(result[-1], each, line_break)):
            result[-1] = both
        elif result and result[-1].order[0] != each.order[0]:
            result.append(each._replace(text=line_break + each.text))
        else:
            result.append(each)
    return "".join(each.text for each in result)


def _as_one(one: Import, other: Import, line_break: str) -> Import | None:
    """Return two plain `from` imports of one Python module as one, as isort wants them."""
    plain = r"(\s*from \S+ import )(\w+(?:, \w+)*)\r?\n"
    first, second = re.fullmatch(plain, one.text), re.fullmatch(plain, other.text)
    if not first or not second or first[1].strip() != second[1].strip():
        return None

    def by_kind(name: str) -> tuple[bool, bool, str]:
        is_constant = name.isupper() and len(name) > 1
        return not is_constant, not name[0].isupper(), name.lower()

    line = first[1] + ", ".join(sorted(one.names | other.names, key=by_kind))
    if len(line) > _SHORT_LINE:
        return None
    return Import(line + line_break, one.order, one.names | other.names)
