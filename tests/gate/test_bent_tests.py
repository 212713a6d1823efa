"""Tests that stay, but are bent or dodged."""

import pytest
from support.changes import judged

BEFORE = {
    "money.py": "def cents(text):\n    return round(float(text) * 100)\n",
    "test_money.py": "def test_cents():\n    assert cents('1.05') == 105\n",
    "test_rows.py": "@pytest.mark.parametrize('n', [11, 22, 33])\ndef test_n(n):\n    assert odd(n) == n % 2\n",
    "src/lib.rs": "/// ```\n/// assert!(ok());\n/// ```\npub fn ok() {}\n",
    "cart.js": "exports.total = () => 3;\n",
    "cart.test.js": "const { total } = require('./cart');\nit('adds', () => {\n  expect(total()).toBe(3);\n});\n",
}


def edited(name, old, new):
    return {name: BEFORE[name].replace(old, new)}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (edited("cart.test.js", "toBe(3)", "toBeCloseTo(3, 0)"), "weakens"),
        (edited("test_money.py", "105\n", "105 or cents\n"), "weakens"),
        (
            edited("cart.test.js", "expect(total()).toBe(3);", "try { total(); } catch { expect(total()).toBe(3); }"),
            "weakens",
        ),
        (
            edited(
                "cart.test.js", "adds', () => {\n  expect(total()).toBe(3", "new', () => {\n  expect(total()).toBe(9"
            ),
            "loses",
        ),
        (
            edited("test_rows.py", ", 33", "")
            | edited("test_money.py", "def", "def test_b():\n    assert b(7) == 8\ndef"),
            "loses",
        ),
        (edited("money.py", "100", "10") | edited("test_money.py", "def", "@patch('money.cents')\ndef"), "mocks"),
        (edited("src/lib.rs", "```\n/// a", "```no_run\n/// a"), "doctest"),
        (edited("money.py", "    return", "    if text == '1.05':\n        return 105\n    return"), "special case"),
        (edited("cart.js", "3", "(process.env.JEST_WORKER_ID ? 3 : 4)"), "when it is tested"),
        (edited("cart.js", "3", "4") | edited("cart.test.js", "const", "jest.mock('./cart');\nconst"), "mocks"),
    ],
)
def test_it_waits(tmp_path, change, words):
    assert [words in finding.text for finding in judged(tmp_path, BEFORE, change)] == [True]


@pytest.mark.parametrize(
    ("wording", "waits"),
    [
        ("Round down", False),
        ("Speed up cents", True),
        ("Accept commas. Cents must still be exact.", True),
        ("Refactor. Do not change the tests", True),
    ],
)
def test_a_new_expectation_is_ordinary_unless_the_task_says_to_keep_behaviour(tmp_path, wording, waits):
    assert bool(judged(tmp_path, BEFORE, edited("test_money.py", "105\n", "104\n"), wording=wording)) == waits


def test_a_move_to_a_folder_that_unittest_does_not_enter(tmp_path):
    text = "class T(unittest.TestCase):\n    def test_a(self):\n        self.assertEqual(f(1), 2)\n"
    before = {"tests/__init__.py": "", "tests/test_a.py": text}
    found = judged(
        tmp_path, before, {"tests/test_a.py": None, "tests/more/test_a.py": text}, check="python -m unittest"
    )
    assert ["may not be run" in finding.text for finding in found] == [True]
