import os
from tempfile import TemporaryDirectory

import pytest
import yaml
from hypothesis import settings
from support.postgres import INITDB, Postgres
from support.world import (
    Repo,
    link_tools,
    missing_tool,
    scratch_environment,
    signal_all,
    start_fork_server,
)

from agent_queue.system.locks import locked

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.register_profile("quick", settings.get_profile("seeded"), max_examples=10)
settings.load_profile("seeded")

SLOW_MARKERS = {"server", "browser", "agent_cli", "toolchain", "crash"}
MARKER_OF_FIXTURE = {"postgres": "server", "gitea": "server", "browser": "browser"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark tests by the fixtures that they use, and mark every slow kind as `slow`, before `-m` selects."""
    for item in items:
        for fixture, marker in MARKER_OF_FIXTURE.items():
            if fixture in item.fixturenames:
                item.add_marker(marker)
        if any(marker.name in SLOW_MARKERS for marker in item.iter_markers()):
            item.add_marker("slow")


@pytest.fixture(scope="session")
def tools(tmp_path_factory):
    start_fork_server()
    return link_tools(tmp_path_factory.mktemp("bin"))


@pytest.fixture
def temporary_folder():
    """The test's TMPDIR. It is not in `tmp_path`, which leaves no room for the name of a socket.

    In a shared one, a pytest that a test starts would delete the folders of earlier runs before it
    ends, and after a whole run of this suite that takes minutes.
    """
    with TemporaryDirectory(prefix="aq-", dir="/tmp", ignore_cleanup_errors=True) as folder:
        yield folder


@pytest.fixture(autouse=True)
def home(tmp_path, tools, temporary_folder):
    """A scratch home and a cleared environment. Afterwards, whatever the test started is ended."""
    saved, home = dict(os.environ), tmp_path / "home"
    os.environ.clear()
    os.environ.update(scratch_environment(home, tools), TMPDIR=temporary_folder)
    yield home
    os.environ.clear()
    os.environ.update(saved)
    signal_all({"STARTED_BY_TEST": str(home)})


@pytest.fixture
def own_ports(home, tmp_path_factory):
    """For a test that listens on AGENT_QUEUE_PORT. Every home gives out the same ports, so such tests take turns."""
    with locked(tmp_path_factory.getbasetemp().parent / "ports.lock"):
        yield
        signal_all({"STARTED_BY_TEST": str(home)})


@pytest.fixture
def repo(tmp_path):
    """A clone of a bare origin, with a queue whose check passes unless a file `bad` exists."""
    return Repo.create(tmp_path / "app").configured()


@pytest.fixture(scope="session")
def postgres():
    if not INITDB:
        missing_tool("PostgreSQL is not installed")
    server = Postgres()
    yield server
    server.remove()


@pytest.fixture
def database(postgres):
    """The URL of an empty database."""
    return postgres.new_database()


@pytest.fixture(params=["json", pytest.param("postgres", marks=pytest.mark.server)])
def either_store(request, home):
    """Runs the test once on each store. Name it before `repo`."""
    if request.param == "postgres":
        os.environ["AGENT_QUEUE_STORE"] = request.getfixturevalue("database")


@pytest.fixture
def team(database, tmp_path):
    """Makes machines, each with its own home and clone, on one remote and one database."""

    def variables(name):
        home = str(tmp_path / f"home-{name}")
        return {"AGENT_QUEUE_STORE": database, "AGENT_QUEUE_HOME": home, "AGENT_QUEUE_HOST": name}

    def make(tasks, names=("ant", "bee"), **settings):
        text = yaml.safe_dump({"check": "! grep . bad*", "target": "main"} | settings)
        seed = Repo.create(tmp_path / "app").publish({"tasks.md": tasks, ".agent-queue.yml": text})
        machines = [seed.clone(tmp_path / name, **variables(name)) for name in names]
        machines[0].aq(*(["add-file", "tasks.md"] if tasks else ["init"]))
        return machines

    return make


@pytest.fixture
def github_hub(home, tmp_path_factory):
    # These take a while to import, which most tests can do without.
    from support.forges import NOT_INSTALLED
    from support.github_description import OPENAPI, SCHEMA
    from support.github_fake import GitHubHub

    if not (OPENAPI.exists() and SCHEMA.exists()):
        missing_tool(NOT_INSTALLED.format("GitHub's description"))
    hub = GitHubHub(tmp_path_factory.mktemp("github"))
    yield hub
    hub.server.stop()
    assert not hub.server.violations, "\n".join(hub.server.violations)
    assert not hub.server.logs.got_token
