"""What running the tests has shown about one change."""

from agent_queue.core.model.record import Record
from agent_queue.core.model.report import TestId


class Evidence(Record, frozen=True):
    """Evidence compares a change's tests on the old code and on the new."""

    of: str = ""  # which change, under which check
    is_known: bool = False  # without results for single tests, the empty lists below say nothing
    touches_tests: bool = False
    needs_proof: bool = True  # false for documentation that was asked for
    added: int = 0  # new tests that pass
    proving: tuple[TestId, ...] = ()  # they fail on the old code, and pass on the new
    # Those of `proving` that only missed a new name, so no assertion of theirs has failed.
    unloaded: tuple[TestId, ...] = ()
    # The tests that fail on the new code as they stood before, with their data.
    changed: tuple[TestId, ...] = ()
    lost: tuple[TestId, ...] = ()  # they ran before, and no longer do
    # The ids that the landing may miss, renamed ones too. One that ends in :: is a file.
    retired: tuple[str, ...] = ()
    new: tuple[TestId, ...] = ()  # if one of these is flaky at the landing, the change goes back
    failing: tuple[TestId, ...] = ()  # among the tests that it touches
