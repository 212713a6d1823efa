from support.queues import claim, put_task, queue_of

from agent_queue.core import retention
from agent_queue.core.model.status import NeedsPerson
from agent_queue.core.model.task import Account, Completion, Work
from agent_queue.core.runs import neighbours
from agent_queue.core.scheduling import claims
from agent_queue.core.tasks import inbox
from agent_queue.core.tasks.callers import Caller


def land(queue, task_id, files=(), notes=()):
    work = Work(files=files, account=Account(notes=notes))
    put_task(
        queue,
        task_id,
        status="completed",
        completion=Completion(1, commit="c"),
        work=work,
        moved_at=task_id,
    )


def test_it_names_the_work_beside_what_landed_and_answers():
    queue = queue_of(
        {}, {"title": "Cart", "files": ["cart.py"]}, {"title": "Money"}, {"title": "Tax"}
    )
    claim(queue, task_id=2)
    land(queue, 3, ("money.py",), ("Use money().",))
    inbox.wait_for_person(queue, 4, Caller(), NeedsPerson("answer", "Cents?"))
    inbox.reply(queue, 4, "Always cents.")

    found = neighbours.sections(queue, queue.get(1), {})
    assert found[neighbours.BESIDE] == "- Task 2, Cart (cart.py)"
    assert found[neighbours.LANDED] == "- Task 3, Money (money.py)\n  Its note: Use money()."
    assert '"Cents?": Always cents.' in found[neighbours.ANSWERS]


def test_a_note_waits_until_its_work_has_landed():
    queue = queue_of({}, {})
    claim(queue, task_id=2)
    put_task(queue, 2, status="merging", work=Work(account=Account(notes=("Use it.",))))
    assert "Use it." not in "".join(neighbours.sections(queue, queue.get(1), {}).values())


def test_work_that_waits_for_its_repair_can_be_read():
    queue = queue_of({}, {})
    put_task(queue, 2, work=Work("agent-queue/2", account=Account(descriptions=("Added it.",))))
    found = neighbours.sections(queue, queue.get(1), {"agent-queue/2": "abc"})
    assert found[neighbours.BESIDE].endswith("git diff HEAD...abc")


def test_a_crowd_fits_and_the_nearest_are_chosen():
    queue = queue_of({"files": ["tax.py"]}, *[{"title": "長い名前" * 20}] * 1050)
    for task_id in range(2, 1002):
        land(queue, task_id, (f"src/file{task_id}.py",), ("Something. " * 20,))
    land(queue, 3, ("tax.py",), ("Rates are in cents.",))
    for task_id in range(1002, 1052):
        claim(queue, f"agent{task_id}", task_id=task_id)

    found = neighbours.sections(queue, queue.get(1), {})
    assert len("".join([*found, *found.values()]).encode()) < 4100
    assert found[neighbours.LANDED].startswith("- Task 3,") and "more)" in found[neighbours.BESIDE]


def test_an_old_task_with_a_note_stays_out_of_the_archive():
    queue = queue_of(*[{}] * 451)
    for task_id in range(1, 451):
        land(queue, task_id, notes=("Use it.",) if task_id == 1 else ())
    assert retention.retire(queue) and 1 in queue.tasks


def test_an_old_look_at_a_worktree_leaves_the_files_of_submitted_work_alone():
    queue = queue_of({})
    token = claim(queue).claim.token
    put_task(queue, 1, status="merging", work=Work(files=("cart.py",)))
    claims.observe(queue, {token: claims.Activity(queue.now, ())})
    assert queue.get(1).work.files == ("cart.py",)
