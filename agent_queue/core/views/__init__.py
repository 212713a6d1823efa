"""The JSON that every face gives out."""

from typing import Any

Json = dict[str, Any]
