"""A plan without boxes is read from its bullets, where they are surely its work."""

import pytest

from agent_queue.core.model.source import TaskFile
from agent_queue.taskfile import marks, reader

IN_BULLETS = TaskFile(written_in="bullets")


def read(text):
    return reader.read(text, "TODO.md", IN_BULLETS)


@pytest.mark.parametrize(
    ("text", "follows", "named"),
    [
        ("- Store\n- Pay\n", (), []),
        ("\ufeff1. Store\r\n   - each line\r\n2. Pay\r\n", (0,), []),
        ("## High priority\n* Store\n## Bugs\n* Pay\n## Known issues\n* None\n", (), []),
        ("## Design\n- Small\n## 2. Implementation steps\n1) Store\n2) Pay\n", (0,), [2]),
        ("## Tasks\n- Store\n## Next steps\n- Pay\n", (), [4]),
        ("- Store\n- Pay\n- ✅ Show\n- Sum ✅\n- ~~Ask~~\n", (), []),
    ],
)
def test_bullets_of_work_are_tasks(text, follows, named):
    assert reader.read(text, "TODO.md", TaskFile(), is_new=True).kind == "bulleted"
    document = read(text)
    assert [item.title for item in document.items if item.state == "open"] == ["Store", "Pay"]
    assert document.items[1].follows == follows
    assert [line for line, _ in document.skipped] == named


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("notes.md", "- Store\n- Pay\n"),
        ("TODO.md", "- Store\n"),
        ("TODO.md", "- Be brief\n- Be kind\n## Cart\nStore it.\n"),
        ("TODO.md", "Words.\n" * 4 + "\n- Store\n- Pay\n"),
        ("PLAN.md", "## Tasks\n- Store\n\nFiles:\n- cart.py\n"),
        ("PLAN.md", "## Design\n- A\n- B\n- C\n## Next steps\n- Read it\n- Agree\n"),
        ("TODO.md", "```\n- Store\n- Pay\n```\n"),
        ("TODO.md", "---\nkind: agent-queue\n---\n- Store\n- Pay\n"),
    ],
)
def test_other_bullets_are_no_plan(name, text):
    assert not reader.read(text, name, TaskFile(), is_new=True).items


def test_only_a_bullet_that_was_given_a_box_is_ticked():
    text = "- Store\n- [ ] Pay\n"
    anchors = [item.anchor for item in read(text).items]
    ticked = marks.tick(text, "TODO.md", IN_BULLETS, anchors)
    assert ticked == ("- Store\n- [x] Pay\n", [True, True])


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("## Design\nWords.\n## Cart\n1. Store\n2. Pay\n", [4]),
        ("## Design\n1. Be small\n2. Be fast\n## Cart\n1. Store\n2. Pay\n", []),
    ],
)
def test_a_file_without_tasks_has_its_numbered_list_named_only_if_it_has_one(text, named):
    document = reader.read(text, "design.md", TaskFile())
    assert (document.items, [line for line, _ in document.skipped]) == ([], named)


@pytest.mark.parametrize(
    ("heading", "named"), [("The registry decides which adapters run", [3]), ("In progress", [])]
)
def test_work_that_is_written_as_an_empty_heading_is_named(heading, named):
    text = f"## Cart\n- [ ] Store\n## {heading}\n\n## Till\n- [ ] Pay\n"
    assert [line for line, _ in reader.read(text, "tasks.md", TaskFile()).skipped] == named
