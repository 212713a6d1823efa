"""Bringing a queue of an earlier format up to date, one format at a time.

The steps work on plain JSON values, so that they never depend on today's records.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from agent_queue.core.model.check import split_folder
from agent_queue.core.model.ledger import FORMAT

Json = dict[str, Any]

# Those that format 2 knew.
_FAILURE_KINDS = (
    "conflict",
    "check_failed",
    "timed_out",
    "agent_failed",
    "git_misused",
    "no_change",
    "low_quality",
    "seemed_limited",
    "conflict_markers",
    "commit_refused",
    "nested_work",
    "reported",
    "operator",
)


def _take(record: Json, *same: str, **renamed: str) -> Json:
    """Move these keys out of a record and return them. Give a renamed one as `new="old"`.

    A missing key is skipped, since default values were never written.
    """
    names = {name: name for name in same} | renamed
    return {new: record.pop(old) for new, old in names.items() if old in record}


def _task_from_1(old: Json) -> Json:
    """Return a task of format 1 in format 2, which groups its flat fields into records."""
    new = dict(old)
    status = new.get("status", "pending")
    advice = dict(new.pop("advice", {}))
    last_failure = new.pop("setback", None) or {}
    held_for = advice.pop("held_for", None)
    completion = _take(new, "commit", "landed_from", at="completed_at", token="last_token")
    work = _take(
        new, "branch", "worktree", "base", "clone", "pushed", "resumed_from", files="touched_files"
    )

    new |= _take(new, overrides="pinned")
    new |= {"orchestrated": advice, "usage": _take(new, "tokens", "cost")}
    new["work"] = work | {"finished_head": last_failure.get("finished_head")}
    if status == "completed":
        new["completion"] = completion | {
            "at": completion.get("at") or new["updated_at"],
            "base": work.get("base"),
        }
    if status == "held":
        new["hold"] = _hold(new, held_for)
    return new | _failure_and_delay(last_failure)


def _hold(task: Json, held_for: int | None) -> Json:
    """Return why a task of format 1 is held, which that format did not always say.

    A person's hold is the safe guess, since only a person lifts it.
    """
    if held_for:
        return {"type": "HeldForRival", "rival": held_for}
    source = task.get("source") or {}
    if source.get("mark_held"):
        return {"type": "HeldByMark"}
    return {"type": "HeldByPerson"}


def _failure_and_delay(record: Json) -> Json:
    """Split the `setback` of format 1 into a task's `failure` and `delay` fields."""
    if not record:
        return {}
    kind = record["kind"]
    old = dict(record)

    if record.get("blameless"):
        delay = {"type": "Excused", "at": 0}
        delay |= _take(old, "at", "detail", "clone", code="kind", times="blameless")
        conflicts = _take(old, "files", "conflicts")
        if not conflicts:
            return {"delay": delay, "failure": None}
        return {"delay": delay, "failure": {"kind": "conflict"} | conflicts}
    if kind == "seemed_limited" and not record.get("detail"):
        return {"delay": {"type": "SeemedLimited"}}
    if kind not in _FAILURE_KINDS:
        kind = "agent_failed"
    return {"failure": {"kind": kind} | _take(old, "detail", "files", "at", "conflicts")}


def _ledger_from_1(old: Json) -> Json:
    """Return a ledger of format 1 in format 2, where a task has at most one open landing."""
    landings = {key: _landing(landing) for key, landing in old.get("landings", {}).items()}
    # Format 1 let a task have several open landings. All go on, and the newest completes it.
    landing_tasks = set()
    for landing in sorted(landings.values(), key=lambda landing: -landing["id"]):
        if landing["state"]["type"] != "Closed":
            if landing["request"].get("task") in landing_tasks:
                landing["request"]["task"] = None
            landing_tasks.add(landing["request"].get("task"))
    return old | {"landings": landings}


def _landing(record: Json) -> Json:
    """Split a flat landing of format 1 into its request, its state and its pushes."""
    old = dict(record)
    names = (
        "branch",
        "head",
        "route",
        "rebase",
        "delete_branch",
        "task",
        "result",
        "host",
        "clone",
        "ref",
    )
    request = _take(old, *names)
    state = _state(old)
    if state["type"] != "Closed":
        request["awaited"] = not old.get("delivered")

    pushes = [{"base": base, "commit": commit} for base, commit in old.get("earlier_tries", ())]
    if old.get("commit"):
        pushes.append(
            {
                "base": old.get("base") or "",
                "commit": old["commit"],
                "ticked": old.get("ticked", []),
            }
        )
    new = {"id": 0, "requested_at": 0, "request": request, "state": state, "pushes": pushes}
    return new | _take(old, "id", "requested_at", "token", "restarts")


def _state(old: Json) -> Json:
    """Return the tagged state that stands for the `status` of a landing of format 1."""
    status = old.get("status", "queued")
    if status == "queued":
        return {"type": "Queued", "passed_on": old.get("passed_on")}
    if status in ("checking", "publishing"):
        return {"type": status.capitalize()}
    return {
        "type": "Closed",
        "outcome": _outcome(status, old),
        "at": old.get("finished_at") or 0,
        "seconds": old.get("seconds"),
        "delivered": old.get("delivered", False),
    }


def _outcome(status: str, old: Json) -> Json:
    """Return the tagged outcome of a closed landing of format 1."""
    base = old.get("base") or ""
    hint = old.get("hint") or ""
    if status == "merged":
        note = next(iter(old.get("notes", ())), None)
        return {
            "type": "Merged",
            "commit": old["commit"],
            "base": base or None,
            "flaky": bool(old.get("flaky")),
            "note": note,
        }
    if status == "conflict":
        return {"type": "Conflicted", "base": base, "files": old.get("files", [])}
    if status == "check_failed":
        log = {
            "path": old.get("log") or "",
            "tail": old.get("tail") or "",
            "host": old.get("log_host"),
        }
        if old.get("target_red"):
            return {"type": "TargetRed", "hint": hint, "base": base, "log": log}
        return {"type": "CheckFailed", "base": base, "log": log}
    if status == "error":
        return {
            "type": "Errored",
            "code": old.get("error") or "error",
            "message": old.get("message") or "",
            "hint": hint,
        }
    return {"type": "Withdrawn"}


def _with_route(holder: Json) -> Json:
    """Return the record with its route's check as a list of steps.

    In format 2 a check was one line of shell, which began with `cd` if it was for a subfolder.
    """
    route = dict(holder.get("route") or {})
    text = route.pop("check", None)
    is_guessed = route.pop("guessed", False)
    if text:
        folder, command = split_folder(text)
        step = {"name": "check", "command": command, "folder": folder, "source": "settings"}
        if is_guessed:
            step |= {"name": "tests", "source": "guessed"}
        route["check"] = {"steps": [step], "folder": folder, "guessed": is_guessed}
    return holder | {"route": route}


def _with_request(holder: Json) -> Json:
    """Return a record of format 2 with the route of its landing request upgraded, if it has one."""
    if not holder.get("request"):
        return holder
    return holder | {"request": _with_route(holder["request"])}


def _gate_from_2(record: Json) -> Json:
    """Return a gate record of format 2 with the request that waits for approval upgraded."""
    if not record.get("offer"):
        return record
    return record | {"offer": _with_request(record["offer"])}


def _task_from_2(old: Json) -> Json:
    """Return a task of format 2 in format 3. Only its gate record can hold a route."""
    return old | {"gate": _gate_from_2(old.get("gate", {}))}


def _ledger_from_2(old: Json) -> Json:
    """Return a ledger of format 2 in format 3, by upgrading every route that it holds."""
    steps = {
        "landings": _with_request,
        "branch_gates": _gate_from_2,
        "pulls": _with_route,
        "check_offers": _with_route,
    }
    new = dict(old)
    for name, step in steps.items():
        new[name] = {key: step(each) for key, each in old.get(name, {}).items()}
    return new


class Step(NamedTuple):
    """A step takes a task and a ledger from one format to the next."""

    task: Callable[[Json], Json]
    ledger: Callable[[Json], Json]


# Each step leads from the format that is its key to the next.
_STEPS = {
    1: Step(_task_from_1, _ledger_from_1),
    2: Step(_task_from_2, _ledger_from_2),
}


def task(record: Json, version: int) -> Json:
    """Return a task that was stored in format `version`, in the present format."""
    for number in range(version, FORMAT):
        record = _STEPS[number].task(record)
    return record


def ledger(record: Json, version: int) -> Json:
    """Return a ledger that was stored in format `version`, in the present format."""
    for number in range(version, FORMAT):
        record = _STEPS[number].ledger(record)
    return record


def whole(old: Json) -> Json:
    """Upgrade a queue.json or an export.

    Its `format` stays, for the caller to change when it writes the result.
    """
    version = old["format"]
    return old | {
        "ledger": ledger(old["ledger"], version),
        "tasks": [task(each, version) for each in old["tasks"]],
    }


# What a record of another shape raises on its way through these functions.
MALFORMED = (KeyError, TypeError, AttributeError, ValueError)
