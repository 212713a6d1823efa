"""Supports the mutation check, which shows that a check can fail.

It tells the project's source, which is mutated, from the files that make up the check itself.
"""

import posixpath
import re
from collections.abc import Iterable, Mapping
from hashlib import sha256

from agent_queue.core.model.check import Check

_SCRIPT = 'throw new Error("mutated to see whether the check can fail");\n'
# Where the language allows, it parses and fails when it is run, so that it takes a test to notice.
_MUTATIONS = {
    "py": 'raise RuntimeError("mutated to see whether the check can fail")\n',
    "rb": 'raise "mutated to see whether the check can fail"\n',
    "sh": "exit 1\n",
} | dict.fromkeys(["js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"], _SCRIPT)
_COMPILED = "c cc cpp cxx h hpp cs dart ex go java kt lua m php pl pm rs scala svelte swift vue zig"
_NOT_CODE = "#error mutated to see whether the check can fail\n<?php ) <script> ) </script>\n"
_MUTATIONS |= dict.fromkeys(_COMPILED.split(), _NOT_CODE)

_TEST = re.compile(
    r"(?:^|[/._-])(?:tests?|specs?|testdata|fixtures?|e2e|mocks?)(?:[/._-]|$)|Tests?\.\w+$"
)
_ASIDE = re.compile(
    r"(?:^|/)(?:\.[^/]*|scripts?|tools?|docs?|_?examples?|bench\w*|vendor|third_party|node_modules"
    r"|buildSrc)(?:/|$)"
)
_CHECKS_OWN = re.compile(
    r"(?:GNUm|M|m)akefile|.*\.mk|[jJ]ustfile|package\.json|pnpm-workspace\.yaml|turbo\.json"
    r"|nx\.json|bunfig\.toml|.*\.conf(?:ig)?\..*|\.mocharc.*|[gG](?:ulp|runt)file\..*"
    r"|pyproject\.toml|setup\.(?:py|cfg)|tox\.ini|pytest\.ini|conftest\.py|noxfile\.py|manage\.py"
    r"|Cargo\.toml|build\.rs|go\.(?:mod|work)|pom\.xml|.*\.gradle(?:\.kts)?|mix\.exs"
)


def mutated_files(blobs: Mapping[str, str], check: Check) -> dict[str, str]:
    """Return the project's source files, each with content that no working check would pass."""
    prefix = f"{check.folder}/" if check.folder else ""
    named = _named_by(check)

    mutated = {}
    for path in blobs:
        _, dot, extension = path.rpartition(".")
        if not dot or extension not in _MUTATIONS:
            continue
        if not path.startswith(prefix) or _is_checks_own(path, named):
            continue
        inside = path.removeprefix(prefix)
        if not _TEST.search(inside) and not _ASIDE.search(inside):
            mutated[path] = _MUTATIONS[extension]
    return mutated


def check_id(blobs: Mapping[str, str], check: Check, setup: str | None) -> str:
    """Return a digest that changes with the check, and with any file that says what it runs."""
    named = _named_by(check)
    own_files = (path for path in blobs if _is_checks_own(path, named))
    return _digest(blobs, own_files, check.command, setup)


def has_test_files(paths: Iterable[str]) -> bool:
    """Return whether there is code whose name or place says that it is a test."""
    code = (path for path in paths if path.rpartition(".")[2] in _MUTATIONS)
    return any(_TEST.search(path) and not _ASIDE.search(path) for path in code)


def tests_id(blobs: Mapping[str, str]) -> str:
    """Return a digest that changes when any test file does."""
    return _digest(blobs, filter(_TEST.search, blobs))


def _named_by(check: Check) -> set[str]:
    """Return each word of the check's test commands as a path, since it may name a script."""
    named: set[str] = set()
    for step in check.steps:
        if step.kind == "tests":
            for word in re.findall(r"[\w./-]+", step.command):
                named.add(posixpath.normpath(posixpath.join(step.folder, word)))
    return named


def _is_checks_own(path: str, named: set[str]) -> bool:
    """Return whether the file is part of the check: named by it, or a build tool's settings."""
    return path in named or bool(_CHECKS_OWN.fullmatch(path.rpartition("/")[2]))


def _digest(blobs: Mapping[str, str], paths: Iterable[str], *more: object) -> str:
    """Return a short digest of these files' paths and contents, and of any further values."""
    return sha256(ascii([more, [(path, blobs[path]) for path in paths]]).encode()).hexdigest()[:20]


def own_files_id(blobs: Mapping[str, str]) -> str:
    """Return a digest of the manifests and Makefiles, which say what CI's steps come to."""
    return _digest(blobs, (path for path in blobs if _is_checks_own(path, set())))
