import pytest

from agent_queue.core.conflicts import imports


def merged(path, ours, theirs, above="", base="", below=""):
    marked = f"{above}<<<<<<< a\n{ours}||||||| b\n{base}=======\n{theirs}>>>>>>> c\n{below}"
    return imports.with_both(path, marked, 7, {"os", "re"})


@pytest.mark.parametrize(
    ("path", "first", "second"),
    [
        ("a.py", "import os\n", "import re\n"),
        ("a.py", "import re\n", "from os import path\n"),
        ("a.py", "from ..b import c\n", "from . import a\n"),
        ("a.py", "import a.b\n", "import a.c\n"),
        ("a.py", "from a import (\n    b,\n)\n", "from c import d  # why\n"),
        ("a.ts", 'import z from "z";\n', 'import type { A as B } from "./a";\n'),
        ("a.ts", 'import "reflect-metadata";\n', 'import a from "a";\n'),
        ("a.js", "import {\n  a,\n} from 'a'\n", "import * as b from 'b'\n"),
        ("a.go", 'import "fmt"\n', 'import other "x/fmt"\n'),
        ("a.rs", "use a::{b, c::{self, D}};\n", "use e::D as F;\n"),
        ("A.java", "import a.B;\n", "import c.*;\n"),
    ],
)
def test_new_imports_are_kept_in_sorted_order(path, first, second):
    assert merged(path, first, second) == merged(path, second, first) == first + second


def test_python_imports_are_grouped_and_joined_as_isort_wants():
    assert merged("a.py", "import attr\n", "import os\n") == "import os\n\nimport attr\n"
    assert merged("a.py", "from a import b\n", "from a import Z\n") == "from a import Z, b\n"
    assert merged("a.py", "import os\nimport re\n", "import re\n") == "import os\nimport re\n"


def test_a_bare_go_path_is_an_import_only_inside_the_block():
    assert merged("a.go", '\t"os"\n', '\t"io"\n', "import (\n") == 'import (\n\t"io"\n\t"os"\n'
    assert merged("a.go", '\t"os"\n', '\t"io"\n', "import (\n)\nvar a =\n") is None


@pytest.mark.parametrize(
    ("path", "ours", "theirs"),
    [
        ("a.py", "from a import x\n", "from b import x\n"),
        ("a.py", "import a as x\n", "import x\n"),
        ("a.py", "from a import *\n", "import b\n"),
        ("a.py", "import a\nrun()\n", "import b\n"),
        ("a.py", "import a; run()\n", "import b\n"),
        ("a.py", "import a\n", "    import b\n"),
        ("a.ts", 'import x from "a";\n', 'import { y as x } from "b";\n'),
        ("a.go", 'import "math/rand/v2"\n', 'import "crypto/rand"\n'),
        ("a.rs", "use a::{b::Error};\n", "use c::Error;\n"),
        ("A.java", "import a.List;\n", "import b.List;\n"),
        ("a.js", 'import { x } from "a";\n', 'import { x, y } from "a";\n'),
        ("a.rs", "use a::B;\n", "use a::{B, C};\n"),
        ("a.py", "import os\n\n", "from __future__ import annotations\n"),
        ("a.py", "import a\n", "\nimport a\n"),
        ("a.js", 'import a from "a";\n\n', 'import "polyfill";\n'),
        ("a.txt", "import a\n", "import b\n"),
    ],
)
def test_other_code_or_one_name_for_two_things_stays_a_conflict(path, ours, theirs):
    assert merged(path, ours, theirs) is None


def test_a_changed_import_or_one_below_an_attribute_stays_a_conflict():
    assert merged("a.py", "import a\n", "import b\n", base="import c\n") is None
    assert merged("a.rs", "use a::A;\n", "use b::B;\n", "#[cfg(test)]\n") is None


def test_a_file_that_imports_one_name_on_each_line_goes_on_doing_so():
    above, first, second = (
        "from a import b\nfrom a import c\n",
        "from a import d\n",
        "from a import e\n",
    )
    assert merged("a.py", second, first, above) == above + first + second


@pytest.mark.parametrize(
    ("path", "above", "first", "second"),
    [
        ("a.py", "import os\n", "import re\n", "\nimport attr\n"),
        ("a.py", "", "from __future__ import annotations\n\n", "import os\n"),
        ("a.go", 'import (\n\t"io"\n', '\t"os"\n', '\n\t"example.com/a"\n'),
        ("a.rs", "use std::fs;\r\n", "use std::io;\r\n", "\r\nuse a::B;\r\n"),
    ],
)
def test_one_side_may_begin_a_new_group(path, above, first, second):
    both = above + first + second
    assert merged(path, first, second, above) == merged(path, second, first, above) == both


def test_a_name_that_is_imported_elsewhere_in_the_file_stays_a_conflict():
    ours, theirs = "from a import x\n", "from b import y\n"
    assert merged("a.py", ours, theirs, below="import c\nfrom d import x\n") is None
    assert merged("a.py", ours, theirs, below="def f():\n    from d import x\n")
