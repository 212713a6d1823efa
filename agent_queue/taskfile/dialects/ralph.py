"""Reads Ralph plans, which are worked from the top down.

Such a plan is a `fix_plan.md`, or has `### Task N:` sections.
"""

import re

from agent_queue.core.tasklists.items import Item
from agent_queue.taskfile import ordering, units
from agent_queue.taskfile.dialects.base import Dialect
from agent_queue.taskfile.outline import Heading

_PLAN = r"(fix|implementation)[ _-]plan|\bralph\b"


class Ralph(Dialect):
    kind = "Ralph"

    def is_recognised(self) -> bool:
        """Return whether the file's folder, name or title calls it a plan of Ralph's."""
        names = [*self.outline.name.split("/")[-2:], self.outline.title]
        return bool(re.search(_PLAN, " ".join(names), re.IGNORECASE))

    def arrange(self, items: list[Item]) -> str:
        return ordering.sequential(items)


def _is_task_section(heading: Heading) -> bool:
    return bool(re.match(r"(?i)\W*(task|iteration) \d+[\w.]*\s*[:.—–-]", heading.text))


class RalphSections(Ralph):
    """Reads each `Task N:` section as a task, with its boxes as the checklist."""

    unit = "section"
    why_no_task = "it is outside every `Task N:` section"

    def is_recognised(self) -> bool:
        sections = set(filter(_is_task_section, self.outline.headings))
        return bool(sections) and any(
            sections.intersection(box.headings) for box in self.outline.boxes
        )

    def items(self) -> list[Item]:
        sections = [each for each in self.outline.headings if each.path and _is_task_section(each)]
        return units.by_heading(self.outline, sections)
