"""Reading a CLI's own files. Whatever is wrong with one is left for the CLI to complain of."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml


def read(path: Path, *keys: str, parse: Callable[[str], Any] = json.loads) -> dict[str, Any]:
    """Return the table under these keys of a file, which is empty if there is no such table."""
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError, yaml.YAMLError):
        if not path.is_file():  # An agent may have left a pipe.
            return {}
        table = parse(path.read_text())
        for key in keys:
            table = table[key]
        if isinstance(table, dict):
            return table
    return {}
