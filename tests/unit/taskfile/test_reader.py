import pytest

from agent_queue.core.model.source import TaskFile
from agent_queue.taskfile import reader


def items(text):
    return reader.read(text, "tasks.md", TaskFile()).items


def test_annotations():
    (item,) = items(
        "# Title\n## Back End\n### Données\n"
        "- [ ] Add auth -- JWT #api !high (id: auth) (files: a.py, b.py) (role: reviewer) (after: x) [1] [2]\n"
        "      More.\n  - a bullet\n"
    )
    assert (item.title, item.tags, item.priority, item.key) == (
        "Add auth",
        ("back-end", "données", "api"),
        8,
        "auth",
    )
    assert (item.files, item.role, item.after, item.after_ids) == (
        ("a.py", "b.py"),
        "reviewer",
        ("x",),
        (1, 2),
    )
    assert item.description.split() == ["JWT", "More.", "-", "a", "bullet"]


@pytest.mark.parametrize(
    "title",
    [
        "Fix #123",
        "Port to C#",
        "See https://a.example/b#frag",
        "Run `git log -- x #y !high`",
        "Mend __init__.py, a[1]",
    ],
)
def test_what_only_looks_like_an_annotation_stays(title):
    (item,) = items(f"- [ ] {title}\n")
    assert (item.title, item.tags, item.priority, item.after_ids) == (title, (), None, ())


def test_code_comments_and_front_matter_hold_no_tasks():
    text = "---\ntitle: x\nnote: |\n  - [ ] a\n---\n"
    text += "```\n- [ ] b\n```\n<!--\n- [ ] c\n-->\n\n    - [ ] d\n\n- [ ] real\n"
    assert [(item.title, item.line, item.tags) for item in items(text)] == [("real", 15, ())]
