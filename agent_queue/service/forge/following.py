"""This module makes one pass over our pull requests, and takes the next step for each.

Any process may make a pass, and a kill at any point loses nothing.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from agent_queue.core.errors import QueueError
from agent_queue.core.forge import authorship, endings, next_step, pulls, repairs
from agent_queue.core.forge.authorship import Heading
from agent_queue.core.forge.facts import FailedJob, Handle, Look, Rules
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
from agent_queue.core.model.record import replace
from agent_queue.core.queue import Queue
from agent_queue.core.text import listing, one_line
from agent_queue.forge.base import Address, NoAnswer
from agent_queue.git.command import Git
from agent_queue.service import transaction
from agent_queue.service.forge import access, descriptions, pull_branches, removals, tick_requests
from agent_queue.service.forge.settling import Settlement
from agent_queue.service.project import routes
from agent_queue.service.project.context import Project
from agent_queue.system.locks import locked

log = logging.getLogger(__name__)

RULES_SECONDS = 600  # for which a branch's rules are taken to stay the same
FIRST_QUIET_SECONDS = 60
_STOP_THE_PASS = ("forge_limited", "remote_unreachable")


class Quiet(NamedTuple):
    """A head's CI jobs are not asked about before `until`, after a wait of `pause` seconds."""

    until: float
    pause: float


class _RefusedMerge(NamedTuple):
    """The forge has refused this merge before, and may be asked again."""

    pull: PullRequest
    look: Look
    step: Merge

    @property
    def last_asked_at(self) -> float:
        return self.pull.last_merge.at if self.pull.last_merge else 0


_quiet: dict[str, Quiet] = {}  # heads that are red through no fault of their own


def followed(queue: Queue) -> list[PullRequest]:
    """Return the pull requests that are open, or that a person may still reopen."""
    return [
        pull
        for pull in queue.ledger.pulls.values()
        if pull.state == "open" or endings.may_reopen(queue, pull)
    ]


def is_needed(queue: Queue) -> bool:
    """Return whether there is a pull request to follow, or a tick to propose in one."""
    return bool(followed(queue) or queue.ledger.owed_ticks)


def look(project: Project) -> bool:
    """Make a pass, and return whether the forge is about to have news, such as of a merge."""
    if not is_needed(project.store.read()):
        return False
    with locked(project.folder / "forge.lock"):
        return Pass(project).run()


class Pass:
    """This is one pass over the pull requests, with what it has learnt on the way."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.forge = access.forge_of(project)
        self.expects_news = False
        self._tips: dict[str, str | None] = {}
        self._red_anyway: dict[str, list[FailedJob]] = {}
        self._looks: dict[str, Look] = {}
        self._refused: list[_RefusedMerge] = []

    def run(self) -> bool:
        """Open the new pull requests and act on all. Return whether news is expected soon."""
        for pull in followed(self.project.store.read()):
            if pull.opened is None:
                with self._trouble_contained(pull):
                    self._open(pull)

        opened = [pull for pull in followed(self.project.store.read()) if pull.opened]
        looks = self.forge.look([_handle(pull) for pull in opened]) if opened else {}
        self._looks = {pull.branch: looks[_handle(pull).number] for pull in opened}
        # Merges come first, since they outdate the others.
        opened.sort(key=lambda pull: self._looks[pull.branch].state != "merged")
        for pull in opened:
            with self._trouble_contained(pull):
                self._see_to(pull, self._looks[pull.branch])

        if self._refused:  # Only one is tried again at each pass, to spare the rate limit.
            oldest = min(self._refused, key=lambda refused: refused.last_asked_at)
            with self._trouble_contained(oldest.pull):
                self._merge(oldest.pull, oldest.look, oldest.step)
        tick_requests.propose(self.project)
        return self.expects_news

    @contextmanager
    def _trouble_contained(self, pull: PullRequest) -> Iterator[None]:
        """Keep one pull request's error from stopping the others, unless it would hit them all."""
        try:
            yield
        except QueueError as error:
            if error.code in _STOP_THE_PASS or isinstance(error, NoAnswer):
                raise
            if error.code in ("busy", pulls.GONE):
                self.expects_news = True
            else:
                name = pull.url or pull.branch
                self.project.notify_once(f"{name}: {error.message}\nnext: {error.hint}")

    def _open(self, pull: PullRequest) -> None:
        """Open a pull request on the forge for a branch that has been pushed, and record it."""
        text = descriptions.of(self.project, self.project.store.read(), pull)
        body = authorship.marked(text.body)
        heading = Heading(text.title, text.is_draft)
        handle = self.forge.open_pull(
            pull.branch, pull.route.target, text.title, body, text.is_draft
        )
        opened = Opened(*handle)
        self.project.store.update(
            lambda queue: pulls.record_opening(queue, pull.branch, opened, text.digest, heading)
        )
        log.info("Opened %s, to merge %s into %s", opened.url, pull.branch, pull.route.target)

    def _see_to(self, seen: PullRequest, look: Look) -> None:
        """Record that the pull request was reopened, merged or closed, or take its next step."""
        seen = self._follow_renaming(seen, look)
        astray = self._why_astray(seen, look)
        if seen.state == "closed" and look.state != "closed" and not astray:
            log.info("%s was closed, and the forge now shows it as %s", seen.url, look.state)
            self.project.store.update(lambda queue: endings.record_reopening(queue, seen.branch))
        pull = self.project.store.read().ledger.pulls[seen.branch]
        if pull.state != "open":
            return
        if astray:
            Settlement(self.project, pull).closed(astray)
        elif look.state == "merged" and look.merge_commit:
            Settlement(self.project, pull).merged(look.merge_commit)
            self._tips.clear()
        elif look.state == "closed":
            Settlement(self.project, pull).closed()
        else:
            if pull.kind == "list" and look.head != pull.examined:
                removals.examine(self.project, pull.branch)
            look = self._describe(pull, look)
            if self._is_current(pull, look):
                self._take_step(pull.branch, look)

    def _follow_renaming(self, pull: PullRequest, look: Look) -> PullRequest:
        """Return the pull request, with its target's new name if the old one is gone."""
        if self._find_tip(pull.route):
            return pull
        for name in filter(None, (look.base, self.project.destination.target)):
            if self._find_tip(replace(pull.route, target=name)):
                log.info("%s now goes to %s, since %s is gone", pull.url, name, pull.route.target)
                transaction.decide(self.project, pulls.record_renaming, pull.branch, name)
                break
        return self.project.store.read().ledger.pulls[pull.branch]

    def _why_astray(self, pull: PullRequest, look: Look) -> str | None:
        """Return why the pull request does not lead to its target. We then leave it alone."""
        target = pull.route.target
        if look.state == "merged":
            self._tips.clear()  # They may be older than the merge.
        tip = self._find_tip(pull.route)
        if tip is None:
            return f"went to {target}, which is gone"

        if look.state == "merged":
            if look.merge_commit and self.project.repository.git.contains(tip, look.merge_commit):
                return None
            return f"was merged into {look.base}, but is not on {target}"
        if look.state == "open" and look.base != target:
            return f"has been moved to {look.base}, so it will not reach {target}"
        return None

    def _describe(self, pull: PullRequest, look: Look) -> Look:
        """Update our part of the pull request's text if need be, and return the look after that."""
        text = descriptions.of(self.project, self.project.store.read(), pull)
        is_known = pull.posted_draft in (None, look.is_draft)
        if text.digest == pull.posted and is_known:
            return look

        title, is_draft = authorship.heading(pull, look, Heading(text.title, text.is_draft))
        if text.digest != pull.posted:
            body = authorship.with_our_part(self.forge.description(_handle(pull)), text.body)
            self.forge.edit_pull(_handle(pull), title, body, is_draft)
        transaction.decide(
            self.project, authorship.record, pull.branch, look, text.title, is_draft, text.digest
        )
        return look._replace(title=title, is_draft=is_draft)

    def _is_current(self, pull: PullRequest, look: Look) -> bool:
        """Return whether the forge shows the branch's real head, as it may lag after a push."""
        if look.head == pull.head and self.project.repository.git.commit_of(look.head):
            return True
        route = pulls.to_branch(self._route(pull), pull)
        if pull_branches.tip(self.project, route) == look.head:
            return True
        self.expects_news = True
        return False

    def _take_step(self, branch: str, look: Look) -> None:
        """Decide what an open pull request needs next, and do it."""
        project = self.project
        known = project.store.read().ledger.pulls[branch]
        if next_step.after_look(known, look, time.time()) != known:
            transaction.decide(project, next_step.record_look, branch, look)
        queue = project.store.read()
        pull = queue.ledger.pulls[branch]
        around = self._surroundings(queue, pull, look)
        tip = around.target_tip

        step = next_step.decide(queue, pull, look, around)
        match step:
            case Withdraw():
                log.info("Closing %s, since its work is no longer wanted", pull.url)
                self.forge.close_pull(_handle(pull))
                Settlement(project, pull).closed()
            case AnswerReviews():
                fresh = repairs.unanswered_reviews(pull, look)
                reviews = {number: self.forge.review(_handle(pull), number) for number in fresh}
                asking = sum(map(repairs.asks_for_something, reviews.values()))
                log.info("%s has %d new reviews, and %d send it back", pull.url, len(fresh), asking)
                transaction.decide(project, repairs.for_reviews, branch, reviews)
                if not asking:  # Its next step is still to be taken.
                    self.expects_news = True
            case AnswerCi():
                self._answer_ci(pull, look.head, tip)
            case Update(attempt):
                why = "the target has moved" if around.is_behind else "someone else pushed to it"
                log.info("Checking %s again, since %s", pull.url, why)
                route = self._route(pull)
                transaction.decide(
                    project, upkeep.request_update, branch, attempt, tip, route, project.clone
                )
            case Merge(was_refused=True):
                self._refused.append(_RefusedMerge(pull, look, step))
            case Merge():
                self._merge(pull, look, step)
            case AwaitCi():
                self.expects_news = True

    def _surroundings(self, queue: Queue, pull: PullRequest, look: Look) -> Surroundings:
        """Gather what the next step depends on. Rules are read only if we may merge."""
        tip = self._target_tip(pull)
        is_behind = not _contains(self.project.root, look.head, tip)
        rules = None
        if self.project.settings.auto_merge:
            rules = self._rules_for(pull)
        is_quiet = look.head in _quiet and time.time() < _quiet[look.head].until
        return Surroundings(
            tip,
            is_behind,
            rules,
            may_ask_about_jobs=not is_quiet,
            is_next=is_behind and next_step.is_next(queue, pull, self._looks),
            conflicts=is_behind and _conflicts(self.project.root, look.head, tip),
        )

    def _answer_ci(self, pull: PullRequest, head: str, tip: str) -> None:
        """Send the pull request back for the CI jobs that fail on it, and not on the target."""
        if tip not in self._red_anyway:
            self._red_anyway[tip] = self.forge.failed_jobs(tip)
        red = self.forge.failed_jobs(head)
        own = repairs.own_failures(red, self._red_anyway[tip])
        jobs = [job._replace(log=self.project.redact(job.log)) for job in own]
        if jobs:
            names = listing(job.name for job in jobs)
            log.info("Sending %s back: CI fails there, and not on the target: %s", pull.url, names)
            transaction.decide(self.project, repairs.for_red_jobs, pull.branch, head, jobs)
            return

        names = listing(one_line(job.name) for job in red) or "a job that is not listed to us"
        self.project.notify_once(
            f"CI is red on {pull.url}: {names}. No agent is sent, since that is red on "
            f"{pull.route.target} too, or there is no failure to show."
        )
        # Another job may fail yet, so we ask again, but ever more seldom.
        pause = 2 * _quiet[head].pause if head in _quiet else FIRST_QUIET_SECONDS
        _quiet[head] = Quiet(time.time() + pause, pause)
        log.info("%s is red, but breaks no job itself. Asking again in %d s", pull.url, pause)

    def _merge(self, pull: PullRequest, look: Look, step: Merge) -> None:
        """Ask the forge to merge the pull request, unless the target has just moved."""
        # No forge can pin the base, so this is as late as we can look.
        tip = self.project.repository.tip(self._route(pull))
        if step.method and not _contains(self.project.root, look.head, tip):
            log.info("Not merging %s yet, since the target has just moved", pull.url)
            self.expects_news = True
            return

        answer = self.forge.merge(_handle(pull), look.head, step.method)
        if answer.word == "later":
            self.expects_news = True
            return

        is_accepted = answer.word == "accepted"
        if is_accepted:
            method = step.method or "its merge queue"
            log.info("The forge merges %s by %s (CI: %s)", pull.url, method, look.checks)
            if step.method is not None:
                self.expects_news = True
        else:
            if not step.was_refused:
                log.info("The forge refuses to merge %s: %s", pull.url, answer.why)
            self.project.notify_once(f"{pull.url} cannot be merged yet: {answer.why}")
        transaction.decide(
            self.project,
            next_step.record_merge_request,
            pull.branch,
            step.circumstances,
            is_accepted,
        )

    def _route(self, pull: PullRequest) -> Route:
        """Return the pull request's route, with this clone's name for the remote."""
        return routes.through_our_remote(self.project, pull.route)

    def _find_tip(self, route: Route) -> str | None:
        """Return the tip of a target, or None if it is gone. It is fetched once for each pass."""
        if route.target not in self._tips:
            ours = routes.through_our_remote(self.project, route)
            self._tips[route.target] = pull_branches.find_tip(self.project, ours)
        return self._tips[route.target]

    def _target_tip(self, pull: PullRequest) -> str:
        return self._find_tip(pull.route) or self.project.repository.tip(self._route(pull))

    def _rules_for(self, pull: PullRequest) -> Rules:
        """Return the rules of the pull request's target, as they were read in the last minutes."""
        period = time.time() // RULES_SECONDS
        return _rules(access.require_address(self.project), pull.route.target, period)


@lru_cache(maxsize=8)
def _rules(address: Address, branch: str, period: float) -> Rules:
    """Read a branch's rules from the forge. `period` only serves to expire the cache."""
    return access.connected(address).rules(branch)


@lru_cache(maxsize=1024)
def _contains(root: Path, head: str, commit: str) -> bool:
    """Return whether `commit` is in the history of `head`, which never changes."""
    return Git(root).contains(head, commit)


@lru_cache(maxsize=1024)
def _conflicts(root: Path, head: str, tip: str) -> bool:
    """Return whether git cannot merge the two commits by itself."""
    return not Git(root).attempt("merge-tree", "--write-tree", tip, head).ok


def _handle(pull: PullRequest) -> Handle:
    assert pull.opened is not None
    return Handle(pull.opened.number, pull.opened.node, pull.opened.url)
