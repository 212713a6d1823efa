import json

from agent_queue.core import planner_reply


def test_within_a_phase_a_step_comes_after_those_that_it_needs():
    steps = [
        {"id": "b", "title": "Show", "phase": "Cart", "after": ["a"]},
        {"id": "a", "title": "Store", "phase": "Cart"},
    ]
    (phase,) = planner_reply.parse(json.dumps({"tasks": steps}), "hierarchical")
    assert [step.id for step in phase] == ["a", "b"]
