import shutil

import pytest
from support.forges import NOT_INSTALLED
from support.gitea import GITEA, Gitea, GiteaHub
from support.github_description import OPENAPI, SCHEMA
from support.github_fake import GitHubHub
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


@pytest.fixture
def github_hub(home, tmp_path_factory):
    if not (OPENAPI.exists() and SCHEMA.exists()):
        missing_tool(NOT_INSTALLED.format("GitHub's description"))
    hub = GitHubHub(tmp_path_factory.mktemp("github"))
    yield hub
    hub.server.stop()
    assert not hub.server.violations, "\n".join(hub.server.violations)
    assert not hub.server.logs.got_token


@pytest.fixture(params=[pytest.param("gitea", marks=pytest.mark.server), "github"])
def hub(request):
    """Runs the test once on each forge."""
    return request.getfixturevalue(f"{request.param}_hub")
