import json
import os
import re

import pytest
from support.world import ROOT, Place, Repo, finish, script

from agent_queue.cli import programs
from agent_queue.system.settings import Settings

REFERENCE = (ROOT / "docs/reference.md").read_text()
PAGES = [
    ROOT / "README.md",
    ROOT / "CONTRIBUTING.md",
    ROOT / "CHANGELOG.md",
    *sorted(ROOT.glob("docs/*.md")),
]


def blocks(text, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", text)


def flags(text):
    return set(re.findall(r"(?<![\w-])--?[a-zA-Z][a-z-]*", text)) - {
        "-h",
        "--help",
        "--version",
        "-p",
        "--project",
        "--json",
    }


def test_the_reference_has_every_command_with_the_flags_of_its_help(tmp_path):
    synopses = re.findall(
        r"(?m)^((?:agent-\w+|tq)(?: [a-z-]+)?)(.*(?:\n    .*)*)", blocks(REFERENCE, "")[0]
    )
    commands = ["agent-orchestrate"]
    for program in (programs.AGENT_QUEUE, programs.AGENT_MERGE, programs.TQ):
        commands += [f"{program.name} {command}" for command in program.commands()]
    assert sorted(command for command, _ in synopses) == sorted(commands)
    for command, synopsis in synopses:
        options = re.findall(
            r"(?m)^  (-\S+(?: -\S+)?)", Place(tmp_path).call(*command.split(), "--help").out
        )
        assert flags(synopsis) == flags(
            " ".join(each for each in options if "completion" not in each)
        ), command


def test_the_reference_has_every_setting_and_every_key_of_a_task(repo):
    def named(section, pattern):
        return re.findall(
            r"`(\w+)`",
            "".join(re.findall(pattern, REFERENCE.split(f"## {section}\n")[1].split("##")[0])),
        )

    assert sorted(named("Settings", r"(?m)^\|[^|]*")) == sorted(Settings.__struct_fields__)
    assert named("A task in JSON", r"(?s)\A.*?\.") == list(repo.aq("add", "one").json)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_what_a_page_points_to_exists(page):
    text = page.read_text()
    for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in target.read_text().lower(), anchor
    for module in re.findall(
        r"`((?:core|service|runner|git|taskfile|store|system|cli)/[\w/]+\.py)`", text
    ):
        assert (ROOT / "agent_queue" / module).exists()
    for test in re.findall(r"`(test_\w+)`", text):
        assert any(f"def {test}(" in path.read_text() for path in ROOT.glob("tests/**/test_*.py"))


def test_the_readmes_commands(tmp_path):
    """Installing, the demo and `serve` have tests of their own."""
    readme = (ROOT / "README.md").read_text()
    install, commands = blocks(readme, "sh")
    assert install == "pip install .\n"
    repo = Repo.create(tmp_path / "app")
    script(repo.path / "scripts/test", "true")
    repo.publish({"scripts/test": repo.read("scripts/test")}).write(
        {"tasks.md": blocks(readme, "markdown")[0]}
    )
    answer = json.dumps({"type": "result", "subtype": "success", "result": "%s"})
    word = '[ -n "$AGENT_QUEUE_ROLE" ] && word=APPROVE || { echo work > file$AGENT_QUEUE_TASK_ID; word=DONE; }'
    script(tmp_path / "agents/claude", f"{word}; printf '{answer}\\n' $word")
    finish(
        repo.start("sh", "-ec", commands, env={"PATH": f"{tmp_path}/agents:{os.environ['PATH']}"})
    )
    assert repo.read("tasks.md").count("- [x]") == 3 and len(repo.subjects()) == 5
