import { get, post, steer } from "./api.js";
import { badge, byId, clock, h, money, redraw, table } from "./dom.js";
import { openEditor } from "./editor.js";

const LOG_MS = 1000;
const MOVES = {
  pending: { Hold: "held", "Mark done": "completed", "Cancel task": "cancelled" },
  held: { Unhold: "pending", "Mark done": "completed", "Cancel task": "cancelled" },
  "in-progress": { Release: "pending", "Mark failed": "failed", "Cancel task": "cancelled" },
  merging: { Release: "pending", "Cancel task": "cancelled" },
  failed: { Retry: "pending", "Mark done": "completed", "Cancel task": "cancelled" },
  cancelled: { Retry: "pending" },
  completed: {},
};
const panel = byId("panel");
let shown = null;

export async function openPanel(id) {
  shown = { id, log: h("pre", { class: "scrolls", "data-key": "log", tabindex: 0 }), diff: h("pre", { tabindex: 0 }) };
  await refreshPanel();
  if (!panel.open) panel.showModal();
  await followLog();
}

export async function refreshPanel() {
  const mine = shown;
  if (!mine) return;
  const task = await get(`api/tasks/${mine.id}`);
  if (mine !== shown || mine.drawn === JSON.stringify(task)) return;
  mine.drawn = JSON.stringify(task);
  const section = (name, content) => content && h("section", {}, h("h3", {}, name), content);
  const prose = (text) => text && h("p", { class: "prose" }, text);
  const history = task.history.map((event) => [clock(event.at), event.event.replace(/_/g, " "), event.by, event.detail]);
  redraw(
    panel,
    h(
      "div",
      { class: "line" },
      h("span", { class: "quiet" }, `#${task.id}`),
      badge(task.status),
      h("button", { class: "age", "data-key": "close", onclick: () => panel.close() }, "Close"),
    ),
    h("h2", {}, task.title),
    (task.blocked ?? task.reason) && h("p", { class: "note" }, task.blocked ?? task.reason),
    actions(task),
    facts(task),
    section("Description", prose(task.description)),
    section("Result", prose(task.result)),
    section("Last failure", task.last_failure && h("pre", {}, task.last_failure)),
    section("Log", mine.log),
    section("What landed", task.commit && mine.diff),
    section("History", table(["Time", "Event", "By", "Detail"], history)),
  );
  if (task.commit && !mine.diff.hasChildNodes()) showDiff(mine);
}

function actions(task) {
  const button = (name, onclick) => h("button", { "data-key": name, onclick }, name);
  const open = !["completed", "cancelled"].includes(task.status);
  const assign = () => {
    const agent = prompt("Reserve it for which agent? Leave this empty for any.", task.assigned_to ?? "");
    if (agent !== null) steer(task.id, { agent });
  };
  const remove = async () => {
    if (confirm(`Delete task ${task.id}? Its work is kept.`) && (await post("delete", { task_id: task.id }))) panel.close();
  };
  return h(
    "div",
    { class: "line" },
    Object.entries(MOVES[task.status]).map(([name, status]) => button(name, () => steer(task.id, { status }))),
    open && [button("Edit", () => openEditor(task)), button("Assign", assign)],
    button("Delete", remove),
  );
}

function facts(task) {
  const links = (ids) => ids?.length > 0 && ids.map((id) => h("button", { class: "link", onclick: () => openPanel(id) }, `#${id}`));
  const entries = Object.entries({
    Agent: task.agent,
    "Assigned to": task.assigned_to,
    Role: task.role,
    Priority: `${task.priority_level} (${task.priority})`,
    Progress: task.progress && `${task.progress.completed} of ${task.progress.total}`,
    "Depends on": links(task.depends_on),
    "Part of": links(task.parent && [task.parent]),
    Children: links(task.children),
    Tags: task.tags.join(", "),
    Files: task.files.join(", "),
    From: task.source_file && `${task.source_file}:${task.source_line}`,
    Branch: !task.commit && task.branch,
    Commit: task.commit?.slice(0, 10),
    "Failed tries": task.attempts,
    Cost: task.tokens && `${money(task.cost)}, ${task.tokens.toLocaleString()} tokens`,
  });
  return h("dl", {}, entries.filter(([, value]) => value).map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));
}

async function showDiff({ id, diff }) {
  const { text } = await get(`api/tasks/${id}/diff`).catch((error) => ({ text: error.message }));
  const kinds = { "+": "added", "-": "removed", "@": "quiet" };
  diff.replaceChildren(...text.split("\n").map((line) => h("div", { class: kinds[line[0]] }, line || " ")));
}

async function followLog() {
  if (!shown) return;
  const { id, log } = shown;
  const text = (await get(`api/tasks/${id}/log`).catch(() => ({ text: log.textContent }))).text || "No output on this machine.";
  if (text === log.textContent) return;
  const atEnd = log.scrollTop + log.clientHeight >= log.scrollHeight - 8;
  log.textContent = text;
  if (atEnd) log.scrollTop = log.scrollHeight;
}

setInterval(followLog, LOG_MS);
panel.addEventListener("close", () => {
  document.querySelector(`#view [data-key="${shown?.id}"]`)?.focus();
  shown = null;
});
