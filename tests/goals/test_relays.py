from support.mcp_client import connected
from support.world import Gate, boxes, finish, until


def test_a_48_step_relay_survives_a_kill_and_a_failed_gate(repo, tmp_path):
    gate = Gate(tmp_path)
    repo.aq(
        "relay",
        "start",
        "Audit",
        "--roles",
        ",".join(["reader", "writer"] * 24),
        "--min-quality",
        0.7,
    )
    agent = repo.agent(f"""cat > {tmp_path}/baton; echo $ID >> {tmp_path}/steps
        [ $ID != 25 ] || {{ {gate.command}; }}
        [ $ID != 40 ] || echo $TRY > code
        head -c 3000 /dev/zero | tr '\\0' x; echo found $ID
        if [ $ID.$TRY = 40.1 ]; then echo QUALITY: 0.2; else echo '**QUALITY: 0.9**'; fi""")
    running = repo.start("agent-queue", "run", "-j", 1, *agent)
    gate.wait()
    running.kill()
    finish(running, -9)
    running = repo.start("agent-queue", "run", "-j", 1, *agent)
    gate.wait(2)
    gate.open()
    finish(running)
    status, baton = repo.aq("relay", "status", 1).json, (tmp_path / "baton").read_text()
    assert (status["status"], status["steps"][38]["attempts"], status["steps"][38]["quality"]) == (
        "completed",
        1,
        0.9,
    )
    assert list(map(int, (tmp_path / "steps").read_text().split())) == sorted(
        [*range(2, 50), 25, 40]
    )
    assert (repo.landed("code"), len(repo.subjects())) == ("2", 2)
    assert "step 48 of 48" in baton and "found 48" in baton and len(baton) < 14_000


def test_a_relay_driven_over_mcp(repo):
    repo.configured(max_attempts=1)
    step = {"pipeline_id": 1, "tokens_used": 40, "output_summary": "found it"}
    with connected(repo, "--tools", "relay") as tools:
        tools(
            "create_relay_pipeline",
            name="n",
            goal="Audit",
            agent_types=["a", "b", "c"],
            token_budget=100,
            min_quality=0.5,
        )
        assert tools("advance_relay", quality_score=0.1, **step)["status"] == "failed"
        tools("retry_relay_step", pipeline_id=1, step_index=0)
        tools("advance_relay", quality_score=1, **step)
    with connected(repo, "--tools", "relay") as tools:
        passed = tools("get_relay_baton", pipeline_id=1)
        assert (
            passed["baton"]["role"],
            passed["baton"]["tokens_left"],
            "found it" in passed["prompt"],
        ) == (
            "b",
            20,
            True,
        )
        assert "budget" in tools("advance_relay", quality_score=0.5, **step)["reason"]
        assert "budget" in tools.refusal("get_relay_baton", pipeline_id=1)["message"]
        assert [each["completed"] for each in tools("list_relay_pipelines", status="held")] == [2]
    repo.aq("relay", "retry", 1, 3, "--token-budget", 200)
    place = repo.claim().write({"code": "1"})
    assert "found it" in place.task["baton"] and place.aq("done", code=6)["error"] == "low_quality"
    place.aq("done", "--result", "QUALITY: 0.8")
    assert repo.aq("relay", "list").json[0]["status"] == "completed"


def test_a_breaker_tripped_over_mcp_routes_work_to_the_fallback_and_closes_after_a_trial(repo):
    repo.plan(boxes(2))
    for task_id in (1, 2):
        repo.aq("assign", task_id, "main")
    with connected(repo, "--tools", "breakers") as tools:
        tools("circuit_breaker_configure", agent_id="main", fallback_agent="spare")
        repo.aq("claim", "--agent", "spare", code=3)
        tools("circuit_breaker_trip", agent_id="main")
        repo.aq("claim", "--agent", "main", code=4)
        assert repo.aq("claim", "--agent", "spare")["id"] == 1
        tools("circuit_breaker_configure", agent_id="main", cooldown_seconds=0.1)
        tools("circuit_breaker_trip", agent_id="main")
        until(lambda: tools("circuit_breaker_status", agent_id="main")["state"] == "half-open")
        repo.aq("complete", repo.aq("claim", "--agent", "main")["id"], "--agent", "main")
        assert [each["state"] for each in tools("circuit_breaker_list")] == ["closed"]
