import pytest

from agent_queue.core.workflows.programs import needed


@pytest.mark.parametrize(
    ("installs", "steps", "required", "others"),
    [
        ([], ["ruff check && pytest"], "ruff pytest", ""),
        (["cd app && npm ci && tsc"], ["vitest"], "cd npm", "tsc vitest"),
        (["uv sync", "pnpm install"], ["uv run pytest"], "uv", "pnpm"),
        ([], [". .venv/bin/activate && pytest"], "", "pytest"),
        ([], ["PATH=tools:$PATH lint"], "", "lint"),
        ([], ["pip install tox && tox"], "pip", "tox"),
        ([], ["if have; then lint; fi"], "", "have lint"),
        ([], ["f() { true; }; f"], "", "true f"),
        ([], ["./gradlew test", "./run", "$TOOL", "'a; b'"], "", "java"),
    ],
)
def test_a_program_is_required_only_if_nothing_may_provide_it(installs, steps, required, others):
    found = needed(installs, steps)
    assert [each.name for each in found if each.is_required] == required.split()
    assert [each.name for each in found if not each.is_required] == others.split()
