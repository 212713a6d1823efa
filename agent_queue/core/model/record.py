"""The base class of stored records, and the function that copies one with changes."""

from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:  # mypy checks the fields given to this one, and treats a Struct as a dataclass
    from dataclasses import replace
else:
    from msgspec.structs import replace

__all__ = ["Record", "replace"]


class Record(Struct, frozen=True, omit_defaults=True, gc=False):
    """A record is immutable, and is stored without the fields that have their default values."""
