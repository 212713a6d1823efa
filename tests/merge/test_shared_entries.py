"""What two branches add to one changelog merges without an agent."""

import pytest

LOG = "# Changes\n\n## Unreleased\n\n- old\n\n## 1.0\n\n- first\n"


def after_both(repo, name, base, one, other, code=0, **settings):
    repo.configured(**settings).publish({name: base})
    first, second = repo.branch("one", {name: one}), repo.branch("other", {name: other})
    first.merge()
    second.merge(code=code)
    return repo.read(name)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_entries_at_one_place_are_both_kept(repo, end):
    texts = [LOG.replace("- old\n", f"- old\n{new}").replace("\n", end) for new in ("", "- a\n", "- b\n", "- a\n- b\n")]
    assert after_both(repo, "CHANGELOG.md", *texts[:3]) == texts[3]


def test_a_section_that_both_begin_stands_once(repo):
    base = "# Changes\n\n## 1.0\n\n- first\n"
    one, other, both = (base.replace("## 1.0", f"## Next\n\n{new}\n\n## 1.0") for new in ("- a", "- b", "- a\n- b"))
    assert after_both(repo, "docs/NEWS.md", base, one, other) == both


def test_blocks_in_a_shared_file_stay_whole(repo):
    one, other = "[a]\non = true\n", "[b]\non = true\n"
    merged = after_both(repo, "plugins.toml", "#\n", f"#\n{one}", f"#\n{other}", shared_files=["*.toml"])
    assert merged == f"#\n{one}{other}"


@pytest.mark.parametrize(
    ("name", "other"),
    [("CHANGELOG.md", LOG.replace("- old", "- older")), ("notes.md", LOG.replace("- old", "- old\n- b"))],
)
def test_a_changed_line_and_any_other_file_still_conflict(repo, name, other):
    one = LOG.replace("- old", "- old\n- a")
    assert after_both(repo, name, LOG, one, other, code=5) == one
