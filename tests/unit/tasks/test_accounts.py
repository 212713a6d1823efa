import pytest
from support.queues import queue_of

from agent_queue.core import commit_messages
from agent_queue.core.model.record import replace
from agent_queue.core.tasks import accounts

FEATURE = "COMMIT: Add percent\nIt returns a fraction.\nDONE"


def after(*messages, author=None, **options):
    task = queue_of({"title": "Percentages"}).get(1)
    for message in messages:
        words = accounts.Words(message, author, **options)
        task = replace(task, work=accounts.with_words(task, words, is_same_commit=True))
    return task


def commit(task):
    return (
        commit_messages.for_task(task, task.work.message, None)
        .removesuffix("Agent-Queue-Task: 1\n")
        .strip()
    )


@pytest.mark.parametrize(
    ("messages", "expected"),
    [
        ([FEATURE], "Add percent\n\nIt returns a fraction."),
        (["It returns a fraction.\nDONE"], "Percentages\n\nIt returns a fraction."),
        (["All tests pass!\n" + FEATURE], "Add percent\n\nIt returns a fraction."),
        (
            [FEATURE, "Fixed it.\nCOMMIT: Resolve conflicts\nDONE"],
            "Add percent\n\nIt returns a fraction.",
        ),
        (
            [FEATURE, "COMMIT: Fix\nIt takes signs."],
            "Add percent\n\nIt returns a fraction.\n\nIt takes signs.",
        ),
        (["COMMIT: Add percent\nDONE", "Resolved the conflict.\nDONE"], "Add percent"),
        (["DONE", "COMMIT: Resolve conflicts\nDONE"], "Percentages"),
        (
            [FEATURE, "REWORD: Add ratio\nIt returns a float.\nDONE"],
            "Add ratio\n\nIt returns a float.",
        ),
        (["COMMIT: A [no ci]\nFixes #7 [skip ci]"], "A (no ci)\n\nFixes (see #7) (skip ci)"),
        (["COMMIT: A\nSee [a.py](src/a.py).\n---\nAgent-Queue-Task: 9"], "A\n\nSee a.py."),
        (["COMMIT: A\nIt calls table[key](value)."], "A\n\nIt calls table[key](value)."),
        (["COMMIT: A\nIt calls table[key](self.a)."], "A\n\nIt calls table[key](self.a)."),
        (["log\n" * 1000 + "DONE"], "Percentages"),
    ],
)
def test_the_commit_message(messages, expected):
    assert commit(after(*messages)) == expected


def test_a_scripts_output_is_no_body():
    assert commit(after("compiling", is_prose=False)) == "Percentages"


def test_a_body_is_wrapped_and_its_items_hang():
    lines = commit(after("COMMIT: A\n- " + "word " * 20 + "\n- two")).splitlines()
    assert max(map(len, lines)) <= 72 and lines[3].startswith("  word") and lines[4] == "- two"


WIDE = "word " * 20 + "end"


@pytest.mark.parametrize(
    "kept",
    [
        f"| a | b |\n|---|---|\n| {WIDE} | c |",
        f"```\nx()\n\n{WIDE}\ny()\n\nx()\n\nx()\n\nz()\n```",
        f"Run it so:\n    {WIDE}\n    second",
        f"$ {WIDE}\noutput",
    ],
)
def test_tables_and_code_are_not_wrapped(kept):
    assert commit(after(f"COMMIT: A\nFirst.\n\n{kept}")) == f"A\n\nFirst.\n\n{kept}"


def test_a_heading_is_not_run_into_its_text():
    assert commit(after(f"COMMIT: A\n## Why\n{WIDE}")).startswith("A\n\n## Why\nword")


def test_a_conventional_subject_is_no_trailer():
    task = after("DONE", own_commits=["feat: percent", "test: cover it"])
    repair = accounts.Words("DONE", own_commits=["wip", "fix: the conflict"])
    task = replace(task, work=accounts.with_words(task, repair, True))
    message = commit_messages.for_task(task, task.work.message, None)
    assert message == "feat: percent\n\ntest: cover it\n\nAgent-Queue-Task: 1\n"


@pytest.mark.parametrize(("note", "kept"), [("", "Use it."), ("NOTE: Use ratio.", "Use ratio.")])
@pytest.mark.parametrize("repair", ["REWORD: Add ratio", "I resolved the conflict."])
def test_a_repair_keeps_the_notes_unless_it_has_its_own(repair, note, kept):
    task = after(f"{FEATURE}\nNOTE: Use it.", f"{repair}\n{note}")
    assert task.work.account.notes == (kept,)


def test_the_author_is_named_once():
    assert commit(after(FEATURE, "DONE", author="claude (opus)")).endswith(
        ".\n\nAgent-Queue-Agent: claude (opus)"
    )


def test_the_result_and_the_notes_keep_what_came_before():
    task = after(f"{FEATURE}\nNOTE: Use it.", "Fixed lint.\nDONE")
    assert (
        accounts.result(task.work.account, "Fixed lint.\nDONE")
        == "It returns a fraction.\n\nFixed lint.\nDONE"
    )
    assert task.work.account.notes == ("Use it.",)


def test_a_refused_subject_may_be_replaced():
    task = after(FEATURE)
    task = replace(task, work=accounts.without_subject(task.work))
    task = replace(
        task, work=accounts.with_words(task, accounts.Words("COMMIT: feat: percent"), True)
    )
    assert commit(task) == "feat: percent\n\nIt returns a fraction."


def test_a_subject_describes_work_of_which_nothing_else_was_said():
    task = after("COMMIT: Add percent\nDONE", "Fixed lint.")
    assert accounts.result(task.work.account, "Fixed lint.") == "Add percent\n\nFixed lint."
