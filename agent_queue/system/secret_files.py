"""Reading the secret values out of settings files, key files and our environment. They are kept only in memory."""

import io
import json
import os
import re
import stat
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from agent_queue.core.confinement import secret_values
from agent_queue.system import environment, secrets

MAX_BYTES = 256_000  # a larger file is data
SHORTEST_TOKEN = 8  # a shorter one is a placeholder, and may be any word
_DOTENV = re.compile(r"\.env(rc)?([._-].*)?|.*\.env|\.dev\.vars|\.flaskenv")
_KEY_STORES = (".p12", ".pfx", ".jks", ".keystore", ".der", ".key")
_SETTINGS = (
    # INI, properties, .npmrc and YAML
    r"""(?m)^[ \t#;-]*(?:export +)?(?:\S{0,200}[/:])?([\w.-]{1,80})[^\S\n]*[=:][ \t]*([^\s"'][^\r\n]*)""",
    # source code, and JSON with comments
    r"""(?<![\w.-])([\w.-]{1,80})["'\]]{0,2}[^\S\n]*(?:=>|[=:, ])[ \t]*["']([^"'\r\n]{1,2000})["']""",
    r"<([\w.-]{1,80})>([^<>]{1,2000})</",
    r"""key="([\w.-]{1,80})" +value="([^"]{1,2000})""",
    r"(?m)(?:^|login \S+)[ \t]*(password) +(\S+)[ \t]*$",  # .netrc
)
_SOURCE = (
    ".py",
    ".js",
    ".mjs",
    ".cjs",
    ".ts",
    ".rb",
    ".php",
    ".go",
    ".java",
    ".kt",
    ".rs",
    ".exs",
    ".md",
)

Setting = tuple[str, str]


def is_dotenv(name: str) -> bool:
    return bool(_DOTENV.fullmatch(name))


def in_environment() -> set[str]:
    """Return the secrets among our own variables."""
    found = {secret for name, value in os.environ.items() for secret in _in_variable(name, value)}
    tokens = environment.for_credential_helpers().values()
    return found | {token for token in tokens if len(token) >= SHORTEST_TOKEN}


@lru_cache(maxsize=1000)
def _in_variable(name: str, value: str) -> frozenset[str]:
    return frozenset(secret_values.of(name, value))


def in_file(path: Path) -> frozenset[str]:
    """Return the secrets in a file. One that cannot be read has none that an agent could copy."""
    with suppress(OSError):
        status = path.stat()
        if stat.S_ISREG(status.st_mode) and status.st_size <= MAX_BYTES:
            return _read(path, (status.st_ino, status.st_mtime_ns, status.st_size))
    return frozenset()


@lru_cache(maxsize=2000)
def _read(path: Path, _version: tuple[int, int, int]) -> frozenset[str]:
    content = path.read_bytes()
    text = io.TextIOWrapper(
        io.BytesIO(content), json.detect_encoding(content), errors="replace"
    ).read()
    if path.suffix in _KEY_STORES and b"\0" in content:
        # The gate decodes a copy in the same way, so a long stretch of it is enough to know it by.
        stretch = max(re.split(r"[\0\r\n]", content.decode(errors="replace")), key=len)
        return frozenset([stretch] if len(stretch) >= 32 else [])
    if "\0" in text:
        return frozenset()
    is_private = is_dotenv(path.name)
    found = set(secrets.private_key_lines(text))
    for name, value in _settings(path, text):
        found |= secret_values.of(name, value, is_private=is_private)
        found |= secret_values.with_their_names(name, value)
    if re.fullmatch(r"[^\s=:]+=*", text.strip()):  # a bare key
        found |= secret_values.of(path.name, text, is_private=True)
    for url in re.findall(r"""://[^\s"'<>]+""", text):
        found |= secret_values.of("", url)
    return frozenset(found)


def _settings(path: Path, text: str) -> list[Setting]:
    import yaml

    if is_dotenv(path.name) or path.suffix == ".sh":
        return list(_dotenv(text))
    # What its parser refuses, such as JSON with comments, is still read line by line.
    with suppress(ValueError, RecursionError, yaml.YAMLError):
        if path.suffix == ".json":
            return list(_leaves("", json.loads(text), set()))
        if path.suffix in (".yml", ".yaml"):
            return list(_leaves("", list(yaml.load_all(text, yaml.BaseLoader)), set()))
        if path.suffix == ".toml":
            return list(_leaves("", tomllib.loads(text), set()))
    # In source code, what is not quoted is an expression.
    return list(_by_line(text, _SETTINGS[1:] if path.suffix in _SOURCE else _SETTINGS))


def _dotenv(text: str) -> Iterator[Setting]:
    from dotenv.parser import parse_stream

    for binding in parse_stream(io.StringIO(text)):
        if binding.key and binding.value:
            yield binding.key, binding.value.strip("`")
        else:  # a password that is commented out often still works, and other readers accept more than this one
            yield from _by_line(binding.original.string, _SETTINGS[:2])


def _by_line(text: str, patterns: tuple[str, ...]) -> Iterator[Setting]:
    for pattern in patterns:
        for name, value in re.findall(pattern, text):
            yield name, re.split(r"\s[#;]", value)[0]


def _leaves(name: str, node: object, seen: set[int]) -> Iterator[Setting]:
    if isinstance(node, str):
        yield name, node
    elif id(node) in seen:  # YAML's aliases can repeat a node without end
        return
    elif isinstance(node, list):
        seen.add(id(node))
        for item in node:
            yield from _leaves(name, item, seen)
    elif isinstance(node, dict):
        seen.add(id(node))
        # Under `tokens:`, or beside `name: DB_PASSWORD`, the key itself does not say what the value is.
        is_group = re.fullmatch(r"(?i)secrets|tokens|passwords|api_?keys|.*-oauth", name)
        for key, item in node.items():
            if key == "value" and isinstance(node.get("name"), str):
                yield from _leaves(node["name"], item, seen)
            else:
                yield from _leaves(f"secret {key}" if is_group else str(key), item, seen)
