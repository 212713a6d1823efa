import pytest

from agent_queue.core.checks import resolving
from agent_queue.core.model.check import Check, Step


@pytest.mark.parametrize(
    ("command", "why"),
    [
        (".venv/bin/flake8 src", "the `check` setting names it, but not as CI does: flake8 ."),
        ("pytest", "the `check` setting does not have it"),
    ],
)
def test_a_tool_that_the_user_runs_in_another_way_is_not_said_to_be_missing(command, why):
    found = resolving.Resolution(Check((Step("flake8", "flake8 .", source="ci.yml"),)), [])
    (left_out,) = resolving.of_named_steps({"mine": command}, found).left_out
    assert left_out.why == why
