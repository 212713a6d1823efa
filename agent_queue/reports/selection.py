"""Tells the hooks which tests to run. A runner that they cannot tell runs all of its own, which only takes longer."""

import json
import os
import re
from collections.abc import Collection
from pathlib import Path

_GO_TEST = re.compile(rb"(?m)^func ((?:Test|Example|Fuzz)\w*)")


def write(top: Path, folder: Path, only: Collection[str]) -> None:
    chosen = sorted(top / path for path in only)
    (folder / "only.json").write_text(json.dumps(list(map(str, chosen))))
    if top in chosen:
        return
    files = [file for path in chosen for file in (path, *path.rglob("*_test.go")) if _is_go_test(file)]
    names = sorted({name for file in files for name in _GO_TEST.findall(file.read_bytes())})
    if b"TestMain" not in names and (names or not files):  # a helper or a TestMain serves tests in other files
        packages = sorted({os.fsencode(file.parent) for file in files})
        (folder / "only.go").write_bytes(b"\n".join([b"^(%s)$" % b"|".join(names), *packages, b""]))


def _is_go_test(path: Path) -> bool:
    return path.name.endswith("_test.go") and "testdata" not in path.parts and path.is_file()
