import json

import pytest
from support.world import boxes, finish

from agent_queue.core.model.ledger import FORMAT
from agent_queue.core.tasks import lifecycle


def test_a_queue_moves_to_the_database_and_back_whole(repo, database, tmp_path):
    repo.plan(boxes(500))
    repo.project.store.update(
        lambda queue: [lifecycle.cancel(queue, number) for number in range(50, 501)]
    )
    repo.claim().write({"one": "1"}).aq("done", "--result", "é\nü")
    worker = repo.claim()
    repo.aq("breaker", "trip", "codex")
    original, listed = repo.aq("export").out, repo.aq("list", "--json").out
    assert len(json.loads(original)["tasks"]) == 500

    (tmp_path / "queue.json").write_text(original)
    shared = {"AGENT_QUEUE_STORE": database}
    assert repo.aq("import", tmp_path / "queue.json", **shared)["tasks"] == 500
    assert (repo.aq("export", **shared).out, repo.aq("list", "--json", **shared).out) == (
        original,
        listed,
    )
    assert repo.aq("import", tmp_path / "queue.json", code=1, **shared)["error"] == "not_empty"
    worker.write({"two": "2"}).aq("done", **shared)
    assert repo.landed("two") == "2"

    (tmp_path / "queue.json").write_text(
        moved := repo.aq("export", **shared).out, encoding="utf-8-sig"
    )
    other = repo.clone(tmp_path / "other")
    other.aq("import", tmp_path / "queue.json")
    assert other.aq("export").out == moved
    finish(other.start("sh", "-c", "agent-queue export | agent-queue import - -p copy"))
    assert other.aq("export", "-p", "copy").out == moved
    assert other.aq("add", "new")["id"] == 501
    other.claim().write({"three": "3"}).aq("done")
    assert repo.landed("tasks.md").count("[x]") == 3


@pytest.mark.parametrize(
    ("spoil", "error"),
    [
        (lambda text: text[:-20], "bad_export"),
        (lambda text: "[]", "bad_export"),
        (lambda text: text.replace('"id":2', '"id":1'), "bad_export"),
        (lambda text: text.replace(f'"format":{FORMAT}', '"format":99'), "newer_format"),
    ],
)
def test_a_bad_export_changes_nothing(repo, spoil, error):
    repo.plan(boxes(2))
    repo.write({"export": spoil(repo.aq("export").out)})
    assert repo.aq("import", "export", "-p", "new", code=1)["error"] == error
    assert repo.aq("status", "-p", "new", code=1)["error"] == "no_queue"
