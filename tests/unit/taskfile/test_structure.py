"""A plan is accounted for by its structure, whatever its language."""

import pytest

from agent_queue.core.model.source import TaskFile
from agent_queue.taskfile import reader

TOGETHER = "- [ ] T001 [P] Store\n- [ ] T002 [P] Pay\n- [ ] T003 Show\n## Notas\n"
PHASES = "".join(f"## Phase {number}: Cart\n- [ ] Store {number}\n" for number in (1, 2, 3))


def read(text, name="PLAN.md"):
    return reader.read(text, name, TaskFile())


def counted(word, numbers=(1, 2, 3)):
    return "".join(f"## {word}{number} - Cart\nStore it.\n" for number in numbers)


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("## Task 1: Store\n## Caja\nAdd it.\n### Más\nAnd this.\n## Task 2: Pay\n", [2]),
        ("## Work\n### Task 1: Store\n### Task 2: Pay\n### Caja\nAdd it.\n", [4]),
        ("## Task 1: Store\n## Rules\nBe brief.\n## Task 2: Pay\n", []),
        ("## Idea\nA shop.\n## Task 1: Store\n## Task 2: Pay\n## Risks\nFew.\n", []),
        (TOGETHER + "T002 necesita T001.\n", [5]),
        (TOGETHER + "Most run in parallel, but T001 and T002 depend on each other.\n", [5]),
        (TOGETHER + "T001 and T002 can run in parallel.\n", []),
        (TOGETHER + "T003 necesita T001, T002.\n", []),
        (TOGETHER + "T003 → T001 → T002\n", [5]),
        (PHASES + "## 顺序\n| Phase 1 |\n| Phase 3 |\n| Phase 2 |\n", [8]),
        (PHASES + "## 顺序\n| Phase 1 |\n| Phase 2 |\n| Phase 3 |\n", []),
        (PHASES + "## Notas\nPhase 3 necesita Phase 2.\n", []),
        ("## Phase 1: A\n### 1.1 Store\n## Log\n### Phase 1: B\n- [ ] 1.1 Store\n", []),
    ],
)
def test_what_stands_outside_the_tasks_is_named(text, lines):
    assert [line for line, _ in read(text).skipped] == lines


def test_nested_fences_do_not_cut_a_task_short():
    readme = "```markdown\n```sh\nmake\n```\n## Use\nRun it.\n```"
    document = read(f"### Task 1: Write\n{readme}\nCheck it.\n### Task 2: Pay\n")
    assert [item.description for item in document.items] == [f"{readme}\nCheck it.", ""]


def test_fences_that_do_not_pair_up_hide_no_task():
    assert len(read("```markdown\n```sh\nmake\n```\n- [ ] Store\n").items) == 1


@pytest.mark.parametrize("word", ["Fase ", "Этап ", "阶段"])
def test_headings_that_count_are_steps_in_any_language(word):
    assert [item.follows for item in read(counted(word)).items] == [(), (0,), (1,)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("README.md", counted("Fase ")),
        ("PLAN.md", counted("Opción ")),
        ("PLAN.md", counted("v")),
        ("PLAN.md", counted("Fase ", (1, 2))),
        ("PLAN.md", counted("Fase ", (3, 2, 1))),
        ("PLAN.md", counted("Fase ") + counted("Tema ")),
        ("PLAN.md", "Words.\n" * 20 + counted("Tema ")),
        ("PLAN.md", "## Stage 6-7 completion notes\nIt went well.\n"),
    ],
)
def test_other_headings_with_numbers_are_no_steps(name, text):
    assert not read(text, name).items


def test_bullets_under_the_versions_of_a_backlog_are_tasks():
    text = "## Backlog\n### v1.0\n- Store\n### v2.0\n- Pay\n### Later\n- Show\n"
    assert reader.read(text, "ROADMAP.md", TaskFile(), is_new=True).kind == "bulleted"
    document = reader.read(text, "ROADMAP.md", TaskFile(written_in="bullets"))
    assert [item.state for item in document.items] == ["open", "open", "held"]
