"""What two branches add to one changelog merges without an agent."""

import pytest

from agent_queue.core.conflicts import changelogs, entries

LOG = "# Changes\n\n## Unreleased\n\n- old\n\n## 1.0\n\n- first\n"


def after_both(repo, name, base, one, other, code=0, **settings):
    repo.configured(**settings).publish({name: base})
    first, second = repo.branch("one", {name: one}), repo.branch("other", {name: other})
    first.merge()
    second.merge(code=code)
    return repo.read(name)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_entries_at_one_place_are_both_kept(repo, end):
    texts = [
        LOG.replace("- old\n", f"- old\n{new}").replace("\n", end)
        for new in ("", "- a\n", "- b\n", "- a\n- b\n")
    ]
    assert after_both(repo, "CHANGELOG.md", *texts[:3]) == texts[3]


def test_a_section_that_both_begin_stands_once(repo):
    base = "# Changes\n\n## 1.0\n\n- first\n"
    one, other, both = (
        base.replace("## 1.0", f"## Next\n\n{new}\n\n## 1.0") for new in ("- a", "- b", "- a\n- b")
    )
    assert after_both(repo, "docs/NEWS.md", base, one, other) == both


def test_blocks_in_a_shared_file_stay_whole(repo):
    one, other = "[a]\non = true\n", "[b]\non = true\n"
    merged = after_both(
        repo, "plugins.toml", "#\n", f"#\n{one}", f"#\n{other}", shared_files=["*.toml"]
    )
    assert merged == f"#\n{one}{other}"


@pytest.mark.parametrize(
    ("name", "other"),
    [
        ("CHANGELOG.md", LOG.replace("- old", "- older")),
        ("notes.md", LOG.replace("- old", "- old\n- b")),
    ],
)
def test_a_changed_line_and_any_other_file_still_conflict(repo, name, other):
    one = LOG.replace("- old", "- old\n- a")
    assert after_both(repo, name, LOG, one, other, code=5) == one


def test_a_file_that_git_is_told_not_to_merge_conflicts(repo):
    repo.publish({".gitattributes": "deps -merge\n"})
    assert (
        after_both(repo, "deps", "a\n", "a\nb\n", "a\nc\n", code=5, shared_files=["deps"])
        == "a\nb\n"
    )


def test_an_underline_is_no_conflict_marker(repo):
    rule = "=" * 31
    texts = [f"Title\n{line}\n" for line in (rule, "a", "b")]
    assert after_both(repo, "NEWS.rst", *texts, code=5) == texts[1]


def test_what_is_taken_for_a_changelog():
    assert all(
        map(changelogs.is_changelog, ["NEWS", "ChangeLog", "docs/changelog.md", "pkg/HISTORY.rst"])
    )
    assert not any(
        map(changelogs.is_changelog, ["scripts/changelog", "debian/changelog", "history.py"])
    )


def both(path, ours, theirs, following=""):
    return entries.with_both(
        path, f"<<<<<<< a\n{ours}||||||| b\n=======\n{theirs}>>>>>>> c\n{following}", 7
    )


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("ours", "theirs", "merged"),
    [
        (
            "### Added|- a||### Removed|- r||",
            "### Added|- b||",
            "### Added|- a|- b||### Removed|- r||",
        ),
        (
            "### Added||- a||",
            "### Fixed||- f||### Added||- b||",
            "### Added||- a|- b||### Fixed||- f||",
        ),
        ("|### Added||* a|", "|### Added||* b|", "|### Added||* a|* b|"),
        ("|### Fixed|- f|", "- b|", "- b||### Fixed|- f|"),
        (
            "## Next||### Added|- a||",
            "## Next||### Fixed|- f||",
            "## Next||### Added|- a||### Fixed|- f||",
        ),
        ("## 1.1||", "- new|", "- new||## 1.1||"),
        ("- new|", "## 1.1||", "- new||## 1.1||"),
        ("- same|- one|", "- two|  more|- same|", "- same|- one|- two|  more|"),
        ("- a|  - detail|", "- b|  - detail|", "- a|  - detail|- b|  - detail|"),
        (
            "Next|----||- a||Old|---||- o||",
            "Next|----||- b||",
            "Next|----||- a|- b||Old|---||- o||",
        ),
        ("Added:|- a||Removed:|- r||", "Added:|- b||", "Added:|- a|- b||Removed:|- r||"),
        ("One thing.||", "Another.||", "One thing.||Another.||"),
        ("## 1.1|- a||", "## 1.2|- b||", None),
        ("## 1.1|- a||", "## Unreleased|- b||", None),
        ("## Next|### Added|- a||", "### Added|- b||", None),
    ],
)
def test_each_entry_stays_under_its_heading(ours, theirs, merged, end):
    found = both("CHANGELOG.md", ours.replace("|", end), theirs.replace("|", end))
    assert found == (merged and merged.replace("|", end))


def test_two_headings_that_would_take_in_the_same_old_entries_conflict():
    assert both("CHANGELOG.md", "### Added\n- a\n", "### Fixed\n- f\n", "- old\n") is None


@pytest.mark.parametrize(
    ("ours", "theirs", "merged"),
    [
        ("flask|requests|", "requests|", "flask|requests|"),
        ("flask==2|", "Flask>=3|", None),
        ('  "lodash": "3",|', '  "lodash": "4",|', None),
        ('  "a": "3",|', '  "b": "3",|', '  "a": "3",|  "b": "3",|'),
        ("[a]|on = 1|", "[a]|off = 1|", None),
        ("[[bin]]|name = 'a'|", "[[bin]]|name = 'b'|", "[[bin]]|name = 'a'|[[bin]]|name = 'b'|"),
        ("a:|  on: 1|", "b:|  on: 1|", "a:|  on: 1|b:|  on: 1|"),
        ("def f():|  pass|", "def f(x):|  pass|", None),
        ("@route|def f(): 1|", "@route|def g(): 1|", "@route|def f(): 1|@route|def g(): 1|"),
        ("mod a;|", "mod b;|", "mod a;|mod b;|"),
    ],
)
def test_nothing_is_defined_twice_in_a_shared_file(ours, theirs, merged):
    found = both("shared", ours.replace("|", "\n"), theirs.replace("|", "\n"))
    assert found == (merged and merged.replace("|", "\n"))


def test_json_stays_json():
    assert (
        entries.with_both(
            "a.json", '{\n<<<<<<< a\n"a": 1\n||||||| b\n=======\n"b": 1\n>>>>>>> c\n}\n', 7
        )
        is None
    )
