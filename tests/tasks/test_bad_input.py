import pytest
from support.world import Place, finish


@pytest.mark.parametrize(
    ("command", "code", "error"),
    [
        ("show 9 --json", 1, "unknown_id"),
        ("add x --depends-on 9", 1, "unknown_id"),
        ("unhold 1", 1, "illegal_state"),
        ("release 1", 1, "illegal_state"),
        ("edit 1 --depends-on 2", 1, "cycle"),
        ("add-file cycle.md", 1, "cycle"),
        ("add-file missing.md", 1, "no_file"),
        ("add x -p ../escape", 1, "bad_project"),
        ("add x --files ../outside", 1, "bad_path"),
        ("priority 1 urgent", 2, "usage"),
        ("claim --agent a --wait soon", 2, "usage"),
        ("claim", 2, "usage"),
        ("frobnicate", 2, "usage"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(repo, command, code, error):
    repo.write(
        {
            "t.md": "- [ ] one\n- [ ] two [1]\n",
            "cycle.md": "- [ ] a (id: a) (after: b)\n- [ ] b (id: b) (after: a)",
        }
    )
    repo.aq("add-file", "t.md")
    stored = (repo.project.folder / "queue.json").read_bytes()
    reply = repo.aq(*command.split(), code=code)
    assert (reply["error"], "\n" in reply["message"], bool(reply["hint"])) == (error, False, True)
    assert (repo.project.folder / "queue.json").read_bytes() == stored


def test_outside_a_repository(tmp_path, home):
    assert Place(tmp_path).aq("add", "one", code=1)["error"] == "not_a_repository"
    assert not (home / ".agent-queue").exists()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("target: main\nchek: make\n", "line 2: unknown key 'chek'; did you mean 'check'"),
        ("target: main\ncheck: [\n", "not valid YAML"),
        ("lease: soon\n", "line 1: lease"),
        ("max_attempts: 0\n", "line 1: max_attempts"),
        ("- a list\n", "key: value"),
    ],
)
def test_bad_settings_name_the_line(repo, text, words):
    assert words in repo.write({".agent-queue.yml": text}).aq("status", code=1)["message"]


def test_titles_cannot_drive_the_terminal(repo):
    repo.aq("add", "--", "-\x1b[2J[/bold] $(touch owned)")
    for report in ("list", "plan", "log"):
        out = repo.aq(report).out
        assert "[/bold] $(touch owned)" in out and "\x1b" not in out


def test_pasted_settings_and_an_ascii_locale(repo):
    assert (
        repo.write({".agent-queue.yml": "check:\u00a0make\u00a0test\n"}).aq("init")["check"]
        == "make test"
    )
    repo.aq("add", "größe")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "größe" in finish(repo.start("agent-queue", "list", env=ascii_only)).out


@pytest.mark.parametrize("key", ["keep", "lease", "commit_message"])
def test_a_deeply_nested_setting_is_refused_with_its_line(repo, key):
    repo.write({".agent-queue.yml": f"{key}: {'[' * 300}{']' * 300}\n"})
    assert "line 1" in repo.aq("init", code=1)["message"]


def test_init_adds_to_settings_that_are_written_in_braces(repo):
    repo.write({".agent-queue.yml": '{"check": "false", "batch": 3}\n'}).aq(
        "init", "--check", "true"
    )
    settings = repo.project.settings
    assert (settings.check, settings.batch) == ("true", 3)
