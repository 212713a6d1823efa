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
