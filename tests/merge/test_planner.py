import pytest

from agent_queue.core.landing.bisect_planner import Check, CheckTarget, Publish, Refuse, Round, next_step


def play(size, result_of, target="green", reruns=1):
    """Every step of a round, where `result_of` is given a prefix and how often it has been checked."""
    known, steps = Round(size, reruns), []
    while step := next_step(known):
        steps.append(step)
        if isinstance(step, Refuse):
            break
        if isinstance(step, Check):
            times = sum(prefix == step.prefix for prefix, _ in known.results)
            known = known._replace(results=(*known.results, (step.prefix, result_of(step.prefix, times))))
        elif isinstance(step, Publish):
            known = known._replace(published=step.prefix)
        else:
            known = known._replace(target=target)
    return [(type(step), *step) for step in steps]


def test_a_green_stack_takes_one_check():
    assert play(32, lambda *_: "passed") == [(Check, 32), (Publish, 32, False)]


@pytest.mark.parametrize("bad", range(1, 33))
def test_the_search_lands_all_before_the_first_bad_branch_and_refuses_that(bad):
    steps = play(32, lambda prefix, _: "passed" if prefix < bad else "failed", reruns=0)
    assert steps[-1] == (Refuse, bad, "branch")
    assert max((step[1] for step in steps if step[0] is Publish), default=0) == bad - 1
    assert sum(step[0] is Check for step in steps) <= 6


def test_a_suspect_is_run_again_after_the_target_has_passed():
    steps = play(1, lambda _, times: "passed" if times else "failed")
    assert steps == [(Check, 1), (CheckTarget, False), (Check, 1), (Publish, 1, True)]


@pytest.mark.parametrize(
    ("result", "target", "culprit"), [("failed", "red", "target"), ("cannot_fail", "cannot_fail", "check")]
)
def test_a_fault_that_the_target_has_too_is_not_the_branchs(result, target, culprit):
    assert play(1, lambda *_: result, target)[-1] == (Refuse, 1, culprit)
