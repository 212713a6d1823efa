"""`env` and `services`: a database for each worktree."""

import os
import re
import signal

import pytest
import yaml
from support.postgres import PASSWORD, sql
from support.projects import put_on_path
from support.world import Gate, boxes, finish, is_alive, processes_with, signal_all, until

from agent_queue.core.checks.databases import RECIPES


def together(gate, repo, agent, code=0):
    running = repo.start("agent-queue", "run", "-j", 2, *repo.agent(agent))
    gate.wait(2)
    gate.open()
    return finish(running, code)


def test_each_slot_and_check_has_a_workspace_of_its_own_in_the_users_variables(repo, tmp_path):
    gate, seen = Gate(tmp_path), tmp_path / "seen"
    note = f'echo "$DB" >> {seen}'
    repo.configured(
        check=note, setup=note, env={"DB": "db_${AGENT_QUEUE_WORKSPACE}:pa$sword"}
    ).plan(boxes(2))
    together(gate, repo, f"{note}; {gate.command}; touch $ID")
    values = set(seen.read_text().split())
    assert len(values) >= 3 and all(
        re.fullmatch(r"db_[a-z0-9_]+:pa\$sword", value) for value in values
    )


@pytest.mark.parametrize("sandbox", ["off", "on"])
def test_the_postgresql_recipe_keeps_one_agents_migration_from_the_others(
    repo, postgres, tmp_path, sandbox
):
    put_on_path(tmp_path / "clients", "psql", "createdb", "dropdb")
    recipe = yaml.safe_load(RECIPES["postgres"])
    recipe["env"] |= {"PGHOST": str(postgres.folder), "PGUSER": "team", "PGPASSWORD": PASSWORD}
    migrate = "psql $DATABASE_URL -c 'CREATE TABLE items ()'"
    repo.configured(check=migrate, sandbox=sandbox, max_attempts=1, **recipe).plan(boxes(3))
    assert len(repo.run(f"{migrate} && touch $ID", "-j", 2)["landed"]) == 3
    assert (
        sql(postgres.url("postgres"), "SELECT datname FROM pg_database WHERE datname LIKE 'app_%'")
        == []
    )


@pytest.mark.server
@pytest.mark.usefixtures("own_ports")
def test_the_redis_recipe_gives_each_a_server_and_leaves_none_running(repo, home, tmp_path):
    put_on_path(tmp_path / "redis", "redis-server", "redis-cli")
    gate, is_first = Gate(tmp_path), 'test "$(redis-cli -u $REDIS_URL incr visits)" = 1'
    repo.configured(check=is_first, max_attempts=1, **yaml.safe_load(RECIPES["redis"])).plan(
        boxes(2)
    )
    answer = together(gate, repo, f"{gate.command}; {is_first} && echo $REDIS_URL > $ID")
    assert len(answer["landed"]) == 2
    for task in (1, 2):
        assert finish(repo.start("redis-cli", "-u", repo.landed(task), "ping"), None).code != 0


def test_down_runs_after_a_kill(repo, tmp_path):
    gate, databases = Gate(tmp_path), tmp_path / "databases"
    databases.mkdir()
    mine = f"{databases}/$AGENT_QUEUE_WORKSPACE"
    repo.configured(check="none", services={"up": f"touch {mine}", "down": f"rm {mine}"}).plan(
        boxes(1)
    )
    running = repo.start(
        "agent-queue", "run", *repo.agent(gate.command), env={"DOOMED": str(tmp_path)}
    )
    gate.wait()
    signal_all({"DOOMED": str(tmp_path)}, signal.SIGKILL)
    finish(running, None)
    until(lambda: not processes_with({"DOOMED": str(tmp_path)}))
    assert len(os.listdir(databases)) == 1
    repo.aq("clean")
    assert os.listdir(databases) == []


def test_a_service_that_does_not_come_up_is_named_and_nothing_lands(repo):
    repo.configured(services={"up": "echo no server here; false"})
    answer = repo.branch("work", {"a": "1"}).merge("merge", "--json", code=None)
    assert answer.code != 0 and "no server here" in answer.out and not repo.landed("a")


@pytest.mark.parametrize(
    ("name", "text", "advice"),
    [
        ("docker-compose.yml", "services:\n  db:\n    image: postgres:16\n", "createdb"),
        (".env.example", "CACHE=redis://localhost\n", "redis-server"),
        ("shop/settings.py", "ENGINE = 'django.db.backends.mysql'\n", "docker compose up"),
        (".env.example", "# DB=postgres://localhost\nDB=sqlite:///app.db\n", None),
    ],
)
def test_a_shared_database_is_named_before_the_run_starts(repo, name, text, advice):
    repo.publish({name: text}).plan(boxes(1))
    notes = repo.run("true", "--dry-run", "--json")["notes"]
    assert [advice in note for note in notes] == ([True] if advice else [])
    repo.configured(env={"DB": "$AGENT_QUEUE_WORKSPACE"})
    assert repo.run("true", "--dry-run", "--json")["notes"] == []


def test_a_commit_that_passed_and_turns_red_points_outside_the_repository(repo, tmp_path):
    repo.configured(check=f"test ! -e {tmp_path}/migrated")
    repo.branch("first", {"a": "1"}).merge("merge")
    repo.git("pull", "-q", "origin", "main")
    (tmp_path / "migrated").touch()
    answer = repo.branch("second", {"b": "1"}).merge("merge", "--json", code=None)
    assert answer["target_red"] and "outside the repository" in answer.out


def test_a_check_that_is_ended_takes_its_services_down(repo, tmp_path):
    gate, database = Gate(tmp_path), tmp_path / "database"
    repo.configured(
        check=gate.command, services={"up": f"touch {database}", "down": f"rm {database}"}
    )
    checking = repo.start("agent-queue", "check")
    gate.wait()
    checking.terminate()
    finish(checking, None)
    assert not database.exists() and not is_alive(gate.visitors()[0])
