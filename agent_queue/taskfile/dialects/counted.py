"""Reads headings that count upwards, in any language."""

import re
from functools import cached_property

from agent_queue.core.model.source import Numbering
from agent_queue.taskfile.dialects.headed import Headed, Steps
from agent_queue.taskfile.headings import COUNTED, counts_upwards, is_called_a_plan
from agent_queue.taskfile.outline import Heading

_NO_STEP = re.compile(
    r"(?i)[pqv]|(?:prio|vers|wersj|release|e[xj]e?[ae]?mpl|beispiel|op[tcçz]|alternat|approach|variant"
    r"|chap|cap[ií]t|kapitel|se[ck]+[tcç]|appendix|ris[kcq]|riesgo|deci[sz]|adr|question|pregunta"
    r"|e?scenario|case|caso|rule|principle|level|layer|tier|table|figure|session|attempt"
    r"|верси|пример|вариант|глава|版本|示例|例|方案|选项|风险)\w*"
)


class Counted(Headed):
    """Reads headings that repeat one word and count upwards, such as `Etapa 1`, as the tasks.

    We do not know the word. So the file must be called a plan, have no boxes, and have one such run
    that fills a good part of it, or follows its design.
    """

    @cached_property
    def _sections(self) -> dict[Heading, re.Match[str]]:
        runs: dict[tuple[object, str], dict[Heading, re.Match[str]]] = {}
        for heading in self.outline.headings:
            found = COUNTED.match(heading.text)
            if heading.path and found and not _NO_STEP.fullmatch(found["word"]):
                runs.setdefault((heading.path[:-1], found["word"].lower()), {})[heading] = found
        if self.known:  # Its first headings may have been removed since.
            same = [run for (_, word), run in runs.items() if word == self.known.word]
            return max(same, key=lambda run: (counts_upwards(run.values()), len(run)), default={})

        counting = [run for run in runs.values() if counts_upwards(run.values())]
        if len(counting) != 1:
            return {}
        return counting[0]

    @cached_property
    def _kind_of_section(self) -> str:
        return next(iter(self._sections.values()))["word"].lower()

    def numbering(self) -> Numbering:
        return Numbering("sections", self._kind_of_section)

    def is_recognised(self) -> bool:
        if self.outline.boxes or not is_called_a_plan(self.outline) or not self._sections:
            return False
        return not self._are_a_small_part() or self._follow_a_design()

    def _label(self, heading: Heading) -> str:
        return self._sections[heading]["number"]


class CountedSteps(Steps):
    """Reads the numbered headings inside those that count, as `2.1` is inside `Etapa 2`."""

    @cached_property
    def _whole(self) -> Headed:
        return Counted(self.outline, self.known)
