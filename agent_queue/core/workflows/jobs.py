"""Flattens a workflow into jobs, resolving matrices, conditions, actions and expressions."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from agent_queue.core.toolchains.folder import Folder, table
from agent_queue.core.workflows import documents, matrix
from agent_queue.core.workflows.documents import UnreadableError, text_of
from agent_queue.core.workflows.expressions import Partial, Unknown, filled, holds, value_of
from agent_queue.core.workflows.machine import Machine

MAX_NESTING = 4
MAX_STEPS = 2000  # of one workflow, with its matrices and local actions written out
_SYSTEMS = {"linux": "Linux", "macos": "macOS", "windows": "Windows"}


class JobStep(NamedTuple):
    """One step of a job, with its expressions filled in."""

    title: str
    run: str
    uses: str
    inputs: dict[str, str]
    env: dict[str, str]
    folder: str
    source: str  # the file that it is written in
    why_not: str = ""  # set if nothing of the step can be taken
    is_for_other_row: bool = False


class Job(NamedTuple):
    """One job of a workflow, for one row of its matrix."""

    name: str
    steps: list[JobStep]
    why_not: str = ""
    services: tuple[str, ...] = ()  # their images
    has_other_rows: bool = False
    is_on_nightly: bool = False


class _Scope(NamedTuple):
    """The contexts, variables and defaults that hold at one place in a workflow."""

    source: str
    contexts: dict[str, Any]
    env: dict[str, str]
    defaults: dict[str, Any]
    other_rows: tuple[matrix.Row, ...] = ()
    why_not: str = ""
    is_for_other_row: bool = False
    depth: int = 0

    def having(self, **contexts: object) -> "_Scope":
        """Return the scope with these expression contexts added or replaced."""
        return self._replace(contexts=self.contexts | contexts)

    def entering(self, block: dict[str, Any]) -> "_Scope":
        """Return the scope inside a workflow, job or step, which may add variables and defaults."""
        env = self.env | self.filled_table(block, "env")
        inner = self._replace(env=env, defaults=self.defaults | table(block, "defaults", "run"))
        may_fail = text_of(block, "continue-on-error")
        if may_fail and holds(may_fail, self.contexts):
            inner = inner._replace(why_not="CI lets it fail (continue-on-error)")
        return inner.having(env=Partial(env))

    def filled_table(self, block: dict[str, Any], key: str) -> dict[str, str]:
        """Return the strings of a mapping such as `env:`, with their expressions filled in."""
        return {
            name: filled(text, self.contexts)
            for name, text in table(block, key).items()
            if isinstance(text, str)
        }

    def allows(self, block: dict[str, Any]) -> bool:
        """Return whether the `if:` may hold. Path filters and other jobs' outputs are taken to."""
        return holds(text_of(block, "if") or "true", self.contexts) is not False


class Flattener:
    """Reads a project's workflows as plain lists of the jobs and steps that would run."""

    def __init__(self, root: Folder, machine: Machine) -> None:
        self._root = root
        self._machine = machine
        self._loaded: dict[str, dict[str, Any]] = {}
        self._steps_left = MAX_STEPS

    def load(self, path: str) -> dict[str, Any]:
        """Return the parsed YAML of a tracked file, which is parsed only once."""
        if path not in self._loaded:
            self._loaded[path] = documents.load(self._root.text(path))
        return self._loaded[path]

    def jobs(self, path: str, event: str, target: str) -> list[Job]:
        """Return the jobs that a workflow runs when this event happens to the target branch."""
        self._steps_left = MAX_STEPS
        return list(self._workflow(_Scope(path, self._contexts(event, target), {}, {})))

    def _contexts(self, event: str, target: str) -> dict[str, Any]:
        """Return the values that expressions can read, such as `github` and `runner`."""
        # Only facts are given of the event. Its titles, bodies and branch names are anyone's text.
        facts = Partial(pull_request=Partial(draft=False, merged=False, labels=[]))
        github = Partial(
            event_name=event,
            event=facts,
            workspace="$GITHUB_WORKSPACE",
            ref_type="branch",
            sha="HEAD",
        )
        github["token"] = Unknown.HIDDEN
        if event == "push":
            github.update(ref=f"refs/heads/{target}", ref_name=target)
        else:
            github.update(ref="refs/pull/0/merge", base_ref=target)
        runner = Partial(os=_SYSTEMS[self._machine.os])
        return {
            "github": github,
            "runner": runner,
            "secrets": Unknown.HIDDEN,
            "inputs": {},
            "matrix": {},
        }

    def _count_step(self) -> None:
        """Count one more step, and refuse a workflow that expands into too many."""
        self._steps_left -= 1
        if self._steps_left < 0:
            raise UnreadableError(f"it has more than {MAX_STEPS:,} steps")

    def _workflow(self, scope: _Scope) -> Iterator[Job]:
        """Yield the jobs of the scope's workflow file whose conditions may hold."""
        workflow = self.load(scope.source)
        scope = scope.entering(workflow)
        if not table(workflow, "jobs"):
            raise UnreadableError("it has no jobs")
        for name, job in table(workflow, "jobs").items():
            if scope.allows(table(job)):
                yield from self._job(name, table(job), scope)

    def _job(self, name: str, job: dict[str, Any], scope: _Scope) -> Iterator[Job]:
        """Yield a job once for each row of its matrix that is chosen to run on this machine."""

        def system(row: matrix.Row) -> str:
            runner = job.get("runs-on", list(row.values()))
            labels = runner if isinstance(runner, list) else [runner]
            contexts = scope.contexts | {"matrix": row}
            return matrix.system_of([value_of(label, contexts) for label in labels])

        machine = self._machine
        every_row = matrix.rows_of(table(job, "strategy").get("matrix"), scope.contexts)
        rows = [row for row in every_row if machine.can_stand_for(system(row))]
        if not rows:
            rows = every_row[:1]
            scope = scope._replace(why_not=f"it runs on {_SYSTEMS[system(rows[0])]}")
        rows.sort(key=lambda row: (system(row) != machine.os, matrix.distance(row, machine)))
        chosen = matrix.chosen(rows, machine)
        has_other_rows = len(every_row) > len(chosen)

        for row in chosen:
            self._count_step()
            inner = scope._replace(other_rows=tuple(rows)).having(matrix=row).entering(job)
            if "uses" in job:
                yield from self._called(name, job, inner)
                continue
            services = tuple(
                f"{key} {filled(text_of(service, 'image'), inner.contexts)}"
                for key, service in table(job, "services").items()
            )
            steps = list(self._steps(job.get("steps"), inner))
            yield Job(name, steps, inner.why_not, services, has_other_rows)

    def _called(self, name: str, job: dict[str, Any], scope: _Scope) -> Iterator[Job]:
        """Yield the jobs of the reusable workflow that a job calls, or why they are not read."""
        uses = text_of(job, "uses")
        path = self._root.locate(uses)
        if not self._root.has(path):
            workflow = uses.partition("@")[0]
            yield Job(name, [], f"it is a workflow of another repository ({workflow})")
            return
        if scope.depth >= MAX_NESTING:
            yield Job(name, [], "its workflows call each other too deeply")
            return

        inputs = _inputs(table(self.load(path), "on", "workflow_call", "inputs"), job, scope)
        inner = _Scope(path, scope.contexts, {}, {}, why_not=scope.why_not, depth=scope.depth + 1)
        yield from self._workflow(inner.having(inputs=inputs, matrix={}))

    def _steps(self, steps: object, scope: _Scope) -> Iterator[JobStep]:
        """Yield the steps of a `steps:` list whose conditions may hold."""
        if not isinstance(steps, list):
            return
        for step in map(table, steps):
            self._count_step()
            own = _scope_that_runs(step, scope)
            if own:
                yield from self._step(step, own.entering(step))

    def _step(self, step: dict[str, Any], scope: _Scope) -> Iterator[JobStep]:
        """Yield one step with its expressions filled in, or the steps of its local action."""
        uses = text_of(step, "uses")
        if uses.startswith("./") and scope.depth < MAX_NESTING:
            action = self._root.at(uses)
            path = action.locate("action.yml" if action.has("action.yml") else "action.yaml")
            declared = self.load(path)
            if "steps" in table(declared, "runs"):
                inner = scope._replace(source=path, defaults={}, depth=scope.depth + 1)
                inputs = _inputs(table(declared, "inputs"), step, scope)
                yield from self._steps(declared["runs"]["steps"], inner.having(inputs=inputs))
                return

        folder = ""
        why_not = scope.why_not
        if "run" in step:
            settings = scope.defaults | step
            folder = filled(text_of(settings, "working-directory"), scope.contexts)
            shell = text_of(settings, "shell") or "bash"
            if not why_not and not re.match(r"(/\S*/)?(ba)?sh\b", shell):
                why_not = f"it is written for {shell.split()[0]}"

        yield JobStep(
            title=filled(text_of(step, "name"), scope.contexts),
            run=filled(text_of(step, "run"), scope.contexts),
            uses=uses,
            inputs=scope.filled_table(step, "with"),
            env=scope.env,
            folder=posixpath.normpath(folder.replace("$GITHUB_WORKSPACE", ".")),
            source=scope.source,
            why_not=why_not,
            is_for_other_row=scope.is_for_other_row,
        )


def _scope_that_runs(step: dict[str, Any], scope: _Scope) -> _Scope | None:
    """Return a scope in which the step's `if:` holds, maybe for another matrix row or system."""
    if scope.allows(step):
        return scope

    condition = text_of(step, "if")
    if "matrix" in condition:
        for row in scope.other_rows:
            other = scope.having(matrix=row)
            if other.allows(step):
                return other._replace(is_for_other_row=True)

    if "runner.os" in condition:
        for system in _SYSTEMS.values():
            if not scope.having(runner=Partial(os=system)).allows(step):
                continue
            if system == "Linux":
                return scope._replace(is_for_other_row=True)
            return scope._replace(why_not=f"it runs on {system}")
    return None


def _inputs(declared: dict[str, Any], caller: dict[str, Any], scope: _Scope) -> dict[str, str]:
    """Return the inputs of an action or workflow: its defaults, under the caller's `with:`."""
    defaults = {
        name: filled(text_of(rule, "default"), scope.contexts) for name, rule in declared.items()
    }
    return defaults | scope.filled_table(caller, "with")
