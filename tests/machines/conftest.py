import pytest
import yaml
from support.world import Repo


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
