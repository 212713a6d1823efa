"""Reading the secret values out of settings files, key files and our environment.

They are kept only in memory. This module must not log, because the log's handler uses it.
"""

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
_SHORTEST_STRETCH = 32
_SECRET_GROUP = re.compile(r"(?i)secrets|tokens|passwords|api_?keys|.*-oauth")

# Each of these patterns finds a name and its value.
# This one is for INI, properties, .npmrc and YAML.
_UNQUOTED = (
    r"(?m)^[ \t#;-]*(?:export +)?(?:\S{0,200}[/:])?([\w.-]{1,80})"
    r"""[^\S\n]*[=:][ \t]*([^\s"'][^\r\n]*)"""
)
# This one is for source code, and JSON with comments.
_QUOTED = (
    r"""(?<![\w.-])([\w.-]{1,80})["'\]]{0,2}"""
    r"""[^\S\n]*(?:=>|[=:, ])[ \t]*["']([^"'\r\n]{1,2000})["']"""
)
_XML_ELEMENT = r"<([\w.-]{1,80})>([^<>]{1,2000})</"
_XML_ATTRIBUTES = r"""key="([\w.-]{1,80})" +value="([^"]{1,2000})"""
_NETRC = r"(?m)(?:^|login \S+)[ \t]*(password) +(\S+)[ \t]*$"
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
    found: set[str] = set()
    for name, value in os.environ.items():
        found |= _in_variable(name, value)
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
    """Return the secrets in a file. `_version` only makes the cache miss once it has changed."""
    content = path.read_bytes()
    encoding = json.detect_encoding(content)
    text = io.TextIOWrapper(io.BytesIO(content), encoding, errors="replace").read()
    if path.suffix in _KEY_STORES and b"\0" in content:
        # The gate decodes a copy in the same way, so a long stretch of it is enough to know it by.
        stretch = max(re.split(r"[\0\r\n]", content.decode(errors="replace")), key=len)
        if len(stretch) < _SHORTEST_STRETCH:
            return frozenset()
        return frozenset([stretch])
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
    """Return the names and values in a file, read in the format that its name suggests."""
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

    patterns = [_QUOTED, _XML_ELEMENT, _XML_ATTRIBUTES, _NETRC]
    # In source code, what is not quoted is an expression.
    if path.suffix not in _SOURCE:
        patterns.insert(0, _UNQUOTED)
    return list(_by_line(text, patterns))


def _dotenv(text: str) -> Iterator[Setting]:
    """Yield the names and values in a dotenv file, including those that are commented out."""
    from dotenv.parser import parse_stream

    for binding in parse_stream(io.StringIO(text)):
        if binding.key and binding.value:
            yield binding.key, binding.value.strip("`")
        else:
            # A password that is commented out often still works, and other readers accept more.
            yield from _by_line(binding.original.string, [_UNQUOTED, _QUOTED])


def _by_line(text: str, patterns: list[str]) -> Iterator[Setting]:
    """Yield each name and value that the patterns find, without any comment after the value."""
    for pattern in patterns:
        for name, value in re.findall(pattern, text):
            yield name, re.split(r"\s[#;]", value)[0]


def _leaves(name: str, node: object, seen: set[int]) -> Iterator[Setting]:
    """Yield each string in parsed JSON, YAML or TOML, with the name that best describes it."""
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
        # Under `tokens:`, or beside `name: DB_PASSWORD`, the key does not say what the value is.
        is_group = _SECRET_GROUP.fullmatch(name)
        for key, item in node.items():
            if key == "value" and isinstance(node.get("name"), str):
                yield from _leaves(node["name"], item, seen)
            elif is_group:
                yield from _leaves(f"secret {key}", item, seen)
            else:
                yield from _leaves(str(key), item, seen)
