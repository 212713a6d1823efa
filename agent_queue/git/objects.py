"""Reading and making blobs, trees and commits, without touching any worktree."""

import os
from collections.abc import Collection, Mapping, Sequence
from tempfile import TemporaryDirectory
from typing import NamedTuple

from agent_queue.git.command import Git

_LINK_MODE = "160000"


class Entry(NamedTuple):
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
    """Of these paths, or of all."""
    if paths is not None and not paths:
        return {}
    found = {}
    for line in git.paths(
        "ls-tree", "-r", "--full-tree", tree, "--", *(f":(literal){path}" for path in paths or ())
    ):
        details, _, path = line.partition("\t")
        mode, _, blob = details.split()
        found[path] = Entry(mode, blob)
    return found


def stray_links(git: Git, base: str, commit: str | None = None) -> list[str]:
    """The links to other repositories that a commit, or else the index, adds without a submodule to fill them."""
    command = ("diff-tree", "-r", base, commit) if commit else ("diff-index", "--cached", base)
    fields = git.paths(command[0], "--no-renames", "--ignore-submodules=none", *command[1:], "--")
    changes = zip(fields[::2], fields[1::2], strict=True)
    added = [
        path
        for change, path in changes
        if change.split()[1] == _LINK_MODE and change[1:7] != _LINK_MODE
    ]
    if not added:
        return []
    source = ("--blob", f"{commit}:.gitmodules") if commit else ("--file", ".gitmodules")
    declared = git.attempt(
        "config", "-z", *source, "--get-regexp", r"^submodule\..*\.path$"
    ).out.split("\0")
    return [path for path in added if path not in {entry.partition("\n")[2] for entry in declared}]


def changed_paths(git: Git, commits: Sequence[Commit]) -> set[str]:
    """Those that any of these commits touches."""
    stdin = "".join(f"{commit.id}\n" for commit in commits).encode()
    flags = ("--stdin", "-z", "-r", "-c", "--name-only", "--no-renames", "--no-commit-id")
    return set(filter(None, git("diff-tree", *flags, stdin=stdin).split("\0")))


def read_text(git: Git, path: str, blob: str) -> Text:
    shown = git.must("cat-file", "--filters", f"--path={path}", blob).raw
    stored = git.must("cat-file", "blob", blob).raw
    return Text(shown.decode(errors="surrogateescape"), is_filtered=shown != stored)


def write_text(git: Git, path: str, text: Text) -> str:
    # Without filters where it had none, or a file that predates its `eol` attribute would change on every line.
    how = f"--path={path}" if text.is_filtered else "--no-filters"
    return git(
        "hash-object", "-w", "--stdin", how, stdin=text.content.encode(errors="surrogateescape")
    )


def changed_tree(git: Git, tree: str, changes: Mapping[str, Entry | None]) -> str:
    """The tree with these entries put in, and those that are None taken out."""
    lines = []
    for path, entry in changes.items():
        mode, blob = entry or Entry("0", "0" * len(tree))
        lines.append(f"{mode} {blob}\t{path}\0")
    whole = ("-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false")
    with TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": f"{folder}/index"}
        git(*whole, "read-tree", tree, env=env)
        git(
            *whole, "update-index", "-z", "--index-info", stdin=os.fsencode("".join(lines)), env=env
        )
        return git(*whole, "write-tree", env=env)


def commits(git: Git, *revisions: str) -> list[Commit]:
    """What `rev-list` finds, parents before children."""
    layout = "--format=%H%n%T%n%P%n%an%n%ae%n%ad%n%B%x00"
    listed = git(
        "rev-list",
        "--reverse",
        "--topo-order",
        "--no-commit-header",
        "--date=raw",
        layout,
        *revisions,
        "--",
    )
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
    flags = [word for parent in parents for word in ("-p", parent)]
    return git(
        "commit-tree",
        tree,
        *flags,
        *(["-S"] if signed else []),
        stdin=os.fsencode(message),
        env=author,
    )


def wants_signing(git: Git) -> bool:
    return git.attempt("config", "--bool", "commit.gpgSign").out == "true"
