"""Reading and editing the project's settings file, `.agent-queue.yml`."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from agent_queue.core.commit_messages import PLACEHOLDERS
from agent_queue.core.errors import QueueError, usage
from agent_queue.core.model.landing import Land
from agent_queue.core.parse import Review, parse_duration, split_list
from agent_queue.system import files

if TYPE_CHECKING:
    import yaml

FILE_NAME = ".agent-queue.yml"
NONE = "none"
MAX_BYTES = 100_000

Positive = Annotated[int, Meta(ge=1)]
SandboxMode = Literal["auto", "on", "off"]


class AgentSettings(Struct, frozen=True):
    preset: str | None = None
    command: str | None = None
    args: str = ""
    instructions: str = ""
    fallback: str | None = None
    limit_text: str | None = None
    login_text: str | None = None
    usd_per_million_tokens: float = 0


class Services(Struct, frozen=True):
    up: str | None = None
    down: str | None = None


class Settings(Struct, frozen=True):
    target: str | None = None
    remote: str | None = None
    land: Land | None = None
    auto_merge: bool = False
    forge: str | None = None
    check: str | dict[str, str] | None = None  # one script, or steps by their names
    fix: str | None = None
    env: dict[str, str] = {}
    services: Services = Services()
    check_timeout: float = 1800
    setup: str | None = None
    keep: tuple[str, ...] | None = None
    worktrees: str | None = None
    commit_message: str | None = None
    check_lane: str | None = None
    setup_lane: str | None = None
    network_timeout: float = 120
    lease: float = 1800
    max_attempts: Positive = 3
    shared_files: tuple[str, ...] = ()
    review: tuple[Review, ...] = ("auto",)
    protected: tuple[str, ...] = ()
    batch: Positive = 32
    parallel_checks: Literal["auto"] | Annotated[int, Meta(ge=1, le=64)] = "auto"
    reruns: Annotated[int, Meta(ge=0)] = 1
    agent: str | None = None
    agents: dict[str, AgentSettings] = {}
    agent_timeout: float = 3600
    idle_timeout: float = 900
    sandbox: SandboxMode = "auto"
    sandbox_allow: tuple[str, ...] = ()
    notify: str | None = None
    store: str | None = None
    store_timeout: float = 20


_DURATIONS = (
    "agent_timeout",
    "idle_timeout",
    "check_timeout",
    "network_timeout",
    "lease",
    "store_timeout",
)
_LISTS = ("shared_files", "keep", "review", "protected", "sandbox_allow")
_LONGEST_DURATION = 30  # in characters


def parse(text: str, path: Path) -> Settings:
    """Return the settings in this text. Raise an error that names the line of any fault."""
    if not text:
        return Settings()
    import yaml

    try:
        # Nodes, not values: they know their lines, and `check: true` stays the command that it is.
        root = yaml.compose(text.replace("\u00a0", " "), yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        raise _fault(path, line, f"this is not valid YAML ({error.problem})") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise _fault(path, 0, "this is not valid YAML") from error

    if root is None:
        return Settings()
    settings: Settings = _section(path, root, Settings)
    return settings


def _fault(path: Path, line: int, problem: str) -> QueueError:
    """Return the error for a problem in the settings file. `line` counts from 0."""
    return QueueError("bad_settings", f"{path.name} line {line + 1}: {problem}.", f"edit {path}")


def _entries(
    path: Path, node: "yaml.Node", keeps_empty: bool = False
) -> "dict[str, tuple[int, yaml.Node]]":
    """Return each key of a YAML mapping with its line and value. Raise if one is set twice."""
    if not _is_mapping(node):
        raise _fault(path, node.start_mark.line, "expected lines of the form `key: value`")

    entries = {}
    for key, value in node.value:
        name = str(key.value).strip()
        if name in entries:
            raise _fault(path, key.start_mark.line, f"{name!r} is set twice")
        entries[name] = (key.start_mark.line, value)

    return {
        name: (line, value)
        for name, (line, value) in entries.items()
        if keeps_empty or value.value not in ("", "~", "null")
    }


def _is_mapping(node: "yaml.Node") -> bool:
    import yaml

    return isinstance(node, yaml.MappingNode)


def _section(path: Path, node: "yaml.Node", kind: Any) -> Any:
    """Return the struct of this kind that a YAML mapping describes."""
    values: dict[str, Any] = {}
    for name, (line, value) in _entries(path, node).items():
        if name not in kind.__struct_fields__:
            raise _fault(path, line, _unknown_key(name, kind.__struct_fields__))

        if name == "agents":
            agents = _entries(path, value)
            values[name] = {each: _agent(path, entry) for each, (_, entry) in agents.items()}
        elif name == "services":
            values[name] = _section(path, value, Services)
        elif name == "env" or (name == "check" and _is_mapping(value)):
            values[name] = _named_texts(path, name, value)
        else:
            try:
                values[name] = _value(name, value, kind.__annotations__[name])
            except (QueueError, msgspec.ValidationError) as error:
                raise _fault(path, line, f"{name}: {str(error).rstrip('.')}") from error
    return kind(**values)


def _unknown_key(name: str, known: tuple[str, ...]) -> str:
    """Say that a key is unknown, and suggest the closest known one."""
    from difflib import get_close_matches

    if close := get_close_matches(name, known, 1):
        return f"unknown key {name!r}; did you mean {close[0]!r}"
    return f"unknown key {name!r}"


def _named_texts(path: Path, setting: str, node: "yaml.Node") -> dict[str, str]:
    """Read the steps of `check`, or the variables of `env`. Only a variable may be empty."""
    texts = {}
    for name, (line, value) in _entries(path, node, keeps_empty=True).items():
        if not isinstance(value.value, str):
            raise _fault(path, line, f"{setting}: {name} must be text; put it in quotes")
        if setting == "env" and not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise _fault(path, line, f"env: {name!r} is not a variable's name")
        if setting == "check" and not value.value.strip():
            raise _fault(path, line, f"check: the step {name!r} has no command")
        texts[name] = value.value
    return texts


def _agent(path: Path, node: "yaml.Node") -> Any:
    """Return an agent's settings, which may be given as just its command."""
    if isinstance(node.value, str):
        return AgentSettings(command=node.value)
    return _section(path, node, AgentSettings)


def _value(name: str, node: "yaml.Node", kind: Any) -> Any:
    """Convert a setting's text or list to its type, allowing the short forms that it has."""
    plain = node.value
    if not isinstance(plain, str):
        plain = [getattr(each, "value", {}) for each in node.value]
    # A list is never spelled out, since its aliases could make that take for ever.
    text = plain if isinstance(plain, str) else "a list"

    if name in _DURATIONS:
        seconds = parse_duration(text[:_LONGEST_DURATION])
        return msgspec.convert(seconds, Annotated[float, Meta(gt=0)])
    if name == "commit_message":
        _validate_commit_message(plain)
    if name == "check" and isinstance(plain, list):
        return "\n".join(msgspec.convert(plain, list[str]))
    if name == "parallel_checks" and text.isdecimal():
        return msgspec.convert(int(text), kind)
    if name == "sandbox":
        # A YAML formatter may spell them so.
        plain = {"true": "on", "false": "off"}.get(text, plain)
    if name in _LISTS and isinstance(plain, str):
        return split_list(plain)
    return msgspec.convert(plain, kind, strict=False)


def _validate_commit_message(template: object) -> None:
    """Raise if the template has an unknown placeholder, or YAML did not read it as text."""
    if not isinstance(template, str):
        raise usage("put it in quotes")
    for placeholder in re.findall(r"\{(\w*)\}", template):
        if placeholder not in PLACEHOLDERS:
            raise usage(f"{{{placeholder}}} is none of {{title}}, {{id}} and {{tags}}")


def store_values(path: Path, values: Mapping[str, object]) -> None:
    """Set top-level keys, leaving every other line as it is."""
    import yaml

    text = "# Settings for agent-queue.\n"
    if path.exists():
        text = files.read_text(path, MAX_BYTES)
    newline = "\r\n" if "\r\n" in text else "\n"
    text = _without_outer_braces(text, newline)

    for name, value in values.items():
        entry = yaml.safe_dump({name: value}, width=10_000, allow_unicode=True, sort_keys=False)
        text = _with_entry(text, name, entry.replace("\n", newline), newline)
    files.write_text(path, text)


def _without_outer_braces(text: str, newline: str) -> str:
    """Rewrite a file of the form `{key: value}` as lines, since no line can follow its braces."""
    import yaml

    root = yaml.compose(text, yaml.BaseLoader)
    if not isinstance(root, yaml.MappingNode) or not root.flow_style:
        return text

    root.flow_style = False
    block = ""
    if root.value:
        block = yaml.serialize(root, allow_unicode=True).replace("\n", newline)
    return text[: root.start_mark.index] + block + text[root.end_mark.index :].lstrip()


def _with_entry(text: str, name: str, entry: str, newline: str) -> str:
    """Return the text with this entry in place of the key's old one, or else at its end."""
    key_line = rf"(?m)(?:^|(?<=\A\ufeff))[\"']?{name}[\"']?\s*:.*\n?"
    indented_lines = r"(?:(?:\s*\n)*[ \t]+\S.*\n?)*"
    if old_entry := re.search(key_line + indented_lines, text):
        return text[: old_entry.start()] + entry + text[old_entry.end() :]

    if text and not text.endswith("\n"):
        text += newline
    return text + entry
