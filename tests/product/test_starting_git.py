"""How git itself is started."""

import pytest
from support.world import script

from agent_queue.core.errors import QueueError
from agent_queue.git.command import Git


def test_a_missing_git_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(QueueError, match="git is not on PATH"):
        Git(tmp_path)("--version")


def test_git_speaks_english_whatever_the_locale(tmp_path, monkeypatch):
    script(tmp_path / "bin/git", 'echo "$LC_ALL $LANGUAGE"')
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("LC_ALL", "de_DE.UTF-8")
    assert Git(tmp_path)("--version") == "C en"
