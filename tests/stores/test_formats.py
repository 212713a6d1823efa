"""Queues as each format's version wrote them, beside what `export` then printed. They are never rewritten."""

import json
import os
import shutil
from pathlib import Path

import pytest
from support.postgres import sql
from support.world import Place

from agent_queue.core.model import FORMAT

FORMATS = Path(__file__).with_name("formats")


def holds(now, then):
    """Later versions may add keys."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items() if key != "format")
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_stored_queue_opens_whole_and_goes_on(version, either_store, home):
    folder, place = FORMATS / str(version), Place(home, AGENT_QUEUE_PROJECT="shop")
    if url := os.environ.get("AGENT_QUEUE_STORE"):
        sql(url, (folder / "postgres.sql").read_text())
    else:
        shutil.copytree(folder / "json", home / ".agent-queue/shop")
    then = json.loads((folder / f"{'postgres' if url else 'json'}.export.json").read_text())
    assert holds(place.aq("export").json, then)
    assert place.aq("add", "a new one")["id"] == len(then["tasks"]) + 1
    assert place.aq("retry", 9).json[0]["meta"] == {"k": "v"}  # from the archive
