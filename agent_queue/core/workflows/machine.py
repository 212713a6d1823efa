"""Where the steps will run."""

from typing import Literal, NamedTuple


class Machine(NamedTuple):
    os: Literal["linux", "macos"]
    python: str  # such as "3.11"
    target: str  # the branch
    has_services: bool  # the settings have `services` or `env`

    def can_stand_for(self, system: str) -> bool:
        """Return whether a job for that system is taken. Most projects lint on Linux alone, so a Mac takes it too."""
        return system in (self.os, "linux")
