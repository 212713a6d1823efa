"""What can go wrong between us and the database."""

import os
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from support.postgres import PASSWORD, Saboteur, sql
from support.world import Gate, Repo, boxes, finish, script, until

from agent_queue.core.errors import QueueError
from agent_queue.core.shared.queue_identity import Origin, queue_name, remote_path
from agent_queue.core.tasks import editing


@pytest.fixture
def repo(database, tmp_path):
    os.environ["AGENT_QUEUE_STORE"] = database
    return Repo.create(tmp_path / "app").configured(store_timeout=1)


def test_only_what_changed_is_written(repo, database):
    repo.plan(boxes(5))
    versions = "SELECT id, xmin::text FROM agent_queue.tasks"
    before = sql(database, versions)
    repo.aq("claim", "--agent", "a")
    assert [task for task, _ in set(sql(database, versions)) - set(before)] == [1]


def test_leases_go_by_the_databases_clock(repo, monkeypatch):
    monkeypatch.setattr("time.time", lambda: 0.0)
    assert repo.project.store.read().now > 1e9


def test_many_migrate_at_once_and_a_newer_schema_is_refused(repo, database):
    sql(database, "DROP SCHEMA agent_queue CASCADE")
    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(lambda title: repo.aq("add", title)["id"], "abcdef")) == [
            1,
            2,
            3,
            4,
            5,
            6,
        ]
    sql(database, "UPDATE agent_queue.projects SET format = 99")
    assert repo.aq("add", "g", code=1)["error"] == "newer_format"
    sql(
        database,
        "UPDATE agent_queue.projects SET format = 1; INSERT INTO agent_queue.migrations VALUES (99)",
    )
    assert repo.aq("add", "g", code=1)["error"] == "newer_format"
    assert sql(database, "SELECT count(*) FROM agent_queue.tasks") == [(6,)]


def test_a_process_notices_that_the_database_was_replaced(repo, database):
    store = repo.project.store
    store.update(lambda queue: editing.add(queue, title="old"))
    sql(database, "DELETE FROM agent_queue.projects")
    repo.aq("init")
    repo.aq("add", "new")
    assert store.read().get(1).title == "new"


@pytest.mark.parametrize("was_committed", [True, False])
def test_a_claim_whose_reply_is_lost_is_made_once(repo, postgres, database, was_committed):
    repo.plan(boxes(3))
    saboteur = Saboteur(postgres, database, was_committed)
    task = repo.aq("claim", "--agent", "a", AGENT_QUEUE_STORE=saboteur.url)
    assert saboteur.has_struck and repo.statuses() == ["in-progress", "pending", "pending"]
    assert repo.events(1) == ["added", "claimed"]
    repo.aq("release", task["id"], "--token", task["token"])


def test_an_outage_is_waited_for_and_then_reported(repo, postgres, home):
    repo.aq("add", "one")
    postgres.crash()
    try:
        assert repo.aq("add", "two", code=1)["error"] == "store_unreachable"
        assert "cannot be reached" in repo.aq("doctor", code=1).out
        repo.write({".agent-queue.yml": "store_timeout: 60"})
        patient = repo.start("agent-queue", "add", "three")
    finally:
        postgres.start()
    assert finish(patient)["id"] == 2
    assert not list(home.rglob("queue.json"))


def test_a_shell_without_the_variable_gets_no_queue_of_its_own(repo, home):
    repo.plan(boxes(1))
    for command in (["status"], ["add-file", "tasks.md"]):
        assert repo.aq(*command, code=1, AGENT_QUEUE_STORE="")["error"] == "no_store"
    assert not list(home.rglob("queue.json"))
    assert repo.aq("add", "on purpose", AGENT_QUEUE_STORE="local")["id"] == 1
    assert repo.aq("claim", "--agent", "a", code=1, AGENT_QUEUE_STORE="")["error"] == "no_store"


def test_a_holder_that_lost_the_merge_lock_can_write_nothing(repo, database):
    store = repo.project.store
    with store.merge_lock():
        sql(
            database,
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_locks WHERE locktype = 'advisory'",
        )
        for _ in range(2):
            with pytest.raises(QueueError, match="merge lock"):
                store.update(lambda queue: editing.add(queue, title="late"))
    assert store.read().tasks == {}


def test_a_check_that_outlives_its_lock_publishes_nothing(repo, database, tmp_path):
    first, second = Gate(tmp_path, "first"), Gate(tmp_path, "second")
    check = f"if [ -e {first.opened} ]; then {second.command}; else {first.command}; fi"
    merging = repo.branch("work", {"file": "1"}).start("agent-merge", "--check", check)
    first.wait()
    sql(
        database, "SELECT pg_terminate_backend(pid, 5000) FROM pg_locks WHERE locktype = 'advisory'"
    )
    first.open()
    second.wait()
    assert repo.subjects() == ["start"]
    second.open()
    assert finish(merging)["status"] == "merged" and repo.subjects() == ["start", "work"]


@pytest.mark.parametrize("given_by", ["url", "PGPASSWORD", "settings"])
def test_the_password_goes_nowhere(repo, database, home, tmp_path, given_by):
    spellings = (PASSWORD, quote(PASSWORD, safe=""))
    os.environ.update(DATABASE_URL=database, SOME_NAME=PASSWORD)
    if given_by == "PGPASSWORD":
        os.environ.update(
            AGENT_QUEUE_STORE=database.replace(f":{spellings[1]}", ""), PGPASSWORD=PASSWORD
        )
    dump = f"env >> {tmp_path}/environments"
    script(repo.path / ".git/hooks/pre-push", dump)
    repo.configured(
        check=dump, setup=dump, notify=dump, **{"store": database} if given_by == "settings" else {}
    )
    if given_by == "settings":
        del os.environ["AGENT_QUEUE_STORE"]
    repo.aq("add", "one")
    replies = [
        repo.run(f"{dump}; env; touch file"),
        *map(repo.aq, ("init", "doctor", "status", "export", "log")),
    ]
    until(lambda: (tmp_path / "environments").read_text().count("\nPATH=") >= 6)
    written = [tmp_path / "environments", *(path for path in home.rglob("*") if path.is_file())]
    text = "".join(
        [*(reply.out + reply.err for reply in replies), *(path.read_text() for path in written)]
    )
    assert not any(spelling in text for spelling in spellings)


@pytest.mark.parametrize(
    ("login", "error"),
    [
        ("postgresql://team:hunter2@", "store_refused"),
        ("postgresql://team:hunter2%zz@", "bad_store"),
        ("postgresql://team:x@hunter2@", "bad_store"),
        ("postgresql://team:hunter2/x@", "bad_store"),
        ("mysql://team:hunter2@", "bad_store"),
    ],
)
def test_a_wrong_url_is_refused_without_being_quoted(repo, database, login, error):
    reply = repo.aq("status", code=1, AGENT_QUEUE_STORE=login + database.partition("@")[2])
    assert reply["error"] == error and "hunter2" not in reply.out + reply.err


def test_clones_find_their_queue_however_they_spell_the_remote():
    queues = {"shop": Origin("acme/shop", "root"), "named": None}
    for url in (
        "git@github.com:acme/shop.git",
        "https://me@github.com/Acme/shop/",
        "ssh://git@alias:22/acme/shop",
    ):
        assert queue_name("elsewhere", Origin(remote_path(url), "root"), queues) == "shop"
    assert queue_name("shallow", Origin(remote_path("/srv/git/acme/shop.git")), queues) == "shop"
    assert queue_name("shop", Origin("other/shop", "unrelated"), queues) == "shop-2"
    assert queue_name("named", Origin("x", "y"), queues) == "named"
    for unclear in (Origin("fork/shop", "root"), Origin("acme/renamed")):
        with pytest.raises(QueueError, match="history"):
            queue_name("shop", unclear, queues)
