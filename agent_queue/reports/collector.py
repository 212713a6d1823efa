"""Asks whichever test runners a shell command starts how each test did."""

import contextlib
from collections.abc import Mapping
from pathlib import Path

from agent_queue.core.model.report import TestResults
from agent_queue.reports import installing, journals
from agent_queue.reports.results import combined


class Collector:
    """Serves one run of one command in the worktree `top`. The command may read and write the empty `folder`."""

    def __init__(self, top: Path, folder: Path) -> None:
        self._top = top.resolve()
        self._folder = folder.resolve()

    def variables(self, env: Mapping[str, str]) -> dict[str, str]:
        """Install the hooks, and return the variables to lay over the command's environment `env`."""
        with contextlib.suppress(OSError):
            return installing.install(self._folder, env)
        return {}

    def results(self, output: str) -> TestResults | None:
        """Return how each test did in the command that printed `output`, or None if no runner reported."""
        try:
            reports = journals.read(self._top, self._folder)
        except OSError:
            return None
        if not reports:
            return None
        return combined(reports)
