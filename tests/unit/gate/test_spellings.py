"""A Mac takes names that differ in case or Unicode form for one file."""

import pytest

from agent_queue.core.gate import paths
from agent_queue.core.gate.findings import Edit, Policy

POLICY = Policy(None, None, ["Billing/**", "!Billing/README.md", "caf\u00e9/"], "")


@pytest.mark.parametrize(
    ("path", "kinds"),
    [
        (".GitHub/Workflows/ci.yml", ["ci"]),
        ("Jenkinsfile", ["ci"]),
        (".Agent-Queue.yml", ["settings"]),
        (".wor\u212atreeinclude", ["settings"]),
        (".Husky/pre-commit", ["hooks"]),
        (".hu\u017fky/pre-commit", ["hooks"]),
        ("billing/rates.py", ["protected"]),
        ("cafe\u0301/menu", ["protected"]),
        ("Billing/readme.md", ["protected"]),
        ("Billing/README.md", []),
        ("docs/GitHub.md", []),
    ],
)
def test_a_file_is_guarded_in_every_spelling(path, kinds):
    found = paths.findings([Edit(path, None, "new")], (), POLICY)
    assert [finding.kind for finding in found] == kinds


def test_a_permission_covers_only_the_spelling_that_a_person_wrote():
    assert not paths.is_matched(".GitHub/Workflows/ci.yml", [".github/workflows/ci.yml"])
