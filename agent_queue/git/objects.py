"""Reading and making blobs, trees and commits, without touching any worktree."""

import os
from collections.abc import Collection, Mapping, Sequence
from tempfile import TemporaryDirectory
from typing import NamedTuple

from agent_queue.git.command import Git

LINK_MODE = "160000"  # The mode of a gitlink, which points to a commit of another repository.


class Entry(NamedTuple):
    """The mode and object id that a tree or the index has for a path."""

    mode: str
    blob: str

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")


class Commit(NamedTuple):
    id: str
    tree: str
    parents: list[str]
    author: dict[str, str]  # as the variables that git takes it from
    message: str


class Text(NamedTuple):
    """A blob as a person would see it."""

    content: str
    is_filtered: bool  # the blob holds something else, such as other line ends or a cipher


def entries(git: Git, tree: str, paths: Collection[str] | None = None) -> dict[str, Entry]:
    """Return the tree's entries for these paths, or for all of its files."""
    if paths is not None and not paths:
        return {}
    specs = [f":(literal){path}" for path in paths or ()]

    found = {}
    for line in git.paths("ls-tree", "-r", "--full-tree", tree, "--", *specs):
        details, _, path = line.partition("\t")
        mode, _, blob = details.split()
        found[path] = Entry(mode, blob)
    return found


def stray_links(git: Git, base: str, commit: str | None = None) -> list[str]:
    """Return the gitlinks that a commit, or else the index, adds without declaring a submodule."""
    flags = ("--no-renames", "--ignore-submodules=none")
    if commit:
        fields = git.paths("diff-tree", *flags, "-r", base, commit, "--")
        gitmodules = ("--blob", f"{commit}:.gitmodules")
    else:
        fields = git.paths("diff-index", *flags, "--cached", base, "--")
        gitmodules = ("--file", ".gitmodules")

    added = []
    for change, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode = change.removeprefix(":").split()[:2]
        if new_mode == LINK_MODE and old_mode != LINK_MODE:
            added.append(path)
    if not added:
        return []

    listed = git.attempt("config", "-z", *gitmodules, "--get-regexp", r"^submodule\..*\.path$")
    declared = {entry.partition("\n")[2] for entry in listed.out.split("\0")}
    return [path for path in added if path not in declared]


def changed_paths(git: Git, commits: Sequence[Commit]) -> set[str]:
    """Return the paths that any of these commits touches."""
    stdin = "".join(f"{commit.id}\n" for commit in commits).encode()
    flags = ("--stdin", "-z", "-r", "-c", "--name-only", "--no-renames", "--no-commit-id")
    return set(filter(None, git("diff-tree", *flags, stdin=stdin).split("\0")))


def read_text(git: Git, path: str, blob: str) -> Text:
    """Return a blob as it would be checked out at this path."""
    shown = git.must("cat-file", "--filters", f"--path={path}", blob).raw
    stored = git.must("cat-file", "blob", blob).raw
    return Text(shown.decode(errors="surrogateescape"), is_filtered=shown != stored)


def write_text(git: Git, path: str, text: Text) -> str:
    """Store the text as a blob for this path, and return its id."""
    # A file that predates its `eol` attribute had no filters. With them, every line would change.
    filters = f"--path={path}" if text.is_filtered else "--no-filters"
    content = text.content.encode(errors="surrogateescape")
    return git("hash-object", "-w", "--stdin", filters, stdin=content)


def changed_tree(git: Git, tree: str, changes: Mapping[str, Entry | None]) -> str:
    """Return the tree with these entries put in, and those that are None taken out."""
    lines = []
    for path, entry in changes.items():
        mode, blob = entry or Entry("0", "0" * len(tree))
        lines.append(f"{mode} {blob}\t{path}\0")
    index_info = os.fsencode("".join(lines))

    whole = ("-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false")
    with TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": f"{folder}/index"}
        git(*whole, "read-tree", tree, env=env)
        git(*whole, "update-index", "-z", "--index-info", stdin=index_info, env=env)
        return git(*whole, "write-tree", env=env)


def commits(git: Git, *revisions: str) -> list[Commit]:
    """Return the commits that `git rev-list` finds, parents before children."""
    flags = ("--reverse", "--topo-order", "--no-commit-header", "--date=raw")
    layout = "--format=%H%n%T%n%P%n%an%n%ae%n%ad%n%B%x00"
    listed = git("rev-list", *flags, layout, *revisions, "--")

    found = []
    for record in listed.split("\0")[:-1]:
        commit, tree, parents, name, email, date, message = record.removeprefix("\n").split("\n", 6)
        author = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": f"@{date}"}
        found.append(Commit(commit, tree, parents.split(), author, message))
    return found


def read_commit(git: Git, commit: str) -> Commit:
    return commits(git, "--no-walk", commit)[0]


def write_commit(
    git: Git,
    tree: str,
    parents: Sequence[str],
    message: str,
    author: dict[str, str] | None = None,
    signed: bool = False,
) -> str:
    """Make a commit and return its id. No ref moves, and no hook runs."""
    flags = []
    for parent in parents:
        flags += ["-p", parent]
    if signed:
        flags.append("-S")
    return git("commit-tree", tree, *flags, stdin=os.fsencode(message), env=author)


def wants_signing(git: Git) -> bool:
    return git.attempt("config", "--bool", "commit.gpgSign").out == "true"
