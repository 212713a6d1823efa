import os
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest
from support.toolchains import shell
from support.world import Place

from agent_queue.reports.collector import Collector


class Run(NamedTuple):
    code: int
    output: str
    results: dict | None

    @property
    def statuses(self):
        return {test: result.status for test, result in self.results.items()}


class Suite(Place):
    """A project whose commands run with a collector, or without one."""

    only = None

    def collect(self, command):
        folder = Path(tempfile.mkdtemp(prefix="the project's reports ", dir=self.path.parent))
        collector = Collector(self.path, folder, self.only)
        variables = collector.variables(os.environ | self.environment)
        ended = shell(command, self.path, self.environment | variables)
        return Run(ended.returncode, ended.stdout, collector.results(ended.stdout))

    def plain(self, command):
        ended = shell(command, self.path, self.environment)
        return Run(ended.returncode, ended.stdout, None)

    def link(self, *programs):
        """Put single programs on PATH, since a whole folder of this machine may hold an agent CLI."""
        folder = Path(tempfile.mkdtemp(dir=self.path.parent))
        for program in map(Path, programs):
            (folder / program.name).symlink_to(program)
        self.environment["PATH"] = (
            f"{folder}{os.pathsep}{self.environment.get('PATH', os.environ['PATH'])}"
        )


@pytest.fixture
def suite(tmp_path):
    (tmp_path / "top").mkdir()
    return Suite(tmp_path / "top")
