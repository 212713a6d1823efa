"""A unit is offered only if it holds the work, and one that is chosen names what it leaves out."""

import pytest

from agent_queue.core.model.source import TaskFile
from agent_queue.taskfile import reader

ROWS = "| Feature | Status |\n|-|-|\n| Store | ⬜ |\n| Show | ✅ |\n| Pay | pending |\n"
TASKS = "| ID | Task | Depends on |\n|-|-|-|\n| T1 | Store | |\n| T2 | Pay | |\n"
TEXT = "A shop sells things.\n" * 20
REVIEW = f"## Idea\n{TEXT}## Step 0: Scope\nFine.\n## Step 0: Cost\nFine.\n## Verdict\nBuild it.\n"


@pytest.mark.parametrize(
    "text",
    [
        REVIEW,
        "## User flow\n### Step 1: Choose\nShe chooses.\n### Step 2: Pay\nShe pays.\n",
        f"{TASKS}## More\n- [ ] Ask\n",
        "## Idea\nA shop.\n" * 6 + "## Open questions\n- [ ] Cash?\n- [ ] Cards?\n",
        f"## M1: Shell (done)\n## Shop\n{ROWS}## More\n- [ ] Ask\n## M1: Till (done)\n{TASKS}",
    ],
)
def test_a_unit_that_misses_the_work_is_not_offered(text):
    assert reader.read(text, "PLAN.md", TaskFile()).doubt
    assert reader.units_that_read(text, "PLAN.md") == {}


@pytest.mark.parametrize(
    ("text", "unit", "lines"),
    [
        (f"{ROWS}## More\n- [ ] Ask\n", "leaf", [3, 5]),
        (f"{ROWS}## More\n- [ ] Ask\n", "section", [3, 5, 7]),
        (f"## Shop\n- [ ] Ask\n\n{ROWS}", "section", [2]),
        (f"{TASKS}## More\n- [ ] Ask\n", "top", [3, 4]),
        ("## Task 1: Store\n- [ ] Ask\n## Task 2: Pay\nTake money.\n", "leaf", [3]),
        (REVIEW, "section", [1, 26]),
    ],
)
def test_a_chosen_unit_names_the_work_that_it_leaves_out(text, unit, lines):
    document = reader.read(text, "PLAN.md", TaskFile(unit=unit), is_new=True)
    assert sorted(line for line, _ in document.skipped) == lines
