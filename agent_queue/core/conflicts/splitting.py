"""Cuts JSON, TOML, YAML and go.mod into entries, without losing a character.

The parsers' own writers would not keep the comments and the layout of both sides.
"""

import json
import re
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress

from agent_queue.core.conflicts.keyed import Entry, Table, Unmergeable, table_of

_JSON_KEY = re.compile(r'(\s*)("(?:[^"\\]|\\.)*")\s*:\s*')
_COMMA = re.compile(r"\s*,")
_ARRAY_ITEM = re.compile(
    r"""((?:\s|\#.*\n)*+)("(?:[^"\\\n]|\\.)*"|'[^'\n]*'|\{[^{}]*\})([ \t]*,)?([ \t]*\#.*)?"""
)
_TOML_KEY = re.compile(r"""(?:"[^"]*"|'[^']*'|[^="'])*""")
_GO_STATEMENT = re.compile(r"(?m)((?:[ \t]*(?://.*)?\n)*+)(\w+ *\(.*\n(?:.*\n)*?\).*\n|.+\n)")


def json_object(text: str) -> Table | None:
    """Cut up an object, which may follow its own key. Return None for any other value."""
    opening = re.match(rf"(?:{_JSON_KEY.pattern})?\s*\{{", text)
    if not opening:
        return None

    entries = []
    start = end = opening.end()
    while key := _JSON_KEY.match(text, start):
        _, end = json.JSONDecoder().raw_decode(text, key.end())
        entries.append((json.loads(key[2]), Entry(key[1], text[key.start(2) : end])))
        comma = _COMMA.match(text, end)
        if not comma:
            break
        start = comma.end()
    return table_of(opening[0], entries, text[end:])._replace(has_commas=True)


def _toml_statements(text: str) -> Iterator[Entry]:
    """Yield each header and each assignment. The last entry has only what follows them all."""
    before = statement = ""
    for line in re.findall(r".*\n", text):
        if not statement and line.strip()[:1] in ("", "#"):
            before += line
            continue
        statement += line
        with suppress(tomllib.TOMLDecodeError):  # The value goes on in the next line.
            tomllib.loads(statement)
            yield Entry(before, statement)
            before = statement = ""
    yield Entry(before + statement, "")


def _dotted(key: str) -> str:
    return re.sub(r"""[\s"']""", "", key)


def toml_sections(text: str) -> Table:
    """Cut a document at its headers. A header that is repeated gets a number in its key."""
    *statements, end = _toml_statements(text)
    sections: list[tuple[str, Entry]] = []
    seen: Counter[str] = Counter()
    for statement in statements:
        if statement.text.lstrip().startswith("["):
            header = _dotted(statement.text.partition("#")[0])
            seen[header] += 1
            if header.startswith("[[") or seen[header] > 1:
                sections.append((f"{header}{seen[header]}", statement))
            else:
                sections.append((header[1:-1], statement))
        elif sections:
            key, section = sections.pop()
            longer = section.text + statement.before + statement.text
            sections.append((key, section._replace(text=longer)))
        else:
            sections.append(("", statement))
    return table_of("", sections, end.before)


def toml_assignments(text: str) -> Table:
    """Cut up one section."""
    *statements, end = _toml_statements(text)
    head = ""
    if statements and statements[0].text.lstrip().startswith("["):
        head = statements.pop(0).text
    entries = [(_dotted(_TOML_KEY.findall(each.text)[0]), each) for each in statements]
    return table_of(head, entries, end.before)


def toml_array(text: str, key_of: Callable[[object], str]) -> Table | None:
    """Cut up an assignment of an array. Return None for any other value."""
    opening = re.match(rf"{_TOML_KEY.pattern}=\s*\[", text)
    if not opening:
        return None

    entries = []
    end = opening.end()
    ends_in_comma = False
    while item := _ARRAY_ITEM.match(text, end):
        value = tomllib.loads(f"value = {item[2]}")["value"]
        entries.append((key_of(value), Entry(item[1], item[2], item[4] or "")))
        end, ends_in_comma = item.end(), bool(item[3])
    table = table_of(opening[0], entries, text[end:])
    return table._replace(has_commas=True, ends_in_comma=ends_in_comma)


def toml_packages(text: str) -> Table:
    """Cut up a lock file's `[[package]]` list. All versions of one package are one entry."""
    body, metadata, rest = text.partition("\n[metadata]\n")
    head, *blocks = re.split(r"(?=\n\[\[package\]\]\n)", body)
    packages: dict[str, str] = {}
    for block in blocks:
        name = "".join(re.findall(r'(?m)^name = "(.*)"', block)[:1])
        packages[name] = packages.get(name, "") + block
    entries = {name: Entry("", block) for name, block in packages.items()}
    return Table(head, entries, metadata + rest)


def indented(text: str, has_head: bool) -> Table:
    """Cut up a YAML mapping, or a Yarn lock file, at the lines with the least indentation."""
    if has_head:
        head, *lines = re.findall(r".*\n", text)
    else:
        # The comment at the top of a file belongs to no entry.
        head = re.findall(r"\A(?:#.*\n)*(?:\n(?=\n))*", text)[0]
        lines = re.findall(r".*\n", text[len(head) :])

    entries: list[tuple[str, Entry]] = []
    before = ""
    outermost = None
    for line in lines:
        if line.strip()[:1] in ("", "#"):
            before += line
            continue
        indent = len(line) - len(line.lstrip())
        is_item = line.lstrip().startswith("- ")  # A list may be indented no more than its key.
        if outermost is None or (indent == outermost and not is_item):
            outermost = indent
            key = re.split(r":\s", line)[0].strip("\"' ")
            entries.append((key, Entry(before, line)))
        else:
            key, entry = entries.pop()
            entries.append((key, entry._replace(text=entry.text + before + line)))
        before = ""
    return table_of(head, entries, before)


def go_directives(text: str) -> Table:
    """Cut up a go.mod. Go turns a lone `require` into a block as it grows, so both have one key."""
    found = list(_GO_STATEMENT.finditer(text))
    kinds = [_go_kind(each[2]) for each in found]
    entries = []
    for index, (kind, each) in enumerate(zip(kinds, found, strict=True)):
        key = kind
        if kind.startswith("require"):  # Its first module may change, so a block has a number.
            key = f"{kind} {kinds[:index].count(kind)}"
        elif kind == "replace" and "(" not in each[2].partition("//")[0]:
            key = f"{kind} {_go_key(each[2].removeprefix(kind))}"
        elif kinds.count(kind) > 1:
            key = " ".join([kind, *list(go_block(each[2]).entries)[:1]])
        entries.append((key, Entry(each[1], each[2])))
    end = max((each.end() for each in found), default=0)
    return table_of("", entries, text[end:])


def _go_kind(statement: str) -> str:
    """Return a directive's verb. Go keeps the indirect requirements in a block of their own."""
    verb = re.split(r"[\s(]", statement.strip())[0]
    entries = go_block(statement).entries.values()
    if entries and all("// indirect" in entry.text for entry in entries):
        return f"{verb} indirect"
    return verb


def _go_key(line: str) -> str:
    """Return the module that a line is about."""
    if "=>" in line:
        return line.partition("=>")[0].strip()
    return line.split()[0]


def go_block(text: str) -> Table:
    """Cut up one directive of a go.mod. One of a single line is read as a block."""
    lines = re.findall(r".*\n", text)
    if len(lines) == 1:
        verb, _, rest = text.strip().replace("\t", " ").partition(" ")
        lines = [f"{verb} (\n", f"\t{rest}\n", ")\n"]
    if not lines:
        raise Unmergeable

    entries = []
    before = ""
    for line in lines[1:-1]:
        if line.strip()[:2] in ("", "//"):
            before += line
            continue
        key = _go_key(line)
        if text.startswith(("exclude", "retract")):  # These name several versions of one module.
            key = line.strip()
        entries.append((key, Entry(before, line)))
        before = ""
    return table_of(lines[0], entries, before + lines[-1])
