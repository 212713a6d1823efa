"""Reports the results of unittest, and of the runners that stand on it, such as Django's."""

from __future__ import annotations

import os
import re
import sys
import traceback

from .journal import Journal, chosen_names, is_among, selection, silent, withdraw

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

STATUSES = {
    "startTest": "started",
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addSubTest": "failed",
    "addUnexpectedSuccess": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}


class Listener:
    """Copies to the journal each call that a suite makes to its result object."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._folder = os.getcwd()

    @silent
    def listen(self, result: Any) -> None:
        for method in STATUSES:
            if hasattr(result, method):
                self._wrap(result, method)

    def _wrap(self, result: Any, method: str) -> None:
        original = getattr(result, method)

        def add(*args: Any, **kwargs: Any) -> Any:
            self._record(method, *args)
            return original(*args, **kwargs)

        setattr(result, method, add)

    @silent
    def _record(self, method: str, test: Any, *details: Any) -> None:
        """Write what a call to one of the result's methods, such as `addFailure`, says."""
        if method == "addSubTest" and details[-1] is None:
            return
        status = STATUSES[method]
        message = ""
        if method == "addUnexpectedSuccess":
            message = "The test passed, but is marked as an expected failure."
        elif status == "failed":
            message = "".join(traceback.format_exception_only(*details[-1][:2]))
        if type(test).__name__ == "_FailedTest":
            status = "not_loaded"
        elif type(test).__name__ == "_SubTest":
            test = test.test_case
        path, name = place_of(test)
        self._journal.add(os.path.join(self._folder, path), name, status, message)


def place_of(test: Any) -> tuple[str, str]:
    """Return the test's file and its name there.

    Dotted names would depend on where discovery started.
    """
    module = type(test).__module__
    name = test.id()
    # This stands for a module that failed or was skipped on import.
    if module == "unittest.loader":
        return file_of(test._testMethodName), ""
    fixture = re.fullmatch(r"(\w+) \((.+)\)", name)
    if fixture and module == "unittest.suite":
        method, owner = fixture.groups()
        if method.endswith("Module"):
            return file_of(owner), method
        module, _, owner = owner.rpartition(".")
        return file_of(module), f"{owner}::{method}"
    if name.startswith(module + "."):
        return file_of(module), name[len(module) + 1 :].replace(".", "::", 1)
    return "", name  # A doctest has no class of its own.


@silent
def keep_chosen(suite: Any, names: dict[str, list[str]]) -> None:
    """Take the tests that are not chosen out of the suite, in files where some are named."""
    kept = []
    for test in suite._tests:
        if hasattr(test, "_tests"):
            keep_chosen(test, names)
            kept.append(test)
            continue
        path, name = place_of(test)
        wanted = names.get(os.path.realpath(path))
        if wanted is None or not name or name in wanted or any(map(is_fixture, wanted)):
            kept.append(test)
    suite._tests = kept


def is_fixture(name: str) -> bool:
    """Return whether the name is a fixture's.

    One that failed is reported like a test, and runs only for the sake of other tests.
    """
    return name.endswith(("setUpClass", "tearDownClass", "setUpModule", "tearDownModule"))


def file_of(module: str) -> str:
    """Return a module's file, even if it could not be imported."""
    loaded = getattr(sys.modules.get(module), "__file__", None)
    if loaded:
        return str(loaded)
    stem = module.replace(".", os.sep)
    for folder in sys.path:
        for path in (os.path.join(folder, stem + ".py"), os.path.join(folder, stem, "__init__.py")):
            if os.path.exists(path):
                return path
    return stem + ".py"


def withdraw_before(loader_class: Any, method: str) -> None:
    """Withdraw before test modules are imported, since they may copy the environment then."""
    load = getattr(loader_class, method)

    def watched_load(*args: Any, **kwargs: Any) -> Any:
        setattr(loader_class, method, load)
        withdraw()
        return load(*args, **kwargs)

    setattr(loader_class, method, watched_load)


def select(loader_class: Any, chosen: list[str]) -> None:
    """Have discovery pass over the files that are not chosen, unless a test started it."""
    matches = loader_class._match_path

    def matches_chosen(loader: Any, name: str, path: str, pattern: str) -> bool:
        if not matches(loader, name, path, pattern):
            return False
        return Journal.running or is_among(path, chosen)

    loader_class._match_path = matches_chosen


def attach(module: Any) -> None:
    """Listen to the result that the outermost suite is run with, whichever runner made it."""
    suite_class = module.suite.BaseTestSuite
    call = suite_class.__call__
    chosen = selection()

    def watched_call(suite: Any, *args: Any, **kwargs: Any) -> Any:
        if Journal.running or not args:
            return call(suite, *args, **kwargs)
        journal = Journal()
        journal.open()
        Listener(journal).listen(args[0])
        if chosen:
            keep_chosen(suite, chosen_names())
        try:
            return call(suite, *args, **kwargs)
        finally:
            journal.close()

    suite_class.__call__ = watched_call
    if chosen:
        select(module.TestLoader, chosen)
    withdraw_before(module.TestLoader, "discover")
    withdraw_before(module.TestLoader, "loadTestsFromName")
