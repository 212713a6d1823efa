"""A plan whose work has no boxes is read by its shape, and what is a guess is named."""

import pytest

from agent_queue.core.model.source import TaskFile
from agent_queue.taskfile import reader

DESIGN = "## Idea\n" + "A shop sells things.\n" * 20


def read(text, name="PLAN.md"):
    return reader.read(text, name, TaskFile(), is_new=True)


def to_do(document):
    assert not document.doubt
    return [item.line for item in document.items if item.state == "open"]


def named(document):
    return sorted(line for line, _ in document.skipped)


def is_refused(document):
    return bool(document.doubt or not document.items)


def three(form, numbers=(1, 2, 3)):
    return "".join(f"{form.format(number)}\n- Store it.\n" for number in numbers)


@pytest.mark.parametrize("word", ["Phase", "Milestone", "Fase", "Sprint"])
def test_phases_after_a_long_design_are_the_work(word):
    document = read(DESIGN + "## Ablauf\n" + three(f"### {word} {{}}: Cart"))
    assert (to_do(document), named(document)) == ([23, 25, 27], [23])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("design.md", DESIGN + three("## Phase {}: Cart")),
        ("PLAN.md", three("## Phase {}: Cart") + DESIGN),
        ("PLAN.md", DESIGN + three("## Step {}: Cart")),
        ("PLAN.md", DESIGN + three("## Phase {}: Cart", (2, 3, 4))),
        ("PLAN.md", DESIGN + "## Request lifecycle\n" + three("### Phase {}: Cart")),
    ],
)
def test_other_phases_in_a_long_text_are_refused(name, text):
    assert is_refused(read(text, name))


def test_numbered_headings_inside_counted_ones_are_the_tasks():
    text = "## Lot 1\n### 1.1 Store\n### 1.2 Sum\n## Lot 2\n### 2.1 Pay\n## Lot 3\nShow it.\n"
    assert [item.label for item in read(text).items] == ["1.1", "1.2", "2.1", "3"]
    assert to_do(read(text)) == [2, 3, 5, 6]
    assert to_do(reader.read(text, "PLAN.md", TaskFile(unit="section"))) == [1, 4, 6]
