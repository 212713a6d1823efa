import shutil

import pytest
from support.forges import NOT_INSTALLED
from support.gitea import GITEA, Gitea, GiteaHub
from support.world import MACHINE_PATH, missing_tool


@pytest.fixture(scope="session")
def gitea():
    if not GITEA.exists():
        if not shutil.which("micromamba", path=MACHINE_PATH):
            pytest.skip("Gitea is not installed, and scripts/install-test-forges needs micromamba")
        missing_tool(NOT_INSTALLED.format("Gitea"))
    server = Gitea()
    yield server
    server.remove()


@pytest.fixture
def gitea_hub(gitea, home, tmp_path_factory):
    return GiteaHub(gitea, tmp_path_factory.mktemp("gitea"))


@pytest.fixture(params=[pytest.param("gitea", marks=pytest.mark.server), "github"])
def hub(request):
    """Runs the test once on each forge."""
    return request.getfixturevalue(f"{request.param}_hub")
