"""ai-dev-tasks: each parent (`1.0` or `T1`) is a task, and its steps are its checklist."""

from agent_queue.core.tasklists.items import Item
from agent_queue.taskfile.dialects.numbered import Numbered, number_of
from agent_queue.taskfile.outline import Box

_FILES = "relevant files"


class AiDevTasks(Numbered):
    kind = "ai-dev-tasks"
    unit = "top"

    def is_recognised(self) -> bool:
        numbered = [box for box in self.outline.boxes if number_of(box)]
        parents = [
            box
            for box in numbered
            if str(number_of(box)).endswith(".0") or box.text.lstrip("*")[0] == "T"
        ]
        has_steps = 0 < len(parents) < len(numbered) and parents[0] is numbered[0]
        return bool(numbered) and (
            self.has_heading(_FILES) or (has_steps and self.mostly(set(numbered).__contains__))
        )

    def read(self, box: Box, text: str | None = None) -> Item:
        item = super().read(box, text)
        listed = (
            line
            for each in self.outline.headings
            if _FILES in each.text.lower()
            for line in each.prose
        )
        item.prose = "\n".join([item.prose, *listed]).strip()
        return item
