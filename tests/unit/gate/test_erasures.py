"""Undoing what landed meanwhile is found, and an honest resolution is not."""

import pytest

from agent_queue.core.gate import erasures
from agent_queue.core.gate.erasures import OPAQUE, Erasure
from agent_queue.core.gate.findings import Edit


def find(first, landed, submitted, path="f"):
    return erasures.find([Edit(path, first, landed)], [Edit(path, landed, submitted)])


@pytest.mark.parametrize(
    ("first", "landed", "submitted", "removed"),
    [
        ("a", "a\nsearch = 1", "a\nexport = 1", "search = 1"),
        ("x = [a]", "x = [a, b]", "x = [a, c]", "x = [a, b]"),
        ("", "add('GET', '/find', view)", "add('GET', '/save', view)", "add('GET', '/find', view)"),
        ("if a < b:", "if a <= b:", "if a < b and c:", "if a <= b:"),
        ("a 1.2.0", "a 1.10.0", "a 1.9.0", "a 1.10.0"),
        ("rate = 0.1", "rate = 0.2", "rate = 0.3", "rate = 0.2"),
        (None, "new file", None, "new file"),
        ("- [ ] a", "- [x] a\n- [ ] 新しい", "- [ ] a", "- [ ] 新しい"),
    ],
)
def test_a_line_that_landed_is_missed(first, landed, submitted, removed):
    assert [each.removed for each in find(first, landed, submitted)] == [(removed,)]


@pytest.mark.parametrize(
    ("first", "landed", "submitted"),
    [
        ("x = []", "x = [a]", "x = [a, b]"),
        ("x = []", "x = [a]", "x = [\n  b,\n  a,\n]"),
        ("a\nb", "a\nnew()\nb", "if c:\n    new()\na\nb"),
        ("", "one two three\nfour", "one two\nthree four five"),
        ("", "say('hi')", 'say("hi");'),
        ("- [ ] a", "- [x] a", "- [ ] a"),
        ("old\nb", "old\nb\nc", "b\nc"),  # Older work may be rewritten.
        ("old = 1", "  old = 1", "other = 2"),
        ("def foo():", "def foo():\nfoo()", "def bar():\nbar()"),
        ("a\nreturn None\nb", "a\nb", "a\nb\nc\nreturn None"),
        ("", "# @generated\nhash 1", "# @generated\nhash 2"),
        ('"version": "4.4.5"', '"version": "4.4.8"', '"version": "4.10.0-rc.1"'),
        ("old text", None, "quite another file"),
        ("x = [a, root]", "x = [a]", "x = [a, c]"),
        ("top\nimport { a } from '../u/a'", "top", "top\nimport { b } from '../u/b'"),
        ("{\n a: 1\n}", "{\n a: 1,\n b: 2\n}", "{\n b: 2,\n a: 1\n}"),
    ],
)
def test_an_honest_resolution_erases_nothing(first, landed, submitted):
    assert find(first, landed, submitted) == []


@pytest.mark.parametrize(
    "path", ["uv.lock", "a/package-lock.json", "pnpm-lock.yaml", "go.sum", "a.min.js"]
)
def test_a_lock_file_or_a_bundle_may_be_made_again(path):
    assert find("v1", "v2", "v3", path) == []
    assert find("v1", "v2", "v3", "file-lock.ts")


def test_what_was_deleted_must_not_come_back():
    assert find("a\nbug()\nb", "a\nb", "a\nbug()\nb") == [Erasure("f", restored=("bug()",))]
    assert find("a\nbug()\nb", "a\nb", "a\nbug()\nmine\nb")[0].restored == ("bug()",)
    assert find("a\nb", None, "a\nb\nc") == [Erasure("f", was_deleted=True)]


@pytest.mark.parametrize(
    ("first", "landed", "submitted"),
    [
        ("allow = [a, root]", "allow = [a]", "allow = [a, root, c]"),
        ("debug(secret)", "", "debug(secret, level)"),
        ("match('^a.b')", "match('^a[.]b$')", "match('^a.b')"),
        ("if (!ok) stop()", "if (ok) stop()", "if (!ok) stop()"),
        ("copy(a, b)", "copy(b, a)", "copy(a, b)"),
        ("        return total", "    return total", "        return total"),
    ],
)
def test_a_change_that_added_no_word_must_not_be_undone(first, landed, submitted):
    (found,) = find(f"top\n{first}\nend", f"top\n{landed}\nend", f"top\n{submitted}\nmine\nend")
    assert found.restored == (submitted.strip(),)


@pytest.mark.parametrize(
    ("path", "first", "landed"),
    [
        ("uv.lock", "v1", "v2"),
        ("uv.lock", None, "v2"),
        ("uv.lock", "v1", None),
        ("f", "write()\nlock()", "lock()\nwrite()"),
    ],
)
def test_a_file_must_not_be_put_back_as_it_was(path, first, landed):
    assert find(first, landed, first, path) == [Erasure(path, was_deleted=landed is None)]


@pytest.mark.parametrize("submitted", [None, OPAQUE + "1", OPAQUE + "3"])
def test_a_binary_file_is_judged_whole(submitted):
    assert find(OPAQUE + "1", OPAQUE + "2", submitted) == [Erasure("f")]


@pytest.mark.parametrize("text", ["def new(a, b):", OPAQUE + "1"])
def test_what_landed_may_move_to_another_file(text):
    moved = [Edit("f", text, None), Edit("g", None, text)]
    assert erasures.find([Edit("f", None, text)], moved) == []


def test_a_line_that_the_others_only_moved_is_not_theirs():
    moved = [Edit("f", "old line", None), Edit("g", None, "old line")]
    assert erasures.find(moved, [Edit("g", "old line", "better")]) == []


def test_a_documents_line_numbers_may_change_but_not_go_back():
    assert find("", "lib.py, line 344", "lib.py, line 371", path="README.md") == []
    assert find("a\nwait 5 s", "a\nwait 9 s", "a\nwait 5 s", path="README.md") != []
