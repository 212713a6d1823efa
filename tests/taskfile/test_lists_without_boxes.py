"""What a list's tasks are is settled when it is queued, and no edit turns notes into tasks."""

import pytest


def test_a_plan_in_bullets_is_run_once_and_left_as_it_is(repo):
    plan = "# TODO\n1. Store\n2. Pay\n"
    repo.publish({"TODO.md": plan}).aq("add-file", "TODO.md")
    repo.run("touch file$ID")
    assert [task["status"] for task in repo.aq("list", "--json").json] == ["completed"] * 2
    assert repo.read("TODO.md") == plan

    repo.write({"TODO.md": plan + "3. [ ] Show\n4. Sum\n"})
    assert [task["title"] for task in repo.aq("add-file", "TODO.md").json] == ["Show", "Sum"]


@pytest.mark.parametrize(
    "notes", ["## To do\n- Ask Ann\n- Ask Bob\n", "## Phase 1: Cart\n## Phase 2: Till\n"]
)
def test_the_notes_of_a_list_that_loses_its_last_box_are_not_queued(repo, notes):
    repo.publish({"TODO.md": f"{notes}- [ ] Store\n"}).aq("add-file", "TODO.md")
    repo.write({"TODO.md": notes}).aq("add", "Pay")
    repo.run("touch file$ID")
    assert repo.aq("add-file", "TODO.md").json == []
    tasks = {task["title"]: task["status"] for task in repo.aq("list", "--json").json}
    assert tasks == {"Store": "cancelled", "Pay": "completed"}


@pytest.mark.parametrize(
    "plan",
    [
        "## Cart\n- Store\n## Till\n- Pay\n",
        "**Phase 1: Cart**\n- Store\n**Phase 2: Till**\n- Pay\n",
    ],
)
def test_a_plan_that_is_read_by_its_shape_keeps_its_tasks_when_it_is_edited(repo, plan):
    repo.publish({"TODO.md": plan}).aq("add-file", "TODO.md")
    repo.write({"TODO.md": plan + "\n## About\n" + "A shop sells things.\n" * 20})
    assert repo.aq("add-file", "TODO.md").json == []
    repo.run("touch file$ID")
    assert repo.statuses() == ["completed"] * 2


LOTS = "## Lot 1: Store\nSoon.\n## Lot 2: Pay\nSoon.\n## Lot 3: Show\nSoon.\n"


def test_a_box_that_is_added_to_a_plan_of_headings_cancels_nothing(repo):
    repo.publish({"PLAN.md": LOTS}).aq("add-file", "PLAN.md")
    repo.publish({"PLAN.md": LOTS + "- [ ] Ask\n"}).run("touch file$ID")
    assert repo.statuses() == ["completed"] * 3
    assert repo.landed("PLAN.md") == LOTS + "- [x] Ask"


def test_a_unit_makes_the_new_boxes_of_such_a_plan_its_tasks(repo):
    repo.publish({"PLAN.md": LOTS}).aq("add-file", "PLAN.md")
    repo.write({"PLAN.md": LOTS + "- [ ] Ask\n"})
    assert [task["title"] for task in repo.aq("add-file", "PLAN.md", "--unit", "leaf").json] == [
        "Ask"
    ]


@pytest.mark.parametrize(
    ("plan", "flags", "added"),
    [
        ("## Cart\n- Store\n- Sum\n## Till\n- Pay\n", [], "- [ ] Ask\n"),
        (LOTS, [], "\n## Today\n- [ ] Ask\n"),
        ("## Cart\n- [ ] Store\n- [ ] Sum\n## Till\n- [ ] Pay\n", ["--unit", "section"], ""),
    ],
    ids=["topics", "headings", "unit"],
)
def test_a_renamed_list_is_read_as_it_was(repo, plan, flags, added):
    repo.publish({"TODO.md": plan}).aq("add-file", "TODO.md", *flags)
    repo.write({"TODO.md": plan + added}).aq("add-file", "TODO.md")
    before = repo.statuses()
    repo.write({"TODO.md": None, "WORK.md": plan + added})
    assert repo.aq("add-file", "WORK.md").json == []
    assert repo.statuses() == before
    assert list(repo.project.store.read().ledger.task_files) == ["WORK.md"]


@pytest.mark.parametrize(("text", "count"), [("Soon.", 0), ("Now for the till.", 3)])
def test_a_finished_plan_is_not_taken_for_the_next_one_with_its_headings(repo, text, count):
    repo.publish({"PLAN.md": LOTS}).run("touch file$ID", "PLAN.md")
    repo.write({"PLAN.md": None, "PLAN-2.md": LOTS.replace("Soon.", text)})
    assert len(repo.aq("add-file", "PLAN-2.md").json) == count
