"""What differs on macOS. No other module asks which system this is.

Each function asks `is_macos` when it is called, so a test on Linux can replace that one function.
"""

import sys
from collections.abc import Mapping
from pathlib import Path


def is_macos() -> bool:
    return sys.platform == "darwin"


def keychain_places(env: Mapping[str, str]) -> list[Path]:
    """Return the folders that a program must write to save a login in the keychain.

    There are none on Linux. A preset names them among the `folders` of its state.
    """
    if not is_macos():
        return []
    # A save writes a new file beside the keychain and renames it, so the one file is not enough.
    return [Path(env.get("HOME") or Path.home(), "Library/Keychains")]
