import pytest

from agent_queue.core.tasks import closing


@pytest.mark.parametrize(
    ("message", "subject", "body"),
    [
        ("Did it.\nCOMMIT: fix: `a` and `b`\nDONE", "fix: `a` and `b`", ""),
        ("**COMMIT:** fix: a", "fix: a", ""),
        ("**COMMIT**: fix: a", "fix: a", ""),
        ("`COMMIT: fix: a`", "fix: a", ""),
        ("COMMIT: `fix: a`\r\n", "fix: a", ""),
        ("COMMIT: Add a\n\nOne.\n\nTwo.\nNOTE: use it\n**DONE**", "Add a", "One.\n\nTwo."),
        ("Hello.\n```text\nCOMMIT: Add a\nOne.\n```\nDONE", "Add a", "One."),
        ("COMMIT: Add a\nOne.\nDONE\nAnything else?", "Add a", "One."),
        ("COMMIT: Add a\nOne.\nQUESTION: Which?", "Add a", "One."),
        ("**COMMIT:**\n\nAdd a\n\nOne.\nDONE", "Add a", "One."),
        ("REWORD:\n```\nAdd a\n\nOne.\n```\nDONE", "Add a", "One."),
        ("COMMIT:\nDONE", None, ""),
        ("I was told to write COMMIT: subject", None, ""),
        ("COMMIT: early\n" + "more\n" * 41, None, ""),
    ],
)
def test_the_commit_message(message, subject, body):
    said = closing.read(message)
    assert (said.subject, said.body) == (subject, body)


@pytest.mark.parametrize(
    ("message", "notes"),
    [
        ("NOTE: Use money().\nDONE", ("Use money().",)),
        ("DONE\n- **NOTE:** Use\nmoney().\n\nGoodbye.", ("Use money().",)),
        ("NOTE: one\nNOTE: two", ("one", "two")),
        ("NOTE: none\nDONE", ()),
        ("Note: the tests are slow.", ()),
        ("NOTE: from a compiler\n" + "more\n" * 41, ()),
    ],
)
def test_notes(message, notes):
    assert closing.read(message).notes == notes


def test_the_description_has_no_closing_lines():
    message = "Added it.\n\nCOMMIT: Add a\nIt was missing.\nNOTE: Use it.\nQUALITY: 0.9\nDONE"
    assert closing.read(message).description == "Added it.\n\nIt was missing."


def test_only_the_reason_of_no_change_is_kept():
    assert (
        closing.read("I looked.\n**NO CHANGE:** it is there.").description
        == "I looked.\nit is there."
    )
