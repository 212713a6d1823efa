"""Reads a run of numbered headings that no word such as `Phase` introduces."""

import re
from functools import cached_property

from agent_queue.core.model.source import Numbering
from agent_queue.taskfile.dialects.headed import OF_THE_WORK, TOPIC, Headed
from agent_queue.taskfile.headings import (
    STEP,
    steps_by_parent,
)
from agent_queue.taskfile.outline import Heading

_OF_TASKS = re.compile(r"(?i)^[\W\d]*(plan\b|(\w+ )?(tasks|to ?do|task (list|breakdown))\W*$)")
_PIECE_OF_WORK = re.compile(r"(?i)\W*(feature|fix|issue|bug|ticket) \d")


class Listed(Headed):
    """Reads a plan without boxes or phases, whose work is one run of numbered headings.

    Any document may number its headings. So they must be like `Fix 2:`, or under one like `Tasks`.
    """

    @cached_property
    def _sections(self) -> dict[Heading, re.Match[str]]:
        runs = [
            steps
            for around, steps in steps_by_parent(self.outline).items()
            if _are_work(around, steps)
        ]
        long_runs = [steps for steps in runs if len(steps) > 1]
        if len(long_runs) == 1:
            runs = long_runs
        elif not self.known:
            return {}
        return {each: step for steps in runs for each in steps if (step := STEP.match(each.text))}

    @cached_property
    def _kind_of_section(self) -> str:
        return "task"

    def numbering(self) -> Numbering:
        return Numbering("list")

    def is_recognised(self) -> bool:
        return not self.outline.boxes and bool(self._sections)

    def doubt(self) -> str | None:
        """Return why the numbered headings may not be all of the work, or may not be work."""
        around = next(iter(self._sections)).path[:-1]
        for heading in self._subheadings[around[-1]] if around else ():
            if heading not in self._sections and not TOPIC.search(heading.text):
                return f"its tasks have headings with and without numbers (line {heading.line})"
        return self.doubt_about_the_rest()

    def _label(self, heading: Heading) -> str:
        return self._sections[heading]["number"]


def _are_work(around: tuple[Heading, ...], steps: list[Heading]) -> bool:
    """Return whether these numbered headings, or the one that they are under, say they are work."""
    if any(TOPIC.fullmatch(STEP.sub(r"\g<title>", each.text)) for each in steps):
        return False
    if all(_PIECE_OF_WORK.match(each.text) for each in steps):
        return True
    return any(_OF_TASKS.match(each.text) or OF_THE_WORK.search(each.text) for each in around[-1:])
