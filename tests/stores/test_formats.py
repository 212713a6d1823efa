"""Queues as each released format's version wrote them, beside what `export` then printed. They are never rewritten."""

import json
import os
import shutil
from pathlib import Path

import pytest
from support.postgres import sql
from support.world import Place

FORMATS = Path(__file__).with_name("formats")


def values(tree):
    """Every text and number in it, wherever a format keeps them."""
    if isinstance(tree, dict | list):
        return {
            value
            for branch in (tree.values() if isinstance(tree, dict) else tree)
            for value in values(branch)
        }
    return {tree}


@pytest.mark.parametrize("version", sorted(folder.name for folder in FORMATS.iterdir()))
def test_a_stored_queue_opens_whole_and_goes_on(version, either_store, home):
    folder, place = FORMATS / version, Place(home, AGENT_QUEUE_PROJECT="shop")
    if url := os.environ.get("AGENT_QUEUE_STORE"):
        sql(url, (folder / "postgres.sql").read_text())
    else:
        shutil.copytree(folder / "json", home / ".agent-queue/shop")
    then = json.loads((folder / f"{'postgres' if url else 'json'}.export.json").read_text())
    now = place.aq("export").json
    assert now["events"] == then["events"]
    for task_now, task_then in zip(now["tasks"], then["tasks"], strict=True):
        assert values(task_then) <= values(task_now)
    assert values(then["ledger"]) - {"merged", "check_failed"} <= values(
        now["ledger"]
    )  # those two are stored as types
    assert place.aq("add", "a new one")["id"] == len(then["tasks"]) + 1
    assert place.aq("retry", 9).json[0]["meta"] == {"k": "v"}  # from the archive


@pytest.mark.parametrize("version", sorted(folder.name for folder in FORMATS.iterdir()))
def test_a_stored_export_is_imported_whole(version, either_store, home):
    path, place = FORMATS / version / "json.export.json", Place(home, AGENT_QUEUE_PROJECT="shop")
    place.aq("import", path)
    then, now = json.loads(path.read_text()), place.aq("export").json
    assert now["events"] == then["events"]
    for task_now, task_then in zip(now["tasks"], then["tasks"], strict=True):
        assert values(task_then) <= values(task_now)
