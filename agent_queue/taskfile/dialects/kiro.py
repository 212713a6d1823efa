"""Kiro and cc-sdd: each leaf is a task, with its detail bullets.

They run in waves, by stated dependencies, or in the file's order.
"""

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
        """Return whether the boxes are numbered, and the path or the text has a sign of Kiro."""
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
        """Order the items in waves, or else by their bullets and the file. Name that order."""
        if waves := self._waves():
            _in_waves(items, waves)
            return "in waves"

        ordering.marked_together(items)
        known = {item.label for item in items}
        is_any_stated = False
        replaced = set()
        for index, item in enumerate(items):
            if found := _DEPENDENCIES.search(item.description):
                is_any_stated = True
                if _follow_stated(items, index, found[1], known):
                    replaced.add(index)

        for index, item in enumerate(items):
            if index in replaced:
                item.follows = ()
            elif item.parent in replaced:
                siblings = (other for other in item.follows if items[other].parent == item.parent)
                item.follows = tuple(siblings)

        if is_any_stated:
            return "by its dependencies"
        if any(item.parallel for item in items):
            return "sequential, with (P) together"
        return "sequential"

    def _waves(self) -> list[list[str]]:
        """Return the labels of each wave that the file's blocks of JSON list."""
        blocks = re.findall(r"(?ms)^\s*```[^\n]*\n(.*?)^\s*```", "\n".join(self.outline.lines))
        try:
            found = [
                msgspec.json.decode(block, type=Waves) for block in blocks if '"waves"' in block
            ]
        except msgspec.DecodeError as error:
            message = f"The waves block of {self.outline.name} cannot be read: {error}."
            raise QueueError("bad_waves", message, "fix it, or give --order sequential") from error

        waves = []
        for block in found:
            for wave in block.waves:
                labels = wave.tasks if isinstance(wave, Wave) else wave
                waves.append([str(label) for label in labels])
        return waves


def _in_waves(items: list[Item], waves: list[list[str]]) -> None:
    """Order the items by the waves that name them or their parents.

    What no wave names, such as a checkpoint, comes alone after all that stands above it in the
    file.
    """
    wave_of = {label.rstrip("."): number for number, wave in enumerate(waves) for label in wave}
    stages: dict[tuple[int, int], list[int]] = {}
    latest = -1
    for index in ordering.leaves(items):
        item = items[index]
        parents_wave = wave_of.get(_parent_label(items, item) or "")
        wave = wave_of.get(item.label or "", parents_wave)
        if wave is None:
            stages[latest, index] = [index]
            continue
        stages.setdefault((wave, -1), []).append(index)
        if not item.optional:
            latest = max(latest, wave)
    ordering.in_stages(items, [stages[key] for key in sorted(stages)])


def _parent_label(items: list[Item], item: Item) -> str | None:
    if item.parent is None:
        return None
    return items[item.parent].label


def _follow_stated(items: list[Item], index: int, text: str, known: set[str | None]) -> bool:
    """Add the dependencies that a bullet states. Return whether they replace the file's order."""
    item = items[index]
    # Among other words, a number may be no label, as in "React 18".
    only_numbers = re.fullmatch(r"(?i)(?:[\d.,\s_*&–-]|tasks?|and)*", text)
    labels = ordering.labels_in(text, _LABEL, items)
    named = [label for label in labels if only_numbers or label in known]
    if not named and not re.match(r"(?i)[\s_*]*(none|n/a|no |-|$)", text):
        return False

    own_labels = (item.label, _parent_label(items, item))
    item.after += tuple(label for label in named if label not in own_labels)
    # cc-sdd's `_Depends:` adds to the file's order.
    return "_Depends" not in item.description
