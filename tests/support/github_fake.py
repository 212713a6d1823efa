"""A fake GitHub over a real bare repository, as a teammate sees it."""

from contextlib import contextmanager

from support.forges import TEAMMATE, Hub
from support.github_issues import Issue, now
from support.github_repository import Check, Repository
from support.github_server import FakeGitHub


class GitHubHub(Hub):
    """`repository` has the settings, and `server` the counts and limits."""

    kind = "github"
    teammate_environment = TEAMMATE | {"MAY_BYPASS": "1"}

    def __init__(self, folder):
        super().__init__(folder)
        self.repository = Repository(folder)
        self.server = FakeGitHub(self.repository)
        self.bare = self.repository.bare
        self.url = self.teammate_url = str(self.bare.path)
        self.setting = f"github {self.server.url}"
        self.token = self.server.token
        self.environment = {"GH_TOKEN": self.token}

    @contextmanager
    def _current(self):
        with self.server.lock:
            self.repository.catch_up()
            yield self.repository

    def host(self, repo, protected=False, required=()):
        """`protected` may be "classic"; otherwise it is by a ruleset."""
        self.repository.create(repo)
        self.repository.required = tuple(required)
        if protected:
            self.repository.protect("classic" if protected == "classic" else "ruleset")
        repo.git("remote", "add", "origin", self.url)
        repo.git("fetch", "-q", "origin")
        repo.origin = self.bare
        return repo

    def narrow_token(self, *lacks):
        """Make it a fine-grained token, which can never be given the right to read check runs."""
        self.server.lacks = {"checks", *lacks}

    def make_read_only(self):
        self.narrow_token("pull_requests", "contents", "issues")

    def demote(self):
        self.repository.can_push = False

    def fork(self):
        """Make the repository a fork, and return its parent's name."""
        self.repository.parent = "upstream/app"
        return self.repository.parent

    def pulls(self, state="open"):
        fields = ("number", "branch", "head", "title", "body", "draft", "state")
        with self._current() as repository:
            return [
                {name: getattr(pull, name) for name in fields}
                | {"url": self.server.link(f"pull/{pull.number}")}
                for pull in repository.pulls.values()
                if state in ("all", pull.state)
            ]

    def status(self, sha, state, context="ci", log="", source=None):
        """A job of Actions if it has a log, else a status. `source` may be "status" or the slug of an app."""
        source = source or ("github-actions" if log else "status")
        with self.server.lock:
            check = Check(next(self.repository.ids), context, state, log, source)
            self.repository.checks.setdefault(sha, {})[context] = check

    def review(self, number, verdict, text="", remarks=(), by="teammate"):
        states = {"changes": "CHANGES_REQUESTED", "approve": "APPROVED", "comment": "COMMENTED"}
        with self._current() as repository:
            pull = repository.pull(number)
            return repository.add_review(pull, by, states[verdict], text, remarks).id

    def dismiss(self, number, review_id):
        with self._current() as repository:
            next(
                review for review in repository.pull(number).reviews if review.id == review_id
            ).state = "DISMISSED"

    def merge(self, number, method="squash", delete_branch=False):
        with self._current() as repository:
            repository.merge(repository.pull(number), method)
            if delete_branch:
                self.bare.git("update-ref", "-d", f"refs/heads/{repository.pull(number).branch}")

    def run_merge_queue(self):
        """Merges what is queued, and drops what no longer can be."""
        with self._current() as repository:
            for pull in [pull for pull in repository.pulls.values() if pull.is_queued]:
                pull.is_queued = False
                if not repository.conflicts(pull) and not repository.is_blocked(pull):
                    repository.merge(pull, "squash")

    def edit(self, number, **fields):
        """Change the title, body or base, as a person would."""
        with self._current() as repository:
            for name, value in fields.items():
                setattr(repository.pull(number), name, value)

    def close(self, number):
        with self._current() as repository:
            repository.set_state(repository.pull(number), "closed")

    def reopen(self, number):
        with self._current() as repository:
            repository.set_state(repository.pull(number), "open")

    def delete(self, number):
        with self.server.lock:
            if self.repository.issues.pop(number, None):
                return
        self.close(number)
        with self.server.lock:
            del self.repository.pulls[number]

    @contextmanager
    def _issue(self, number):
        with self.server.lock:
            yield self.repository.issue(number)

    def new_issue(self, title, body="", labels=(), by="teammate"):
        with self.server.lock:
            number = next(self.repository.numbers)
            self.repository.issues[number] = Issue(number, title, body, by)
            for name in labels if by != "stranger" else ():
                self.label(number, name)
        return number

    def label(self, number, name):
        with self._in_order(number, "label"), self._issue(number) as issue:
            if name not in issue.labels:
                issue.labels.append(name)
                issue.record(
                    "LabeledEvent",
                    label={"name": name},
                    actor={"__typename": "User", "login": "teammate"},
                )

    def unlabel(self, number, name):
        with self._issue(number) as issue:
            issue.labels.remove(name)
            issue.record("UnlabeledEvent")

    def edit_issue(self, number, body=None, title=None, by="teammate"):
        with self._in_order(number, "edit"), self._issue(number) as issue:
            assert by != "stranger" or issue.author == by, "a stranger may edit only their own"
            if body is not None:
                issue.body = body
                issue.edited_at = issue.updated_at = now()
            if title is not None:
                issue.title = title
                issue.record("RenamedTitleEvent")

    def block(self, number, by_number):
        """Leaves `updated_at` alone, since GitHub does not promise to move it."""
        with self._issue(number) as issue:
            issue.blockers.append(self.repository.issue(by_number))

    def sub_issue(self, parent, child):
        with self._issue(parent) as issue:
            issue.children.append(self.repository.issue(child))

    def comment(self, number, text, by="teammate"):
        with self._issue(number) as issue:
            return issue.add_comment(next(self.repository.ids), by, text)["id"]

    def close_issue(self, number):
        with self._issue(number) as issue:
            issue.set_state("closed")

    def reopen_issue(self, number):
        with self._issue(number) as issue:
            issue.set_state("open")

    def issue(self, number):
        with self._issue(number) as issue:
            texts = [comment["body"] for comment in issue.comments]
            return {
                "state": issue.state,
                "url": self.server.link(f"issues/{number}"),
                "comments": texts,
            }
