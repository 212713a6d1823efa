import { askToReopen, assign, move, remove, revert } from "./actions.js";
import { redraw, resource } from "./api.js";
import { decision } from "./decision.js";
import { diffViewer } from "./diff.js";
import { byId, h, patch } from "./dom.js";
import { discard, draftOf, wordsOf } from "./drafts.js";
import { openEditor } from "./editor.js";
import { logFollower } from "./log.js";
import { raise } from "./notices.js";
import { badge, button, clock, money, outLink, prose, standing, table, taskLink, wholeProse } from "./parts.js";
import { closeTask, current } from "./route.js";

const LOG_MS = 1000;
const WORK_MS = 5000;
const MOVES = {
  pending: { Hold: "held", "Mark done": "completed", "Cancel task": "cancelled" },
  held: { Unhold: "pending", "Mark done": "completed", "Cancel task": "cancelled" },
  needs: { "Cancel task": "cancelled" },
  "in-progress": { Release: "pending", Hold: "held", "Mark failed": "failed", "Cancel task": "cancelled" },
  merging: { Release: "pending", "Cancel task": "cancelled" },
  failed: { Retry: "pending", "Mark done": "completed", "Cancel task": "cancelled" },
  cancelled: { Retry: "pending" },
  completed: {},
};
const panel = byId("panel");
let shown = null;

export function drawPanel(state) {
  const { id } = current();
  if (!id) return hide();
  if (shown?.id !== id) shown = { id, load: resource(), log: logFollower(id), diff: diffViewer() };
  if (!panel.open) (panel.showModal(), raise());
  const { value: task, error } = shown.load(`api/tasks/${id}`, state?.revision ?? 0);
  const card = state?.cards.find((each) => each.id === id);
  const head = [
    h("span", { class: "quiet" }, `#${id}`),
    card ? badge(...standing(card)) : task && badge(task.status),
    button("Close", closeTask, { class: "age" }),
  ];
  const content = task ? details(task, card) : h("p", { class: "note" }, error ?? "Loading…");
  patch(byId("task"), h("div", { key: id, class: "stack" }, h("div", { class: "line", key: "head" }, head), content));
}

function hide() {
  if (!shown) return;
  panel.close();
  document.querySelector(`#view [data-key="${shown.id}"]`)?.focus();
  shown = null;
}

function details(task, card) {
  const section = (name, content) => content && h("section", { key: name }, h("h3", {}, name), content);
  const history = task.history.map((event) => [
    clock(event.at),
    event.event.replace(/_/g, " "),
    event.by,
    event.detail,
  ]);
  const why = card?.is_stalled ? card.note : !task.needs && (task.blocked ?? task.reason);
  const takesWords = !task.children && !["completed", "cancelled"].includes(task.status);
  const draft = draftOf(task.id);
  const version = task.status === "in-progress" ? Math.floor(Date.now() / WORK_MS) : task.work;
  const source = `api/tasks/${task.id}/diff?change=${task.change}`;
  const diff = task.work && shown.diff(source, version, takesWords ? draft.remarks : null);
  const reading = [
    section(nameOfDiff(task), diff),
    takesWords
      ? section(task.needs ? "Your decision" : "Tell its agent", decision(task, !task.work || shown.diff.isShown))
      : section("What you wrote, which was not sent", unsent(task.id)),
  ];
  return [
    h("h2", { key: "title" }, task.title),
    why && h("p", { class: "note", key: "why" }, why),
    actions(task),
    task.needs && [
      section(task.needs.kind === "approval" ? "Why it was stopped" : "It asks", question(task)),
      reading,
    ],
    facts(task),
    section("Evidence", prose(task.proof)),
    section("Description", prose(task.description)),
    section("Result", prose(task.result)),
    section("Last failure", task.last_failure && h("pre", { tabindex: 0 }, task.last_failure)),
    section("Log", h("pre", { class: "log", tabindex: 0, own: shown.log.attach })),
    !task.needs && reading,
    section("History", table(["Time", "Event", "By", "Detail"], history)),
  ];
}

function nameOfDiff({ status, has_landed: hasLanded, landed_before: earlier }) {
  if (status !== "completed" || !hasLanded) return "Its change";
  return earlier.length ? "What landed last" : "What landed";
}

function unsent(id) {
  const words = wordsOf(draftOf(id));
  return words && [prose(words), button("Discard", () => (discard(id), redraw()))];
}

function question({ needs, context }) {
  return [needs.kind !== "approval" && wholeProse(context, "context"), wholeProse(needs.text, "text")];
}

function actions(task) {
  const isOpen = !["completed", "cancelled"].includes(task.status);
  const moves = Object.entries(MOVES[task.needs ? "needs" : task.status]);
  return h(
    "div",
    { class: "line", key: "actions" },
    moves.map(([name, status]) => button(name, () => move(task, status))),
    isOpen && [button("Edit", () => openEditor(task)), button("Assign", () => assign(task))],
    task.status === "completed" && !task.children && button("Reopen", () => askToReopen(task)),
    task.has_landed && button("Revert", () => revert(task.id)),
    button("Delete", () => remove(task)),
  );
}

function facts(task) {
  const links = (ids) => ids?.length > 0 && ids.map(taskLink);
  const entries = Object.entries({
    "Pull request": outLink(task.pull_request),
    Issue: outLink(task.issue),
    Agent: task.agent,
    "Assigned to": task.assigned_to,
    Role: task.role,
    Priority: `${task.priority_level} (${task.priority})`,
    Progress: task.progress && `${task.progress.completed} of ${task.progress.total}`,
    "Depends on": links(task.depends_on),
    "Needed by": links(task.dependants),
    "Part of": links(task.parent && [task.parent]),
    Children: links(task.children),
    Tags: task.tags.join(", "),
    Files: task.files.join(", "),
    "May change": task.may_change.join(", "),
    From: task.source_file && `${task.source_file}:${task.source_line}`,
    Branch: !task.commit && task.branch,
    Commit: task.commit?.slice(0, 10),
    "Landed before": task.landed_before.map((commit) => commit.slice(0, 10)).join(", "),
    "Failed tries": task.attempts,
    Cost: [task.cost && money(task.cost), task.tokens && `${task.tokens.toLocaleString()} tokens`]
      .filter(Boolean)
      .join(", "),
  });
  const rows = entries.filter(([, value]) => value);
  return h(
    "dl",
    {},
    rows.map(([key, value]) => [h("dt", { key }, key), h("dd", { key }, value)]),
  );
}

setInterval(() => shown?.log.follow(), LOG_MS);
setInterval(() => shown && redraw(), WORK_MS);
panel.addEventListener("cancel", (event) => (event.preventDefault(), closeTask()));
// A browser lets Escape be refused only once in a row.
panel.addEventListener("close", () => !panel.open && shown && closeTask());
