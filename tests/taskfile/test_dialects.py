import pytest
from support.queues import queue_of

from agent_queue.core.model.source import TaskFile
from agent_queue.core.scheduling import ranking
from agent_queue.core.tasklists import sync
from agent_queue.core.tasks import completion
from agent_queue.core.tasks.callers import Caller
from agent_queue.taskfile import marks, reader

SPEC_KIT = """# Tasks: Carts
- **[P]**: may run together
## Phase 1: Setup
Use the existing schema.
- [ ] T001 [P] [US1] Model in src/cart.py
- [ ] T002 [P] Model in src/item.py
  - [ ] has a price
- [ ] T003 Wire up
## Phase 2: Story
- [ ] T004 [P] List
- [ ] T005 [P] Total (depends on T004)
- [ ] T006 [P] Empty
## Success
- [ ] Carts are quick
"""
KIRO = """# Implementation Plan
- [ ] 1. Storage
  - [ ] 1.1 Schema
    - _Requirements: 1.1_
  - [ ]* 1.2 Property tests
  - [ ] 1.3 Queries
- [ ] 2. Checkpoint - all tests pass
- [ ] 3. Pages
- [ ] 3.1 List
- [ ] 3.2 Detail
"""
WAVES = '```json\n{"waves": [{"id": 0, "tasks": ["1.1", "1.2", "1.3"]}, {"id": 1, "tasks": ["3.1", "3.2"]}]}\n```\n'
STATED = """- [ ] 1. Base
  - **Dependencies**: None
- [ ] 2. Other
  - **Dependencies**: None
- [ ] 3. Both
  - **Dependencies**: Tasks 1-2, React 18
"""
MARKED = "## 1. A\n- [ ] 1.1 (P) a\n- [ ] 1.2 (P) b\n## 2. B\n- [ ] 2.1 (P) c\n- [ ] 2.2 d\n"
OPENSPEC = "## 1. Core\n- [ ] 1.1 a\n- [x] 1.2 b\n## 2. Docs\n- [ ] 2.1 c\n"
AI_DEV = "## Relevant Files\n- `a.ts`\n## Tasks\n- [ ] 1.0 a\n  - [ ] 1.1 step\n- [ ] 2.0 b\n  - [ ] 2.1 step\n"
AI_DEV_T = "- [ ] T1 a\n  - [ ] 1.1 step\n  - [ ] 1.2 step\n- [ ] T2 b\n  - [ ] 2.1 step\n"
SECTIONS = "# Plan\n## Goals\n- [ ] quick\n### Task 1: a\nWhy.\n- [x] one\n- [ ] two\n### Task 2: b\n- [ ] three\n"
OBSIDIAN = "- [ ] #task a 🆔 x1 📅 2026-01-02\n- [ ] b ⛔ x1 #home\n- [ ] c ⏫\n- [ ] d [dependsOn:: x1]\n- [-] e\n"
BACKLOG = "---\nid: task-{0}\ntitle: t{0}\nstatus: {1}\ndependencies: [{2}]\n---\n## Criteria\n- [ ] #1 works\n"


def imported(*texts, **options):
    queue = queue_of()
    for number, text in enumerate(texts):
        document = reader.read(text, f"{number}.md", TaskFile(**options))
        sync.sync(queue, f"{number}.md", TaskFile(), document)
    return queue, document


def rounds(queue):
    """The first word of each task, in the groups that could run together."""
    found = []
    while ready := sorted(ranking.survey(queue, ()).ready, key=ranking.claim_order(queue, None)):
        found.append(" ".join(task.title.removeprefix("Task ").split()[0] for task in ready))
        for task in ready:
            completion.complete(queue, task.id, Caller())
    return found


CASES = [
    (
        "free-form",
        "# TODO\n* [ ] a\n* [ ] 3 retries at most\n* [ ] c ⛔ blocked on the vendor\n",
        ["a 3 c"],
        0,
    ),
    ("spec-kit", SPEC_KIT, ["T001 T002", "T003", "T004 T006", "T005"], 1),
    ("Kiro", KIRO, ["1.1", "1.3", "2.", "3.1", "3.2"], 1),
    ("Kiro", KIRO + WAVES, ["1.1 1.3", "2.", "3.1 3.2"], 1),
    ("Kiro", STATED, ["1. 2.", "3."], 0),
    ("Kiro", MARKED, ["1.1 1.2", "2.1", "2.2"], 0),
    ("OpenSpec", OPENSPEC, ["1.1", "2.1"], 0),
    ("ai-dev-tasks", AI_DEV, ["1.0", "2.0"], 0),
    ("ai-dev-tasks", AI_DEV_T, ["T1", "T2"], 0),
    ("Ralph", "# Fix Plan\n## High\n- [ ] a\n## Low\n- [ ] b\n", ["a", "b"], 0),
    ("Ralph", SECTIONS, ["1:", "2:"], 1),
    ("Obsidian Tasks", OBSIDIAN, ["c a", "b d"], 0),
    ("Backlog.md", BACKLOG.format(1, "To Do", ""), ["t1"], 0),
]


@pytest.mark.parametrize(("kind", "text", "expected", "left_open"), CASES)
def test_each_kind_is_recognised_ordered_and_ticked(kind, text, expected, left_open):
    queue, document = imported(text)
    assert (document.kind, rounds(queue)) == (kind, expected)
    done = [task.source.anchor for task in queue.tasks.values() if task.status == "completed"]
    ticked, found = marks.tick(text, "0.md", TaskFile(), done)
    assert all(found) and ticked.replace("[x]", "[ ]") == text.replace("[x]", "[ ]")
    assert ticked.count("[ ]") == left_open
    assert sync.sync(queue, "0.md", TaskFile(), reader.read(ticked, "0.md", TaskFile())).added == []


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n").rstrip(),
        lambda text: text.replace("- [", "+ ["),
        lambda text: text.replace("\n  - [", "\n\t- [").replace("\n    - _", "\n\t\t- _"),
        lambda text: text.replace("[ ]", "[\u00a0]"),
        lambda text: text.replace("\n  - [", "\n   * [").replace("- [", "1) [", 1),
        lambda text: text.replace("## Phase 2: Story", "\nPhase 2: Story\n---"),
    ],
)
def test_files_as_people_save_them(saved):
    def tasks(text):
        return [
            (task.title, task.tags, task.depends_on, task.parent)
            for task in imported(text)[0].tasks.values()
        ]

    for _, text, _, _ in CASES:
        assert tasks(saved(text)) == tasks(text)


def test_backlog_dependencies_reach_other_files_in_any_order():
    texts = [
        BACKLOG.format(1, "To Do", "task-2, task-3"),
        BACKLOG.format(2, "To Do", ""),
        BACKLOG.format(3, "Done", ""),
    ]
    assert rounds(imported(*texts)[0]) == rounds(imported(*texts[::-1])[0]) == ["t2", "t1"]


def test_options_and_front_matter_override_the_guess():
    text = "## A\n- [ ] a\n  - [ ] b\n- [ ] c\n## B\n- [ ] d\n"
    assert rounds(imported(text, unit="top", order="sequential")[0]) == ["a", "c", "d"]
    assert rounds(imported(f"---\nunit: section\n---\n{text}")[0]) == ["A B"]
    assert rounds(imported(OPENSPEC, order="parallel")[0]) == ["1.1 2.1"]


def test_a_step_added_while_its_task_ran_is_not_ticked():
    anchor = imported(AI_DEV)[0].get(1).source.anchor
    edited = AI_DEV.replace("- [ ] 2.0", "  - [ ] 1.2 late\n- [ ] 2.0")
    assert "[x] 1.1 step\n  - [ ] 1.2 late" in marks.tick(edited, "0.md", TaskFile(), [anchor])[0]


def test_every_box_that_is_not_queued_is_reported(repo):
    said = (
        repo.write({"t.md": SPEC_KIT + "- [~] T007 Half\n- [x] T008 Old\n```\n- [ ] T009\n```\n"})
        .aq("add-file", "t.md")
        .err
    )
    for part in (
        "spec-kit",
        "unit leaf",
        "line 7: part of",
        "14: a criterion",
        "15: held",
        "16: already",
        "18: it is",
    ):
        assert part in said


@pytest.mark.parametrize(
    ("content", "error"),
    [
        ("- [ ] café\n".encode("latin-1"), "not_utf8"),
        ("- [ ] a\n".encode("utf-16"), "not_utf8"),
        (b"- [ ] a\n" * 1_300_000, "too_large"),
        ("".join(f"{'  ' * depth}- [ ] a\n" for depth in range(40)).encode(), "too_deep"),
    ],
    ids=range(4),
)
def test_what_cannot_be_read_is_refused(repo, content, error):
    assert repo.write({"t.md": content}).aq("add-file", "t.md", code=1)["error"] == error


def test_the_brief_has_the_prose_and_the_specs_and_a_checkpoint_needs_no_change(repo):
    repo.publish(
        {
            "specs/a/tasks.md": "## Plan\nUse the schema.\n" + KIRO.partition("\n")[2],
            "specs/a/design.md": "x",
        }
    )
    repo.run("if [ $ID != 5 ]; then cat > brief$ID; fi", "specs/a/tasks.md")
    assert "Use the schema." in repo.landed("brief2") and "specs/a/design.md" in repo.landed(
        "brief2"
    )
    assert repo.read("specs/a/tasks.md").count("[ ]") == 1
