"""One of our worktrees: whose it is, and what state it is in."""

from pathlib import Path
from typing import Literal, NamedTuple

from agent_queue.core.model.task import Claim, Task
from agent_queue.git import discovery
from agent_queue.git.discovery import Checkout
from agent_queue.git.marker import Marker, read_marker
from agent_queue.service.project.context import Project

State = Literal["idle", "preparing", "in_use", "saved"]


class Workspace(NamedTuple):
    """Describes a worktree that we made, by its marker as that was when it was looked up."""

    path: Path
    marker: Marker

    @classmethod
    def at(cls, path: Path) -> "Workspace | None":
        """Return our worktree at this path. Return None for one that someone else made."""
        marker = read_marker(path)
        if marker is None:
            return None
        return cls(path, marker)

    @classmethod
    def of(cls, project: Project, task: Task) -> "Workspace | None":
        """Return the worktree that has this task's work, whichever owner it was made for."""
        if not task.work.worktree or not project.main:
            return None
        found = cls.at(project.root / task.work.worktree)
        if found and found.task_id == task.id:
            return found
        return None

    @classmethod
    def of_worker(cls, project: Project, task: Task) -> "Workspace | None":
        """Return the worktree that `claim --worktree` made for the task's present owner."""
        found = cls.of(project, task)
        if found is None or found.kind != "worker" or found.state == "saved":
            return None
        if not found.belongs_to(task.claim):
            return None
        return found

    @classmethod
    def around(cls, project_name: str, place: Path) -> "Workspace | None":
        """Return the nearest of our worktrees that holds this place, if it is this project's."""
        for folder in (place, *place.parents):
            if found := cls.at(folder):
                return found if found.marker.project == project_name else None
        return None

    @classmethod
    def every(cls, project_name: str, main: Checkout) -> "list[Workspace]":
        """Return all of the repository's worktrees that were made for this project."""
        spaces = []
        for checkout in discovery.linked_checkouts(main.common_dir):
            found = cls.at(checkout.top)
            if found and found.marker.project == project_name:
                spaces.append(found)
        return spaces

    @property
    def task_id(self) -> int | None:
        return self.marker.task

    @property
    def kind(self) -> Literal["worker", "slot"]:
        """Return "worker" for a worktree made for one claim, and "slot" for one that is reused."""
        return "worker" if self.marker.token else "slot"

    @property
    def state(self) -> State:
        """Return how far the worktree has come with its task, if it has one."""
        if self.marker.task is None:
            return "idle"
        if self.marker.branch is None:
            return "saved"
        if self.marker.ready:
            return "in_use"
        return "preparing"

    @property
    def may_hold_work(self) -> bool:
        """Return whether the worktree was made ready for a task, so that it may be edited."""
        return self.marker.task is not None and self.marker.ready

    def belongs_to(self, claim: Claim | None) -> bool:
        """Return whether the holder of this claim is the one who works here."""
        if claim is None:
            return False
        if self.kind == "worker":
            return self.marker.token == claim.token
        # A slot has no token. The runner keeps that, and the agent in the slot only edits.
        return claim.runner is not None
