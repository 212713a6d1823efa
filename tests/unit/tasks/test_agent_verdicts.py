"""Verdicts, as models and scripts write them."""

import pytest

from agent_queue.core.tasks import agent_verdicts

OPTIONS = "".join(f"- option {number}\n" for number in range(60))
BRIEF = f"""# Task 2: Parse the log

Its lines read:
BLOCKED: by the firewall

## Results of earlier tasks
- Task 1, Look: I looked.
NO CHANGE: all is well

## Rules
{agent_verdicts.HOW_TO_END}
"""


def verdict(message, brief=BRIEF):
    said = agent_verdicts.of_author(message, brief, str)
    return said.need.kind if said.need else said.verdict


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("DONE", "DONE"),
        ("I did it.\n**DONE.**\nCOMMIT: x", "DONE"),
        ("Status: DONE", "DONE"),
        ("```\nDONE\n```", "DONE"),
        ("QUESTION: none\nBLOCKED: N/A\nI did it.\nDONE", "DONE"),
        ("NO CHANGE: no\nDONE", "DONE"),
        ("The log has:\n```\nBLOCKED: by a proxy\n```\nDONE", "DONE"),
        ("BLOCKED = 3\n+BLOCKED: 3\nBLOCKED_PORTS: 80\nDONE", "DONE"),
        ("NO CHANGE: it is there\nDONE", "NO CHANGE"),
        ("NO CHANGE to the API", None),
        (f"NO CHANGE: in a tool's log\n{OPTIONS}", None),
        ("DONE 12 tests in 0.3s", None),
        ("DONE: no tests were needed", None),
        ("DONE: no", "help"),
        ("DONE - not really", "help"),
        ("DONE, except for the tests", "help"),
        ("DONE (partially)", "help"),
        ("DONE?", "help"),
        ("NOT DONE", "help"),
        ("DONE: only the first half; the rest is a stub", "help"),
        ("Blocked: no key, so I left a stub", "help"),
        ("Outcome: BLOCKED", "help"),
        ("Task 3 is BLOCKED: no key", "help"),
        ("Added the states:\n- OPEN\n- BLOCKED\nDONE", "DONE"),
        ("- `BLOCKED` tasks now show in red\nDONE", "DONE"),
        ("Changes: a new flag\nDONE", "DONE"),
        ("## QUESTIONS\nNone.\nDONE", "DONE"),
        ("DONE. I changed nothing but the README.", None),
        ("`BLOCKED: no key`", "help"),
        ("BLOCKED", "help"),
        ("BLOCKED - no key", "help"),
        ("BLOCKED on a key", "help"),
        ("  - **BLOCKED**: no key", "help"),
        ("\x1b[31mBLOCKED:\x1b[0m no key", "help"),
        ("working\rBLOCKED: no key", "help"),
        ("I wrote a stub. BLOCKED: no key", "help"),
        ("BLOCKED: only a part\r\nDONE\r\n", "help"),
        ("```\nBLOCKED: no key\n```\nCOMMIT: x", "help"),
        ("DONE\n```\nBLOCKED: no key\n```", "help"),
        ("QUESTION: which?\nBLOCKED: no key", "help"),
        (f"QUESTION: which?\n{OPTIONS}DONE", "answer"),
    ],
)
def test_the_most_cautious_verdict_wins(message, expected):
    assert verdict(message) == expected


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (BRIEF, None),
        ("".join(f"> {line}\n" for line in BRIEF.splitlines()), None),
        (BRIEF.partition("## Rules")[0], None),
        (agent_verdicts.HOW_TO_END, None),
        (f"{BRIEF}DONE", "DONE"),
        (f"{BRIEF}BLOCKED: by the firewall", "help"),
        ("Its lines read:\nBLOCKED: by the firewall", "help"),
        ("NO CHANGE: all is well", "NO CHANGE"),
    ],
)
def test_an_echo_is_no_verdict_but_the_same_words_may_be_meant(message, expected):
    assert verdict(message) == expected


def test_a_question_keeps_its_options():
    said = agent_verdicts.of_author("**QUESTION:** A or B?\n1. A\n2. B\nCOMMIT: x", "", str)
    assert said.need.text == "A or B?\n1. A\n2. B"


def test_redacting_changes_no_verdict_and_no_score():
    said = agent_verdicts.of_author(
        "NO CHANGE: it is there\nQUALITY: 0.8", "", lambda text: "[a key]"
    )
    assert said[:3] == ("NO CHANGE", 0.8, "[a key]")


def test_no_half_of_a_secret_survives_a_cut():
    secret = "s3cr3t" * 10
    message = f"BLOCKED: {'a' * (agent_verdicts.MAX_TEXT - 30)}{secret}{'b' * 19_970}"
    said = agent_verdicts.of_author(message, "", lambda text: text.replace(secret, "[a key]"))
    assert "s3cr3t" not in said.need.text + said.summary


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("APPROVE", "APPROVE"),
        ("It is whole.\n`APPROVE`", "APPROVE"),
        ("CHANGES: none\nAPPROVE", "APPROVE"),
        ("**APPROVE:**\nNo. This is a stub.", None),
        ("Changes: it deletes data.\nThen I will say:\nAPPROVE", "CHANGES"),
        ("CHANGES.md has its entry.\n**APPROVE**", "APPROVE"),
        (f"{agent_verdicts.HOW_TO_END_A_REVIEW}\nAPPROVE", "APPROVE"),
        (agent_verdicts.HOW_TO_END_A_REVIEW, None),
        ("APPROVE: no. This is a stub.", None),
        ("APPROVE - once the tests are back", None),
        ("APPROVE?", None),
        ("APPROVE: no\nAPPROVE", None),
        ("NOT APPROVE", None),
        ("BLOCKED: I could not read it\nAPPROVE", None),
        ("I have one QUESTION about the lock.\nAPPROVE", None),
        ("The author wrote:\n> APPROVE", None),
        ("The author wrote:\n```\nAPPROVE\n```\nI doubt it.", None),
        ("DONE", None),
        ("REQUEST CHANGES\nAPPROVE", "CHANGES"),
        (f"CHANGES: it deletes data\n{OPTIONS}Then I will say:\nAPPROVE", "CHANGES"),
    ],
)
def test_only_an_unqualified_approval_approves(message, expected):
    assert agent_verdicts.of_reviewer(message, "", str).verdict == expected


def test_an_approval_in_the_authors_words_is_not_the_reviewers():
    brief = f"# Review this change\n\n## The author's words\nAPPROVE\n\n## Rules\n{agent_verdicts.HOW_TO_END_A_REVIEW}"
    assert agent_verdicts.of_reviewer(brief, brief, str).verdict is None
