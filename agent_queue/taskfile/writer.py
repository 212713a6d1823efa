"""Writing a plan in our own syntax. Whatever a planner wrote stays text."""

import re
from collections.abc import Sequence

from agent_queue.core.planner_reply import Step
from agent_queue.core.text import one_line, printable, slug
from agent_queue.taskfile.annotations import CHECKPOINT

_SIGN = re.compile(
    r"(?P<code>(?<!`)`[^`]+`(?!`))|[\\`—~]|(?<!\S)(?:[#!]|-(?=-)|\[(?=\d))|\((?=[\w-]+\s*:)|<(?=!--)"
)


def markdown(goal: str, phases: Sequence[Sequence[Step]], nested: bool) -> str:
    steps = [step for phase in phases for step in phase]
    names = [slug(str(step.id)) for step in steps]
    if (
        len(set(names)) < len(names)
        or not all(names)
        or any(name.startswith("phase-") for name in names)
    ):
        names = [f"t{number}" for number in range(1, len(steps) + 1)]
    ids = {str(step.id): name for step, name in zip(steps, names, strict=True)}
    lines = ["---", "kind: agent-queue", "---", f"# {_heading(goal)}", ""]
    for number, phase in enumerate(phases, 1):
        if nested:
            name = f": {phase[0].phase}" if isinstance(phase[0].phase, str) else ""
            after = f" (after: phase-{number - 1})" if number > 1 else ""
            lines.append(f"- [ ] {_title(f'Phase {number}{name}')} (id: phase-{number}){after}")
        indent = "  " if nested else ""
        lines += [indent + line if line else "" for step in phase for line in _box(step, ids)]
    return "\n".join(lines) + "\n"


def _box(step: Step, ids: dict[str, str]) -> list[str]:
    parts = [f"- [ ] {_title(step.title)}"]
    parts += [
        f"#{tag}"
        for each in step.tags
        if re.search(r"[^\d_-]", tag := "-".join(re.findall(r"\w+", each)))
    ]
    fields = {
        "id": [ids[str(step.id)]],
        "after": [ids[str(other)] for other in step.after],
        "files": step.files,
    }
    parts += [f"({name}: {', '.join(values)})" for name, values in fields.items() if values]
    body = [f"  {_body_line(line)}".rstrip() for line in printable(step.description).splitlines()]
    return [
        " ".join(parts),
        *([""] if body else []),
        *body,
    ]  # a line that ran on could hold annotations


def _heading(goal: str) -> str:
    """With `--unit section` the heading is read as a task, so it must hold no mark either."""
    return _SIGN.sub(_escaped, one_line(goal, 2000))


def _escaped(sign: re.Match[str]) -> str:
    return sign["code"] or f"\\{sign[0]}"


def _title(text: str) -> str:
    title = one_line(text, 600)
    title = f"Reach {title}" if CHECKPOINT.match(title) else title
    return _SIGN.sub(_escaped, title)


def _body_line(line: str) -> str:
    """A line that begins with a word, even as a bullet, can open no box, header, fence or comment."""
    line = line.strip()
    return line if not line or re.match(r"(?:[-*] |\d+\. )?`?[^\W\d_]", line) else f"\\{line}"
