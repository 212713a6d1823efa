"""This module finds what a change contains that the gate has a rule for."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from agent_queue.core.gate import check_files, contents, decision, hollow, paths
from agent_queue.core.gate.findings import Edit, Finding, Policy
from agent_queue.core.toolchains.recipe import Tree
from agent_queue.git import changes, objects, trees
from agent_queue.git.changes import Change
from agent_queue.git.command import Git
from agent_queue.git.objects import Entry
from agent_queue.service.project import known_secrets
from agent_queue.system import secrets

_SYMLINK = "120000"
_MAX_READ = 4 * contents.MAX_BYTES


class _Blobs:
    """This holds the sizes and texts of the changed files, and reads other texts on demand."""

    def __init__(self, git: Git, changed: Sequence[Change]) -> None:
        self._git = git
        sides = [side for _, old, new in changed for side in (old, new)]
        self._sizes = changes.sizes(git, changes.blobs_of(sides))
        readable = [blob for blob, size in self._sizes.items() if size <= _MAX_READ]
        self._texts = changes.texts(git, readable)

    def size(self, entry: Entry | None) -> int:
        return self._sizes.get(entry.blob, 0) if entry else 0

    def text(self, entry: Entry | None) -> str | None:
        """Return a changed file's text, which is empty if it is too large, or None for no file."""
        return self._texts.get(entry.blob, "") if entry else None

    def tree(self, entries: Mapping[str, Entry]) -> Tree:
        """Return a tree of these entries that reads each file from git when it is first needed."""
        blobs = {
            path: entry.blob
            for path, entry in entries.items()
            if entry.is_file or entry.mode == _SYMLINK
        }

        def read(path: str) -> str:
            blob = blobs[path]
            if blob not in self._texts:
                # The manifests of a workspace's packages are wanted together.
                manifests = {blobs[other] for other in blobs if other.endswith("/package.json")}
                wanted = manifests if blob in manifests else {blob}
                self._texts |= changes.texts(self._git, wanted)
            return self._texts[blob]

        return Tree(blobs, read, lambda _: True)


class NetChange:
    """This is what the commits after `since` come to together. `git` is in the checkout."""

    def __init__(self, git: Git, since: str, head: str) -> None:
        self.git = git
        self.since = since
        self.head = head
        self.changed = changes.between(git, since, head)
        self.blobs = _Blobs(git, self.changed)
        self.edits = [
            Edit(path, self.blobs.text(old), self.blobs.text(new))
            for path, old, new in self.changed
        ]


def of_branch(change: NetChange, policy: Policy) -> list[Finding]:
    """Return what is found in the net change, in its messages and in each of its commits."""
    git, since, head = change.git, change.since, change.head
    private = known_secrets.values(git.top)
    commits = objects.commits(git, f"{since}..{head}")

    found = _in_net_change(change, policy, private)
    found += _known_in_messages(git, since, commits, private)
    found = _masked(found, private) + _in_messages(commits)

    is_one_commit = [commit.parents for commit in commits] == [[since]]
    if is_one_commit:
        return found
    # One commit may hold what a later one takes out.
    known = set(map(decision.key_of, found))
    for each in unfit_to_publish(git, since, head):
        if decision.key_of(each) not in known:
            found.append(each._replace(text=f"{each.text}, in an earlier commit of the branch"))
    return found


def _in_net_change(change: NetChange, policy: Policy, private: Collection[str]) -> list[Finding]:
    """Return the findings in the files that differ between the change's base and its head."""
    if not change.changed:
        return []
    blobs = change.blobs
    before = trees.entries_of(change.git.top, change.since)
    merged = {**before, **{each.path: each.after for each in change.changed}}
    after = {path: entry for path, entry in merged.items() if entry}
    run_by_check = check_files.changed(change.edits, blobs.tree(before), blobs.tree(after), policy)
    return [
        *_unfit(change.git, change.since, before, change.changed, blobs, private),
        *hollow.findings(change.edits, policy.title),
        *paths.findings(change.edits, run_by_check, policy),
    ]


def unfit_to_publish(git: Git, since: str, head: str) -> list[Finding]:
    """Return the secrets, large files and stray links in any commit after `since`.

    A push publishes even a commit that a later one undoes.
    """
    versions = dict.fromkeys(
        (change.path, change.after) for change in changes.in_each_commit(git, since, head)
    )
    before = trees.entries_of(git.top, since)
    changed = [Change(path, before.get(path), entry) for path, entry in versions if entry]
    commits = objects.commits(git, f"{since}..{head}")
    private = known_secrets.values(git.top)
    found = _unfit(git, since, before, changed, _Blobs(git, changed), private)
    found += _in_messages(commits)
    found += _known_in_messages(git, since, commits, private)
    return _masked(found, private)


def _in_messages(commits: Sequence[objects.Commit]) -> list[Finding]:
    """Return a finding if a commit's message holds something that looks like a secret."""
    messages = "\n".join(commit.message for commit in commits)
    return [
        Finding("secret", "", f"a commit's message holds {secret.what}")
        for secret in secrets.added("", messages)[:1]
    ]


def _known_in_messages(
    git: Git, since: str, commits: Sequence[objects.Commit], private: Collection[str]
) -> list[Finding]:
    """Return a finding if a message holds one of the user's secrets that is not published yet."""
    messages = "\n".join(commit.message for commit in commits)
    present = {value for value in private if value in messages}
    if present - changes.already_in(git, since, present):
        return [Finding("secret", "", f"a commit's message holds {secrets.KNOWN}")]
    return []


def _masked(found: Iterable[Finding], private: Collection[str]) -> list[Finding]:
    """Return the findings with secrets masked.

    A finding is stored and shown, and the path or the line that it quotes may hold the secret.
    """
    return [
        Finding(kind, secrets.masked(path, private), secrets.masked(text, private))
        for kind, path, text in found
    ]


def _unfit(
    git: Git,
    since: str,
    before: Mapping[str, Entry],
    changed: Iterable[Change],
    blobs: _Blobs,
    private: Collection[str],
) -> list[Finding]:
    """Return the first secret, large file and stray link that is new in each changed file.

    Content that the repository already holds at `since` has been published, and does not count.
    """
    known = changes.blobs_of(before.values())
    found: list[Finding] = []
    suspects: list[tuple[str, Finding]] = []
    for path, old, new in changed:
        if new is None or new == old:
            continue
        if old is None:
            for what, value, _ in secrets.added("", path, private):
                finding = Finding("secret", path, f"the name of {path} holds {what}")
                suspects.append((value, finding))
        if new.mode == _SYMLINK:
            found += contents.link(path, blobs.text(new) or "")
        if new.blob not in known:
            found += contents.large_file(path, blobs.size(old), blobs.size(new))
            added = secrets.added(blobs.text(old) or "", blobs.text(new) or "", private)
            for what, value, line in added:
                finding = Finding("secret", path, f"{path} adds {what} on line {line}")
                suspects.append((value, finding))

    published = changes.already_in(git, since, {value for value, _ in suspects})
    found += [finding for value, finding in suspects if value not in published]
    first = {(finding.kind, finding.path): finding for finding in reversed(found)}
    return sorted(first.values())
