"""A verdict on the target is not trusted beyond its truth."""

import signal

from support.world import boxes, finish, until


def test_an_outage_of_what_the_check_needs_blames_nobody(repo, tmp_path):
    repo.configured(check=f"! test -e {tmp_path}/down").plan(
        "- [ ] one (id: a)\n" + "- [ ] more (after: a)\n" * 3
    )
    agent = f"echo >> {tmp_path}/runs; touch file$ID; [ $ID = 1 ] || touch {tmp_path}/down"
    assert len(repo.run(agent, code=1)["left"]) == 3
    (tmp_path / "down").unlink()
    repo.run(agent)
    assert len((tmp_path / "runs").read_text()) == 4
    assert [task["attempts"] for task in repo.aq("list", "--json").json] == [0] * 4


def test_an_outage_that_ends_before_the_target_is_asked_blames_nobody(repo, tmp_path):
    repo.configured(check=f"! mkdir {tmp_path}/first").aq("add", "one")
    repo.claim().write({"a": "1"}).aq("done")
    assert repo.task(1)["attempts"] == 0


def test_a_watching_run_notices_that_a_teammate_has_mended_the_target(repo, tmp_path):
    repo.publish({"bad": "x"}).plan(boxes(1))
    running = repo.start("agent-queue", "run", "--watch", *repo.agent("touch a"))
    until(lambda: "target_red" in repo.events(1))
    repo.clone(tmp_path / "mate").publish({"bad": ""})
    until(lambda: repo.statuses() == ["completed"])
    running.send_signal(signal.SIGTERM)
    finish(running, 130)
    repo.aq("doctor")
