"""Unit tests start no process and never sleep.

The files here mirror agent_queue/core/. `runner/` and `taskfile/` hold the pure tests of those packages.
"""

import os
import subprocess
import time
from unittest import mock

import pytest


@pytest.fixture(scope="session")
def unit_home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(autouse=True)
def home(unit_home):
    """Point HOME at a scratch folder. Unlike the fixture that it overrides, it starts nothing."""
    with mock.patch.dict(os.environ, HOME=str(unit_home), clear=True):
        yield unit_home


@pytest.fixture(autouse=True)
def no_process_and_no_sleep(monkeypatch):
    """Fail a test that belongs in another folder."""

    def refuse(*args, **options):
        pytest.fail("A unit test starts no process and never sleeps. Move it out of tests/unit.")

    monkeypatch.setattr(subprocess.Popen, "__init__", refuse)
    monkeypatch.setattr(os, "fork", refuse)
    monkeypatch.setattr(os, "system", refuse)
    monkeypatch.setattr(time, "sleep", refuse)
