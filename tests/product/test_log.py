"""The log of decisions, and the help that leads to it."""

import logging
from pathlib import Path

from agent_queue.cli import programs
from agent_queue.system import decision_log, files


def test_the_help_puts_every_command_in_one_group(repo):
    listed = [name for names in programs.AGENT_QUEUE.groups.values() for name in names]
    assert sorted(listed) == sorted(programs.AGENT_QUEUE.commands())
    assert repo.aq("--help").out.split("Start here:")[1].split()[0] == "run"


def test_verbose_as_the_value_of_an_option_stays_text(repo):
    assert repo.aq("add", "--", "--verbose")["title"] == "--verbose"
    assert repo.aq("claim", "--agent", "--verbose")["agent"] == "--verbose"


def test_doctor_names_the_log_which_holds_no_secret_and_no_control_character(repo, monkeypatch):
    monkeypatch.setenv("SHOP_API_TOKEN", "made-up-4f9a7c21d0e8b356")
    assert repo.project.folder.exists()
    logging.getLogger("agent_queue.test").info("It said %s", "made-up-4f9a7c21d0e8b356\n\x1b[2J")
    text = Path(repo.aq("doctor", "--json", code=None)["log"]).read_text()
    assert "It said" in text and "made-up" not in text and "\x1b" not in text


def test_the_log_has_a_bounded_size(repo):
    path = decision_log.path_in(repo.project.folder)
    path.write_bytes(b"x" * (files.LOG_BYTES + 1))
    logging.getLogger("agent_queue.test").info("One more line")
    assert path.stat().st_size < 200


def test_verbose_shows_what_the_merge_worker_decides(repo):
    said = repo.branch("work", {"bad": "1"}).merge("--verbose", code=6).err
    assert "Check 1 ended: failed" in said and "Refusing work" in said


def test_a_traceback_in_a_message_keeps_its_lines(repo):
    repo.configured(setup="printf 'Traceback:\\n  File x\\nOSError: no\\n'; false").plan(
        "- [ ] one\n"
    )
    assert (
        "\n  File x\nOSError: no"
        in repo.aq("claim", "--agent", "a", "--worktree", code=1)["message"]
    )
