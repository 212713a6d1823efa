"""What the report, the inbox, the board and the timeline must say after a step of a history.

The truth comes only from what the player did, from `list --json` and from git on the origin.
"""

import re
from collections import Counter
from typing import NamedTuple

from agent_queue.cli import progress
from agent_queue.service.tasks import board
from support.histories import GOAL, LAST, MEMBERS
from support.world import until

FINISHED = ("completed", "cancelled")
COUNTED_AS = {
    "done": ("landed", "no_change", "marked_done"),
    "waiting for you": ("needs_answer", "needs_help", "needs_approval"),
    "failed": ("failed",),
    "unfinished": ("stopped", "unfinished"),
    "reverted": ("reverted",),
    "held": ("held",),
    "under way": ("working",),
    "cancelled": ("cancelled",),
    "not started": ("not_started",),
}


class Seen(NamedTuple):
    """All of this was read at one moment."""

    tasks: dict  # `list --json`, by id
    work: dict  # each task's files on main
    ticks: set  # on main
    subjects: list  # of its commits
    whole: dict  # the report on all time
    report: dict
    page: str
    inbox: str
    board: dict
    spans: list


def look(history):
    """Read everything, at a moment when nothing is landing and the queue stands still."""
    repo = history.repo
    project = repo.project

    def attempt():
        before = project.store.read()
        if before.open_landings():
            repo.aq("report")  # It wakes the merge worker, if a run was killed before doing so.
            return None
        tasks = {task["id"]: task for task in repo.aq("list", "--json").json}
        if not history.is_still(tasks):
            return None
        work = {}
        for name in repo.origin.git("ls-tree", "--name-only", "main").split():
            if name.startswith("work-"):
                work.setdefault(int(name.split("-")[1]), set()).add(name)
        seen = Seen(
            tasks,
            work,
            set(map(int, re.findall(r"\[x\] task (\d)", repo.landed("tasks.md")))),
            repo.subjects(),
            repo.aq("report", "--json", "--since", "24h").json,
            repo.aq("report", "--json").json,
            repo.aq("report").out,
            repo.aq("inbox").out,
            board.board(project),
            board.spans(project)["spans"],
        )
        return project.store.read().ledger.revision == before.ledger.revision and seen

    return until(attempt)


def verify(history, seen, before):
    """Raise with every promise that is broken. `before` is what was seen one step earlier."""
    broken = []
    for promise in (
        each_task_has_its_true_state,
        the_counts_add_up,
        what_is_called_landed_is_on_main,
        all_work_on_main_is_told,
        nothing_is_told_of_an_earlier_try,
        nothing_lands_on_reverted_work,
        the_ticks_on_main_are_true,
        the_inbox_has_what_needs_a_person,
        whatever_stops_work_is_in_the_inbox,
        the_text_says_the_same,
        the_board_says_the_same,
        the_timeline_says_the_same,
        the_closing_account_is_true,
    ):
        try:
            promise(history, seen, before)
        except AssertionError as error:
            broken.append(f"{promise.__name__}: {error}")
    assert not broken, "\n".join(broken)


def entries(report):
    return {entry["id"]: entry for entry in report["tasks"]}


def states(history, seen):
    """Return the state that the report gives each task. Some have only a count, and no section."""
    found = {key: entry["state"] for key, entry in entries(seen.whole).items()}
    for key, task in seen.tasks.items():
        if key != GOAL:
            found.setdefault(key, "cancelled" if task["status"] == "cancelled" else "not_started")
    return found


def true_states(history, seen, task):
    key, status = task["id"], task["status"]
    if task["needs"]:
        return [f"needs_{task['needs']['kind']}"]
    if status == "in-progress":
        return ["working", "stopped"] if history.live_run else ["stopped"]
    if status == "completed" and task["commit"]:
        return ["landed"]
    if status == "completed":
        return ["marked_done" if key in history.marked else "no_change"]
    if status == "held" and key in history.reverted and key not in seen.work:
        is_fresh = history.last_move.get(key) == "revert"
        return ["reverted"] if is_fresh else ["reverted", "held"]
    if status == "pending" and (key in seen.work or task["branch"]):
        return ["unfinished"]
    if status == "pending" and (key in history.started or key in history.last_move):
        return ["unfinished", "not_started"]
    return ["not_started" if status == "pending" else status]


def each_task_has_its_true_state(history, seen, before):
    for key, state in states(history, seen).items():
        if task := seen.tasks.get(key):
            assert state in true_states(history, seen, task), (key, state, task)
        else:
            assert key in history.deleted and key in seen.work, f"{key} is gone, but is {state}"
    assert {*seen.tasks, *history.deleted} == set(range(1, LAST + 1)), seen.tasks.keys()


def the_counts_add_up(history, seen, before):
    told = Counter(states(history, seen).values())
    counts = Counter({name: sum(told[each] for each in of) for name, of in COUNTED_AS.items()})
    assert Counter(seen.whole["counts"]) == counts, (seen.whole["counts"], told)

    # By default, the report leaves out only what finished before a fresh start.
    recent = Counter(seen.report["counts"]) + Counter(done=seen.report["done_earlier"])
    assert recent["cancelled"] <= counts["cancelled"], recent
    recent["cancelled"] = counts["cancelled"]
    assert recent == counts, (recent, counts)
    assert all(entry in seen.whole["tasks"] for entry in seen.report["tasks"])


def changes(history, commit):
    """Return the lines that a commit adds and removes in each file, apart from its tick."""
    numstat = history.repo.origin.git("show", "--numstat", "--no-renames", "--format=", commit)
    rows = [line.split("\t") for line in numstat.splitlines()]
    return {name: (int(plus), int(minus)) for plus, minus, name in rows if name != "tasks.md"}


def what_is_called_landed_is_on_main(history, seen, before):
    for key, entry in entries(seen.whole).items():
        assert bool(entry["commit"]) == (entry["state"] == "landed"), entry
        if not entry["commit"]:
            continue
        changed = changes(history, entry["commit"])
        assert changed and changed.keys() <= seen.work.get(key, set()), (entry, seen.work)
        added, removed = map(sum, zip(*changed.values(), strict=True))
        size = {"files": len(changed), "added": added, "removed": removed}
        assert (entry["size"], sorted(entry["files"])) == (size, sorted(changed)), (entry, changed)


def all_work_on_main_is_told(history, seen, before):
    told = entries(seen.whole)
    assert seen.work.keys() <= told.keys(), (seen.work, told.keys())
    for key, entry in told.items():
        remarks = " ".join(entry["remarks"])
        commits = re.findall(
            r"\b[0-9a-f]{10}\b", remarks.partition("still there:")[2].split(".")[0]
        )
        files = {name for commit in commits for name in changes(history, commit)}
        if entry["commit"]:
            files |= set(entry["files"])
        assert files == seen.work.get(key, set()), (entry, seen.work)
        assert ("deleted" in remarks) == (key not in seen.tasks), entry
        assert "earlier try was reverted" not in remarks or key in history.reverted, entry

        gone = {
            each for each in needed_by(history, key) if each not in seen.work
        } & history.reverted
        named = re.search(r"built on task (.*), which", remarks)
        assert not named or set(map(int, re.findall(r"\d", named[1]))) <= gone, (entry, gone)

    # What has just landed is news, whenever the report begins.
    news = {key for key in seen.work if seen.work[key] != before.work.get(key)}
    assert news <= entries(seen.report).keys(), (news, seen.report)


def nothing_is_told_of_an_earlier_try(history, seen, before):
    for entry in seen.whole["tasks"]:
        if entry["state"] == "landed" and (step := re.search(r"in step (\d+)", entry["summary"])):
            assert f"work-{entry['id']}-{step[1]}" in entry["files"], entry
        if entry["state"] == "marked_done":
            assert not entry["summary"], entry
        if entry["state"] == "no_change":
            assert "there already" in entry["summary"], entry


def nothing_lands_on_reverted_work(history, seen, before):
    """No task lands without what it was built on, and one that awaits approval says so."""
    for key, task in seen.tasks.items():
        gone = (needed_by(history, key) & history.reverted) - seen.work.keys() - history.removed
        if not any(is_open(seen, each) for each in gone):
            continue
        assert seen.work.get(key, set()) <= before.work.get(key, set()), f"{key} lacks {gone}"
        if task["needs"] and task["needs"]["kind"] == "approval":
            (item,) = [each for each in seen.report["inbox"] if each["id"] == key]
            assert "reverted" in item.get("context", ""), item


def the_ticks_on_main_are_true(history, seen, before):
    for key, state in states(history, seen).items():
        if state == "landed" and key not in history.removed:
            assert key in seen.ticks, f"{key} has landed with no tick"
        if key in seen.ticks and key not in seen.work:
            assert state in COUNTED_AS["done"], f"{key} is ticked, but is {state}"


def needed_by(history, key):
    """Return what a task waits for directly, with the members of the goal in the goal's place."""
    found = set(history.after[key])
    if key in MEMBERS:
        found |= set(history.after[GOAL])
    if GOAL in found:
        found |= set(MEMBERS)
    return found


def waits_for(history, seen, key):
    """Return the tasks that are not done and that this one waits for, directly or not."""
    direct = set(seen.tasks[key]["depends_on"])
    if key in MEMBERS and GOAL in seen.tasks:
        direct |= set(seen.tasks[GOAL]["depends_on"])
    if key == GOAL:
        direct |= {each for each in MEMBERS if is_open(seen, each)}
    found = {each for each in direct if is_open(seen, each)}
    return found.union(*(waits_for(history, seen, each) for each in found))


def is_open(seen, key):
    return key in seen.tasks and seen.tasks[key]["status"] not in FINISHED


def the_inbox_has_what_needs_a_person(history, seen, before):
    items = seen.report["inbox"]
    wanted = {(task["needs"]["kind"], key) for key, task in seen.tasks.items() if task["needs"]}
    wanted |= {("failed", key) for key, task in seen.tasks.items() if task["status"] == "failed"}
    own = ("answer", "help", "approval", "failed")
    assert {(each["kind"], each["id"]) for each in items if each["kind"] in own} == wanted, items
    assert items == sorted(items, key=lambda item: item["kind"] in own), "blockers come first"

    stopped = {key for key, state in states(history, seen).items() if state == "stopped"}
    titles = " ".join(item["title"] for item in items if "Nobody is working" in item["title"])
    assert set(map(int, re.findall(r"\d", titles))) == stopped, (titles, stopped)

    for key, task in seen.tasks.items():
        held_for = re.match(r"task (\d), on which it depends, is reverted", task["reason"] or "")
        if held_for and not is_open(seen, int(held_for[1])):
            assert any(item["id"] == key for item in items), f"nothing will ever free {key}"

    for item in items:
        if key := item["id"]:
            assert is_open(seen, key), item
            others = [each for each in seen.tasks if each != GOAL and is_open(seen, each)]
            behind = [each for each in others if key in waits_for(history, seen, each)]
            assert (item["holds_up"], item["dependants"]) == (len(behind), behind), (item, behind)
        if item["kind"] == "stuck":
            task = seen.tasks[key]
            assert key == GOAL or "blocked" in task or task["status"] == "held", (item, task)


def whatever_stops_work_is_in_the_inbox(history, seen, before):
    """A task that a run leaves pending waits for an item, or for what the person has held."""
    items = seen.report["inbox"]
    is_red = any(item["kind"] == "target_red" for item in items)
    has_landed = any(seen.work[key] != before.work.get(key) for key in seen.work)
    assert not (is_red and has_landed and not history.is_red), "main is green again"
    if not history.account:
        return
    assert history.is_red or not is_red or not history.account["landed"], items

    has_moved = any(item["kind"] == "target_moved" for item in items)
    causes = {item["id"] for item in items}
    causes |= {key for key, task in seen.tasks.items() if task["status"] == "held"}
    for key, task in seen.tasks.items():
        if task["status"] == "pending" and key != GOAL:
            reasons = {key, *waits_for(history, seen, key)}
            if reasons & set(MEMBERS):
                reasons.add(GOAL)
            assert reasons & causes or has_moved or (is_red and history.is_red), (task, items)


def the_text_says_the_same(history, seen, before):
    report, page = seen.report, seen.page
    counts = ", ".join(f"{count} {name}" for name, count in report["counts"].items())
    assert page.splitlines()[0].endswith(counts), page
    sections = set(map(int, re.findall(r"(?m)^### (\d) task \d", page)))
    assert sections - {GOAL} == entries(report).keys(), page
    commits = {entry["commit"][:10] for entry in report["tasks"] if entry["commit"]}
    assert set(re.findall(r"Landed as (\w+)", page)) == commits, page
    assert "DONE" not in page and "\\" not in page and "None" not in page, page

    assert (seen.inbox == "Nothing needs you.\n") == (not report["inbox"]), seen.inbox
    hints = re.findall(r"(?m)^    next: (.*)", seen.inbox)
    assert hints == [item["hint"] for item in report["inbox"]], seen.inbox
    for task in seen.tasks.values():
        if task["needs"] and task["needs"]["kind"] != "approval":
            assert task["needs"]["text"] in seen.inbox and task["needs"]["text"] in page, page


def the_board_says_the_same(history, seen, before):
    assert seen.board["inbox"] == seen.report["inbox"], seen.board["inbox"]
    cards = {card["id"]: card for card in seen.board["cards"]}
    assert cards.keys() == seen.tasks.keys(), cards.keys()
    counts = Counter(card["status"] for card in cards.values())
    for status in ("pending", "in-progress", "held", "failed"):
        assert seen.board["status"]["counts"][status] == counts[status], seen.board["status"]
    told = states(history, seen)
    for key, card in cards.items():
        assert card["status"] == seen.tasks[key]["status"], card
        assert card.get("has_landed", False) == (key in seen.work), card
        assert card.get("is_reverted", False) == (told.get(key) == "reverted"), card
        assert card.get("is_stalled", False) == (told.get(key) == "stopped"), card


def the_timeline_says_the_same(history, seen, before):
    told = states(history, seen)
    wanted = [(key, "work") for key, state in told.items() if state == "working"]
    wanted += [(key, "person") for key, state in told.items() if state.startswith("needs_")]
    going_on = [(span["id"], span["kind"]) for span in seen.spans if not span["outcome"]]
    assert sorted(going_on) == sorted(wanted), (going_on, wanted)

    for key in range(1, LAST + 1):
        own = [span for span in seen.spans if span["id"] == key]
        work = [span for span in own if span["kind"] == "work"]
        assert all(span["agent"] not in (None, "operator") for span in work), work
        assert work or key not in history.started or history.live_run, own

        in_turn = sorted((each["start"], each["end"]) for each in own if each["kind"] != "revert")
        moments = [moment for pair in in_turn for moment in pair]
        assert moments == sorted(moments), own

        endings = Counter(span["words"] for span in own)
        assert endings["landed"] == seen.subjects.count(f"task {key}"), own
        assert endings["reverted"] == seen.subjects.count(f'Revert "task {key}"'), own
        if told.get(key) == "failed" and before.tasks[key]["status"] != "failed":
            assert any(span["is_bad"] for span in own), own

    # What has ended stays as it was. So a killed run's work never gains the time that it was down.
    ends = {(span["id"], span["kind"], span["start"]): span["end"] for span in seen.spans}
    for span in before.spans:
        if span["outcome"]:
            end = ends[span["id"], span["kind"], span["start"]]
            # A run's work may turn out to have ended earlier, at its last sign of life before a kill.
            assert end == span["end"] or (span["run"] and end < span["end"]), (span, ends)


def the_closing_account_is_true(history, seen, before):
    account = history.account
    if not account:
        return

    def ids(name):
        return {each["id"] for each in account[name]}

    earlier = before.work
    assert ids("landed") == {key for key in seen.work if seen.work[key] != earlier.get(key)}, (
        account
    )
    assert all(each["commit"] == seen.tasks[each["id"]]["commit"] for each in account["landed"])
    told = states(history, seen)
    assert all(told[key] == "no_change" for key in ids("no_change")), account
    assert account["inbox"] == seen.report["inbox"], account["inbox"]

    left = [each["id"] for name in ("failed", "needs_you", "left") for each in account[name]]
    assert sorted(left) == [key for key in sorted(seen.tasks) if key != GOAL and is_open(seen, key)]
    assert not (account["ok"] and ids("failed")), account
    text = progress.report_text(account)
    assert all(f"task {key}" in text for key in [*left, *ids("landed")]), text
