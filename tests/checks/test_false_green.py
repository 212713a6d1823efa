"""Ways in which a check could pass although the commit is broken."""

import subprocess

import pytest
from support.world import boxes, is_alive, linux_only, script

from agent_queue.core.checks.daemons import is_build_daemon
from agent_queue.core.checks.scripts import every_line_counts


@pytest.mark.parametrize(
    ("text", "passes"),
    [
        ("false\ntrue", False),
        ("false && true  # why\ntrue\n", False),
        ("! true\n\n# a comment\ntrue", False),
        ("false && true;\ntrue", False),
        ("for n in 1 2; do\n  [ $n = 2 ]\ndone", False),
        ("grep -q b <<END && true\na\nEND\ntrue", False),
        ("cat > f <<'END'\na\n\nb\nEND\ntest $(wc -l < f) = 3", True),
        ("false ||\n  true\ntest a = \\\n  a\n", True),
        ('x="é\nb"\ncd /\ntest "$PWD" = /', True),
        ("set +e\nfalse\ntest $? = 1", True),
        ("for n in 1 2; do\n  [ $n = 2 ] && true\ndone", False),
        ("if false && true\nthen\n  true\nelse\n  (\n  ! true\n  true\n  )\nfi", False),
        ("for n in 1 2; do\n  [ $n = 1 ] && continue\n  true\ndone", True),
        ("while false && true\ndo\n  false\ndone\nif false && true\nthen false\nfi", True),
        ("false &\ntrue", True),
        ("false; true", True),
    ],
)
def test_every_line_of_a_script_must_pass(text, passes, tmp_path):
    assert (
        subprocess.run(["sh", "-c", every_line_counts(text)], cwd=tmp_path).returncode == 0
    ) == passes


@pytest.mark.parametrize("key", ["check", "setup"])
def test_work_that_fails_only_the_first_line_does_not_land(repo, key):
    repo.configured(**{key: "test ! -e broken && echo fine\necho the last line\n"})
    repo.branch("work", {"broken": "1"}).merge(code=6)
    repo.branch("sound", {"sound": "1"}).merge()


@pytest.mark.parametrize("key", ["check", "setup"])
@pytest.mark.parametrize("hiding", ["", "env -i PATH=$PATH STARTED_BY_TEST=$STARTED_BY_TEST"])
@linux_only("setsid and no /proc")
def test_no_daemon_is_left_to_answer_for_the_next_commit(repo, tmp_path, key, hiding):
    daemon = script(tmp_path / "daemon", "echo $$ > pid; exec sleep 600")
    start = f"rm -f pid; {hiding} setsid -f {daemon} > /dev/null 2>&1; until [ -s pid ]; do sleep 0.05; done"
    check = f"kill -0 $(cat pid) && cat pid >> {tmp_path}/pids"
    repo.configured(**{"check": check} | {key: f"{start}; {check}"}).plan(
        "- [ ] one (id: a)\n- [ ] two (after: a)\n"
    )
    repo.run(f"touch file$ID; [ $ID = 1 ] || cp {tmp_path}/pids {tmp_path}/earlier; rm -f pid")
    earlier = (tmp_path / "earlier").read_text().split()
    assert earlier and not any(
        is_alive(int(pid)) for pid in (tmp_path / "pids").read_text().split()
    )


@linux_only("setsid and no /proc")
def test_a_daemon_of_one_check_is_gone_when_the_next_begins(repo, tmp_path):
    daemon = script(tmp_path / "daemon", f"echo $$ > {tmp_path}/pid; touch up; exec sleep 600")
    is_gone = f"! grep -s 'S (sleeping)' /proc/$(cat {tmp_path}/pid)/status"
    start = f"setsid -f {daemon} > /dev/null 2>&1; until [ -e up ]; do sleep 0.05; done"
    repo.configured(check=f"{is_gone}\n{start}", batch=1).plan(boxes(2))
    assert len(repo.run("touch file$ID")["landed"]) == 2


@pytest.mark.parametrize(("port", "is_kept"), [("0", False), ("$AGENT_QUEUE_PORT", True)])
@linux_only("setsid and no /proc")
@pytest.mark.usefixtures("own_ports")
def test_a_slots_server_is_kept_only_on_its_own_port(repo, tmp_path, port, is_kept):
    serve = (
        "import os, socket, sys, time; s = socket.create_server(('127.0.0.1', int(sys.argv[1])))"
    )
    daemon = script(
        tmp_path / "daemon",
        f'exec python3 -c "{serve}; print(os.getpid(), flush=True); time.sleep(600)" $1',
    )
    start = (
        f"rm -f pid; setsid -f {daemon} {port} > pid 2>&1; until [ -s pid ]; do sleep 0.05; done"
    )
    repo.configured(setup=f'[ -z "$AGENT_QUEUE_SLOT" ] || {{ {start}; }}').plan(boxes(1))
    repo.run("grep -c 'S (sleeping)' /proc/$(cat pid)/status > alive; touch work")
    assert (repo.landed("alive") == "1") == is_kept


@pytest.mark.parametrize(
    ("arguments", "is_spared"),
    [
        (
            [
                "/jdk/bin/java",
                "-cp",
                "x.jar",
                "org.gradle.launcher.daemon.bootstrap.GradleDaemon",
                "8.5",
            ],
            True,
        ),
        (["/usr/bin/sccache"], True),
        (["/jdk/bin/java", "-jar", "shop.jar"], False),
        (["node", "pm2/lib/Daemon.js"], False),
    ],
)
def test_only_build_daemons_are_spared(arguments, is_spared):
    assert is_build_daemon(arguments) == is_spared
