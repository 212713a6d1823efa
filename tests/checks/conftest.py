import pytest
from support.projects import put_on_path
from support.world import Repo


@pytest.fixture
def plain(tmp_path):
    """A clone with no settings, on a machine that has make."""
    put_on_path(tmp_path / "more-tools", "make")
    return Repo.create(tmp_path / "app")
