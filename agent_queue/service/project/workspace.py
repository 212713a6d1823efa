"""One of our worktrees: whose it is, and what state it is in."""

from pathlib import Path
from typing import Literal, NamedTuple

from agent_queue.core.model.task import Claim, Task
from agent_queue.git import discovery
from agent_queue.git.marker import Marker, read_marker
from agent_queue.service.project.context import Project

State = Literal["idle", "preparing", "in_use", "saved"]


class Workspace(NamedTuple):
    """As its marker was when it was looked up."""

    path: Path
    marker: Marker

    @classmethod
    def at(cls, path: Path) -> "Workspace | None":
        """None for a worktree that someone else made."""
        marker = read_marker(path)
        return cls(path, marker) if marker else None

    @classmethod
    def of(cls, project: Project, task: Task) -> "Workspace | None":
        """The one that has this task's work, whichever of its owners it was made for."""
        found = (
            cls.at(project.root / task.work.worktree)
            if task.work.worktree and project.main
            else None
        )
        return found if found and found.task_id == task.id else None

    @classmethod
    def of_worker(cls, project: Project, task: Task) -> "Workspace | None":
        """The one that `claim --worktree` made for the task's present owner."""
        found = cls.of(project, task)
        is_current = (
            found
            and found.kind == "worker"
            and found.belongs_to(task.claim)
            and found.state != "saved"
        )
        return found if is_current else None

    @classmethod
    def around(cls, project: Project, place: Path) -> "Workspace | None":
        found = next(filter(None, map(cls.at, (place, *place.parents))), None)
        return found if found and found.marker.project == project.name else None

    @classmethod
    def every(cls, project: Project) -> "list[Workspace]":
        tops = [
            checkout.top
            for checkout in discovery.linked_checkouts(project.repository.main.common_dir)
        ]
        return [
            found for found in map(cls.at, tops) if found and found.marker.project == project.name
        ]

    @property
    def task_id(self) -> int | None:
        return self.marker.task

    @property
    def kind(self) -> Literal["worker", "slot"]:
        """A worker's is made for one claim. Every other is used again and again."""
        return "worker" if self.marker.token else "slot"

    @property
    def state(self) -> State:
        if self.marker.task is None:
            return "idle"
        if self.marker.branch is None:
            return "saved"
        return "in_use" if self.marker.ready else "preparing"

    @property
    def may_hold_work(self) -> bool:
        return self.marker.task is not None and self.marker.ready

    def belongs_to(self, claim: Claim | None) -> bool:
        """The runner keeps the token of its slots: the agents in them only edit."""
        if claim is None:
            return False
        return (
            self.marker.token == claim.token if self.kind == "worker" else claim.runner is not None
        )
