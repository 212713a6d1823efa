import json

import pytest

from agent_queue.core.conflicts import lock_files


def npm(**versions):
    packages = {f"node_modules/{name}": {"version": each} for name, each in versions.items()}
    return json.dumps({"packages": packages}, indent=2)


def pnpm(**versions):
    entries = "".join(
        f"      {name}:\n        version: {each}\n" for name, each in versions.items()
    )
    return f"lockfileVersion: '9.0'\n\nimporters:\n\n  .:\n    dependencies:\n{entries}"


def pnpm_catalog(**versions):
    entries = "".join(f"    {name}:\n      version: {each}\n" for name, each in versions.items())
    return f"catalogs:\n  default:\n{entries}"


def yarn(**versions):
    entries = (f'\n{name}@*:\n  version "{each}"\n' for name, each in versions.items())
    return "".join(entries)


def toml(**versions):
    entries = (
        f'\n[[package]]\nname = "{name}"\nversion = "{each}"\n' for name, each in versions.items()
    )
    return "version = 1\n" + "".join(entries)


@pytest.mark.parametrize(
    ("path", "lock"),
    [
        ("package-lock.json", npm),
        ("pnpm-lock.yaml", pnpm),
        ("pnpm-lock.yaml", pnpm_catalog),
        ("yarn.lock", yarn),
        ("uv.lock", toml),
        ("poetry.lock", toml),
        ("Cargo.lock", toml),
    ],
)
def test_the_tool_starts_from_the_target_with_the_versions_that_only_the_branch_locked(path, lock):
    base, ours = lock(a=1, b=1, c=1), lock(a=2, b=1, c=1, e=1)
    theirs = lock(a=3, b=2, d=1)
    both = lock(a=2, b=2, c=1, d=1, e=1)
    assert lock_files.starting_points(path, base, ours, theirs) == [both, ours]


def test_the_comment_at_the_top_stays_there_when_both_add_a_first_package():
    base, ours, theirs = (f"# yarn\n\n{text}" for text in ("", yarn(b=1), yarn(a=1)))
    both, _ = lock_files.starting_points("yarn.lock", base, ours, theirs)
    assert both == f"# yarn\n\n{yarn(a=1, b=1)}"


def test_poetry_gets_the_targets_hash_so_that_it_sees_work_to_do():
    base, ours, theirs = (f'{toml(a=1)}\n[metadata]\ncontent-hash = "{each}"\n' for each in "abc")
    assert lock_files.starting_points("poetry.lock", base, ours, theirs) == [ours]


def test_go_keeps_the_checksums_of_both_sides():
    ours, theirs = "a v1.10.0 h1:x\n", "a v1.9.0 h1:y\na v1.9.0/go.mod h1:z\n"
    assert lock_files.starting_points("go.sum", "", ours, theirs) == [theirs + ours]


@pytest.mark.parametrize(
    ("made", "is_new"),
    [
        ('"https://registry.example/b/-/b-1.tgz#abc"', False),
        ('"https://mirror.example/a.tgz"', True),
        ('"https://me:made-up@registry.example/a.tgz"', True),
        ('"https://registry.example/a.tgz?token=made-up"', True),
        ('source = { registry = "/home/me/wheels" }', True),
    ],
)
def test_an_address_that_the_project_does_not_have_is_noticed(made, is_new):
    assert lock_files.has_new_address(made, ['"https://registry.example/a.tgz"']) == is_new
