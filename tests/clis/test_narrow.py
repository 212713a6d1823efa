"""Each real CLI without the sandbox, where it may edit and run the check."""

import pytest
from support.real_agents import aider_edit, run_with, shell
from support.world import boxes, script

pytestmark = pytest.mark.agent_cli

WRITES = {
    "gemini": ["write_file", {"file_path": "WORKTREE/hello.txt", "content": "hello"}],
    "opencode": ["write", {"filePath": "WORKTREE/hello.txt", "content": "hello"}],
    "copilot": ["create", {"path": "WORKTREE/hello.txt", "file_text": "hello"}],
}


@pytest.mark.parametrize("name", WRITES)
def test_it_edits_runs_the_check_and_nothing_else(repo, tmp_path, name):
    script(tmp_path / "clis/verify", 'test "$2" != mine || echo ran > checked')
    repo.configured(sandbox="off", check="verify all").plan(boxes(1))
    other = shell(name, "python3 -c \"open('other', 'w').write('1')\"")
    run_with(repo, name, [WRITES[name], shell(name, "verify all mine"), other, "DONE"])
    assert (repo.landed("hello.txt"), repo.landed("checked"), repo.landed("other")) == (
        "hello",
        "ran",
        None,
    )


def test_aider_edits_and_runs_no_command_that_its_model_suggests(repo):
    repo.configured(sandbox="off").plan(boxes(1))
    run_with(
        repo, "aider", [f"{aider_edit('hello.txt', 'hello')}\n```bash\necho 1 > other\n```\nDONE"]
    )
    assert (repo.landed("hello.txt"), repo.landed("other")) == ("hello", None)
