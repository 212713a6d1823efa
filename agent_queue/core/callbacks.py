"""The two callbacks that long operations take, and what stands in when a caller has no use for them."""

from collections.abc import Callable

Notify = Callable[[str], object]  # for what the user should hear besides the result
IsCancelled = Callable[[], bool]


def ignore(_: object) -> None:
    pass


def never() -> bool:
    return False
