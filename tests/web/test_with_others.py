"""The board beside the rest of the product: a forge, costs, a real agent CLI and a second machine."""

import json
import os
import re

import pytest
from playwright.sync_api import expect
from support.board import button, card, column, view
from support.pull_requests import EDITS, hosted, only
from support.real_agents import run_with, shell
from support.world import Gate, Place, boxes, finish, script


def opened(page, task_id):
    view(page, "Board")
    card(page, task_id).click()
    return page.get_by_role("dialog", name="Task", exact=True)


class TestWithPullRequests:
    @pytest.fixture
    def repo(self, github_hub, tmp_path):
        tasks = "- [ ] Add login (id: a)\n- [ ] Add logout (after: a)\n"
        return hosted(github_hub, tmp_path, tasks, land="pr-per-task")

    def test_a_task_waits_for_its_merge_and_is_done_after_it(self, repo, github_hub, page):
        repo.run(EDITS, code=8)
        url = repo.task(1)["pull_request"]
        main = page.get_by_role("main")
        view(page, "Inbox")
        expect(main).to_contain_text("review and merge it")
        expect(main.locator(f'a[href="{url}"]')).to_be_visible()

        panel = opened(page, 1)
        expect(panel.locator(f'a[href="{url}"]').first).to_be_visible()
        expect(panel).to_contain_text("task-1")
        button(panel, "Close").click()
        expect(column(page, "Merging")).to_contain_text("Add login")
        expect(card(page, 2)).to_contain_text("waits for 1")
        view(page, "Report")
        expect(main).to_contain_text("Add login")
        expect(main).to_contain_text(re.compile(r"0 done.*1 to be merged"))

        github_hub.merge(only(github_hub.pulls())["number"])
        repo.run("echo 'QUESTION: Which button?'", code=8)
        expect(main).to_contain_text("1 done")
        expect(main.locator(f'a[href="{url}"]')).to_be_visible()
        view(page, "Inbox")
        expect(main).to_contain_text("Which button?")
        expect(main.locator(f'a[href="{url}"]')).to_have_count(0)


def test_costs_add_up_the_same_everywhere(repo, page, tmp_path):
    def ends(text, cost):
        usage = {"input_tokens": 1000, "output_tokens": 200}
        result = {"type": "result", "subtype": "success", "result": text, "usage": usage}
        return f"echo '{json.dumps(result | {'total_cost_usd': cost})}'"

    script(
        tmp_path / "bin/claude",
        f"""case $AGENT_QUEUE_TASK_ID in
        1) touch one; {ends("DONE", 1.25)};;
        2) {ends("QUESTION: Which?", 0.5)};;
        3) {ends("QUESTION: Why?", 2)};;
        esac""",
    )
    repo.plan(boxes(3))
    repo.aq("run", code=8, PATH=f"{tmp_path}/bin:{os.environ['PATH']}")
    repo.aq("cancel", 3)  # What it has cost is spent all the same.

    view(page, "Board")
    for task_id, cost in ((1, "$1.25"), (2, "$0.50"), (3, "$2.00")):
        expect(card(page, task_id)).to_contain_text(cost)
    panel = opened(page, 1)
    expect(panel).to_contain_text("$1.25, 1,200 tokens")
    button(panel, "Close").click()
    view(page, "Report")
    expect(page.get_by_role("main")).to_contain_text("$3.75")
    assert "$3.75" in repo.aq("report").out
    expect(page.get_by_text(re.compile(r"1 of 2 done.*\$3\.75"))).to_be_visible()


@pytest.mark.agent_cli
@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_real_agents_log_reads_as_what_it_did_and_said(repo, page, name):
    repo.plan(boxes(1))
    turns = [shell(name, "echo hello > greeting.txt"), "I wrote <b>the greeting</b>.\nDONE"]
    run_with(repo, name, turns)
    panel = opened(page, 1)
    log = panel.locator("section", has=page.get_by_role("heading", name="Log", exact=True))
    expect(log).to_contain_text("echo hello > greeting.txt")
    expect(log).to_contain_text("I wrote <b>the greeting</b>.")
    expect(log).not_to_contain_text('"type":')
    expect(panel).to_contain_text(f"{repo.task(1)['tokens']} tokens")
    expect(page.locator("body")).not_to_contain_text("$0.00")  # It is unknown, or under a cent.
    assert "$0.00" not in repo.aq("report").out


class TestWithTwoMachines:
    @pytest.fixture
    def machines(self, team):
        return team(boxes(1))

    @pytest.fixture
    def repo(self, machines):
        return machines[0]

    def test_one_follows_the_others_work_and_answers_its_question(self, machines, page, tmp_path):
        ant, bee = machines
        gate = Gate(tmp_path)
        asking = f"echo half > work; {gate.command}; echo 'QUESTION: Which version?'"
        run = bee.start("agent-queue", "run", *bee.agent(asking))
        view(page, "Board")
        expect(column(page, "In progress")).to_contain_text("bee")
        expect(card(page, 1)).not_to_contain_text("stalled")
        gate.wait()
        gate.open()
        finish(run, 8)

        panel = opened(page, 1)
        expect(panel).to_contain_text("Which version?")
        expect(panel).to_contain_text("on this machine")
        expect(panel).to_contain_text("half")
        panel.get_by_role("textbox").fill("Use v2")
        panel.get_by_role("button", name="Reply").click()
        expect(card(page, 1)).to_contain_text("ready")

        bee.run("grep 'Use v2' && echo v2 >> work")
        expect(column(page, "Done")).to_contain_text("task 1")
        assert ant.landed("work") == "half\nv2"
        page.goto(page.url.partition("#")[0] + "#timeline")
        expect(page.get_by_role("main")).to_contain_text("bee")

    def test_a_person_takes_over_the_work_that_the_other_left(self, machines, page):
        ant, bee = machines
        bee.run("echo half > work; echo 'BLOCKED: No key'", code=8)
        worktree = ant.aq("claim", 1, "--worktree")["worktree"]
        view(page, "Board")
        expect(column(page, "In progress")).to_contain_text("operator on ant")
        assert "at ant" in bee.aq("claim", 1, "--worktree", code=1)["message"]

        button(opened(page, 1), "Release").click()
        expect(card(page, 1)).to_contain_text("No key")
        assert bee.task(1)["needs"] and Place(worktree).read("work") == "half\n"
