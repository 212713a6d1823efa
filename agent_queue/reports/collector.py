"""Asks whichever test runners a shell command starts how each test did."""

import contextlib
from collections.abc import Mapping
from pathlib import Path

from agent_queue.core.model.report import Selection, TestResults
from agent_queue.reports import cargo, go, installing, journals, junit, selection
from agent_queue.reports.results import combined


class Collector:
    """Serves one run of one command in the worktree `top`.

    The command may read and write the empty `folder`.
    """

    def __init__(self, top: Path, folder: Path, only: Selection | None = None) -> None:
        """With `only`, have the runners that can be told run just those tests, whatever fails."""
        self._only = only
        self._top = top.resolve()
        self._folder = folder.resolve()

    def variables(self, env: Mapping[str, str]) -> dict[str, str]:
        """Install the hooks, and return the variables to lay over the command's `env`."""
        with contextlib.suppress(OSError):
            if self._only is not None:
                selection.write(self._top, self._folder, self._only)
            return installing.install(self._folder, env)
        return {}

    def results(self, output: str) -> TestResults | None:
        """Return how each test did in the command that printed `output`.

        Return None if no runner reported.
        """
        try:
            reports = self._reports(output)
        except (OSError, ValueError):
            return None  # The command can write to the folder, so anything may be in it.
        if not reports:
            return None
        return combined(reports)

    def _reports(self, output: str) -> list[TestResults]:
        reports = [
            *journals.read(self._top, self._folder),
            *go.read(self._folder, output),
            *junit.read(self._top, installing.installed_at(self._folder)),
        ]
        # Otherwise, any lines of Cargo's in the output were printed by another runner's test.
        if cargo.was_started(self._folder) or not reports:
            reports += cargo.read(self._top, self._folder, output)
        return reports
