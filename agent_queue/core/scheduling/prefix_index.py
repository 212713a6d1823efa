"""Finding keys by how they begin, without a scan."""

from bisect import bisect_left, insort
from collections.abc import Iterator
from typing import Generic, TypeVar

T = TypeVar("T")


class PrefixIndex(Generic[T]):
    """This is a mapping from strings that can also be searched by prefix."""

    def __init__(self) -> None:
        self.values: dict[str, T] = {}
        self._lengths: set[int] = set()
        self._sorted: list[str] = []

    def setdefault(self, key: str, value: T) -> T:
        """Return the key's value, after storing this one if it has none."""
        if key not in self.values:
            self.values[key] = value
            self._lengths.add(len(key))
            insort(self._sorted, key)
        return self.values[key]

    def related(self, text: str) -> Iterator[T]:
        """Yield the values whose key the text begins with, or whose key begins with the text."""
        if text:
            yield from self.leading_to(text[:-1])
        yield from self.beginning(text)

    def leading_to(self, text: str) -> Iterator[T]:
        """Yield the values whose key the text begins with."""
        for length in self._lengths:
            if length <= len(text) and text[:length] in self.values:
                yield self.values[text[:length]]

    def beginning(self, text: str) -> Iterator[T]:
        """Yield the values whose key begins with the text, in the order of their keys."""
        index = bisect_left(self._sorted, text)
        while index < len(self._sorted) and self._sorted[index].startswith(text):
            yield self.values[self._sorted[index]]
            index += 1
