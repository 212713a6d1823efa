import os
from contextlib import suppress

import psutil
import pytest
from hypothesis import settings
from support.world import Repo, link_tools, scratch_environment, start_fork_server

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def tools(tmp_path_factory):
    start_fork_server()
    return link_tools(tmp_path_factory.mktemp("bin"))


@pytest.fixture(autouse=True)
def home(tmp_path, tools):
    """A scratch home and a cleared environment. Afterwards, whatever the test started is ended."""
    saved, home = dict(os.environ), tmp_path / "home"
    os.environ.clear()
    os.environ.update(scratch_environment(home, tools))
    yield home
    os.environ.clear()
    os.environ.update(saved)
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("STARTED_BY_TEST") == str(home):
                process.kill()


@pytest.fixture
def repo(tmp_path):
    """A clone of a bare origin, with a queue whose check passes unless a file `bad` exists."""
    return Repo.create(tmp_path / "app").configured()
