"""The fake GitHub's state: a real bare repository, with pull requests, checks and rules."""

import tempfile
from dataclasses import dataclass, field
from itertools import count

from support.world import Place, script

PRE_RECEIVE = """
while read -r old new ref; do
  case $ref in refs/pull/*) echo "deny updating a hidden ref" >&2; exit 1;; esac
  if [ "$ref" = "$(git config fake.protected)" ] && [ -z "$MAY_BYPASS" ] && ! git config fake.admin >/dev/null; then
    echo "error: GH006: Protected branch update failed for $ref." >&2
    echo "error: Changes must be made through a pull request." >&2
    exit 1
  fi
done"""
POST_RECEIVE = """
while read -r old new ref; do
  if number=$(git config "pull.$ref.number") && git cat-file -e "$new" 2>/dev/null; then
    git update-ref "refs/pull/$number/head" "$new"
  fi
done"""
GITHUB = {
    "GIT_COMMITTER_NAME": "GitHub",
    "GIT_COMMITTER_EMAIL": "noreply@example.com",
    "MAY_BYPASS": "1",
}
AUTHOR = "bot"  # whose token we have
WRITERS = (AUTHOR, "teammate")


class Refusal(Exception):
    def __init__(self, status, message):
        super().__init__(message)
        self.status, self.message = status, message


@dataclass
class Pull:
    number: int
    branch: str
    base: str
    title: str
    body: str
    draft: bool
    head: str
    state: str = "open"
    merge_commit: str | None = None
    is_queued: bool = False
    tested: tuple = ()  # the head and base for which the mergeable state is known
    reviews: list = field(default_factory=list)

    @property
    def node(self):
        return f"PR_{self.number}"


@dataclass
class Check:
    id: int
    name: str
    state: str  # pending, or a conclusion
    log: str
    source: str  # "status", or the slug of the app whose check run it is


@dataclass
class Review:
    id: int
    author: str
    state: str
    text: str
    remarks: list


class Repository:
    owner, name = "team", "app"

    def __init__(self, folder):
        self.bare = Place(folder / self.owner / f"{self.name}.git")
        self.pulls, self.checks, self.branches = {}, {}, {}
        self.numbers = count(1)  # issues share them
        self.issues = {}
        self.has_issue_links = True  # an older server has neither dependencies nor sub-issues
        self.ids = count(2**32)  # as on GitHub, too big for GraphQL's Int
        self.target = "main"
        self.protection = None  # "ruleset" or "classic"
        self.required = ()
        self.methods = ["merge", "squash", "rebase"]
        self.ruleset_methods = ["merge", "squash", "rebase"]
        self.is_linear = self.has_merge_queue = self.is_admin = False
        self.has_drafts = True
        self.can_push = True
        self.parent = None  # of a fork

    def create(self, source):
        self.target = source.target
        source.git("init", "-q", "--bare", "-b", self.target, self.bare.path)
        source.git("push", "-q", self.bare.path, self.target)
        self.bare.git("config", "core.logAllRefUpdates", "always")
        script(self.bare.path / "hooks/pre-receive", PRE_RECEIVE)
        script(self.bare.path / "hooks/post-receive", POST_RECEIVE)

    def protect(self, kind):
        self.protection = kind
        self.bare.git("config", "fake.protected", f"refs/heads/{self.target}")

    def make_admin(self):
        self.is_admin = True
        self.bare.git("config", "fake.admin", "true")

    def catch_up(self):
        """With what has been pushed."""
        lines = self.bare.git(
            "for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads"
        ).splitlines()
        self.branches = dict(line.split() for line in lines)
        for pull in self.pulls.values():
            if pull.state != "open":
                continue
            if pull.branch not in self.branches:
                self.set_state(pull, "closed")
            elif pull.head != self.branches[pull.branch]:
                pull.head, pull.is_queued = self.branches[pull.branch], False

    def pull(self, number):
        if number not in self.pulls:
            raise Refusal(404, "Not Found")
        return self.pulls[number]

    def issue(self, number):
        if number not in self.issues:
            raise Refusal(404, "Not Found")
        return self.issues[number]

    def open(self, branch, base, title, body, draft):
        if branch not in self.branches or base not in self.branches:
            raise Refusal(422, "The head or the base is invalid")
        if any(
            (pull.branch, pull.base, pull.state) == (branch, base, "open")
            for pull in self.pulls.values()
        ):
            raise Refusal(422, f"A pull request already exists for {self.owner}:{branch}.")
        if not self.bare.git("rev-list", "-1", f"{self.branches[base]}..{self.branches[branch]}"):
            raise Refusal(422, f"No commits between {base} and {branch}")
        if len(title) > 256 or len(body) > 65536:
            raise Refusal(422, "The title or the body is too long")
        self.check_draft(draft)
        pull = Pull(next(self.numbers), branch, base, title, body, draft, self.branches[branch])
        self.pulls[pull.number] = pull
        self.set_state(pull, "open")
        return pull

    def check_draft(self, draft):
        if draft and not self.has_drafts:
            raise Refusal(422, "Draft pull requests are not supported in this repository.")

    def set_state(self, pull, state):
        """`refs/pull/N/head` follows the branch only while the pull request is open."""
        if pull.state == "merged" or (state == "open" and pull.branch not in self.branches):
            raise Refusal(422, "The state cannot be changed.")
        key = f"pull.refs/heads/{pull.branch}.number"
        if state == "open":
            pull.head = self.branches[pull.branch]
            self.bare.git("config", key, pull.number)
            self.bare.git("update-ref", f"refs/pull/{pull.number}/head", pull.head)
        else:
            self.bare.git("config", "--unset", key, code=None)
        pull.state, pull.is_queued = state, False

    def checks_on(self, sha):
        return list(self.checks.get(sha, {}).values())

    def rollup(self, sha):
        states = {check.state for check in self.checks_on(sha)}
        if states - {"success", "neutral", "skipped", "pending"}:
            return "FAILURE"
        if "pending" in states:
            return "PENDING"
        return "SUCCESS" if states else None

    def add_review(self, pull, author, state, text, remarks):
        if author == AUTHOR and state != "COMMENTED":
            verb = "approve" if state == "APPROVED" else "request changes on"
            raise Refusal(422, f"Can not {verb} your own pull request")
        pull.reviews.append(Review(next(self.ids), author, state, text, list(remarks)))
        return pull.reviews[-1]

    def verdicts(self, pull, writers_only=True):
        latest = {review.author: review for review in pull.reviews if review.state != "COMMENTED"}
        return [
            review for review in latest.values() if review.author in WRITERS or not writers_only
        ]

    def is_blocked(self, pull):
        passed = {check.name for check in self.checks_on(pull.head) if check.state == "success"}
        has_objection = any(review.state == "CHANGES_REQUESTED" for review in self.verdicts(pull))
        return pull.base == self.target and (
            not passed >= set(self.required) or (self.protection and has_objection)
        )

    def conflicts(self, pull):
        merging = self.bare.start(
            "git", "merge-tree", "--write-tree", self.branches[pull.base], pull.head
        )
        merging.communicate()
        return merging.returncode != 0

    def merge_state(self, pull):
        """Unknown when it is first asked for, and again after the head or the base has moved."""
        before, pull.tested = pull.tested, (pull.head, self.branches[pull.base])
        if before != pull.tested or pull.state != "open":
            return "UNKNOWN"
        if self.conflicts(pull):
            return "DIRTY"
        if self.is_blocked(pull):
            return "BLOCKED"
        return "CLEAN" if self.rollup(pull.head) in (None, "SUCCESS") else "UNSTABLE"

    def merge(self, pull, method, may_bypass=False):
        if pull.state != "open" or pull.draft or self.conflicts(pull):
            raise Refusal(405, "Pull Request is not mergeable")
        if method not in self.methods:
            raise Refusal(405, f"The {method} method is not allowed on this repository.")
        if not may_bypass and self.is_blocked(pull):
            raise Refusal(405, "Repository rule violations found")
        base = self.branches[pull.base]
        with tempfile.TemporaryDirectory(dir=self.bare.path.parent) as folder:
            clone = Place(folder, **GITHUB)
            clone.git("clone", "-q", "--shared", "--branch", pull.base, self.bare.path, ".")
            if method == "merge":
                subject = f"Merge pull request #{pull.number} from {self.owner}/{pull.branch}"
                clone.git("merge", "-q", "--no-ff", "-m", subject, "-m", pull.title, pull.head)
            elif method == "squash":
                messages = clone.git(
                    "log", "--reverse", "--no-merges", "--format=* %B", f"{base}..{pull.head}"
                )
                clone.git("merge", "-q", "--squash", pull.head)
                clone.git(
                    "commit",
                    "-q",
                    "--allow-empty",
                    "-m",
                    f"{pull.title} (#{pull.number})",
                    "-m",
                    messages,
                )
            elif "Successfully" not in "".join(
                clone.start("git", "rebase", "--no-ff", base, pull.head).communicate()
            ):
                raise Refusal(405, "This branch can't be rebased")
            commit = clone.git("rev-parse", "HEAD")
            clone.git("push", "-q", "origin", f"HEAD:refs/heads/{pull.base}", code=None)
        if not self.bare.git("branch", "--contains", commit, pull.base, code=None):
            raise Refusal(405, "Base branch was modified. Review and try the merge again.")
        self.set_state(pull, "merged")
        pull.merge_commit = commit
        self.catch_up()
