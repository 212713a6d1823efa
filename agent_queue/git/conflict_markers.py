"""The lines that git writes around a conflict."""

import re

from agent_queue.git.command import Git

PATTERN = "^(<{7}|>{7}) "  # Both git's `-G` and Python read this.


def count(git: Git, blob: str) -> int:
    """Return how many conflict markers a blob such as "HEAD:a.py" has. A missing one has none."""
    content = git.attempt("cat-file", "blob", blob).raw
    return len(re.findall(PATTERN.encode(), content, re.MULTILINE))
