"""The branches of tasks that will not be done."""

from support.world import boxes, finish

from agent_queue.cli.commands.project import cleaning_text
from agent_queue.core.tasks import lifecycle
from agent_queue.core.tasks.callers import Caller


def test_clean_names_them_with_what_they_hold_and_leaves_the_deleting_to_a_person(repo):
    repo.plan(boxes(3))
    repo.run("[ $ID = 2 ] || echo half > work$ID; echo 'QUESTION: Which?'", code=8)
    repo.claim(repo.aq("add", "empty")["id"])
    repo.publish({"later": "1"})
    repo.aq("cancel", 4)
    repo.project.store.update(lambda queue: lifecycle.hide(queue, 1, Caller()))
    before = repo.git("branch", "--list", "agent-queue/[0-9]*", "--format=%(refname:short)")

    report = repo.aq("clean").json
    assert [(each["id"], each["task"], each["holds"]) for each in report["abandoned"]] == [
        (1, "deleted", "+1 -0 lines in work1"),
        (4, "cancelled", "no changes"),
    ]
    assert repo.git("branch", "--list", "agent-queue/[0-9]*", "--format=%(refname:short)") == before

    finish(repo.start("sh", "-c", cleaning_text(report).rpartition(": ")[2]))
    assert repo.aq("clean")["abandoned"] == []
    assert repo.git("show", f"{repo.task(3)['branch']}:work3") == "half"
    repo.aq("retry", 1)
    assert not (repo.claim(1).path / "work1").exists()


def test_clean_names_work_that_a_task_was_done_without_and_a_revert_that_failed(repo):
    repo.configured(check="test -e work1").plan(boxes(2))
    repo.run("echo 1 > work$ID; [ $ID = 1 ] || echo 'QUESTION: Which?'", code=8)
    repo.aq("complete", 2, "--force")
    for _ in range(2):
        repo.aq("revert", 1, code=6)
    assert [(each["branch"], each["task"]) for each in repo.aq("clean")["abandoned"]] == [
        ("agent-queue/2-task-2", "done without it"),
        ("agent-queue/revert-1", "an unused revert"),
    ]
