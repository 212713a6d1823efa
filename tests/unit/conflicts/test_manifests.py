import json

import pytest

from agent_queue.core.conflicts import manifests


def no_line_merge(base, ours, theirs):
    return None


def package(**tables):
    return json.dumps({"name": "shop", **tables}, indent=2) + "\n"


def needs(*names, version="1"):
    return package(dependencies=dict.fromkeys(names, version))


def project(listed, rest=""):
    return f'[project]\nname = "shop"\ndependencies = {listed}\n{rest}'


def tall(*lines):
    return project("[\n" + "".join(f"    {line}\n" for line in lines) + "]")


def go(*blocks):
    return "module shop\n\ngo 1.21\n" + "".join(f"\n{block}\n" for block in blocks)


def catalog(*lines, head="catalog:\n"):
    return f"# Ours\npackages:\n- app\n\n{head}" + "".join(f"  {line}\n" for line in lines)


def indirect(version):
    return go(f"require (\n\ty/y v1.0.0 // indirect\n\tz/z {version} // indirect\n)")


def windows(text):
    return "\ufeff" + text.replace("\n", "\r\n").removesuffix("\r\n")


SOURCES = "\n[tool.uv.sources]\n"
POETRY = '[tool.poetry.dependencies]\npython = "^3.11"\n'
CRATE = '[package]\nname = "shop"\n\n[dependencies]\n'
BINARY = '\n[[bin]]\nname = "shop"\n'
TOOL = BINARY.replace("shop", "tool")
INDIRECT = "require z/z v1.0.0 // indirect"

# The manifest, and its text in the base, on our side, on theirs and once it is merged.
MERGED = {
    "sorted": ("package.json", needs("a"), needs("a", "c"), needs("a", "b"), needs("a", "b", "c")),
    "unsorted": (
        "package.json",
        needs("z"),
        needs("z", "c"),
        needs("z", "b"),
        needs("z", "c", "b"),
    ),
    "new table": ("package.json", package(), needs("b"), needs("a"), needs("a", "b")),
    "empty table": ("app/package.json", needs(), needs("b"), needs("a"), needs("a", "b")),
    "removal": ("package.json", needs("a", "b"), needs("a"), needs("a", "b", "c"), needs("a", "c")),
    "the same": ("package.json", needs(), needs("a", "b"), needs("a", "c"), needs("a", "b", "c")),
    "neighbours": (
        "package.json",
        package(dependencies={"a": "1", "b": "1"}),
        package(dependencies={"a": "2", "b": "1"}),
        package(dependencies={"a": "1", "b": "2"}),
        needs("a", "b", version="2"),
    ),
    "line ends": (
        "package.json",
        *map(windows, (needs(), needs("b"), needs("a"), needs("a", "b"))),
    ),
    "one line": (
        "pyproject.toml",
        *map(project, ('["b"]', '["b", "c"]', '["a", "b"]', '["a", "b", "c"]')),
    ),
    "one line and many": (
        "pyproject.toml",
        project("[]"),
        project('["b"]'),
        tall('"a",'),
        tall('"a",', '"b",'),
    ),
    "comments": (
        "pyproject.toml",
        tall('"a"'),
        tall('"a",', '"c>=1"  # for "x", [y]'),
        tall('"a",', "# why", "\"b; os_name == 'nt'\""),
        tall('"a",', "# why", "\"b; os_name == 'nt'\",", '"c>=1"  # for "x", [y]'),
    ),
    "both below one comment": (
        "pyproject.toml",
        tall("# web", '"m",'),
        tall("# web", '"b",', '"m",'),
        tall("# web", '"a",', '"m",'),
        tall("# web", '"a",', '"b",', '"m",'),
    ),
    "both below one comment in a table": (
        "Cargo.toml",
        *(
            f'{CRATE}# web\n{new}m = "1"\n'
            for new in ("", "b = {}\n", "a = {}\n", "a = {}\nb = {}\n")
        ),
    ),
    "both below one blank line": (
        "Cargo.toml",
        *(
            f'{CRATE}a = "1"\n\n{new}m = "1"\n'
            for new in ("", "c = {}\n", "b = {}\n", "b = {}\nc = {}\n")
        ),
    ),
    "the same new comment on two entries": (
        "Cargo.toml",
        *(
            CRATE + new
            for new in ("", "# x\nb = {}\n", "# x\na = {}\n", "# x\na = {}\n# x\nb = {}\n")
        ),
    ),
    "a comment behind a list that grows tall": (
        "pyproject.toml",
        project("[]  # why"),
        project('["b"]  # why'),
        project('[\n    "a",\n]  # why'),
        project('[\n    "a",\n    "b",\n]  # why'),
    ),
    "sources": (
        "pyproject.toml",
        project("[]"),
        project('["b"]', SOURCES + 'b = { path = "b" }\n'),
        project('["a"]', SOURCES + 'a = { path = "a" }\n'),
        project('["a", "b"]', SOURCES + 'a = { path = "a" }\nb = { path = "b" }\n'),
    ),
    "groups": (
        "pyproject.toml",
        project("[]"),
        project("[]", '\n[dependency-groups]\ndev = ["b"]\n'),
        project("[]", '\n[dependency-groups]\ndev = ["a"]\ndocs = ["c"]\n'),
        project("[]", '\n[dependency-groups]\ndev = ["a", "b"]\ndocs = ["c"]\n'),
    ),
    "catalog": (
        "pnpm-workspace.yaml",
        catalog("m: 1.10"),
        catalog("# why", "b: ^1 # and why", "m: 1.10"),
        catalog("'@a/a': ^1", "m: 1.10"),
        catalog("'@a/a': ^1", "# why", "b: ^1 # and why", "m: 1.10"),
    ),
    "new catalog": (
        "pnpm-workspace.yaml",
        catalog(head="").removesuffix("\n"),
        catalog("b: ^1"),
        catalog("a: ^1"),
        catalog("a: ^1", "b: ^1"),
    ),
    "named catalogs": (
        "pnpm-workspace.yaml",
        *(
            windows(catalog("dev:", "  a: ^1", *lines, head="catalogs:\n"))
            for lines in (
                [],
                ["  c: ^1"],
                ["  b: ^1", "web:", "  d: ^1"],
                ["  b: ^1", "  c: ^1", "web:", "  d: ^1"],
            )
        ),
    ),
    "a list that is not indented": (
        "pnpm-workspace.yaml",
        "packages:\n- a\n",
        "packages:\n- a\nonlyBuiltDependencies:\n- b\n",
        "packages:\n- a\n- c\n",
        "packages:\n- a\n- c\nonlyBuiltDependencies:\n- b\n",
    ),
    "poetry": (
        "pyproject.toml",
        *(POETRY + added for added in ("", 'b = "1"\n', 'a = "1"\n', 'b = "1"\na = "1"\n')),
    ),
    "cargo": (
        "Cargo.toml",
        CRATE + BINARY,
        CRATE + 'b = { version = "1", features = [\n  "x",\n] }\n' + BINARY,
        CRATE + "a.workspace = true\n" + BINARY,
        CRATE + 'a.workspace = true\nb = { version = "1", features = [\n  "x",\n] }\n' + BINARY,
    ),
    "go": (
        "go.mod",
        go(),
        go("require b/b v1.0.0", INDIRECT),
        go("require a/a v1.0.0", "replace a/a => ../a"),
        go("require (\n\ta/a v1.0.0\n\tb/b v1.0.0\n)", INDIRECT, "replace a/a => ../a"),
    ),
    "several blocks of one kind": (
        "go.mod",
        *(
            go(
                INDIRECT,
                "require (\n" + "".join(f"\t{name}/x v1.0.0 // indirect\n" for name in names) + ")",
            )
            for names in ("m", "bm", "am", "abm")
        ),
    ),
    "direct and indirect": (
        "go.mod",
        go(),
        go("require z/z v1.0.0"),
        go("require a/a v1.0.0", INDIRECT),
        go("require (\n\ta/a v1.0.0\n\tz/z v1.0.0\n)"),
    ),
}
CONFLICTING = {
    "two versions": ("package.json", needs(), needs("a"), needs("a", version="2")),
    "removed and changed": ("package.json", needs("a"), needs(), needs("a", version="2")),
    "two spellings": ("pyproject.toml", *map(project, ("[]", '["A_b==1"]', '["a-b==2"]'))),
    "scripts": ("package.json", package(), package(scripts={"a": ""}), package(scripts={"b": ""})),
    "no object": ("package.json", "[]", "[1]", "[2]"),
    "each deletes a repeated section": (
        "Cargo.toml",
        *(CRATE + left for left in (BINARY + TOOL, TOOL, BINARY)),
    ),
    "two sets of features": (
        "Cargo.toml",
        CRATE,
        *(f'{CRATE}a = {{ version = "1", features = ["{each}"] }}\n' for each in "xy"),
    ),
    "catalog": ("pnpm-workspace.yaml", catalog(), catalog("a: 1.1"), catalog("a: 1.10")),
    "malformed catalog": ("pnpm-workspace.yaml", catalog(), catalog("a: ["), catalog("b: 1")),
    "malformed": ("package.json", needs(), "{", needs("a")),
    "go": ("go.mod", go(), go("require a/a v1.0.0"), go("require a/a v1.1.0")),
    "direct and indirect": ("go.mod", go(), go("require z/z v1.1.0"), go(INDIRECT)),
    "raised and lowered": ("go.mod", *map(indirect, ("v1.1.0", "v1.2.0", "v1.0.0"))),
}


@pytest.mark.parametrize("name", MERGED)
def test_dependencies_are_merged_by_key_and_keep_their_layout(name):
    *given, merged = MERGED[name]
    assert manifests.merge(*given, no_line_merge) == (merged, None)


@pytest.mark.parametrize("name", CONFLICTING)
def test_anything_else_stays_a_conflict(name):
    text, conflict = manifests.merge(*CONFLICTING[name], no_line_merge)
    assert text is None and conflict


def test_two_versions_that_git_merges_cleanly_are_marked_as_a_conflict():
    ours, theirs = tall('"a==1",', '"m",'), tall('"m",', '"a==2",')
    both = tall('"a==1",', '"m",', '"a==2",')
    text, conflict = manifests.merge("pyproject.toml", tall('"m",'), ours, theirs, lambda *_: both)
    assert conflict == "the two sides want different versions of a"
    assert text.count("<<<<<<< ") == 2


def test_one_version_that_git_would_keep_twice_stands_once():
    ours, theirs = tall('"a",', '"m",'), tall('"m",', '"a",')
    both = tall('"a",', '"m",', '"a",')
    assert (
        manifests.merge("pyproject.toml", tall('"m",'), ours, theirs, lambda *_: both).text == ours
    )


@pytest.mark.parametrize("source", ['version = "1"', 'git = "../a"'])
def test_a_new_version_and_a_new_feature_that_git_merges_are_no_conflict(source):
    base = f'[dependencies.a]\n{source}\nfeatures = [\n  "x",\n]\n'
    ours = base.replace(source, 'version = "2"')
    theirs, both = (text.replace('"x",', '"x",\n  "y",') for text in (base, ours))
    assert manifests.merge("Cargo.toml", base, ours, theirs, lambda *_: both) == (both, None)


@pytest.mark.parametrize("base", [go(), indirect("v0.0.0-20190101000000-abc")])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("lower", "higher"),
    [
        ("v1.9.0", "v1.10.0"),
        ("v1.0.0-rc.1", "v1.0.0"),
        ("v1.0.0-rc.9", "v1.0.0-rc.10"),
        ("v0.0.0-20230101000000-fff", "v0.0.0-20240101000000-aaa"),
        ("v1.2.0", "v1.2.1-0.20240101000000-aaa"),
        ("v2.0.0+incompatible", "v2.1.0+incompatible"),
    ],
)
def test_an_indirect_go_module_gets_the_higher_version(base, ending, lower, higher):
    old, low, high = (
        text.replace("\n", ending) for text in (base, indirect(lower), indirect(higher))
    )
    assert manifests.merge("go.mod", old, low, high, no_line_merge) == (high, None)
    assert manifests.merge("go.mod", old, high, low, no_line_merge) == (high, None)


def test_one_entry_of_a_catalog_that_git_would_keep_twice_stands_once():
    ours, theirs = catalog("a: 1", "m: 1"), catalog("m: 1", "a: 1")
    both = catalog("a: 1", "m: 1", "a: 1")
    merged = manifests.merge("pnpm-workspace.yaml", catalog("m: 1"), ours, theirs, lambda *_: both)
    assert merged.text == ours
