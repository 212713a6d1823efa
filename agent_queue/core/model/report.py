"""How one single test did."""

from collections.abc import Collection
from typing import Literal, NamedTuple

from agent_queue.core.model.record import Record

TestId = str
# "not_loaded" stands for a file or a package that could not be imported or compiled, so its tests
# have no ids.
TestStatus = Literal["passed", "failed", "skipped", "not_loaded"]


class TestResult(Record, frozen=True):
    status: TestStatus
    message: str = ""  # of a failure

    @property
    def has_failed(self) -> bool:
        return self.status in ("failed", "not_loaded")


TestResults = dict[TestId, TestResult]


class Selection(NamedTuple):
    """The tests to run, where a run is not to have all of them."""

    paths: Collection[str] = ()  # files and folders
    tests: Collection[TestId] = ()  # an id without a name stands for its whole file or package
