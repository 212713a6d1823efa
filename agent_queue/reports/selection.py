"""Tells the hooks which tests to run.

A runner that they cannot tell runs all of its own, which only takes longer.
"""

import json
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from agent_queue.core.model.report import Selection

_GO_TEST = re.compile(rb"(?m)^func ((?:Test|Example|Fuzz)\w*)")
_REPEAT_NUMBER = re.compile(r" #\d+$")  # which our hooks add to the later tests of one title


def write(top: Path, folder: Path, only: Selection) -> None:
    """Write the chosen tests into the folder, in the form that each runner's hook reads."""
    names: dict[str, list[str]] = defaultdict(list)
    for test in only.tests:
        place, _, name = test.partition("::")
        names[place].append(name)
    paths = sorted(top / path for path in {*only.paths, *names})
    (folder / "only.json").write_text(json.dumps(list(map(str, paths))))
    if not names:
        _write_go_files(top, folder, paths)
        return

    by_file = {str(top / place): each for place, each in names.items() if all(each)}
    (folder / "names.json").write_text(json.dumps(by_file))
    (folder / "packages.go").write_text("".join(f"{place}\n" for place in names))
    every_name = [name for each in names.values() for name in each]
    # These runners have one filter for all files, so it cannot let a whole file through.
    if all(every_name):
        (folder / "titles.json").write_text(json.dumps(_title_pattern(every_name)))
        (folder / "only.go").write_text(f"{_go_pattern(every_name)}\n")
        _write_cargo_names(folder, every_name)
    else:
        (folder / "only.go").write_text(".\n")


def _title_pattern(names: Iterable[str]) -> str:
    """Return a JavaScript pattern for these titles.

    Its runners join a title's parts with a space, or as we do.
    """
    patterns = []
    for name in names:
        parts = _REPEAT_NUMBER.sub("", name).split(" > ")
        patterns.append("( > | )".join(map(_escaped, parts)) + "$")
    return "|".join(patterns)


def _go_pattern(names: Collection[str]) -> str:
    """Return a pattern for these tests.

    It also filters subtests, unless some test is wanted whole.
    """
    levels = [name.split("/") for name in names]
    tests = {each[0] for each in levels}
    pattern = _any_of(tests)
    with_subtests = [each for each in levels if len(each) > 1]
    if {each[0] for each in with_subtests} == tests:
        # Go numbers subtests of one name as it meets them, also those that it filters out.
        pattern += "/" + _any_of({each[1] for each in with_subtests})
    return pattern


def _any_of(names: Iterable[str]) -> str:
    return f"^({'|'.join(sorted(map(_escaped, names)))})$"


def _escaped(text: str) -> str:
    """Escape only what both Go and JavaScript let us, which `re.escape` does not keep to."""
    return re.sub(r"[\\^$.*+?()\[\]{}|]", r"\\\g<0>", text).replace("\n", r"\n")


def _write_cargo_names(folder: Path, names: Collection[str]) -> None:
    """Write the names for Cargo's filter, unless one is no plain path."""
    # A doctest's name holds its line, which we drop.
    if all(re.fullmatch(r"[\w:]+", name) for name in names):
        (folder / "only.cargo").write_text(" ".join(names))


def _write_go_files(top: Path, folder: Path, chosen: Collection[Path]) -> None:
    """Write a pattern for the Go tests in the chosen files and folders, and then their packages."""
    if top in chosen:
        return
    files: list[Path] = []
    for path in chosen:
        files += filter(_is_go_test, (path, *path.rglob("*_test.go")))
    names = sorted({name for file in files for name in _GO_TEST.findall(file.read_bytes())})
    if b"TestMain" in names or (files and not names):
        return  # A helper or a TestMain serves tests in other files.

    pattern = b"^(%s)$" % b"|".join(names)
    packages = sorted({os.fsencode(file.parent) for file in files})
    (folder / "only.go").write_bytes(b"\n".join([pattern, *packages, b""]))


def _is_go_test(path: Path) -> bool:
    return path.name.endswith("_test.go") and "testdata" not in path.parts and path.is_file()
