"""Reports pytest's results.

Under xdist only the controller has this plugin, and it hears of every test.
"""

from __future__ import annotations

import contextlib
import os

from .journal import Journal, chosen_names, is_among, is_search, selection, silent

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Plugin:
    """Writes each of pytest's results to the journal."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._root = ""
        self._failed: set[str] = set()
        self._unreported: set[str] = set()

    # Old versions of pluggy cannot see the parameters of a decorated hook, so each hook calls a
    # silent method.
    def pytest_sessionstart(self, session: Any) -> None:
        self._start(session)

    def pytest_collectreport(self, report: Any) -> None:
        self._add_collection(report)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._mark(nodeid, "started")

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        if nodeid in self._unreported:
            self._mark(nodeid, "skipped")

    def pytest_runtest_logreport(self, report: Any) -> None:
        self._add_phase(report)

    @silent
    def _start(self, session: Any) -> None:
        config = session.config
        self._root = str(getattr(config, "rootpath", None) or config.rootdir)
        if not config.option.collectonly:
            self._journal.open()

    @silent
    def _add_collection(self, report: Any) -> None:
        if report.failed:
            self._add(report, "not_loaded", message_of(report))
        elif report.skipped:
            self._add(report, "skipped")

    @silent
    def _add_phase(self, report: Any) -> None:
        """Record a test's setup, call or teardown. A failure in any of them stands."""
        if report.when == "setup":
            self._failed.discard(report.nodeid)  # This may be a retry.
        if report.nodeid in self._failed:
            return  # A test may be called passed after one of its subtests has failed.
        if report.failed:
            self._failed.add(report.nodeid)
            self._add(report, "failed", message_of(report))
        elif report.skipped:
            self._add(report, "skipped")
        elif report.passed and report.when == "call":
            self._add(report, "passed")

    def _add(self, report: Any, status: str, message: str = "") -> None:
        self._mark(report.nodeid, status, message)

    @silent
    def _mark(self, nodeid: str, status: str, message: str = "") -> None:
        """Write a test's status, and keep track of the tests that started and have no result."""
        if status == "started":
            self._unreported.add(nodeid)
        else:
            self._unreported.discard(nodeid)
        path, _, name = nodeid.partition("::")
        self._journal.add(os.path.join(self._root, path), name, status, message)


class Selector:
    """Leaves out the other files and tests, and has pytest go on whatever fails."""

    def __init__(self, chosen: list[str]) -> None:
        self._chosen = chosen

    def pytest_cmdline_main(self, config: Any) -> None:
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True
        # The workers of xdist would not know what is chosen.
        if getattr(config.option, "tx", None):
            config.option.dist = "no"
            config.option.tx = []
            config.option.numprocesses = 0

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        names = chosen_names()
        real_paths = {path: os.path.realpath(path) for path in {item.path for item in items}}

        def is_chosen(item: Any) -> bool:
            wanted = names.get(real_paths[item.path])
            return wanted is None or item.nodeid.partition("::")[2] in wanted

        items[:] = filter(is_chosen, items)

    def pytest_ignore_collect(self, collection_path: Any) -> bool | None:
        """Ignore the modules that are not chosen. None leaves the decision to other plugins."""
        if collection_path.suffix != ".py" or collection_path.name == "__init__.py":
            return None
        if is_among(str(collection_path), self._chosen):
            return None
        return True

    def pytest_sessionfinish(self, session: Any) -> None:
        # A later command of the step may have some of the chosen tests. But a search goes by the
        # exit code too.
        if not (session.testsfailed and is_search()):
            session.exitstatus = 0


def message_of(report: Any) -> str:
    """Return why a test failed, without its traceback where that can be told apart."""
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash:
        return str(crash.message)
    text = str(report.longrepr)
    errors = [line[1:].strip() for line in text.splitlines() if line.startswith("E  ")]
    return "\n".join(errors) or text


def watch_conftests(config: Any, journal: Journal) -> None:
    """Report a conftest.py that cannot be imported, which ends pytest before it has a session."""
    parse = config.parse

    def watched(*args: Any, **kwargs: Any) -> Any:
        del config.parse
        try:
            return parse(*args, **kwargs)
        except Exception as error:
            if type(error).__name__ == "ConftestImportFailure":
                journal.open()
                journal.add(str(getattr(error, "path", "")), "", "not_loaded", str(error))
            journal.close()
            raise

    config.parse = watched


def attach(module: Any) -> None:
    """Have each configuration that pytest makes register our plugin.

    An option or a variable would fail where the plugin cannot be imported.
    """
    get_config = module.get_config

    def get_watched_config(*args: Any, **kwargs: Any) -> Any:
        config = get_config(*args, **kwargs)
        if not Journal.running:
            with contextlib.suppress(Exception):
                journal = Journal()
                config.add_cleanup(journal.close)
                config.pluginmanager.register(Plugin(journal), "agent-queue-reports")
                watch_conftests(config, journal)
                chosen = selection()
                # Before pytest 7, the hook had another parameter.
                if chosen and hasattr(config, "stash"):
                    config.pluginmanager.register(Selector(chosen), "agent-queue-selection")
        return config

    module.get_config = get_watched_config
