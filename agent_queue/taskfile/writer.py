"""Writes a plan in our own syntax. Whatever a planner wrote stays text."""

import re
from collections.abc import Sequence

from agent_queue.core.planner_reply import Step
from agent_queue.core.text import one_line, printable, slug
from agent_queue.taskfile.annotations import CHECKPOINT

_LONGEST_HEADING = 2000
_LONGEST_TITLE = 600
_SIGN = re.compile(
    r"(?P<code>(?<!`)`[^`]+`(?!`))|[\\`—~]"
    r"|(?<!\S)(?:[#!]|-(?=-)|\[(?=\d))|[(（](?=\s*[\w-]+\s*[:：])|<(?=!--)"
)


def markdown(goal: str, phases: Sequence[Sequence[Step]], nested: bool) -> str:
    """Return a plan as a task list. With `nested`, each phase is a box after the one before."""
    ids = _ids([step for phase in phases for step in phase])
    indent = "  " if nested else ""
    lines = ["---", "kind: agent-queue", "---", f"# {_heading(goal)}", ""]
    for number, phase in enumerate(phases, 1):
        if nested:
            lines.append(_phase_box(number, phase[0]))
        for step in phase:
            lines += [indent + line if line else "" for line in _box(step, ids)]
    return "\n".join(lines) + "\n"


def _ids(steps: Sequence[Step]) -> dict[str, str]:
    """Return the id to write for each of the planner's. If any will not do, all are numbered."""
    names = [slug(str(step.id)) for step in steps]
    are_unique = len(set(names)) == len(names)
    if not are_unique or any(not name or name.startswith("phase-") for name in names):
        names = [f"t{number}" for number in range(1, len(steps) + 1)]
    return {str(step.id): name for step, name in zip(steps, names, strict=True)}


def _phase_box(number: int, first_step: Step) -> str:
    title = f"Phase {number}"
    if isinstance(first_step.phase, str):
        title += f": {first_step.phase}"
    line = f"- [ ] {_title(title)} (id: phase-{number})"
    if number > 1:
        line += f" (after: phase-{number - 1})"
    return line


def _box(step: Step, ids: dict[str, str]) -> list[str]:
    """Return the lines of one step: its box with annotations, and then its description."""
    parts = [f"- [ ] {_title(step.title)}"]
    for each in step.tags:
        tag = "-".join(re.findall(r"\w+", each))
        if re.search(r"[^\d_-]", tag):  # A number is not read as a tag.
            parts.append(f"#{tag}")
    fields = {
        "id": [ids[str(step.id)]],
        "after": [ids[str(other)] for other in step.after],
        "files": step.files,
    }
    parts += [f"({name}: {', '.join(values)})" for name, values in fields.items() if values]
    body = [f"  {_body_line(line)}".rstrip() for line in printable(step.description).splitlines()]
    if not body:
        return [" ".join(parts)]
    return [" ".join(parts), "", *body]  # A line that ran on could hold annotations.


def _heading(goal: str) -> str:
    """Return the goal with our signs escaped, since `--unit section` reads it as a task."""
    return _SIGN.sub(_escaped, one_line(goal, _LONGEST_HEADING))


def _escaped(sign: re.Match[str]) -> str:
    """Return a sign with a backslash before it, or a span of code as it is."""
    return sign["code"] or f"\\{sign[0]}"


def _title(text: str) -> str:
    """Return a title that is read back as plain text, and never as a checkpoint."""
    title = one_line(text, _LONGEST_TITLE)
    if CHECKPOINT.match(title):
        title = f"Reach {title}"
    return _SIGN.sub(_escaped, title)


def _body_line(line: str) -> str:
    """Return a line of a description, escaped unless it begins with a word.

    One that does, even as a bullet, can open no box, header, fence or comment.
    """
    line = line.strip()
    if not line or re.match(r"(?:[-*] |\d+\. )?`?[^\W\d_]", line):
        return line
    return f"\\{line}"
