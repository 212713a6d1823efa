"""How one single test did."""

from typing import Literal

from agent_queue.core.model.record import Record

TestId = str
# "not_loaded" stands for a file or a package that could not be imported or compiled, so its tests have no ids.
TestStatus = Literal["passed", "failed", "skipped", "not_loaded"]


class TestResult(Record, frozen=True):
    status: TestStatus
    message: str = ""  # of a failure

    @property
    def has_failed(self) -> bool:
        return self.status in ("failed", "not_loaded")


TestResults = dict[TestId, TestResult]
