"""A plan of which we would read only a part is refused."""

import json

import pytest

STORIES = "# Plan\n\n| Id | Historia |\n|---|---|\n| US-01 | a |\n| US-02 | b |\n\n## US-01: a\n- [ ] It works\n"
BACKLOG = (
    "# Backlog\n\n## Phase 2: Alerts\nSend them.\n\n## Done\n- [x] Start\n\n## More\n- [x] Docs\n"
)
TASKS = {"tasks": [{"id": 1, "title": "One", "status": "pending"}]}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("plan.md", STORIES),
        ("plan.md", BACKLOG),
        ("tasks.json", json.dumps({"tags": {"master": TASKS}, "old": TASKS})),
    ],
)
def test_it_names_decompose(repo, name, text):
    assert "decompose --from" in repo.write({name: text}).aq("add-file", name, code=1)["hint"]
