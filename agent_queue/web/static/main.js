import { resource } from "./api.js";
import * as board from "./board.js";
import { follow } from "./connection.js";
import { byId, h, patch } from "./dom.js";
import { openEditor, restoreEditor } from "./editor.js";
import * as graph from "./graph.js";
import * as inbox from "./inbox.js";
import { keepMovedCardInView } from "./moving.js";
import { drawPanel } from "./panel.js";
import { empty, money } from "./parts.js";
import * as report from "./report.js";
import { current, startAt } from "./route.js";
import * as system from "./system.js";
import * as timeline from "./timeline.js";

const VIEWS = { inbox, board, graph, timeline, report, system };
const ALWAYS_DRAWN = ["inbox", "report", "system"]; // even if the search finds no task
const search = resource();
let state;
let matches = null; // the ids that the last search found

function filtered() {
  const [words, tag] = [byId("search").value.trim(), byId("tag").value];
  const found = words && search(`api/search?words=${encodeURIComponent(words)}`, state.revision).value;
  matches = found ? new Set(found.ids) : words ? matches : null;
  return state.cards.filter((card) => (!tag || card.tags.includes(tag)) && (!matches || matches.has(card.id)));
}

function draw() {
  const { view: name } = current();
  if (state && !Object.hasOwn(VIEWS, name)) return startAt(state.inbox.length ? "inbox" : "board");
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  drawPanel(state);
  if (!state) return;
  const cards = filtered();
  const hasNoMatch = !cards.length && state.cards.length > 0 && !ALWAYS_DRAWN.includes(name);
  const content = hasNoMatch
    ? empty("No match", h("p", {}, "No task has all of that."))
    : VIEWS[name].render(state, cards);
  patch(byId("view"), h("div", { class: "view", key: name }, content));
  keepMovedCardInView();
}

function drawSummary() {
  const { done, total, cost } = state.totals;
  const waiting = state.inbox.length;
  document.title = `${waiting ? `(${waiting}) ` : ""}${state.project} · agent-queue`;
  patch(byId("waiting"), waiting || null);
  patch(byId("project"), state.project);
  Object.assign(byId("progress"), { max: total || 1, value: done });
  patch(byId("figures"), `${done} of ${total} done${cost ? ` · ${money(cost)}` : ""}`);
  patch(byId("idle"), total > 0 && (state.status.idle ?? state.status.problems[0]));
  const tags = [...new Set([byId("tag").value, ...state.cards.flatMap((card) => card.tags)])].filter(Boolean).sort();
  patch(
    byId("tag"),
    h("option", { value: "" }, "All tags"),
    tags.map((tag) => h("option", { key: tag, value: tag }, tag)),
  );
}

function setTheme(theme) {
  document.documentElement.style.colorScheme = localStorage.theme = theme;
}

function onShortcut(event) {
  const shortcut = { n: () => openEditor(), "/": () => byId("search").focus() }[event.key];
  // The focus tells nothing of a dialog. It can be outside one that is open, or still in one that has just closed.
  const isTyping = event.target.matches(":is(header, main) :is(input, textarea, select)");
  if (!shortcut || event.ctrlKey || event.metaKey || isTyping || document.querySelector("dialog[open]")) return;
  event.preventDefault();
  shortcut();
}

// The second click of a double click would meet whatever the first has put in its place.
function dropSecondClick(event) {
  if (event.detail < 2 || !event.target.closest("button, .card")) return;
  event.preventDefault();
  event.stopPropagation();
}

history.replaceState(history.state, "", location.pathname + location.hash); // the cookie has taken the token's place
if (localStorage.theme) setTheme(localStorage.theme);
byId("theme").addEventListener("click", () => {
  const now = localStorage.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  setTheme(now === "dark" ? "light" : "dark");
});
byId("new").addEventListener("click", () => openEditor());
for (const id of ["search", "tag"]) byId(id).addEventListener("input", draw);
for (const name of ["hashchange", "redraw"]) addEventListener(name, draw);
addEventListener("keydown", onShortcut);
addEventListener("click", dropSecondClick, true);
follow((latest) => {
  const isFirst = !state;
  state = latest;
  drawSummary();
  draw();
  if (isFirst) restoreEditor(); // after the panel, so that it lies on top
});
