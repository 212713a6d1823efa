"""spec-kit: `T014 [P] [US1] …`, phase by phase."""

import re

from agent_queue.core.tasklists.items import Item
from agent_queue.core.text import unique
from agent_queue.taskfile import ordering
from agent_queue.taskfile.annotations import item_from
from agent_queue.taskfile.dialects.base import Dialect
from agent_queue.taskfile.outline import Box

_LABEL = r"T\d{3,5}(?:[a-z]|\.\d+)?"
_LINE = re.compile(
    rf"[*\[]{{0,2}}(?P<label>{_LABEL})\b[*\]:.]{{0,3}}"
    r"(?P<signs>(?:\s*\**\[(?:P|US\d+\w?)\]\**)*)(?P<rest>.*)"
)
_DEPENDS = re.compile(
    rf"(?i)\b(?:depends? on|blocked by):?((?:{_LABEL}|[\s,&+–-]|and|through|to)+)"
)


class SpecKit(Dialect):
    kind = "spec-kit"
    why_no_task = (
        "a criterion: in spec-kit only `T001` lines are tasks "
        "(--unit leaf takes a file that has none)"
    )

    def is_recognised(self) -> bool:
        """Return whether the file is spec-kit's list of tasks, or its plan, which has none."""
        tasks = sum(map(self.is_task, self.outline.boxes))
        is_plan = self.has_heading("^constitution check") and self.has_heading("^technical context")
        return (
            tasks > 2
            or self.mostly(self.is_task)
            or (tasks > 0 and self.has_heading(r"^phase \d"))
            or is_plan
        )

    def is_task(self, box: Box) -> bool:
        return bool(_LINE.match(box.text))

    def read(self, box: Box) -> Item:
        """Return the box as a task, with its label, its `[P]`, and its stories as tags."""
        line = _LINE.match(box.text)
        if not line:
            return item_from(box)
        item = item_from(box, f"{line['label']} {line['rest']}")
        item.label = line["label"]
        item.parallel = "[P]" in line["signs"]
        item.tags = unique((*item.tags, *re.findall(r"us\d+\w?", line["signs"].lower())))
        return item

    def items(self) -> list[Item]:
        """Return the tasks, each after those that its text says it depends on."""
        items = super().items()
        for item in items:
            named = " ".join(_DEPENDS.findall(f"{item.title}\n{item.description}"))
            labels = ordering.labels_in(named, _LABEL, items)
            item.after += tuple(label for label in labels if label != item.label)
        return items

    def arrange(self, items: list[Item]) -> str:
        ordering.marked_together(items)
        return "phase by phase, with [P] together"
