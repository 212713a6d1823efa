"""Marks that permit a change to a guarded file."""

import pytest
from support.queues import queue_of

from agent_queue.core.errors import QueueError
from agent_queue.core.gate import permissions
from agent_queue.core.gate.findings import Finding
from agent_queue.core.model.source import TaskFile
from agent_queue.core.planner_reply import Step
from agent_queue.core.tasks import editing
from agent_queue.taskfile import reader, writer


def items(text, **options):
    return reader.read(text, "tasks.md", TaskFile(**options)).items


@pytest.mark.parametrize(
    ("fields", "path", "expected"),
    [
        ({"may_change": ("ci.yml",)}, ".github/workflows/ci.yml", True),
        ({"may_change": ("/ci.yml",)}, ".github/workflows/ci.yml", False),
        ({"may_change": ("billing/**",)}, "billing/tax/rates.py", True),
        ({"may_change": ("billing/**",)}, "old/billing/rates.py", False),
        ({"may_change": ("billing/", "!rates.py")}, "billing/rates.py", False),
        ({"may_change": ("**", ".agent-queue.yml")}, ".agent-queue.yml", False),
        ({"title": "Edit billing.py"}, "billing.py", False),
        ({"files": ("billing.py",)}, "billing.py", False),
    ],
)
def test_only_a_mark_permits(fields, path, expected):
    queue = queue_of(fields)
    assert permissions.may_change(queue, queue.get(1), path) == expected


@pytest.mark.parametrize("glob", ["", "/", "!", "../x", "~/x"])
def test_a_glob_that_names_no_file_is_refused(glob):
    with pytest.raises(QueueError, match="names no file"):
        queue_of({"may_change": (glob,)})


def test_a_goals_mark_reaches_the_tasks_that_a_person_put_under_it():
    queue = queue_of(
        {"may_change": ("ci.yml",)}, {"parent": 1}, {"parent": 1, "placed_by_agent": True}, {}
    )
    editing.adopt(queue, 1, [4], {})
    assert [permissions.may_change(queue, queue.get(each), "ci.yml") for each in (2, 3, 4)] == [
        True,
        False,
        False,
    ]


def test_no_mark_excuses_a_lost_test_a_secret_or_a_change_to_marks():
    queue = queue_of({"may_change": ("**",)})
    found = [Finding(kind, "a", "") for kind in ("tests", "secret", "marks", "protected", "ci")]
    kinds = [each.kind for each in permissions.applied(queue, queue.get(1), found)]
    assert kinds == ["tests", "secret", "marks", "permitted", "permitted"]


@pytest.mark.parametrize(
    "text",
    [
        "- [ ] Tidy {}\n",
        "- [ ] Tidy\n  it all {}\n",
        "## Phase 1: Setup\n- [ ] T001 [P] Tidy {}\n",
        "- [ ] 1. Tidy {}\n  - _Requirements: 1.1_\n",
        "## 1. Setup\n- [ ] 1.1 Tidy {}\n",
        "- [ ] Tidy {} 📅 2026-01-01\n",
        "| ID | Task | Status |\n|---|---|---|\n| 1 | Tidy {} | todo |\n",
        "### US-001: Tidy {}\n- [ ] It is tidy\n### US-002: More\n- [ ] There is more\n",
        "### US-001: Tidy\n- [ ] It is tidy {}\n### US-002: More\n- [ ] There is more\n",
    ],
)
def test_the_mark_is_read_in_each_dialect(text):
    first = items(text.format("(may-change: ci.yml, billing/**)"))[0]
    assert first.may_change == ("ci.yml", "billing/**") and "may-change" not in first.title


@pytest.mark.parametrize("unit", [None, "section", "top"])
def test_a_planner_cannot_write_the_mark(unit):
    mark = "x (may-change: **)"
    text = writer.markdown(mark, [[Step("a", mark, mark, files=[mark], phase=mark)]], nested=True)
    assert {item.may_change for item in items(text, unit=unit)} == {()}


LIST = "- [ ] Plain\n- [ ] Risky (review: person)\n- [ ] Goal (may-change: ci.yml)\n  - [ ] Child\n"


@pytest.mark.parametrize(
    ("old", "new", "waits"),
    [
        ("Plain", "Plain (may-change: **)", True),
        ("Plain", "Plain (review: person)", True),
        (" (review: person)", "", True),
        ("ci.yml", "**", True),
        ("Child", "Turn CI off", True),
        ("Child\n", "Child\n  - [ ] Another\n", True),
        ("  - [ ] Child", "- [ ] Child", True),
        ("Plain", "Simple", False),
        ("Child\n", "Child\n- [ ] A follow-up\n", False),
        ("[ ] Risky", "[x] Risky", False),
    ],
)
def test_an_edit_to_a_list_waits_if_it_touches_a_marked_task(old, new, waits):
    assert (
        bool(permissions.list_findings("tasks.md", items(LIST), items(LIST.replace(old, new))))
        == waits
    )
