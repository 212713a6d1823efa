import pytest

from agent_queue.core.model.source import TaskFile
from agent_queue.taskfile import reader

TABLE = "| ID | Task | Status |\n|---|---|---|\n| T1 | Store it | Todo |\n| T2 | Show it | Todo |\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("No new packages.\n\n- [ ] a\n", ("No new packages.",)),
        ("# Plan\n\nNo new packages.\n\n## Part\n\nOwn prose.\n\n- [ ] a\n", ("No new packages.",)),
        (
            "# Plan\n\n## Before you start\n\n- Be brief.\n\n## Part\n\n- [ ] a\n",
            ("Before you start:\n- Be brief.",),
        ),
        (
            "## Part\n\n- [ ] a\n\n## Rules\n\nBe brief.\n\n## History\n\nLong ago.\n",
            ("Rules:\nBe brief.",),
        ),
        ("## A\n\n- [ ] a\n\n### Notes\n\nOnly of A.\n\n## B\n\n- [ ] b\n", ()),
        (f"# Plan\n\nBe brief.\n\n{TABLE}", ("Be brief.",)),
        ("---\nkind: agent-queue\n---\n- [ ] a\n", ()),
    ],
)
def test_what_reaches_every_task(text, expected):
    assert {item.preamble for item in reader.read(text, "tasks.md", TaskFile()).items} == {expected}
