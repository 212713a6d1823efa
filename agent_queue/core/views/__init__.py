"""The JSON that every front end gives out."""

from typing import Any

Json = dict[str, Any]
