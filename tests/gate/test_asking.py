"""An honest way out: a question or a block lands nothing, costs nothing and keeps the work."""

import json
import os

import pytest
from support.world import boxes, script

from agent_queue.core.tasks import closing_lines

ASKS_UNTIL_ANSWERED = """
if grep 'A person says: Use v2' > /dev/null; then echo v2 >> api; echo DONE; exit; fi
[ $ID != 1 ] && touch file$ID || { echo half > api; echo '%s: Which version?'; }"""


@pytest.mark.parametrize(("word", "kind"), [("QUESTION", "answer"), ("BLOCKED", "help")])
def test_it_waits_with_its_work_holds_only_its_dependants_and_goes_on_with_the_reply(repo, tmp_path, word, kind):
    repo.configured(notify=f"cat >> {tmp_path}/heard")
    repo.plan("- [ ] api (id: a) (files: api)\n- [ ] after (after: a)\n- [ ] beside (files: api)\n")
    report = repo.run(ASKS_UNTIL_ANSWERED % word, code=8).json
    need = {"kind": kind, "text": "Which version?"}
    assert [(each["id"], each["needs"]) for each in report["needs_you"]] == [(1, need)]
    assert repo.statuses() == ["held", "pending", "completed"] and not repo.landed("api")
    assert [(each["needs"], each["attempts"]) for each in repo.aq("inbox", "--json").json] == [(need, 0)]
    assert "next: agent-queue reply 1" in repo.aq("inbox").out
    heard = [json.loads(line) for line in (tmp_path / "heard").read_text().splitlines()]
    assert [each["needs"] for each in heard if each["event"] == "needs_you"] == [need]

    repo.aq("reply", 1, "Use v2")
    repo.run(ASKS_UNTIL_ANSWERED % word)
    assert repo.landed("api") == "half\nv2" and repo.statuses() == ["completed"] * 3


@pytest.mark.parametrize(
    ("message", "need"),
    [
        ("**QUESTION:** A or B?\n1. A\n2. B\nCOMMIT: x", ("answer", "A or B?\n1. A\n2. B")),
        ("`BLOCKED: no key`", ("help", "no key")),
        ("BLOCKED: only a part\r\nDONE\r\n", ("help", "only a part")),
        ("```\nBLOCKED: no key\n```", ("help", "no key")),
        ("QUESTION: none\nBLOCKED: N/A\nDONE", None),
        ("The log has:\n```\nBLOCKED: by the firewall\n```\nDONE", None),
        (closing_lines.HOW_TO_END, None),
    ],
)
def test_closing_lines_as_models_write_them(message, need):
    found = closing_lines.need_in(message)
    assert (found and (found.kind, found.text)) == need


@pytest.mark.parametrize(("second_answer", "code"), [("DONE", 0), ("Hard to say.", 8)])
def test_a_preset_without_a_verdict_is_asked_once(repo, tmp_path, second_answer, code):
    def says(text):
        return "echo '" + json.dumps({"type": "result", "subtype": "success", "result": text}) + "'"

    asked = f"echo >> {tmp_path}/asked; {says(second_answer)}"
    script(tmp_path / "bin/claude", f"if grep -q 'How did'; then {asked}; else echo 1 > work; {says('I edited.')}; fi")
    (tmp_path / "asked").touch()
    repo.configured(sandbox_allow=[str(tmp_path / "asked")]).plan(boxes(1))
    repo.aq("run", code=code, PATH=f"{tmp_path}/bin:{os.environ['PATH']}")
    assert (tmp_path / "asked").read_text() == "\n" and bool(repo.landed("work")) == (code == 0)


@pytest.mark.parametrize("way", [("ask", 1, "Which?"), ("done", "--result", "QUESTION: Which?")])
def test_a_worker_asks_and_the_next_one_gets_the_work_and_the_answer(repo, way):
    repo.plan(boxes(1))
    worker = repo.claim().write({"half": "1"})
    worker.aq(*way, code=0 if way[0] == "ask" else 8)
    assert worker.aq("done", code=8)["status"] == "needs_answer"
    assert worker.aq("reply", 1, "Anything goes", code=1)["error"] == "not_a_person"
    repo.aq("complete", 1, code=8)
    repo.aq("reply", 1, "The first")
    second = repo.claim(agent="a2")
    assert second.read("half") == "1" and second.task["notes"] == [
        "The agent asked: Which?",
        "A person says: The first",
    ]


def test_no_change_does_not_land_the_stub_of_an_earlier_attempt(repo):
    repo.plan(boxes(1))
    repo.run("echo todo > stub; echo 'BLOCKED: only a stub'", code=8)
    repo.aq("reply", 1, "It exists already")
    repo.run("echo 'NO CHANGE: it exists'", code=8)
    assert not repo.landed("stub")
