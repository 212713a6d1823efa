"""What we advise about a list works when it is followed."""

import re
import shlex

from agent_queue.cli import progress

TABLE = "| ID | Task | Depends on |\n|-|-|-|\n| T1 | Store | |\n"


def test_each_unit_that_a_refusal_offers_reads_the_list(repo):
    repo.write({"tasks.md": f"{TABLE}## More\n- [ ] Ask\n- [ ] Tell\n"})
    refused = repo.aq("add-file", "tasks.md", code=None)
    offers = set(re.findall(r"--unit (\w+) \((\d+) to do", refused.out + refused.err))
    assert offers
    for unit, count in offers:
        assert len(repo.aq("add-file", "tasks.md", "--dry-run", "--unit", unit).json) == int(count)


def test_a_unit_that_finds_nothing_is_named_as_the_cause(repo):
    refused = repo.write({"tasks.md": TABLE}).aq("add-file", "tasks.md", "--unit", "top", code=None)
    assert "without --unit" in refused.out + refused.err
    assert len(repo.aq("add-file", "tasks.md").json) == 1


def test_leaving_out_the_unit_is_not_offered_for_a_list_that_would_be_refused(repo):
    repo.write({"tasks.md": "## Phase 1: Cart\n### 1.1 Scope\n"})
    refused = repo.aq("add-file", "tasks.md", "--unit", "leaf", code=None)
    assert "--unit section (1 to do)" in refused.out + refused.err


def test_a_deleted_list_is_missed_only_while_it_has_work(repo):
    repo.publish({"tasks.md": "- [ ] one\n"}).aq("add-file", "tasks.md")
    repo.git("rm", "-q", "tasks.md")
    repo.git("commit", "-qm", "Drop the list")
    repo.git("push", "-q", "origin", "main")
    said = repo.aq("doctor", code=None)
    hint = re.search(r"git restore .*?tasks\.md", said.out + said.err)
    repo.git(*shlex.split(hint[0])[1:])
    assert repo.read("tasks.md") == "- [ ] one\n"

    repo.aq("complete", 1)
    repo.git("clean", "-qf", "tasks.md")
    repo.aq("add", "two")
    for said in (repo.run("touch file$ID"), repo.aq("doctor", code=None)):
        assert "tasks.md" not in said.out + said.err


def test_a_dry_run_does_not_promise_what_waits_for_a_held_task(repo):
    repo.commit(
        {
            "tasks.md": "- [ ] Cart (id: cart)\n  - [~] Store\n- [ ] Pay (id: pay) (after: cart)\n"
            "- [ ] Ship (after: pay)\n- [ ] Ask\n"
        }
    )
    preview = repo.aq("run", "tasks.md", "--command", "true", "--dry-run").json
    assert [task["title"] for task in preview["order"]] == ["Ask"]
    assert [(task["id"], task["waits_for"]) for task in preview["stalled"]] == [(3, 2), (4, 2)]
    assert "4 Ship (waits for task 2)" in progress.preview_text(preview)


def test_a_dry_run_does_not_promise_tasks_that_wait_for_each_other(repo):
    plan = "- [ ] Store 🆔 a ⛔ b\n- [ ] Pay 🆔 b ⛔ a\n- [ ] Ship ⛔ b\n- [ ] Ask\n"
    preview = repo.commit({"tasks.md": plan}).run("true", "tasks.md", "--dry-run").json
    assert [task["title"] for task in preview["order"]] == ["Ask"]
    assert {task["id"]: task["waits_for"] for task in preview["stalled"]} == {1: 2, 2: 1, 3: 1}
