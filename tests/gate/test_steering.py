"""Editing the list while its tasks are being worked on."""

import pytest
from support.world import Gate, finish, is_alive, until


@pytest.mark.parametrize("by", ["list", "reply"])
def test_new_text_restarts_a_running_task_from_its_work(repo, tmp_path, by):
    gate = Gate(tmp_path)
    repo.plan("- [ ] Set the limit -- to 100\n")
    agent = repo.agent(
        f"if grep -q 'to 5'; then echo new >> work; else echo old > work; {gate.command}; fi"
    )
    run = repo.start("agent-queue", "run", *agent)
    gate.wait()
    if by == "list":
        repo.write({"tasks.md": "- [ ] Set the limit -- to 5\n"})
    else:
        repo.aq("reply", 1, "Set it to 5")
    finish(run)
    assert repo.landed("work") == "old\nnew" and repo.task(1)["attempts"] == 0


@pytest.mark.parametrize(
    ("text", "status"), [("", "cancelled"), ("- [-] one\n", "held"), (None, "held")]
)
def test_deleting_or_holding_a_running_task_stops_it_with_its_work_kept(
    repo, tmp_path, text, status
):
    gate = Gate(tmp_path)
    repo.plan("- [ ] one\n")
    run = repo.start("agent-queue", "run", *repo.agent(f"echo half > work; {gate.command}"))
    gate.wait()
    if text is None:
        repo.aq("hold", 1)
    else:
        repo.write({"tasks.md": text})
    finish(run)
    until(lambda: not is_alive(gate.visitors()[0]))
    assert repo.statuses() == [status] and not repo.landed("work")
    assert repo.git("show", f"{repo.task(1)['branch']}:work") == "half"


def test_a_worker_hears_of_new_text_before_its_work_lands(repo):
    repo.plan("- [ ] Set the limit -- to 100\n")
    worker = repo.claim().write({"limit": "100"})
    repo.write({"tasks.md": "- [ ] Set the limit -- to 5\n"})
    refusal = worker.aq("done", code=1)
    assert (
        refusal["error"] == "task_changed"
        and "to 5" in refusal["message"]
        and not repo.landed("limit")
    )
    worker.write({"limit": "5"}).aq("done")
    assert repo.landed("limit") == "5" and repo.read("tasks.md") == "- [x] Set the limit -- to 5\n"


def test_a_sync_changes_only_what_changed_in_the_file(repo):
    repo.plan("- [ ] one -- short #old !low\n")
    repo.aq("edit", 1, "--description", "much more", "--priority", "high")
    repo.write({"tasks.md": "- [ ] one -- short #new !low\n"}).aq("add-file", "tasks.md")
    assert [repo.task(1)[key] for key in ("description", "priority", "tags")] == [
        "much more",
        "high",
        ["new"],
    ]
    repo.write({"tasks.md": "- [ ] one -- newest #new !low\n"}).aq("add-file", "tasks.md")
    assert [repo.task(1)[key] for key in ("description", "priority")] == ["newest", "high"]
