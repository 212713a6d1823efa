"""A plan whose work has no boxes is read by its shape, and what is a guess is named."""

import pytest

from agent_queue.core.model.source import TaskFile
from agent_queue.taskfile import marks, reader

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


def test_a_status_under_a_label_is_ticked_only_by_the_queue():
    text = "**Task 1: Store**\nStatus: todo\nAdd it.\n\n**Task 2: Pay**\nAdd it.\n"
    anchors = [read(text).items[0].anchor]
    ticked, _ = marks.tick(text, "PLAN.md", TaskFile(written_in="headings"), anchors)
    assert ticked == text.replace("todo", "done")
    assert marks.without_ticks(text, ticked) == text


@pytest.mark.parametrize(
    ("text", "tasks", "notes"),
    [
        (three("**Phase {}: Cart**"), [1, 3, 5], []),
        (three("**Phase {}:** Cart"), [1, 3, 5], []),
        ("## Phases\n" + three("**Etapa {}** (two days)"), [2, 4, 6], []),
        ("Part 1: Shop\n" + three("Task 1.{}: Cart"), [2, 4, 6], []),
        ("**Phase 0: Start** ✅\n- Ask.\n" + three("**Phase {}: Cart**"), [3, 5, 7], []),
        (three("**Task {}: Cart**") + "```\nTask 4: Pay\n```\n", [1, 3, 5], []),
        (three("## Phase {}: Cart") + "## Before release\n- [ ] Ask\n", [1, 3, 5], [8]),
        ("## Phase 0: Start\n- [ ] Ask\n" + three("## Phase {}: Cart"), [1, 3, 5, 7], [2]),
        ("**Phase 0 (one day)**\n- Ask.\n" + three("**Phase {}: Cart**"), [1, 3, 5, 7], []),
    ],
)
def test_numbered_labels_and_headings_that_hold_the_work_are_the_tasks(text, tasks, notes):
    document = read(text)
    assert (to_do(document), named(document)) == (tasks, notes)

    edited = text + "\n## Today\n- [x] Ask\n"
    again = reader.read(edited, "PLAN.md", TaskFile(written_in=document.written_in))
    assert to_do(again) == tasks


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("README.md", three("**Step {}: Install**")),
        ("PLAN.md", three("**Option {}: Cart**")),
        ("PLAN.md", "## How it works\n" + three("**Step {}: Cart**")),
        ("PLAN.md", DESIGN + "Phase 1: two days\nPhase 2: a week\nPhase 3: a day\n"),
        ("PLAN.md", three("**Task {}: Cart**", (1, 2, 1))),
        ("PLAN.md", three("## Phase {}: Cart") + "## So far\n- [x] Store\n- [ ] Pay\n"),
        ("PLAN.md", three("## Phase {}: Cart") + DESIGN + "- [ ] Pay\n"),
    ],
)
def test_other_labels_and_headings_are_refused(name, text):
    assert is_refused(read(text, name))


@pytest.mark.parametrize("text", ["", "Words.\n", "- [ ] Ask\n"])
def test_a_plan_that_lost_its_headings_has_no_tasks(text):
    assert not reader.read(text, "PLAN.md", TaskFile(written_in="headings")).items


TOPICS = "## Cart\n- Store\n## Till\n- Pay\n"


@pytest.mark.parametrize(
    ("text", "tasks", "notes"),
    [
        (TOPICS, [2, 4], [2, 4]),
        ("# Shop\nWhat is left.\n" + TOPICS, [4, 6], [4, 6]),
        ("**Cart**\n- Store\n**Till:**\n- Pay\n", [2, 4], [2, 4]),
        (TOPICS + "## Bugs\n- Sum\n", [2, 4, 6], [2, 4]),
        (TOPICS + "## Done\n### Shelf\n- Show\n## Links\n- The wiki\n", [2, 4], [2, 4, 7, 9]),
        (TOPICS + "- ✅ Show\n## Later\n- Sum\n", [2, 4], [2, 4, 7]),
    ],
)
def test_bullets_under_the_topics_of_a_todo_file_are_tasks(text, tasks, notes):
    document = read(text, "TODO.md")
    assert (to_do(document), named(document)) == (tasks, notes)

    edited = text + "\n## About\n" + "Words.\n" * 5
    again = reader.read(edited, "TODO.md", TaskFile(written_in=document.written_in))
    assert to_do(again) == tasks


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("README.md", "# Todo app\n" + TOPICS),
        ("todo-app-design.md", TOPICS),
        ("PLAN.md", TOPICS),
        ("TODO.md", "## Information gathered\n- It is slow\n" + TOPICS),
        ("TODO.md", TOPICS + "\nWe chose this because:\n- It is small\n"),
        ("TODO.md", "## 1. Cart\n- In a table\n## 2. Till\n- By card\n"),
        ("TODO.md", "## Store the cart safely\n- In a table\n- With a lock\n"),
        ("TODO.md", "## Cart\n- Owner: Ada\n## Till\n- Owner: Bo\n"),
        ("TODO.md", "## Cart\n**Files**\n- a.py\n## Till\n**Files**\n- b.py\n"),
        ("TODO.md", "## Architecture\n- One server\n## Notes\n- Be brief\n"),
    ],
)
def test_other_bullets_under_headings_are_refused(name, text):
    assert is_refused(read(text, name))


@pytest.mark.parametrize(
    ("name", "text", "titles"),
    [
        ("TODO.md", "1.) Store\n    in a table\n\n2.) Pay\n", ["Store", "Pay"]),
        ("notes.md", "1.) [ ] Store\n2.) [ ] Pay\n", ["Store", "Pay"]),
        ("PLAN.md", DESIGN + "## Tasks for the developer\n1. Store\n2. Pay\n", ["Store", "Pay"]),
        ("PLAN.md", DESIGN + "## Tasks for the owner\n1. Sign\n2. Pay\n", []),
    ],
)
def test_other_spellings_of_a_numbered_list(name, text, titles):
    assert [item.title.split()[0] for item in read(text, name).items] == titles


@pytest.mark.parametrize(
    ("text", "lines", "notes"),
    [
        (three("#### {}.保存"), [1, 3, 5], []),
        (three("## {}) Store----finished", [1]) + three("## {}) Store", [2, 3]), [3, 5], []),
        (three("## {}. Add --done"), [1, 3, 5], []),
        ("## Shop\n" + three("### [P{}] Store\n") + "## Enlaces\nA wiki.\n", [2, 5, 8], [11]),
        (three("## [BUG] Leak {}") + "## Done\n### [BUG] Hang\n", [1, 3, 5], []),
    ],
)
def test_the_marked_headings_of_a_to_do_list_are_its_tasks(text, lines, notes):
    text = text.replace("- Store it.", "Store it.")
    document = read(text, "TODO.md")
    assert (to_do(document), named(document)) == (lines, notes)
    assert is_refused(read(text, "README.md"))
    assert to_do(reader.read(text, "README.md", TaskFile(unit="section"), is_new=True)) == lines


@pytest.mark.parametrize(
    "text",
    [
        "## Install\nRun it.\n## Use\nCall it.\n## Remove\nDelete it.\n",
        three("## {}. Chapter\n" + "Some text.\n" * 15),
        DESIGN + three("## {}. Store"),
        three("## [1.{}.0] Spring\nReleased."),
        three("## [Guide](guide-{}.md)\nRead it."),
        three("## {}. Install\n```\nmake\n```"),
        "## 1. Overview\nA shop.\n" + three("## {}. Store", [2, 3]),
        "## 1. Shop\nA shop.\n" + three("### [P{}] Store"),
    ],
)
def test_other_headings_in_a_to_do_list_are_no_tasks(text):
    assert is_refused(read(text, "TODO.md"))


def test_numbers_give_an_order_and_tags_a_priority():
    numbered = read(three("## {}. Store\nSoon."), "TODO.md").items
    assert [item.follows for item in numbered] == [(), (0,), (1,)]
    tagged = read(three("## [P{}] Store\nSoon.", [2, 0, 1]), "TODO.md").items
    assert [(item.follows, item.priority) for item in tagged] == [((), 5), ((), 10), ((), 8)]


def test_a_list_of_marked_headings_keeps_its_tasks_as_it_shrinks():
    how = TaskFile(written_in=read(three("## [P{}] Store\nSoon."), "TODO.md").written_in)
    assert to_do(reader.read(f"{DESIGN}## [P1] Store\n- [ ] A step\n", "TODO.md", how)) == [22]
    assert not reader.read(DESIGN, "TODO.md", how).items


@pytest.mark.parametrize(
    ("name", "text", "lines"),
    [
        ("TODO.md", "- [ ] Cart\n\nsoon:\n- Pay\n- Ship\n", [4]),
        ("TODO.md", "- [ ] Cart\n- [ ] Till\n\nsoon:\n- Pay\n- Ship\n", []),
        ("TODO.md", "- Use tabs\n- Add no package\n\n## Shop\n- [ ] Cart\n", []),
        ("TODO.md", "- [ ] Cart\n\n## Links\n- The shop\n- The bank\n", []),
        ("design.md", "- [ ] Cart\n\nsoon:\n- Pay\n- Ship\n", []),
    ],
)
def test_bullets_that_outnumber_the_boxes_of_a_to_do_list_are_named(name, text, lines):
    assert named(read(text, name)) == lines


@pytest.mark.parametrize(
    "plan",
    [
        three("## Phase {}: Cart"),
        DESIGN + three("## Phase {}: Cart"),
        three("## Phase {0}: Cart\n### {0}.1 Store {0}"),
        three("## Lot {}: Cart"),
        three("## Lot {0}\n### {0}.1 Store {0}"),
        three("**Etapa {}: Cart**"),
        "## Tasks\n" + three("### {}. Cart"),
    ],
)
@pytest.mark.parametrize(
    "added",
    [
        "- [ ] Ask\n",
        "\n## Today\n- [ ] Ask\n- [x] Beg\n",
        "\n## About\n" + "Words.\n" * 90,
        "\n## Who\n| ID | Task | Status |\n|--|--|--|\n| 1 | Ask | todo |\n| 2 | Beg | todo |\n",
    ],
    ids=["checklist", "boxes", "text", "table"],
)
def test_the_headings_of_a_queued_plan_stay_its_tasks(plan, added):
    first = read(plan)
    how = TaskFile(written_in=first.written_in, numbering=first.numbering)
    again = reader.read(plan + added, "PLAN.md", how)
    assert [item.line for item in again.items] == to_do(first)


@pytest.mark.parametrize(("top", "form"), [("", "## Lot {}: Cart"), ("## Tasks\n", "### {}. Cart")])
def test_the_last_heading_of_a_queued_plan_stays_a_task(top, form):
    how = TaskFile(numbering=read(top + three(form)).numbering)
    assert [item.label for item in reader.read(top + three(form, [3]), "PLAN.md", how).items] == [
        "3"
    ]
