"""Reads headings that count upwards, in any language."""

import re
from functools import cached_property
from itertools import pairwise
from pathlib import PurePosixPath

from agent_queue.taskfile.dialects.headed import Headed
from agent_queue.taskfile.headings import (
    COUNTED,
)
from agent_queue.taskfile.outline import Heading

_NO_STEP = re.compile(
    r"(?i)[pqv]|(?:prio|vers|wersj|release|e[xj]e?[ae]?mpl|beispiel|op[tcçz]|alternat|approach|variant"
    r"|chap|cap[ií]t|kapitel|se[ck]+[tcç]|appendix|ris[kcq]|riesgo|deci[sz]|adr|question|pregunta"
    r"|e?scenario|case|caso|rule|principle|level|layer|tier|table|figure|session|attempt"
    r"|верси|пример|вариант|глава|版本|示例|例|方案|选项|风险)\w*"
)
_A_PLAN = re.compile(r"(?i)plan|to-?do|task|roadmap")


class Counted(Headed):
    """Reads headings that repeat one word and count upwards, such as `Etapa 1`, as the tasks.

    We do not know the word. So the file must be called a plan, have no boxes, and have one such run
    that fills a good part of it.
    """

    @cached_property
    def _sections(self) -> dict[Heading, re.Match[str]]:
        runs: dict[object, dict[Heading, re.Match[str]]] = {}
        for heading in self.outline.headings:
            found = COUNTED.match(heading.text)
            if heading.path and found and not _NO_STEP.fullmatch(found["word"]):
                runs.setdefault((heading.path[:-1], found["word"].lower()), {})[heading] = found
        counting = [run for run in runs.values() if _counts_upwards(run)]
        if len(counting) != 1:
            return {}
        return counting[0]

    @cached_property
    def _kind_of_section(self) -> str:
        return next(iter(self._sections.values()))["word"].lower()

    def is_recognised(self) -> bool:
        outline = self.outline
        is_a_plan = _A_PLAN.search(f"{PurePosixPath(outline.name).stem} {outline.title}")
        if outline.boxes or not is_a_plan or not self._sections:
            return False
        return 3 * sum(item.end - item.line + 1 for item in self._items) > len(outline.lines)

    def _label(self, heading: Heading) -> str:
        return self._sections[heading]["number"]


def _counts_upwards(run: dict[Heading, re.Match[str]]) -> bool:
    """Return whether three or more headings count from 0 or 1, and leave no number out."""
    numbers = [float(found["number"]) for found in run.values()]
    is_steady = all(0 < after - before <= 1 for before, after in pairwise(numbers))
    return len(numbers) > 2 and numbers[0] <= 1 and is_steady
