from dataclasses import dataclass

from hypothesis import given, settings
from hypothesis import strategies as st

from agent_queue.core.model.source import TaskFile
from agent_queue.taskfile import marks, reader

titles = st.sampled_from(["add login", "add logout", "write tests", "write tests again", "deploy"])
places = st.integers(0, 30)
edits = st.tuples(
    st.sampled_from(["insert", "header", "delete", "move", "reword", "tick", "code"]),
    places,
    places,
    titles,
)


@dataclass(eq=False)
class Line:
    text: str


def render(lines):
    return "".join(f"{line.text}\n" for line in lines)


def header_of(lines, line):
    return next(
        (each.text for each in lines[lines.index(line) :: -1] if each.text.startswith("#")), None
    )


def edit(lines, kind, here, there, title):
    line = lines[here % len(lines)] if lines else None
    new = {"insert": f"- [ ] {title}", "header": f"## {title}", "code": f"```\n- [ ] {title}\n```"}
    if kind in new:
        lines.insert(there, Line(new[kind]))
    elif line and kind in ("delete", "move"):
        lines.remove(line)
        lines[there:there] = [line] if kind == "move" else []
    elif line and line.text.startswith("- [ ]"):
        line.text = f"- [ ] {title} now" if kind == "reword" else line.text.replace("[ ]", "[x]")


@settings(max_examples=6 * settings().max_examples)
@given(
    st.lists(st.tuples(st.booleans(), titles), min_size=1, max_size=8),
    places,
    st.lists(edits, max_size=5),
)
def test_the_wrong_line_is_never_ticked(start, pick, changes):
    lines = [
        Line(text)
        for header, title in start
        for text in [f"## {title}"] * header + [f"- [ ] {title}"]
    ]
    items = reader.read(render(lines), "t.md", TaskFile()).items
    item = items[pick % len(items)]
    original = lines[item.line - 1]
    was = (original.text, header_of(lines, original))
    for change in changes:
        edit(lines, *change)
    ticked, (found,) = marks.tick(render(lines), "t.md", TaskFile(), [item.anchor])
    owners = [line for line in lines for _ in line.text.splitlines()]
    rows = zip(owners, render(lines).splitlines(), ticked.splitlines(), strict=True)
    changed = [line for line, before, after in rows if before != after]
    assert len(changed) <= found and (changes or changed == [original])
    for line in changed:
        # Another line may stand in only where no reader could tell: same words, and the original is no better a match.
        assert line is original or line.text == was[0]
        is_intact = original in lines and (original.text, header_of(lines, original)) == was
        assert line is original or not is_intact or header_of(lines, line) == was[1]
