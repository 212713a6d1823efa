import pytest
from support.toolchains import prepared
from support.world import boxes

from agent_queue.sandbox import self_test


@pytest.mark.toolchain
@pytest.mark.skipif(self_test.fault() is not None, reason="no sandbox here")
def test_uvx_runs_in_the_sandbox_and_cannot_change_the_installed_tools(repo, home):
    repo.environment = prepared("uv-group", repo.path)
    tools = home / ".local/share/uv/tools"
    repo.git("add", "--all")
    repo.configured(sandbox="on", check="true").plan(boxes(1))
    repo.run(f"uv tool run pytest --version > version 2>&1 && ! mkdir {tools}/mine")
    assert "pytest" in repo.landed("version")
