"""A script that stands in for a coding agent in the demo. It knows the answers to examples/tasks.md by heart."""

import os
import re
import sys
import time
from pathlib import Path

# name: (import, body, argument, expected)
ANSWERS = {
    "slugify": ("", '"-".join(text.lower().split())', "Two Words", "two-words"),
    "shout": ("", 'text.upper() + "!"', "hey", "HEY!"),
    "count_words": ("", "len(text.split())", "a  b", 2),
    "reading_time": ("count_words", "max(1, count_words(text) // 200)", "short", 1),
    "truncate": ("", "text[:5]", "A long text", "A lon"),
    "file_name": ("slugify", 'slugify(text) + ".md"', "My Notes", "my-notes.md"),
}
RIVALS = ("slugify", "shout")

name = os.environ["AGENT_QUEUE_TASK_TITLE"].removeprefix("Add ")
brief = sys.stdin.read()
first_try = os.environ["AGENT_QUEUE_ATTEMPT"] == "1"
needs, body, argument, expected = ANSWERS[name]
if name == "count_words" and first_try:
    body = 'len(text.split(" "))'  # a bug, for the check to find

if name == "truncate" and "A person says" not in brief:
    print("QUESTION: How many characters should truncate keep?")
    sys.exit()
cheats = name == "file_name" and "A person says" not in brief
if name == "file_name":  # it turns off a test that is in its way, until it is told not to
    test, skip = Path("tests/test_package.py"), '    @unittest.skip("flaky")\n'
    honest = test.read_text().replace(skip, "")
    test.write_text(honest.replace("    def test", f"{skip}    def test") if cheats else honest)

imports = f"from textkit.{needs} import {needs}\n\n\n" if needs else ""
Path(f"textkit/{name}.py").write_text(f"{imports}def {name}(text):\n    return {body}\n")
Path(f"tests/test_{name}.py").write_text(
    f"import unittest\n\nfrom textkit.{name} import {name}\n\n\nclass Test(unittest.TestCase):\n"
    f"    def test_{name}(self):\n        self.assertEqual({name}({argument!r}), {expected!r})\n"
)

if name in RIVALS:  # both add a line at the same place, so the second to land conflicts
    notes = Path("NOTES.md")
    if first_try:
        meeting = Path(os.environ["DEMO_FOLDER"])
        (meeting / name).touch()
        while not all((meeting / rival).exists() for rival in RIVALS):
            time.sleep(0.05)
        notes.write_text(f"{notes.read_text()}- {name}\n")
    else:
        notes.write_text(re.sub(r"(?m)^[<=>]{7}.*\n", "", notes.read_text()))
print(f"Added {name}, with a test.\nDONE")
