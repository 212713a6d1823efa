"""Slots: worktrees that serve one task after another, so that installed dependencies survive."""

from contextlib import ExitStack, suppress
from itertools import count
from typing import NamedTuple

from agent_queue.core.callbacks import IsCancelled
from agent_queue.core.errors import QueueError
from agent_queue.core.gate import permissions
from agent_queue.core.model.landing import Route
from agent_queue.core.model.task import Task
from agent_queue.core.text import listing
from agent_queue.core.toolchains.installs import is_manifest
from agent_queue.git import candidate, copied_files, objects, private_repository
from agent_queue.git.marker import Marker, write_marker
from agent_queue.git.worktree import Worktree
from agent_queue.service.merging import resolving
from agent_queue.service.processes import build_daemons
from agent_queue.service.project.context import Project
from agent_queue.service.project.standings import Standings
from agent_queue.service.tasks import start_work
from agent_queue.service.worktrees import saving, services, validation
from agent_queue.service.worktrees.provision import Provisioner
from agent_queue.service.worktrees.shell import Shell
from agent_queue.system import error_log, ports
from agent_queue.system.locks import try_lock


class Start(NamedTuple):
    """The state of a slot in which an agent is about to begin."""

    tree: Worktree
    base: str
    branch: str
    resumed: bool  # Earlier work was put back.
    marked: tuple[str, ...]  # the files in which that left conflict markers
    provisioner: Provisioner
    uncommitted: dict[str, tuple[int, int]]  # the fingerprints of the uncommitted files
    messages: tuple[str, ...] = ()  # of the commits of the earlier work


class Slot:
    """A worktree with a branch and a port of its own, in which one agent works at a time."""

    def __init__(self, project: Project, number: int, port: int) -> None:
        self.project = project
        self.number = number
        self.port = port
        self.path = project.worktrees.path(f"slot-{number}")
        # The task's own branch keeps the saved work safe while this one starts from a newer base.
        self.own_branch = project.worktrees.slot_branch(number)
        self.variables = {"AGENT_QUEUE_SLOT": str(number), "AGENT_QUEUE_PORT": str(port)}
        self._is_rescued = False  # whatever a person left here between two runs
        self._task_scope = ExitStack()  # what lasts from `prepare` until the work is saved

    def open(self) -> None:
        """Save whatever a person or a killed run left here."""
        with suppress(QueueError, OSError):  # it is tried again before the slot's first task
            self._rescue_idle()
        self.try_to_save()

    def _rescue_idle(self) -> None:
        """Save, once, what a person left here between runs. If git cannot, move it aside."""
        if self._is_rescued:
            return
        try:
            saving.rescue_idle(self.project, self.path)
        except QueueError as error:
            if error.code in ("git_killed", "disk_full"):  # these pass
                raise
            kept = saving.set_aside(self.project, self.path)
            self.project.notify(f"{error.message} What was in that slot is kept in {kept}")
        self._is_rescued = True

    def prepare(self, task: Task, route: Route, folder: str, cancelled: IsCancelled) -> Start:
        """Reset the slot to the task's base, provision it, and put the task's saved work back."""
        project = self.project
        self._rescue_idle()
        self.save()
        base = start_work.starting_point(project, task)
        branch, saved = start_work.take_over_branch(project, task, self.path)
        marker = Marker(project.name, task.id, None, branch, self.own_branch, saved, base)
        tree = Worktree(project.repository.ensure_worktree(self.path, base, Marker(project.name)))
        write_marker(self.path, marker)
        start_work.record_place(project, task, self.path, branch, base, saved, route.confined)
        tree.reset(base, self.own_branch)

        variables = self.variables | build_daemons.variables(project)
        provisioner = Provisioner(Shell(project, tree, route, variables, cancelled), base)
        instructions = copied_files.copy_instructions(tree, project.root, folder)
        private = [
            name
            for name in instructions
            if not permissions.may_change(project.store.read(), task, name)
        ]
        # Only these leave daemons, since what the agent itself starts ends with the agent.
        if provisioner.setup or project.settings.services.up:
            daemons = build_daemons.ended_afterwards(project, self.path.name)
            provisioner.shell.daemons = self._task_scope.enter_context(daemons)
        marker = provisioner.provision(
            marker, private, then=lambda: self._make_ready_for_checks(provisioner)
        )
        marked: tuple[str, ...] = ()
        messages: tuple[str, ...] = ()
        if saved:
            resolver = resolving.work_resolver(
                project,
                project.store.read(),
                route,
                keep_their_ticks=False,
                is_for_agent=True,
                cancelled=cancelled,
            )
            since = validation.own_work_begins(project, task, saved) or base
            commits = objects.commits(tree.git, "--no-merges", f"{since}..{saved}")
            messages = tuple(project.redact(commit.message) for commit in commits)
            marked = candidate.apply_uncommitted(tree, since, saved, resolver)
            if not any(map(is_manifest, marked)):  # No installer can read conflict markers.
                self._install_for_saved_work(provisioner, base)
        write_marker(self.path, marker)
        uncommitted = tree.fingerprints() if saved else marker.set_up
        resumed = bool(saved and tree.uncommitted())
        return Start(tree, base, branch, resumed, marked, provisioner, uncommitted, messages)

    def _install_for_saved_work(self, provisioner: Provisioner, base: str) -> None:
        """Install again, if the work that was put back has other dependencies than its base."""
        git = provisioner.tree.git
        work = objects.write_commit(git, git("write-tree"), [base], "Work to install for")
        if provisioner.follow(work):
            self._install_for_steps(provisioner)

    def _install_for_steps(self, provisioner: Provisioner) -> None:
        for step in Standings(self.project.folder).due(provisioner.check):
            provisioner.install_for(step)  # if that fails, the check says so

    def _make_ready_for_checks(self, provisioner: Provisioner) -> None:
        """Install the steps' tools and start the services, so the agent can run the check."""
        project, shell = self.project, provisioner.shell
        self._install_for_steps(provisioner)
        if shell.daemons:
            taken = build_daemons.end_servers_on_shared_ports(shell.daemons, self.port)
            if taken:
                project.notify_once(
                    f"`setup` left a server on port {listing(taken)}, which was ended. "
                    "To keep it for the agent, have it listen on $AGENT_QUEUE_PORT."
                )
        self._task_scope.enter_context(services.running(shell, provisioner.environment()))

    def save(self) -> None:
        """Put whatever is here on a ref, which frees the slot."""
        with self._task_scope:  # the work comes first, since `services.down` may fail or hang
            saving.save_and_free_slot(self.project, self.path)

    def try_to_save(self) -> None:
        """Save the work, or warn that it failed. It is tried again before the next task."""
        try:
            self.save()
        except Exception as error:
            failure = error_log.caught(error, f"saving {self.path}")
            self.project.notify(
                f"The work in {self.path} is not on a branch yet: {failure.message}"
            )

    def close(self) -> None:
        """Save the work and delete the slot's branch. The worktree stays for the next run."""
        with suppress(QueueError, OSError):  # the next run saves what this cannot
            self.save()
            tree = Worktree(self.path)
            private_repository.end(self.path)
            tree.detach()
            tree.git("update-ref", "-d", f"refs/heads/{self.own_branch}")


def acquire(project: Project, wanted: int, held: ExitStack) -> list[Slot]:
    """Return the first slots that no other run has, locked until `held` is closed."""
    slots: list[Slot] = []
    for number in count(1):
        if len(slots) == wanted:
            break
        if lock := try_lock(project.worktrees.lock(f"slot-{number}")):
            held.enter_context(lock)
            slots.append(Slot(project, number, held.enter_context(ports.reserved())))
    return slots
