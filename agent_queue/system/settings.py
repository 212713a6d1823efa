"""`.agent-queue.yml`."""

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


def parse(text: str, path: Path) -> Settings:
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
    return Settings() if root is None else _section(path, root, Settings)


def _fault(path: Path, line: int, problem: str) -> QueueError:
    return QueueError("bad_settings", f"{path.name} line {line + 1}: {problem}.", f"edit {path}")


def _entries(
    path: Path, node: "yaml.Node", keeps_empty: bool = False
) -> "dict[str, tuple[int, yaml.Node]]":
    if node.id != "mapping":  # type: ignore[attr-defined]
        raise _fault(path, node.start_mark.line, "expected lines of the form `key: value`")
    entries = {}
    for key, value in node.value:
        if (name := str(key.value).strip()) in entries:
            raise _fault(path, key.start_mark.line, f"{name!r} is set twice")
        entries[name] = (key.start_mark.line, value)
    return {
        name: entry
        for name, entry in entries.items()
        if keeps_empty or entry[1].value not in ("", "~", "null")
    }


def _section(path: Path, node: "yaml.Node", kind: Any) -> Any:
    values = {}
    for name, (line, value) in _entries(path, node).items():
        if name not in kind.__struct_fields__:
            from difflib import get_close_matches

            close = "".join(
                f"; did you mean {each!r}"
                for each in get_close_matches(name, kind.__struct_fields__, 1)
            )
            raise _fault(path, line, f"unknown key {name!r}{close}")
        if name == "agents":
            values[name] = {
                each: _agent(path, entry) for each, (_, entry) in _entries(path, value).items()
            }
            continue
        if name == "services":
            values[name] = _section(path, value, Services)
            continue
        if name == "env" or (name == "check" and value.id == "mapping"):  # type: ignore[attr-defined]
            values[name] = _named_texts(path, name, value)
            continue
        try:
            values[name] = _value(name, value, kind.__annotations__[name])
        except (QueueError, msgspec.ValidationError) as error:
            raise _fault(path, line, f"{name}: {str(error).rstrip('.')}") from error
    return kind(**values)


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
    return (
        AgentSettings(command=node.value)
        if isinstance(node.value, str)
        else _section(path, node, AgentSettings)
    )


def _value(name: str, node: "yaml.Node", kind: Any) -> Any:
    plain = (
        node.value
        if isinstance(node.value, str)
        else [getattr(each, "value", {}) for each in node.value]
    )
    if name in _DURATIONS:
        return msgspec.convert(parse_duration(str(plain)[:30]), Annotated[float, Meta(gt=0)])
    if name == "commit_message":
        unknown = [
            each for each in re.findall(r"\{(\w*)\}", str(plain)) if each not in PLACEHOLDERS
        ]
        if unknown:
            raise usage(f"{{{unknown[0]}}} is none of {{title}}, {{id}} and {{tags}}")
        if not isinstance(plain, str):
            raise usage("put it in quotes")
    if name == "check" and isinstance(plain, list):
        return "\n".join(msgspec.convert(plain, list[str]))
    if name == "parallel_checks" and str(plain).isdecimal():
        return msgspec.convert(int(str(plain)), kind)
    if name == "sandbox":
        plain = {"true": "on", "false": "off"}.get(
            str(plain), plain
        )  # as a YAML formatter may spell them
    if name in ("shared_files", "keep", "review", "protected", "sandbox_allow") and isinstance(
        plain, str
    ):
        return split_list(plain)
    return msgspec.convert(plain, kind, strict=False)


def store_values(path: Path, values: Mapping[str, object]) -> None:
    """Set top-level keys, leaving every other line as it is."""
    import yaml

    text = files.read_text(path, MAX_BYTES) if path.exists() else "# Settings for agent-queue.\n"
    newline = "\r\n" if "\r\n" in text else "\n"
    root = yaml.compose(text, yaml.BaseLoader)
    if isinstance(root, yaml.MappingNode) and root.flow_style:  # No line can follow its braces.
        root.flow_style = False
        block = (
            yaml.serialize(root, allow_unicode=True).replace("\n", newline) if root.value else ""
        )
        text = text[: root.start_mark.index] + block + text[root.end_mark.index :].lstrip()
    for name, value in values.items():
        entry = yaml.safe_dump(
            {name: value}, width=10_000, allow_unicode=True, sort_keys=False
        ).replace("\n", newline)
        old_entry = re.search(
            rf"(?m)(?:^|(?<=\A\ufeff))[\"']?{name}[\"']?\s*:.*\n?(?:(?:\s*\n)*[ \t]+\S.*\n?)*", text
        )
        if old_entry:
            text = text[: old_entry.start()] + entry + text[old_entry.end() :]
        else:
            text += ("" if text.endswith("\n") or not text else newline) + entry
    files.write_text(path, text)
