import { approve, move } from "./actions.js";
import { decision } from "./decision.js";
import { diffViewer } from "./diff.js";
import { h } from "./dom.js";
import { badge, button, counted, empty, outLink, prose, taskLink } from "./parts.js";
import { openTask } from "./route.js";

const PAGE = 100;
const NEEDS = { answer: "question", help: "blocked", approval: "needs approval" };
const branchDiffs = new Map();

export const count = ({ inbox }) => inbox.length;

export function render(state, cards) {
  const shown = new Set(cards.map((card) => card.id));
  const entries = state.inbox.filter((item) => !item.id || shown.has(item.id)).map(drawItem);
  if (!entries.length && count(state) > 0) return empty("No match", h("p", {}, "The search hides what needs you."));
  if (!entries.length) return empty("Nothing needs you", h("p", {}, "Questions, approvals and failures come here."));
  const more = entries.length > PAGE && h("p", { class: "quiet" }, `And ${entries.length - PAGE} more.`);
  return h("div", { class: "page" }, entries.slice(0, PAGE), more);
}

function entry(key, label, title, ...content) {
  return h("article", { class: "surface entry", key }, h("div", { class: "line" }, label), h("h2", {}, title), content);
}

function drawItem(item) {
  if (item.kind in NEEDS) return drawNeed({ ...item, status: "held", needs: item });
  if (item.kind === "failed") return drawFailed({ ...item, reason: item.text });
  if (item.kind === "pull_request") return drawPull(item.pull);
  return entry(item.title, badge("failed", "problem"), item.title, prose(item.text), h("code", {}, item.hint));
}

function drawNeed(need) {
  const { id, title, needs } = need;
  const label = [
    badge("held", NEEDS[needs.kind]),
    id && taskLink(id),
    outLink(need.issue, "issue"),
    outLink(need.pull_request, "pull request"),
  ];
  if (!id) return entry(title, label, title, prose(needs.text), drawBranch(need));
  const review = h(
    "div",
    { class: "actions" },
    button("Read the change", () => openTask(id), { class: "primary" }),
  );
  return entry(id, label, title, prose(needs.text), needs.kind === "approval" ? review : decision(need));
}

function drawBranch({ title: branch, change }) {
  if (!branchDiffs.has(branch)) branchDiffs.set(branch, diffViewer());
  const letThrough = () => approve("api/branches/approve", { branch, change });
  const diff = branchDiffs.get(branch);
  return [
    diff(`api/branches/diff?branch=${encodeURIComponent(branch)}&change=${change}`, change),
    h("div", { class: "actions" }, button("Approve", letThrough, { class: "primary", disabled: !diff.isShown })),
  ];
}

function drawFailed({ id, title, reason, dependants }) {
  const blocks =
    dependants.length > 0 &&
    h(
      "p",
      { class: "quiet" },
      `It holds up ${counted(dependants.length, "task")}: `,
      dependants.slice(0, 20).map(taskLink),
    );
  const retry = button("Retry", () => move({ id, status: "failed" }, "pending"));
  const actions = h(
    "div",
    { class: "actions" },
    button("See why", () => openTask(id)),
    retry,
  );
  return entry(id, [badge("failed"), taskLink(id)], title, prose(reason), blocks, actions);
}

function drawPull({ url, branch, tasks, draft, red }) {
  let label = badge("merging", draft ? "draft pull request" : "to be merged");
  if (red) label = badge("failed", "CI is red");
  return entry(branch, label, outLink(url) || branch, h("p", { class: "line" }, tasks.map(taskLink)));
}
