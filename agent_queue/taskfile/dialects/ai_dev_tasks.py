"""ai-dev-tasks: each parent (`1.0` or `T1`) is a task, and its steps are its checklist."""

from agent_queue.core.tasklists.items import Item
from agent_queue.taskfile.dialects.numbered import Numbered, number_of
from agent_queue.taskfile.outline import Box

_FILES = "relevant files"


def _is_parent(box: Box) -> bool:
    """Return whether a numbered box is numbered like `1.0` or `T1`."""
    return str(number_of(box)).endswith(".0") or box.text.lstrip("*").startswith("T")


class AiDevTasks(Numbered):
    kind = "ai-dev-tasks"
    unit = "top"

    def is_recognised(self) -> bool:
        """Return whether numbered boxes come with "Relevant Files", or as parents and steps."""
        numbered = [box for box in self.outline.boxes if number_of(box)]
        if not numbered:
            return False
        if self.has_heading(_FILES):
            return True
        has_steps = _is_parent(numbered[0]) and not all(map(_is_parent, numbered))
        return has_steps and self.mostly(number_of)

    def read(self, box: Box, text: str | None = None) -> Item:
        """Return the box as a task, with the "Relevant Files" section added to its prose."""
        item = super().read(box, text)
        lines = [item.prose]
        for heading in self.outline.headings:
            if _FILES in heading.text.lower():
                lines += heading.prose
        item.prose = "\n".join(lines).strip()
        return item
