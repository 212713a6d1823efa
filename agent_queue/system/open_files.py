"""The limit on open files, which is 256 in a macOS shell."""

import resource
from contextlib import suppress


def allow(wanted: int) -> int:
    """Raise our limit on open files to `wanted` if we may, and return how many we can have."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return wanted
    with suppress(ValueError, OSError):
        raised = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))
        return raised
    return soft
