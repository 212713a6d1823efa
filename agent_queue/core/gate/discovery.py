"""This module tells which files belong to the tests, and which tests a change touches."""

import posixpath
import re
from collections.abc import Collection, Iterable

_CODE = re.compile(
    r"\.(pyi?|[cm]?[jt]sx?|go|rs|java|kt|scala|rb|php|cs|swift|c|cc|cpp|h|hpp|dart|vue|svelte|exs?"
    r"|sh)$"
)
_TEST_FILE = re.compile(
    r"(^|/)(test_[^/]*|tests?|[^/]*_tests?)\.(py|rs)$"
    r"|(^|[/._-])(test|spec|test-d)\.([cm]?[jt]sx?|rb|exs)$"
    r"|_test\.go$|(^|/)tests/[^/]*\.rs$|(^|/)(Test[^/]*|[^/]*(Tests?|TestCase))\.(java|kt)$"
)
_TEST_FOLDER = re.compile(
    r"(^|/)(tests?|__tests__|testdata|test_data|(__)?(fixtures|snapshots|mocks)(__)?)/"
)
_RUNNER_SETTINGS = re.compile(
    r"conftest\.py|\.?pytest\.(ini|toml)|tox\.ini|noxfile\.py|\.mocharc\.\w+|nextest\.toml|\.rspec"
    r"|(jest|vitest|ava)\.(config|setup|workspace|projects)\.\w+|setupTests\.\w+"
)
_PROSE = re.compile(
    r"(?i)\.(md|mdx|rst|adoc|png|jpe?g|gif)$|(^|/)(readme|licen[cs]e|authors|change\w*)(\.txt)?$"
)
_SNAPSHOT = re.compile(r"\.(snap|ambr|golden)$")
# As rustfmt leaves it, the module ends with the first brace that starts a line.
_RUST_TESTS = re.compile(
    r"(?m)^#\[cfg\((all\()?test\b.*\n(#\[.*\n)*(pub )?mod \w+(;| \{\n(?:.*\n)*?\})\n?"
)


def is_code(path: str) -> bool:
    return bool(_CODE.search(path))


def is_prose(path: str) -> bool:
    return bool(_PROSE.search(path))


def is_test_file(path: str) -> bool:
    return bool(_TEST_FILE.search(path))


def is_runner_settings(path: str) -> bool:
    return bool(_RUNNER_SETTINGS.fullmatch(posixpath.basename(path)))


def belongs_to_tests(path: str) -> bool:
    """Return whether the file is a test, or the tests' data, snapshot, helper or configuration."""
    return (
        is_test_file(path)
        or is_runner_settings(path)
        or bool(_TEST_FOLDER.search(path) or _SNAPSHOT.search(path))
    )


def rust_parts(text: str) -> tuple[str, str]:
    """Return a Rust file's code, and the test modules in it."""
    text = text.replace("\r\n", "\n")
    return _RUST_TESTS.sub("", text), "".join(found[0] for found in _RUST_TESTS.finditer(text))


def touched_tests(
    changed: Iterable[str], added: Collection[str], paths: Collection[str]
) -> set[str]:
    """Return the files and folders whose tests depend on the changed paths.

    An empty string stands for the whole repository.
    """
    test_files = [path for path in paths if is_test_file(path)]
    found: set[str] = set()
    for path in changed:
        if is_test_file(path) or not belongs_to_tests(path):
            found.add(path)
        # No old test reads a new file, unless the runner does.
        elif path not in added or is_runner_settings(path):
            found.update(_readers_of(path, test_files))

    # A test may take its cases from a folder, and so read a new file after all.
    new_data = [path for path in added if belongs_to_tests(path) and not is_code(path)]
    if not found and new_data:
        found.update(_readers_of(new_data[0], test_files))
    return found


def _readers_of(path: str, test_files: list[str]) -> list[str]:
    """Return the test files, or else the folder of tests, that may read this supporting file."""
    if _SNAPSHOT.search(path):
        namesakes = [each for each in test_files if stem(each) == stem(path)]
        if namesakes:
            return namesakes
    if is_runner_settings(path):
        return [posixpath.dirname(path)]

    inside = _TEST_FOLDER.search(path)
    if inside and inside[2] in ("test", "tests", "__tests__"):
        return [path[: inside.end() - 1]]

    folder = posixpath.dirname(path)
    while folder and not any(each.startswith(f"{folder}/") for each in test_files):
        folder = posixpath.dirname(folder)
    return [folder]


def stem(path: str) -> str:
    """Return the file's name up to its first dot."""
    return posixpath.basename(path).partition(".")[0]
