"""Kiro and cc-sdd: each leaf with its detail bullets, in waves, by stated dependencies, or in file order."""

import re

import msgspec

from agent_queue.core.errors import QueueError
from agent_queue.core.tasklists.items import Item
from agent_queue.taskfile import ordering
from agent_queue.taskfile.dialects.numbered import Numbered, number_of
from agent_queue.taskfile.outline import Box

_PARALLEL = re.compile(r"\s\(P\)(?=\s|$)")
_SIGNS = re.compile(r"_Requirements?:|\*\*(Requirements|Validates|Dependencies)")
_DEPENDENCIES = re.compile(
    r"(?im)^[\s*+-]*[_*]{1,2}Depend(?:encies|s(?: on)?)[_*]{0,2}:[_*]{0,2}(.*)"
)
_LABEL = r"\d+(?:\.\d+)*"


class Wave(msgspec.Struct):
    tasks: list[str | int | float]


class Waves(msgspec.Struct):
    waves: list[Wave | list[str | int | float]]


class Kiro(Numbered):
    kind = "Kiro"

    def is_recognised(self) -> bool:
        if not self.mostly(number_of):
            return False
        return (
            ".kiro/" in self.outline.name
            or self.mostly(lambda box: "." not in (number_of(box) or "."))
            or any(box.starred or _PARALLEL.search(box.text) for box in self.outline.boxes)
            or any(_SIGNS.search(line) or '"waves"' in line for line in self.outline.lines)
        )

    def read(self, box: Box, text: str | None = None) -> Item:
        item = super().read(box, _PARALLEL.sub("", box.text))
        item.parallel = bool(_PARALLEL.search(box.text))
        return item

    def arrange(self, items: list[Item]) -> str:
        if waves := self._waves():
            _in_waves(items, waves)
            return "in waves"
        ordering.marked_together(items)
        stated = {
            index: found[1]
            for index, item in enumerate(items)
            if (found := _DEPENDENCIES.search(item.description))
        }
        known = {item.label for item in items}
        replaced = {
            index for index, text in stated.items() if _follow_stated(items, index, text, known)
        }
        for index, item in enumerate(items):
            if index in replaced:
                item.follows = ()
            elif item.parent in replaced:
                item.follows = tuple(
                    other for other in item.follows if items[other].parent == item.parent
                )
        if stated:
            return "by its dependencies"
        return (
            "sequential, with (P) together"
            if any(item.parallel for item in items)
            else "sequential"
        )

    def _waves(self) -> list[list[str]]:
        blocks = re.findall(r"(?ms)^\s*```[^\n]*\n(.*?)^\s*```", "\n".join(self.outline.lines))
        try:
            found = [
                msgspec.json.decode(block, type=Waves) for block in blocks if '"waves"' in block
            ]
        except msgspec.DecodeError as error:
            message = f"The waves block of {self.outline.name} cannot be read: {error}."
            raise QueueError("bad_waves", message, "mend it, or give --order sequential") from error
        waves = (
            wave.tasks if isinstance(wave, Wave) else wave for each in found for wave in each.waves
        )
        return [[str(label) for label in wave] for wave in waves]


def _in_waves(items: list[Item], waves: list[list[str]]) -> None:
    """What no wave names, such as a checkpoint, comes alone after all that stands above it in the file."""
    wave_of = {label.rstrip("."): number for number, wave in enumerate(waves) for label in wave}
    stages: dict[tuple[int, int], list[int]] = {}
    latest = -1
    for index in ordering.leaves(items):
        item = items[index]
        group = items[item.parent].label if item.parent is not None else None
        wave = wave_of.get(item.label or "", wave_of.get(group or ""))
        latest = max(latest, latest if wave is None or item.optional else wave)
        stages.setdefault((latest, index) if wave is None else (wave, -1), []).append(index)
    ordering.in_stages(items, [stages[key] for key in sorted(stages)])


def _follow_stated(items: list[Item], index: int, text: str, known: set[str | None]) -> bool:
    """Add the dependencies that a bullet states. True if they take the place of the file's order."""
    item = items[index]
    only_numbers = re.fullmatch(
        r"(?i)(?:[\d.,\s_*&–-]|tasks?|and)*", text
    )  # and not, say, "React 18"
    named = [
        label for label in ordering.labels_in(text, _LABEL, items) if only_numbers or label in known
    ]
    if not named and not re.match(r"(?i)[\s_*]*(none|n/a|no |-|$)", text):
        return False
    group = items[item.parent].label if item.parent is not None else None
    item.after += tuple(label for label in named if label not in (item.label, group))
    # cc-sdd's `_Depends:` adds to the file's order.
    return "_Depends" not in item.description
