"""Boxes, steps and links are read wherever people put them, or else named."""

import json

import pytest

from agent_queue.core.model.source import TaskFile
from agent_queue.taskfile import marks, reader

HEADINGS = "# Shop\n## [x] T-a Store\n- Keep it.\n## [ ] T-b Pay\n- By card.\n## [ ] Show\n"


def read(text, name="TODO.md", **options):
    return reader.read(text, name, TaskFile(**options))


def noted(document):
    return [line for line, _ in document.skipped]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (HEADINGS, 4),
        (HEADINGS.replace("\n", "\r\n"), 4),
        ("## [ ] Task 1: Store\n## [ ] Task 2: Pay\n", 1),
        ("## ☐ Store\n## ☐ Pay\n", 1),
        ("Today\n     ☐ Store\n     ☐ Pay\n", 2),
        ("Today\n\n\t☐ Store\n\t☐ Pay\n", 3),
        ("- Today\n          ☐ Store\n          ☐ Pay\n", 2),
    ],
)
def test_a_box_is_read_and_ticked_in_place(text, line):
    options = TaskFile(written_in="boxes")
    document = read(text, written_in="boxes")
    first, _ = [item for item in document.items if item.state == "open"]
    assert (first.line, document.skipped) == (line, [])

    ticked, found = marks.tick(text, "TODO.md", options, [first.anchor])
    assert found == [True]
    assert ticked == text.replace("[ ]", "[x]", 1).replace("☐", "☑", 1)
    assert [item.state for item in read(ticked).items][-2:] == ["done", "open"]
    assert marks.untick(ticked, "TODO.md", options, [first.anchor]) == text
    assert marks.without_ticks(text, ticked) == text


@pytest.mark.parametrize(
    ("text", "tasks"),
    [
        ("```\n    ☐ Store\n## [ ] Pay\n```\n", []),
        ("## [x](https://example.com) Store\n## [1.0] Pay\n", []),
        ("## [ ] Cart\n### [ ] Store\n- [ ] It works\n## More\n- [ ] Pay\n", [1, 2, 5]),
        ("## [ ] Phase 1: A\n- [ ] Store\n## [ ] Phase 2: B\n- [ ] Pay\n", [2, 4]),
    ],
)
def test_which_boxes_are_tasks(text, tasks):
    assert [item.line for item in read(text).items] == tasks


@pytest.mark.parametrize("header", ["Steps to Complete", "Étapes"])
def test_numbered_steps_run_in_order_with_boxes_or_without(header):
    text = f"# Shop\n## {header}\n1. Store\n   - Keep it.\n2. Pay\n"
    assert reader.read(text, "TODO.md", TaskFile(), is_new=True).kind == "bulleted"
    assert reader.read(text, "TODO.md", TaskFile(), is_new=True).order == "sequential"
    assert read(text.replace(". ", ". [ ] ")).order == "sequential"
    assert not reader.read(text, "README.md", TaskFile(), is_new=True).items
    assert noted(read(text, "README.md")) == [3]


@pytest.mark.parametrize("bullet", ["-\u00a0", "-\t", "•\t", "1.\u00a0"])
def test_a_bullet_from_a_word_processor_is_a_task(bullet):
    text = f"## Tasks\n{bullet}Store it\n- Pay\n"
    assert [item.title for item in read(text, written_in="bullets").items] == ["Store it", "Pay"]


def test_steps_to_reproduce_are_no_work():
    assert not reader.read(
        "## Steps to reproduce\n1. Open\n2. Pay\n", "TODO.md", TaskFile(), is_new=True
    ).items


def test_a_step_that_is_repeated_with_a_tick_is_named():
    text = "## Steps\n1. Store\n2. Pay\n1. ✅ Store\n"
    assert noted(read(text, written_in="bullets")) == [2]


def test_no_unit_is_offered_for_work_that_has_no_boxes():
    text = "## Phase 1: Store\nAdd it.\n## Phase 2: Pay\nAdd it.\n## Today\n- [ ] Ask\n"
    assert read(text).doubt
    assert reader.units_that_read(text, "TODO.md") == {}


@pytest.mark.parametrize(
    "text",
    [
        "## Gate 0\n## Gate 1\n- [ ] B\n## Phase 1: C\n- [ ] C\n## Phase 2: D\n- [ ] D\n",
        "## M1 - Store\nAdd it.\n## M2 + M3 - Pay ✅\nAdd it.\n## M4 - Show\nAdd it.\n",
        "- [ ] T001 Store\n- [ ] T002 Pay\n## Notes\n- [P] tasks = different files\n",
    ],
)
def test_a_clean_plan_has_no_notes(text):
    assert read(text).skipped == []


@pytest.mark.parametrize(
    ("kind", "parent", "lines"),
    [("parent", 0, []), ("parent_child", 0, []), ("related", None, []), ("needs", None, [2])],
)
def test_a_link_of_beads_is_followed_or_named(kind, parent, lines):
    link = {"depends_on_id": "a-1", "type": kind}
    issues = [{"id": "a-1", "title": "Cart"}, {"id": "a-2", "title": "Pay", "dependencies": [link]}]
    document = read("\n".join(map(json.dumps, issues)), "issues.jsonl")
    assert (document.items[1].parent, noted(document)) == (parent, lines)


@pytest.mark.parametrize(
    ("fields", "lines"),
    [
        ({"blocks": [1]}, [1]),
        ({"links": [{"type": "needs", "to": 1}]}, [1]),
        ({"dependsOn": [3], "blockedBy": [1]}, [1]),
        ({"dependsOn": [1], "blockedBy": [1]}, []),
        ({"estimate": 1, "relatedLinks": [1]}, []),
    ],
)
def test_a_link_in_json_is_followed_or_named(fields, lines):
    stories = [{"id": number, "title": "Cart"} for number in (1, 2, 3)]
    stories[1] |= fields
    assert noted(read(json.dumps({"stories": stories}), "prd.json")) == lines
