"""How long this process waits for git, and whether it is still patient at all."""


class TimeLimits:
    SHORTEST = 10.0
    WHEN_ENDING = 5.0

    def __init__(self) -> None:
        self.usual = 1800.0  # for any git command, its hooks included
        self.is_ending = False  # the user has asked the process to stop

    def seconds(self, own: float | None) -> float:
        """Return how long to wait for a git command, which may have a limit of its own."""
        limit = own or max(self.usual, self.SHORTEST)
        if self.is_ending:
            return min(limit, self.WHEN_ENDING)
        return limit


limits = TimeLimits()
