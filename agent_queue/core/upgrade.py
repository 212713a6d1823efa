"""Bringing a queue of an earlier format up to date, one format at a time.

The steps work on plain JSON values, so that they never depend on today's records.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from agent_queue.core.model.check import split_folder
from agent_queue.core.model.ledger import FORMAT

Json = dict[str, Any]

_FAILURE_KINDS = (
    "conflict check_failed timed_out agent_failed git_misused no_change low_quality seemed_limited conflict_markers "
    "commit_refused nested_work reported operator"
)


def _take(record: Json, *same: str, **renamed: str) -> Json:
    """Move these keys out of a record, the second kind as new name = old name. Defaults were never written."""
    names = {name: name for name in same} | renamed
    return {new: record.pop(old) for new, old in names.items() if old in record}


def _task_from_1(old: Json) -> Json:
    new = dict(old)
    status = new.get("status", "pending")
    advice, setback = dict(new.pop("advice", {})), new.pop("setback", None) or {}
    rival = advice.pop("held_for", None)
    completion = _take(new, "commit", "landed_from", at="completed_at", token="last_token")
    work = _take(
        new, "branch", "worktree", "base", "clone", "pushed", "resumed_from", files="touched_files"
    )
    new |= _take(new, overrides="pinned")
    new |= {"orchestrated": advice, "usage": _take(new, "tokens", "cost")}
    new["work"] = work | {"finished_head": setback.get("finished_head")}
    if status == "completed":
        new["completion"] = completion | {
            "at": completion.get("at") or new["updated_at"],
            "base": work.get("base"),
        }
    if status == "held":
        new["hold"] = _hold(new, rival)
    return new | _setback(setback)


def _hold(task: Json, rival: int | None) -> Json:
    """Format 1 did not say why. A person's is the safe guess, since only a person lifts it."""
    if rival:
        return {"type": "HeldForRival", "rival": rival}
    return {"type": "HeldByMark" if (task.get("source") or {}).get("mark_held") else "HeldByPerson"}


def _setback(setback: Json) -> Json:
    if not setback:
        return {}
    kind, old = setback["kind"], dict(setback)
    if setback.get("blameless"):
        delay = {"type": "Excused", "at": 0} | _take(
            old, "at", "detail", "clone", code="kind", times="blameless"
        )
        conflicts = _take(old, "files", "conflicts")
        return {"delay": delay, "failure": {"kind": "conflict"} | conflicts if conflicts else None}
    if kind == "seemed_limited" and not setback.get("detail"):
        return {"delay": {"type": "SeemedLimited"}}
    known_kind = kind if kind in _FAILURE_KINDS.split() else "agent_failed"
    return {"failure": {"kind": known_kind} | _take(old, "detail", "files", "at", "conflicts")}


def _ledger_from_1(old: Json) -> Json:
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
    request, state = _take(old, *names), _state(old)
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
    status = old.get("status", "queued")
    if status == "queued":
        return {"type": "Queued", "passed_on": old.get("passed_on")}
    if status in ("checking", "publishing"):
        return {"type": status.capitalize()}
    closed = {"type": "Closed", "outcome": _outcome(status, old), "at": old.get("finished_at") or 0}
    return closed | {"seconds": old.get("seconds"), "delivered": old.get("delivered", False)}


def _outcome(status: str, old: Json) -> Json:
    base, hint = old.get("base") or "", old.get("hint") or ""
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
        kind = (
            {"type": "TargetRed", "hint": hint}
            if old.get("target_red")
            else {"type": "CheckFailed"}
        )
        return kind | {"base": base, "log": log}
    if status == "error":
        return {
            "type": "Errored",
            "code": old.get("error") or "error",
            "message": old.get("message") or "",
            "hint": hint,
        }
    return {"type": "Withdrawn"}


def _with_route(holder: Json) -> Json:
    """In format 2 a route's check was one line of shell, which began with `cd` if it was for a subfolder."""
    route = dict(holder.get("route") or {})
    text, is_guessed = route.pop("check", None), route.pop("guessed", False)
    if text:
        folder, command = split_folder(text)
        step = {"name": "tests" if is_guessed else "check", "command": command, "folder": folder}
        step["source"] = "guessed" if is_guessed else "settings"
        route["check"] = {"steps": [step], "folder": folder, "guessed": is_guessed}
    return holder | {"route": route}


def _with_request(holder: Json) -> Json:
    if not holder.get("request"):
        return holder
    return holder | {"request": _with_route(holder["request"])}


def _gate_from_2(record: Json) -> Json:
    if not record.get("offer"):
        return record
    return record | {"offer": _with_request(record["offer"])}


def _task_from_2(old: Json) -> Json:
    return old | {"gate": _gate_from_2(old.get("gate", {}))}


def _ledger_from_2(old: Json) -> Json:
    steps = {
        "landings": _with_request,
        "branch_gates": _gate_from_2,
        "pulls": _with_route,
        "check_offers": _with_route,
    }
    return old | {
        name: {key: step(each) for key, each in old.get(name, {}).items()}
        for name, step in steps.items()
    }


class Step(NamedTuple):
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
    """Upgrade a queue.json or an export. Its `format` stays, for the caller to change when it writes the result."""
    version = old["format"]
    return old | {
        "ledger": ledger(old["ledger"], version),
        "tasks": [task(each, version) for each in old["tasks"]],
    }


# What a record of another shape raises on its way through these functions.
MALFORMED = (KeyError, TypeError, AttributeError, ValueError)
