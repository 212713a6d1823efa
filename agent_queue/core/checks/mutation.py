"""GateRuns that a check can fail: which files are the project's source, and which make up the check itself."""

import posixpath
import re
from collections.abc import Iterable, Mapping
from hashlib import sha256

from agent_queue.core.model.check import Check

_SCRIPT = 'throw new Error("spoiled to see whether the check can fail");\n'
# Where the language allows, it parses and fails when it is run, so that it takes a test to notice.
_SPOILED = {
    "py": 'raise RuntimeError("spoiled to see whether the check can fail")\n',
    "rb": 'raise "spoiled to see whether the check can fail"\n',
    "sh": "exit 1\n",
} | dict.fromkeys(["js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"], _SCRIPT)
_COMPILED = "c cc cpp cxx h hpp cs dart ex go java kt lua m php pl pm rs scala svelte swift vue zig"
_NOT_CODE = "#error spoiled to see whether the check can fail\n<?php ) <script> ) </script>\n"
_SPOILED |= dict.fromkeys(_COMPILED.split(), _NOT_CODE)

_TEST = re.compile(
    r"(?:^|[/._-])(?:tests?|specs?|testdata|fixtures?|e2e|mocks?)(?:[/._-]|$)|Tests?\.\w+$"
)
_ASIDE = re.compile(
    r"(?:^|/)(?:\.[^/]*|scripts?|tools?|docs?|_?examples?|bench\w*|vendor|third_party|node_modules|buildSrc)(?:/|$)"
)
_CHECKS_OWN = re.compile(
    r"(?:GNUm|M|m)akefile|.*\.mk|[jJ]ustfile|package\.json|pnpm-workspace\.yaml|turbo\.json|nx\.json|bunfig\.toml"
    r"|.*\.conf(?:ig)?\..*|\.mocharc.*|[gG](?:ulp|runt)file\..*|pyproject\.toml|setup\.(?:py|cfg)|tox\.ini|pytest\.ini"
    r"|conftest\.py|noxfile\.py|manage\.py|Cargo\.toml|build\.rs|go\.(?:mod|work)|pom\.xml|.*\.gradle(?:\.kts)?|mix\.exs"
)


def mutated_files(blobs: Mapping[str, str], check: Check) -> dict[str, str]:
    """The project's source files, each with content that no working check would pass."""
    prefix, named = f"{check.folder}/" if check.folder else "", _named_by(check)
    spoiled = {}
    for path in blobs:
        content = _SPOILED.get(path.rpartition(".")[2]) if "." in path else None
        if content is None or not path.startswith(prefix) or _is_checks_own(path, named):
            continue
        inside = path.removeprefix(prefix)
        if not _TEST.search(inside) and not _ASIDE.search(inside):
            spoiled[path] = content
    return spoiled


def check_id(blobs: Mapping[str, str], check: Check, setup: str | None) -> str:
    """It changes when the check does, or a file that says what the check runs."""
    named = _named_by(check)
    return _digest(
        blobs, (path for path in blobs if _is_checks_own(path, named)), check.command, setup
    )


def has_test_files(paths: Iterable[str]) -> bool:
    """Return whether there is code whose name or place says that it is a test."""
    code = (path for path in paths if path.rpartition(".")[2] in _SPOILED)
    return any(_TEST.search(path) and not _ASIDE.search(path) for path in code)


def tests_id(blobs: Mapping[str, str]) -> str:
    return _digest(blobs, filter(_TEST.search, blobs))


def _named_by(check: Check) -> set[str]:
    named: set[str] = set()
    for step in check.steps:
        words = re.findall(r"[\w./-]+", step.command) if step.kind == "tests" else []
        named.update(posixpath.normpath(posixpath.join(step.folder, word)) for word in words)
    return named


def _is_checks_own(path: str, named: set[str]) -> bool:
    return path in named or bool(_CHECKS_OWN.fullmatch(path.rpartition("/")[2]))


def _digest(blobs: Mapping[str, str], paths: Iterable[str], *more: object) -> str:
    return sha256(ascii([more, [(path, blobs[path]) for path in paths]]).encode()).hexdigest()[:20]


def own_files_id(blobs: Mapping[str, str]) -> str:
    """It changes with any manifest or Makefile, which say what a step of CI's comes to."""
    return _digest(blobs, (path for path in blobs if _is_checks_own(path, set())))
