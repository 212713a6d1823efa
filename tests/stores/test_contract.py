"""What every store must do."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.queues import claim
from support.world import finish, until

from agent_queue.core import retention
from agent_queue.core.errors import QueueError
from agent_queue.core.tasks import completion, editing, lifecycle
from agent_queue.core.tasks.callers import Caller


@pytest.fixture
def connect(either_store, repo):
    """Each call opens the store anew, as another process would."""
    return lambda: repo.project.store


def add(store, count=1, **fields):
    return store.update(
        lambda queue: [editing.add(queue, **{"title": "a task"} | fields) for _ in range(count)]
    )


def test_what_one_writes_another_reads_whole(connect):
    writer, reader = connect(), connect()
    assert reader.read().tasks == {}
    (task,) = add(
        writer,
        description="é 日本 \\u0000 '\"; -- \n\u2028🙂",
        meta={"nul": "\0", "deep": [1.5, None]},
    )
    assert reader.read().tasks == connect().read().tasks == {1: task}
    assert [(event.seq, event.kind) for event in reader.history()] == [(1, "added")]
    assert reader.history(1) == []
    assert abs(reader.read().now - time.time()) < 60


def test_a_failed_decision_and_a_changed_snapshot_leave_nothing(connect):
    store = connect()
    add(store)
    before = store.read()

    def decision(queue):
        editing.add(queue, title="never")
        queue.ledger.task_files["never"] = None
        lifecycle.cancel(queue, 99)

    with pytest.raises(QueueError):
        store.update(decision)
    claim(store.read())
    store.update(lambda queue: None)
    for each in (store, connect()):
        assert (each.read().tasks, each.read().ledger, len(each.history())) == (
            before.tasks,
            before.ledger,
            1,
        )


def test_decisions_take_turns(connect):
    add(connect(), 120)
    stores = [connect() for _ in range(6)] * 2  # two threads on each
    with ThreadPoolExecutor(len(stores)) as pool:
        claimed = pool.map(lambda store: [store.update(claim).id for _ in range(10)], stores)
    assert sorted(task for ids in claimed for task in ids) == list(range(1, 121))
    assert [event.seq for event in connect().history()] == list(range(1, 241))


def test_old_tasks_leave_the_working_set_and_can_come_back(connect):
    store, reader, count = connect(), connect(), 2 * retention.KEPT_FINISHED
    add(store, count + 1)
    assert len(reader.read().tasks) == count + 1
    store.update(lambda queue: [lifecycle.cancel(queue, number) for number in range(1, count + 1)])
    earlier = reader.read()
    assert len(earlier.tasks) == retention.KEPT_FINISHED + 1 and 1 not in earlier.tasks
    store.update(lambda queue: lifecycle.retry(queue, 1))
    assert [task.id for task in earlier.everything()] == list(range(1, count + 2))
    assert (
        reader.read().tasks == connect().read().tasks and reader.read().tasks[1].status == "pending"
    )
    assert len(reader.read().everything()) == count + 1 and len(reader.history()) == 2 * count + 2


def test_wait_returns_on_a_change_or_when_the_time_is_up(connect):
    store = connect()
    revision = store.read().ledger.revision
    store.wait(revision, 0.05)
    store.wait(revision - 1, 1000)
    waiters = [
        threading.Thread(target=store.wait, args=(revision, 1000), daemon=True) for _ in range(3)
    ]
    for waiter in waiters:
        waiter.start()
    waiters[0].join(0.2)
    assert waiters[0].is_alive()
    add(connect())
    until(lambda: not any(waiter.is_alive() for waiter in waiters))


def test_the_merge_lock_has_one_holder_and_dies_with_it(connect, repo):
    hold = "with open_project().store.merge_lock(): print(flush=True); signal.pause()"
    holder = repo.start(
        "python3", "-c", f"import signal\nfrom agent_queue.service.project.locate import *\n{hold}"
    )
    holder.stdout.readline()
    add(connect())  # the queue's lock is another
    store = connect()

    def take_over():
        with store.merge_lock():
            store.update(lambda queue: completion.complete(queue, 1, Caller()))

    successor = threading.Thread(target=take_over, daemon=True)
    successor.start()
    successor.join(0.3)
    assert store.read().get(1).status == "pending"
    holder.kill()
    finish(holder, None)
    until(lambda: store.read().get(1).status == "completed")


def test_the_main_job(either_store, repo):
    repo.plan("- [ ] first (id: a)\n- [ ] second (after: a)\n- [ ] third\n")
    repo.claim().write({"one": "1"}).aq("done")
    repo.run("[ $TRY = 2 ] || { echo work > file$ID; exit 1; }")
    assert repo.statuses() == ["completed"] * 3
    assert (repo.read("tasks.md").count("[x]"), repo.landed("file2"), repo.landed("file3")) == (
        3,
        "work",
        "work",
    )
    assert repo.origin.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"
    assert repo.git("branch", "--format=%(refname:short)") == "main"
