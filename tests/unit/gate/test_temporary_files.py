"""Which new files are left out of a commit."""

from agent_queue.core.gate import temporary_files


def test_litter_is_what_nobody_meant():
    added = [
        "a.py.orig",
        "scratch/run.log",
        "tests/in.log",
        "tests/a.py.bak",
        "samples/b.log",
        "named.log",
        "read.log",
    ]
    assert temporary_files.among(added, ["samples/a.log"], "Add named.log", "open('read.log')") == [
        "a.py.orig",
        "scratch/run.log",
        "tests/a.py.bak",
    ]
