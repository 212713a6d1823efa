"""What a change contains that the gate has a rule for."""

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
    """The sizes and texts of the changed files, and any other text on demand."""

    def __init__(self, git: Git, changed: Sequence[Change]) -> None:
        self._git = git
        self._sizes = changes.sizes(
            git, changes.blobs_of(side for change in changed for side in change[1:])
        )
        self._texts = changes.texts(
            git, [blob for blob, size in self._sizes.items() if size <= _MAX_READ]
        )

    def size(self, entry: Entry | None) -> int:
        return self._sizes.get(entry.blob, 0) if entry else 0

    def text(self, entry: Entry | None) -> str | None:
        return self._texts.get(entry.blob, "") if entry else None

    def tree(self, entries: Mapping[str, Entry]) -> Tree:
        blobs = {
            path: entry.blob
            for path, entry in entries.items()
            if entry.is_file or entry.mode == _SYMLINK
        }

        def read(path: str) -> str:
            if blobs[path] not in self._texts:
                # Those of a workspace's packages are wanted together.
                alike = [blob for other, blob in blobs.items() if other.endswith("/package.json")]
                self._texts |= changes.texts(
                    self._git, {blobs[path], *(alike if blobs[path] in alike else ())}
                )
            return self._texts[blobs[path]]

        return Tree(blobs, read, lambda _: True)


class NetChange:
    """What the commits after `since` come to. `git` is in the checkout."""

    def __init__(self, git: Git, since: str, head: str) -> None:
        self.git, self.since, self.head = git, since, head
        self.changed = changes.between(git, since, head)
        self.blobs = _Blobs(git, self.changed)
        self.edits = [
            Edit(path, self.blobs.text(old), self.blobs.text(new))
            for path, old, new in self.changed
        ]


def of_branch(change: NetChange, terms: Policy) -> list[Finding]:
    """Return what is found in the net change, in its messages and in each of its commits."""
    git, since, head = change.git, change.since, change.head
    private, commits = known_secrets.values(git.top), objects.commits(git, f"{since}..{head}")
    found = [
        *_in_net_change(change, terms, private),
        *_known_in_messages(git, since, commits, private),
    ]
    found = [*_masked(found, private), *_in_messages(commits)]
    if [commit.parents for commit in commits] != [
        [since]
    ]:  # one commit may hold what a later one takes out
        known = set(map(decision.key_of, found))
        in_history = [
            each
            for each in unfit_to_publish(git, since, head)
            if decision.key_of(each) not in known
        ]
        found += [
            each._replace(text=f"{each.text}, in an earlier commit of the branch")
            for each in in_history
        ]
    return found


def _in_net_change(change: NetChange, terms: Policy, private: Collection[str]) -> list[Finding]:
    if not change.changed:
        return []
    blobs, before = change.blobs, trees.entries_of(change.git.top, change.since)
    merged = {**before, **{each.path: each.after for each in change.changed}}
    after = {path: entry for path, entry in merged.items() if entry}
    run_by_check = check_files.changed(change.edits, blobs.tree(before), blobs.tree(after), terms)
    return [
        *_unfit(change.git, change.since, before, change.changed, blobs, private),
        *hollow.findings(change.edits, terms.title),
        *paths.findings(change.edits, run_by_check, terms),
    ]


def unfit_to_publish(git: Git, since: str, head: str) -> list[Finding]:
    """In any commit, since a push publishes even one that a later commit undoes."""
    versions = dict.fromkeys(
        (change.path, change.after) for change in changes.in_each_commit(git, since, head)
    )
    before = trees.entries_of(git.top, since)
    changed = [Change(path, before.get(path), entry) for path, entry in versions if entry]
    commits = objects.commits(git, f"{since}..{head}")
    private = known_secrets.values(git.top)
    found = _unfit(git, since, before, changed, _Blobs(git, changed), private)
    return _masked(
        [*found, *_in_messages(commits), *_known_in_messages(git, since, commits, private)], private
    )


def _in_messages(commits: Sequence[objects.Commit]) -> list[Finding]:
    messages = "\n".join(commit.message for commit in commits)
    return [
        Finding("secret", "", f"a commit's message holds {secret.what}")
        for secret in secrets.added("", messages)[:1]
    ]


def _known_in_messages(
    git: Git, since: str, commits: Sequence[objects.Commit], private: Collection[str]
) -> list[Finding]:
    messages = "\n".join(commit.message for commit in commits)
    present = {value for value in private if value in messages}
    if present - changes.already_in(git, since, present):
        return [Finding("secret", "", f"a commit's message holds {secrets.KNOWN}")]
    return []


def _masked(found: Iterable[Finding], private: Collection[str]) -> list[Finding]:
    """A finding is stored and shown, and the path or the line that it quotes may hold the secret."""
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
    known = changes.blobs_of(before.values())
    found: list[Finding] = []
    suspects: list[tuple[str, Finding]] = []
    for path, old, new in changed:
        if new is None or new == old:
            continue
        if old is None:
            for what, value, _ in secrets.added("", path, private):
                suspects.append(
                    (value, Finding("secret", path, f"the name of {path} holds {what}"))
                )
        if new.mode == _SYMLINK:
            found += contents.link(path, blobs.text(new) or "")
        if new.blob not in known:
            found += contents.large_file(path, blobs.size(old), blobs.size(new))
            for what, value, line in secrets.added(
                blobs.text(old) or "", blobs.text(new) or "", private
            ):
                suspects.append(
                    (value, Finding("secret", path, f"{path} adds {what} on line {line}"))
                )
    published = changes.already_in(git, since, {value for value, _ in suspects})
    found += [finding for value, finding in suspects if value not in published]
    first = {(finding.kind, finding.path): finding for finding in reversed(found)}
    return sorted(first.values())
