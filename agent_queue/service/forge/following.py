"""One pass over our pull requests. Any process may make one, and a kill at any point loses nothing."""

import time
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from agent_queue.core.errors import QueueError
from agent_queue.core.forge import endings, next_step, pulls, repairs
from agent_queue.core.forge.facts import Handle, Look, Rules
from agent_queue.core.forge.next_step import (
    AnswerCi,
    AnswerReviews,
    AwaitCi,
    Merge,
    Surroundings,
    Update,
    Withdraw,
)
from agent_queue.core.landing import upkeep
from agent_queue.core.model.landing import Route
from agent_queue.core.model.pull_request import Opened, PullRequest
from agent_queue.core.queue import Queue
from agent_queue.forge.base import Address
from agent_queue.git.command import Git
from agent_queue.service import transaction
from agent_queue.service.forge import access, descriptions, pull_branches, tick_requests
from agent_queue.service.forge.settling import Settlement
from agent_queue.service.project import routes
from agent_queue.service.project.context import Project
from agent_queue.system.locks import locked

RULES_SECONDS = 600  # for which a branch's rules are taken to stay the same
FIRST_QUIET_SECONDS = 60


class Quiet(NamedTuple):
    until: float
    pause: float


_quiet: dict[str, Quiet] = {}  # heads that are red through no fault of their own


def followed(queue: Queue) -> list[PullRequest]:
    return [
        pull
        for pull in queue.ledger.pulls.values()
        if pull.state == "open" or endings.may_reopen(queue, pull)
    ]


def is_needed(queue: Queue) -> bool:
    return bool(followed(queue) or queue.ledger.owed_ticks)


def look(project: Project) -> bool:
    """True if the forge is about to have news, such as whether it will merge."""
    if not is_needed(project.store.read()):
        return False
    with locked(project.folder / "forge.lock"):
        return Pass(project).run()


class Pass:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.forge = access.forge_of(project)
        self.expects_news = False
        self._tips: dict[str, str] = {}
        self._red_anyway: dict[str, set[str]] = {}
        self._refused: list[tuple[PullRequest, Look, Merge]] = []

    def run(self) -> bool:
        for pull in followed(self.project.store.read()):
            if pull.opened is None:
                self._apart(self._open, pull)
        before = [pull for pull in followed(self.project.store.read()) if pull.opened]
        looks = self.forge.look([_handle(pull) for pull in before]) if before else {}
        # Merges first, since they outdate the others.
        for pull in sorted(before, key=lambda pull: looks[_handle(pull).number].state != "merged"):
            self._apart(lambda pull: self._see_to(pull, looks[_handle(pull).number]), pull)
        if self._refused:  # one at each pass, to spare the rate limit
            oldest = min(
                self._refused, key=lambda each: each[0].last_merge.at if each[0].last_merge else 0
            )
            self._merge(*oldest)
        tick_requests.propose(self.project)
        return self.expects_news

    def _apart(self, action: Callable[[PullRequest], None], pull: PullRequest) -> None:
        """One pull request's trouble stops no other."""
        try:
            action(pull)
        except QueueError as error:
            if error.code in (
                "forge_limited",
                "forge_auth",
                "forge_unreachable",
                "remote_unreachable",
            ):
                raise
            self.expects_news |= error.code in ("busy", pulls.GONE)
            if error.code not in ("busy", pulls.GONE):
                self.project.notify_once(f"{pull.url or pull.branch}: {error.message}")

    def _open(self, pull: PullRequest) -> None:
        text = descriptions.of(self.project, self.project.store.read(), pull)
        opened = Opened(*self.forge.open_pull(pull.branch, pull.route.target, *text))
        self.project.store.update(
            lambda queue: pulls.record_opening(queue, pull.branch, opened, text.digest)
        )

    def _see_to(self, seen: PullRequest, look: Look) -> None:
        if seen.state == "closed" and look.state != "closed":
            self.project.store.update(lambda queue: endings.record_reopening(queue, seen.branch))
        pull = self.project.store.read().ledger.pulls[seen.branch]
        if pull.state != "open":
            return
        if look.state == "merged":
            Settlement(self.project, pull).merged(look.merge_commit)
            self._tips.clear()
        elif look.state == "closed":
            Settlement(self.project, pull).closed()
        else:
            look = self._describe(pull, look)
            if self._is_current(pull, look):
                self._take_step(pull.branch, look)

    def _describe(self, pull: PullRequest, look: Look) -> Look:
        text = descriptions.of(self.project, self.project.store.read(), pull)
        if text.digest == pull.posted:
            return look
        self.forge.edit_pull(_handle(pull), *text)
        self.project.store.update(
            lambda queue: pulls.record_posting(queue, pull.branch, text.digest)
        )
        return look._replace(is_draft=text.is_draft)

    def _is_current(self, pull: PullRequest, look: Look) -> bool:
        """A forge takes a moment to hear of a push."""
        if look.head == pull.head and self.project.repository.git.commit_of(look.head):
            return True
        is_current = (
            pull_branches.tip(self.project, pulls.to_branch(self._route(pull), pull)) == look.head
        )
        self.expects_news |= not is_current
        return is_current

    def _take_step(self, branch: str, look: Look) -> None:
        project, queue = self.project, self.project.store.read()
        pull = queue.ledger.pulls[branch]
        tip = self._target_tip(pull)
        is_behind = not _contains(project.root, look.head, tip)
        may_merge = project.settings.auto_merge and look.checks in ("green", "none")
        rules = self._rules_for(pull) if may_merge else None
        is_quiet = look.head in _quiet and time.time() < _quiet[look.head].until
        step = next_step.decide(
            queue, pull, look, Surroundings(tip, is_behind, rules, not is_quiet)
        )
        match step:
            case Withdraw():
                self.forge.close_pull(_handle(pull))
                Settlement(project, pull).closed()
            case AnswerReviews():
                fresh = (
                    number for number in look.objections if number not in pull.answered_reviews
                )
                reviews = {number: self.forge.review(_handle(pull), number) for number in fresh}
                transaction.decide(project, repairs.for_reviews, branch, reviews)
            case AnswerCi():
                self._answer_ci(branch, look.head, tip)
            case Update(attempt):
                transaction.decide(
                    project,
                    upkeep.request_update,
                    branch,
                    attempt,
                    tip,
                    self._route(pull),
                    project.clone,
                )
            case Merge(was_refused=True):
                self._refused.append((pull, look, step))
            case Merge():
                self._merge(pull, look, step)
            case AwaitCi():
                self.expects_news = True

    def _answer_ci(self, branch: str, head: str, tip: str) -> None:
        if tip not in self._red_anyway:
            self._red_anyway[tip] = {job.name for job in self.forge.failed_jobs(tip)}
        own = (job for job in self.forge.failed_jobs(head) if job.name not in self._red_anyway[tip])
        if jobs := [job._replace(log=self.project.redact(job.log)) for job in own]:
            transaction.decide(self.project, repairs.for_red_jobs, branch, head, jobs)
        else:  # another job may fail yet
            pause = 2 * _quiet.get(head, Quiet(0, FIRST_QUIET_SECONDS / 2)).pause
            _quiet[head] = Quiet(time.time() + pause, pause)

    def _merge(self, pull: PullRequest, look: Look, step: Merge) -> None:
        # No forge can pin the base, so this is as late as we can look.
        tip = self.project.repository.tip(self._route(pull))
        if step.method and not _contains(self.project.root, look.head, tip):
            self.expects_news = True
            return
        answer = self.forge.merge(_handle(pull), look.head, step.method)
        self.expects_news |= answer.word == "later" or (
            answer.word == "accepted" and step.method is not None
        )
        if answer.word == "refused":
            self.project.notify_once(f"{pull.url} cannot be merged yet: {answer.why}")
        if answer.word != "later":
            is_accepted = answer.word == "accepted"
            transaction.decide(
                self.project,
                next_step.record_merge_request,
                pull.branch,
                step.circumstances,
                is_accepted,
            )

    def _route(self, pull: PullRequest) -> Route:
        return routes.through_our_remote(self.project, pull.route)

    def _target_tip(self, pull: PullRequest) -> str:
        if pull.route.target not in self._tips:
            self._tips[pull.route.target] = self.project.repository.tip(self._route(pull))
        return self._tips[pull.route.target]

    def _rules_for(self, pull: PullRequest) -> Rules:
        return _rules(
            access.require_address(self.project), pull.route.target, time.time() // RULES_SECONDS
        )


@lru_cache(maxsize=8)
def _rules(address: Address, branch: str, period: float) -> Rules:
    return access.connected(address).rules(branch)


@lru_cache(maxsize=1024)
def _contains(root: Path, head: str, commit: str) -> bool:
    return Git(root).contains(head, commit)


def _handle(pull: PullRequest) -> Handle:
    assert pull.opened is not None
    return Handle(pull.opened.number, pull.opened.node, pull.opened.url)
