// Everything that needs a person, in the server's order and words.

import { approve, move, resetBreaker } from "./actions.js";
import { redraw } from "./api.js";
import { decision, noteBox } from "./decision.js";
import { diffViewer } from "./diff.js";
import { h } from "./dom.js";
import { badge, button, empty, outLink, taskLink, wholeProse } from "./parts.js";
import { openTask } from "./route.js";

const PAGE = 100;
const branchDiffs = new Map();
let limit = PAGE;

export function render({ inbox }, cards) {
  if (!inbox.length) return empty("Nothing needs you", h("p", {}, "Whatever stops work or waits for you comes here."));
  const found = new Set(cards.map((card) => card.id));
  const items = inbox.filter((item) => item.is_blocker || !item.id || found.has(item.id));
  if (!items.length) return empty("No match", h("p", {}, "The search hides what needs you."));
  return h(
    "div",
    { class: "page" },
    items.slice(0, limit).map((item) => drawItem(item, wayToSettle(item))),
    items.length > limit && button("Show more", () => ((limit += PAGE), redraw())),
    items.length < inbox.length && h("p", { class: "quiet" }, "The search hides the rest."),
  );
}

export function drawItem(item, ...ending) {
  const { kind, id, title, text, pull } = item;
  return h(
    "article",
    { class: `surface entry ${item.is_blocker ? "blocker" : ""}`, key: `${kind} ${id ?? title}` },
    h(
      "div",
      { class: "line", key: "head" },
      badge(colourOf(item), item.label),
      id && taskLink(id),
      outLink(item.issue, "issue"),
      outLink(item.pull_request, "pull request"),
    ),
    h("h2", {}, outLink(pull?.url, title) || title),
    wholeProse(item.context, "context"),
    wholeProse(text && pull ? withTaskLinks(text) : text, "text"),
    item.holding_up && h("p", { class: "quiet", key: "holding" }, withTaskLinks(item.holding_up)),
    ending,
  );
}

export const command = ({ hint }) => h("p", { class: "next", key: "next" }, "Next: ", h("code", {}, hint));

function colourOf({ kind, is_blocker: isBlocker, pull }) {
  if (isBlocker || kind === "failed" || pull?.red) return "failed";
  return pull ? "merging" : "held";
}

// For a sentence that ends in a list of ids, such as "It holds up 2 tasks: 3, 4."
function withTaskLinks(sentence) {
  const link = (id) => button(id, () => openTask(id), { class: "link within" });
  return sentence.split(/(\d+)(?=[,.])/).map((part, index) => (index % 2 ? link(part) : part));
}

function wayToSettle(item) {
  const { kind, id } = item;
  const actions = (...buttons) => h("div", { class: "actions", key: "actions" }, buttons);
  const primary = (name, act) => button(name, act, { class: "primary" });
  switch (kind) {
    case "answer":
    case "help":
      return decision({ id, status: "held", needs: item });
    case "approval":
      return id ? actions(primary("Read the change", () => openTask(id))) : drawBranch(item);
    case "paused":
      return actions(primary("Reset the breaker", () => resetBreaker(item.agent)));
    case "failed":
      return [
        noteBox(id, "A note for its next agent, if you have one"),
        actions(
          button("See why", () => openTask(id)),
          primary("Retry", () => move({ id, status: "failed" }, "pending")),
        ),
      ];
    default:
      return command(item);
  }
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
