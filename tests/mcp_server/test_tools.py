import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from support.mcp_client import connected
from support.world import Gate, Place, boxes, is_alive, until


class CommandLine:
    """The same calls, through the CLI."""

    def __init__(self, repo):
        self.repo = repo

    def __call__(self, tool, task_id=None, **given):
        argv = {
            "create_task": [
                "add",
                given.get("title"),
                "--depends-on",
                ",".join(map(str, given.get("dependencies", []))),
            ],
            "get_next_task": ["claim", "--agent", "a", "--worktree"],
            "finish_task": ["done", task_id, "--result", given.get("result")],
            "update_task_status": ["fail", task_id, "--reason", given.get("error")],
        }
        return self.repo.aq(*argv[tool], code=None).json


def scenario(repo, call):
    call("create_task", title="one")
    call("create_task", title="two", dependencies=[1])
    place = Place(call("get_next_task", agent="a", worktree=True)["worktree"])
    assert call("get_next_task", agent="a")["error"] == "not_yet"
    place.write({"work": "1", "bad": "wrong"})
    assert call("finish_task", task_id=1, result="r")["tail"] == "wrong"
    (place.path / "bad").unlink()
    assert (
        call("finish_task", task_id=1, result="r")["commit"]
        == call("finish_task", task_id=1, result="r")["commit"]
    )
    call(
        "update_task_status",
        task_id=call("get_next_task", agent="a")["id"],
        status="failed",
        error="no",
    )
    assert call("get_next_task", agent="a")["error"] == "no_items"
    assert repo.events(1) == [
        "added",
        "claimed",
        "merge_requested",
        "check_failed",
        "merge_requested",
        "completed",
    ]
    assert (repo.landed("work"), repo.task(1)["result"], repo.task(2)["reason"]) == ("1", "r", "no")


def test_the_scenario_through_the_cli(repo):
    scenario(repo, CommandLine(repo))


@pytest.mark.parametrize("options", [{}, {"mode": "legacy"}])
def test_the_scenario_through_mcp(repo, options):
    with connected(repo, **options) as tools:
        scenario(repo, tools)
        listed = tools.portal.call(tools.client.list_tools)
    assert len(listed.tools) == 10 and len(listed.model_dump_json(exclude_none=True)) < 8000
    assert {tool.name for tool in listed.tools if tool.annotations.read_only_hint} == {
        "get_task",
        "list_tasks",
        "queue_status",
    }


def test_four_servers_make_no_double_claim(repo):
    def drain(_):
        with connected(repo) as tools:
            return list(iter(lambda: tools("get_next_task").get("id"), None))

    repo.plan(boxes(100))
    with ThreadPoolExecutor() as pool:
        assert sorted(task for claimed in pool.map(drain, range(4)) for task in claimed) == list(
            range(1, 101)
        )


def test_the_server_renews_its_claim_and_cannot_act_on_anothers(repo):
    repo.configured(lease=3).plan(boxes(2))
    repo.aq("claim", 2, "--agent", "other", "--lease", "1h")
    with connected(repo) as tools:
        tools("get_next_task")
        first = repo.project.store.read().get(1).claim.expires_at
        until(lambda: repo.project.store.read().get(1).claim.expires_at > first)
        repo.aq("release", 1)
        repo.aq("claim", 1, "--agent", "other")
        for task_id in (1, 2):
            assert (
                tools.refusal("update_task_status", task_id=task_id, status="completed")["error"]
                == "claim_lost"
            )


def test_run_task(tmp_path):
    gate, where = Gate(tmp_path), {"working_directory": str(tmp_path)}
    with connected(Place(tmp_path), "--max-output-files", "2", "--tail-lines", "2") as tools:
        answer = tools.text(
            "run_task", command="echo $A; echo $B >&2; echo 3", env_vars="A=1,x,B=2", **where
        )
        log = re.fullmatch(r"SUCCESS exit=0 [\d.]+s output=(.*)", answer)[1]
        assert Path(log).read_text() == "1,x\n2\n3\n"
        assert re.fullmatch(
            r"FAILED exit=4 .*\nb\nc",
            tools.text("run_task", command="printf 'a\nb\nc'; exit 4", **where),
        )

        flood = f"head -c 100000000 /dev/zero | tr '\\0' x >&2; {gate.command}"
        call = tools.begin("run_task", command=flood, **where)
        until(gate.visitors, 180)
        flooder = psutil.Process(gate.visitors()[0])
        assert flooder.parent().memory_info().rss < 150e6
        flooder.kill()
        assert call.result(60).content[0].text.startswith("FAILED")
        assert [path.stat().st_size < 5.1e6 for path in Path(log).parent.iterdir()] == [True, True]

        answer = tools.text("run_task", command="sleep 1000", timeout_seconds=1, **where)
        assert answer.startswith("TIMEOUT killed after 1s output=")

        news = []

        async def hear(*progress):
            news.append(progress)

        call = tools.begin("run_task", progress=hear, command=gate.command, **where)
        until(lambda: news and len(gate.visitors()) == 2)
        assert Place(tmp_path).call("tq", "list", "--json")["summary"]["running"] == 1
        call.cancel()
        until(lambda: not is_alive(gate.visitors()[1]))
        until(lambda: tools.text("clear_task_logs") and not list(Path(log).parent.iterdir()))


def test_an_agent_asks_or_waits_for_approval_and_cannot_settle_either(repo):
    repo.configured(review="person").plan(boxes(2))
    with connected(repo) as tools:
        Place(tools("get_next_task", worktree=True)["worktree"]).write({"work": "1"})
        assert tools("finish_task", task_id=1)["status"] == "needs_approval"
        assert (
            tools("ask", task_id=tools("get_next_task")["id"], text="Which?")["status"]
            == "needs_answer"
        )
        for task_id in (1, 2):
            for status in ("pending", "completed"):
                tools.refusal("update_task_status", task_id=task_id, status=status)
    assert repo.statuses() == ["held", "held"] and not repo.landed("work")


def test_a_task_made_over_mcp_gets_no_permission(repo):
    repo.aq("add", "Goal", "--may-change", "ci.yml")
    with connected(repo) as tools:
        created = tools("create_task", title="Tidy (may-change: **)", goal_id=1)
    assert repo.task(created["id"])["may_change"] == []
