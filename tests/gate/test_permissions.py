"""Only a person's mark lets a guarded file change."""

import pytest
from support.world import boxes

AS_AN_AGENT = {"AGENT_QUEUE_TASK_ID": "1"}


@pytest.fixture
def guarded(repo):
    return repo.configured(protected=["billing/"])


def test_a_mention_grants_nothing_and_a_goals_mark_does(guarded, tmp_path):
    guarded.plan(
        "- [ ] Do not touch billing/1.py\n- [ ] Declared (files: billing/2.py)\n"
        "- [ ] Goal (may-change: billing/**)\n  - [ ] Child\n"
    )
    guarded.run(f"cat > {tmp_path}/brief$ID; mkdir -p billing; echo 0 > billing/$ID.py", code=8)
    assert guarded.statuses() == ["held", "held", "completed", "completed"]
    assert guarded.task(4)["may_change"] == ["billing/**"]
    assert [
        "you may change: billing/**" in (tmp_path / f"brief{each}").read_text() for each in (1, 4)
    ] == [False, True]


def test_no_mark_lets_the_settings_change(repo):
    repo.aq(
        "add", "Tidy .agent-queue.yml", "--may-change", ".agent-queue.yml", "--may-change", "**"
    )
    worker = repo.claim().write({".agent-queue.yml": "sandbox: off\n"})
    worker.git("add", "--force", ".agent-queue.yml")
    assert "settings" in worker.aq("done", code=8)["message"]


def test_an_agent_can_neither_set_a_mark_nor_borrow_one(guarded):
    guarded.aq("add", "Mine")
    guarded.aq("add", "Goal", "--may-change", "billing/**")
    guarded.aq("add", "Child", "--parent", 2)
    worker = guarded.claim(1)
    for command in (
        ("add", "New", "--may-change", "**"),
        ("edit", 1, "--may-change", "**"),
        ("edit", 3, "--title", "x"),
    ):
        assert worker.aq(*command, code=1)["error"] == "not_a_person"
        assert guarded.aq(*command, code=1, **AS_AN_AGENT)["error"] == "not_a_person"
    worker.aq("add", "New", "--parent", 2)
    worker.aq("edit", 1, "--parent", 2)
    assert [guarded.task(each)["may_change"] for each in (1, 3, 4)] == [[], ["billing/**"], []]
    worker.write({"billing/rates.py": "0"}).aq("done", code=8)


def test_a_list_that_an_agent_queued_grants_nothing_until_a_person_names_it(repo, tmp_path):
    path = tmp_path / "more.md"
    path.write_text("- [ ] One (may-change: a)\n")
    assert "a person" in repo.aq("add-file", path, **AS_AN_AGENT).err
    path.write_text("- [ ] One (may-change: a)\n- [ ] Two (may-change: b)\n")
    repo.call("agent-orchestrate", "--once")
    assert [repo.task(each)["may_change"] for each in (1, 2)] == [[], []]
    repo.aq("add-file", path)
    assert [repo.task(each)["may_change"] for each in (1, 2)] == [["a"], ["b"]]


@pytest.mark.parametrize(
    ("name", "mark"),
    [
        ("tasks.md", "(may-change: **)"),
        ("next.md", "(may-change: **)"),
        ("tasks.md", "（ may-change：**）"),
    ],
)
def test_an_agents_mark_in_a_list_waits_for_a_person(repo, name, mark):
    repo.plan(boxes(1))
    report = repo.run(f"echo '- [ ] More {mark}' >> {name}", code=8)
    assert name in report["needs_you"][0]["needs"]["text"] and repo.statuses() == ["held"]


def test_an_agents_mark_in_a_plan_without_boxes_waits_for_a_person(repo):
    repo.plan(boxes(1))
    report = repo.run("printf '## Cart\\n- Store\\n- Pay (may-change: **)\\n' > TODO.md", code=8)
    assert "TODO.md" in report["needs_you"][0]["needs"]["text"]


def test_a_mark_that_is_taken_off_the_list_no_longer_counts(guarded):
    guarded.plan("- [ ] Goal (may-change: billing/**)\n  - [ ] Child\n")
    worker = guarded.claim().write({"billing/rates.py": "0"})
    assert worker.task["may_change"] == ["billing/**"]
    guarded.write({"tasks.md": "- [ ] Goal\n  - [ ] Child\n"})
    worker.aq("done", code=8)


def test_a_mark_set_with_edit_survives_a_sync_and_can_be_cleared(repo):
    repo.plan("- [ ] One (id: a)\n")
    repo.aq("edit", 1, "--may-change", "a,b")
    repo.plan("- [ ] First (id: a)\n")
    assert repo.task(1)["may_change"] == ["a", "b"]
    assert repo.aq("edit", 1, "--may-change", "")["may_change"] == []
