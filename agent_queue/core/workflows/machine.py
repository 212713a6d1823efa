"""Describes the machine on which CI's steps will run."""

from typing import Literal, NamedTuple


class Machine(NamedTuple):
    """The facts about this machine and its queue that decide which steps are taken."""

    os: Literal["linux", "macos"]
    python: str  # such as "3.11"
    target: str  # the branch
    has_services: bool  # the settings have `services` or `env`

    def can_stand_for(self, system: str) -> bool:
        """Return whether a job for that operating system is taken.

        Most projects lint on Linux alone, so a Mac takes Linux's jobs too.
        """
        return system in (self.os, "linux")
