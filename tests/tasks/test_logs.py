"""Which logs a task has, and how long it keeps them."""

from support.world import Gate, boxes

from agent_queue.core.log_retention import MOST
from agent_queue.service.processes import logs


def test_a_failed_tasks_logs_outlast_those_of_one_that_landed(repo):
    repo.configured(max_attempts=1).plan(boxes(2))
    repo.run("echo output of $ID; touch file$ID; [ $ID = 2 ]", code=1)
    project = repo.project
    for number in range(2 * MOST):
        logs.new_path(project, f"later-{number}").touch()

    assert len(list((project.folder / "logs").glob("*.log"))) <= MOST
    failed, landed = repo.aq("logs", 1), repo.aq("logs", 2)
    assert "output of 1" in failed.out and failed.err == ""
    assert landed.out == "" and "The logs of task 2 have been deleted" in landed.err


def test_a_batchs_check_goes_to_the_task_that_it_blames_or_to_those_that_it_lands(repo, tmp_path):
    gate = Gate(tmp_path)
    repo.configured(check=f"{gate.command}; ! grep . bad* && echo all is well").plan(boxes(5))
    files = ["a", "b", "bad", "c", "d"]
    workers = [repo.claim().write({name: f"a bug in {name}"}) for name in files]
    for worker in workers:
        worker.aq("done", "--wait", 0, code=4)
        gate.wait()
    gate.open()
    workers[2].aq("done", code=6)

    for task_id in (1, 2, 4, 5):
        repo.aq("done", task_id)
        shown = repo.aq("logs", task_id).out
        assert "a bug" not in shown and "all is well" in shown.rpartition("== task-")[2]
    assert "a bug in bad" in repo.aq("logs", 3).out


def test_each_log_is_named_on_a_line_of_its_own(repo):
    repo.plan(boxes(1))
    repo.run("touch work; printf DONE")
    assert "\nDONE\n== task-1-check" in repo.aq("logs", 1).out
