"""The two callbacks that long operations take, and defaults for callers that need neither."""

from collections.abc import Callable

Notify = Callable[[str], object]  # for what the user should hear besides the result
IsCancelled = Callable[[], bool]


def ignore(_: object) -> None:
    """Drop the message. This is the `Notify` of a caller that shows nothing."""


def never() -> bool:
    """Return False. This is the `IsCancelled` of a caller that cannot be cancelled."""
    return False
