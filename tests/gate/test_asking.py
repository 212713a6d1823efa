"""An honest way out: a question or a block lands nothing, costs nothing and keeps the work."""

import json
import os

import pytest
from support.world import boxes, script

ASKS_UNTIL_ANSWERED = """
if grep 'A person says: Use v2' > /dev/null; then echo v2 >> api; echo DONE; exit; fi
[ $ID != 1 ] && touch file$ID || { echo half > api; echo '%s: Which version?'; }"""


@pytest.mark.parametrize(("word", "kind"), [("QUESTION", "answer"), ("BLOCKED", "help")])
def test_it_waits_with_its_work_holds_only_its_dependants_and_goes_on_with_the_reply(
    repo, tmp_path, word, kind
):
    repo.configured(notify=f"cat >> {tmp_path}/heard")
    repo.plan("- [ ] api (id: a) (files: api)\n- [ ] after (after: a)\n- [ ] beside (files: api)\n")
    report = repo.run(ASKS_UNTIL_ANSWERED % word, code=8).json
    need = {"kind": kind, "text": "Which version?"}
    assert [(each["id"], each["needs"]) for each in report["needs_you"]] == [(1, need)]
    assert repo.statuses() == ["held", "pending", "completed"] and not repo.landed("api")
    assert [(each["needs"], each["attempts"]) for each in repo.aq("inbox", "--json").json] == [
        (need, 0)
    ]
    assert "next: agent-queue reply 1" in repo.aq("inbox").out
    heard = [json.loads(line) for line in (tmp_path / "heard").read_text().splitlines()]
    assert [each["needs"] for each in heard if each["event"] == "needs_you"] == [need]

    repo.aq("reply", 1, "Use v2")
    repo.run(ASKS_UNTIL_ANSWERED % word)
    assert repo.landed("api") == "half\nv2" and repo.statuses() == ["completed"] * 3


@pytest.mark.parametrize(
    ("second_answer", "code"), [("DONE", 0), ("Hard to say.", 8), ("DONE: in a way", 8)]
)
def test_a_preset_without_a_verdict_is_asked_once(repo, tmp_path, second_answer, code):
    def says(text):
        return "echo '" + json.dumps({"type": "result", "subtype": "success", "result": text}) + "'"

    asked = f"echo >> {tmp_path}/asked; {says(second_answer)}"
    script(
        tmp_path / "bin/claude",
        f"if grep -q 'How did'; then {asked}; else echo 1 > work; {says('I edited.')}; fi",
    )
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


KEY_HEADER = "-----BEGIN RSA PRIVATE KEY-----"


@pytest.mark.parametrize(
    "words",
    [
        f"echo 'It wants {KEY_HEADER}'; echo 'BLOCKED: no key'",
        "echo 'QUESTION: Which?'; printf -- '- option %s\\n' 1 2 3 4 5 6 7 8 9",
        """python3 -c "print('log\\n' * 400_000 + 'BLOCKED: no key\\n' + 'log\\n' * 400_000 + 'DONE')" """,
        "echo 'DONE - not really'",
    ],
)
def test_a_commands_refusal_is_heard_whatever_surrounds_it(repo, words):
    repo.plan(boxes(1))
    repo.run(f"echo stub > work; {words}", code=8)
    assert repo.statuses() == ["held"] and not repo.landed("work")


@pytest.mark.parametrize("command", ["done", "complete"])
def test_a_workers_refusal_is_read_before_it_is_redacted(repo, command):
    repo.plan(boxes(1))
    repo.claim().write({"work": "stub"}).aq(
        command, 1, "--result", f"{KEY_HEADER}\nBLOCKED: no key", code=None
    )
    assert repo.task(1)["needs"] == {"kind": "help", "text": "no key"}


def test_verdicts_in_an_echoed_brief_are_not_the_agents(repo):
    repo.configured(max_attempts=1)
    repo.aq("add", "Parse the log", "Its lines read:\nBLOCKED: by the firewall")
    repo.aq("add", "Look", "--depends-on", 1)
    repo.aq("add", "Write", "--depends-on", 2)
    repo.run("cat; case $ID in 1) echo 1 > work;; 2) echo 'NO CHANGE: all is well';; esac", code=1)
    assert repo.statuses() == ["completed", "completed", "failed"]
