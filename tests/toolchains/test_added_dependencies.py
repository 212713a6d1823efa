import pytest
from support.package_managers import MANAGERS, prepared
from support.toolchains import shell
from support.world import Repo

from agent_queue.sandbox import self_test

pytestmark = pytest.mark.toolchain


@pytest.mark.parametrize("name", MANAGERS)
def test_two_branches_that_each_add_a_dependency_land_with_a_lock_file_of_both(name, tmp_path):
    manager, packages = MANAGERS[name], ["hazel", "ginkgo"]
    repo = Repo.create(tmp_path / "app")
    repo.environment = prepared(name, repo.path, packages)
    repo.git("add", "--all")
    repo.git("commit", "-qm", "project")
    repo.git("push", "-q", "origin", "main")
    if self_test.fault() is None and name != "go":  # Its proxy is a folder that the sandbox hides.
        repo.write({".agent-queue.yml": "sandbox: on\n"})

    branches = [repo.branch(package, {f"{package}.txt": ""}) for package in packages]
    for package, branch in zip(packages, branches, strict=True):
        script = f"set -e\nNAME={package}\n{manager.add}\ngit add --all\ngit commit -qm add"
        added = shell(script, branch.path, repo.environment)
        assert added.returncode == 0, added.stdout
    for branch in branches:
        branch.merge()

    for package in packages:
        assert package in repo.landed(manager.manifest)
        assert package in repo.landed(manager.lock)
