import { get } from "./api.js";
import * as board from "./board.js";
import { byId, h, money, redraw } from "./dom.js";
import { openEditor } from "./editor.js";
import * as graph from "./graph.js";
import { refreshPanel } from "./panel.js";
import * as system from "./system.js";
import * as timeline from "./timeline.js";

const VIEWS = { board, graph, timeline, system };
const AGEING_MS = 10_000;
const PAUSE_MS = 150;
let state;
let loading = false;
let stale = false;

const viewName = () => (Object.hasOwn(VIEWS, location.hash.slice(1)) ? location.hash.slice(1) : "board");

function filtered() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const tag = byId("tag").value;
  return state.cards.filter((card) => {
    const text = words.length && `#${card.id} ${card.title} ${card.agent ?? ""} ${card.tags.join(" ")}`.toLowerCase();
    return (!tag || card.tags.includes(tag)) && words.every((word) => text.includes(word));
  });
}

async function draw() {
  const name = viewName();
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  if (!state || board.isDragging()) return;
  const content = await VIEWS[name].render(state, filtered(), draw);
  if (name === viewName()) redraw(byId("view"), content);
}

function drawSummary() {
  const work = state.cards.filter((card) => !card.goal && card.state !== "cancelled");
  const done = work.filter((card) => card.state === "completed").length;
  const cost = work.reduce((sum, card) => sum + card.cost, 0);
  document.title = `${state.project} · agent-queue`;
  byId("project").textContent = state.project;
  Object.assign(byId("progress"), { max: work.length || 1, value: done });
  byId("figures").textContent = `${done} of ${work.length} done${cost ? ` · ${money(cost)}` : ""}`;
  byId("idle").textContent = (work.length && (state.status.idle ?? state.status.problems[0])) || "";
  const select = byId("tag");
  const tags = [...new Set([select.value, ...state.cards.flatMap((card) => card.tags)])].filter(Boolean).sort();
  if (String(["", ...tags]) !== String([...select.options].map((option) => option.value)) || !select.length) {
    const chosen = select.value;
    select.replaceChildren(h("option", { value: "" }, "All tags"), ...tags.map((tag) => h("option", { value: tag }, tag)));
    select.value = chosen;
  }
}

function showConnection(text) {
  Object.assign(byId("connection"), { textContent: text, className: text === "live" ? "is-completed" : "is-failed" });
}

// However many changes arrive during one load, one more load follows it.
async function load() {
  stale = true;
  if (loading) return;
  loading = true;
  while (stale) {
    stale = false;
    try {
      state = await get("api/board");
      drawSummary();
      await Promise.all([draw(), refreshPanel()]);
      showConnection("live");
    } catch (error) {
      showConnection(error instanceof TypeError ? "reconnecting" : error.message);
    }
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
  }
  loading = false;
}

function listen() {
  const source = new EventSource("events");
  source.addEventListener("change", load);
  source.addEventListener("error", () => {
    showConnection("reconnecting");
    if (source.readyState === EventSource.CLOSED) setTimeout(() => (load(), listen()), 2000);
  });
}

function setTheme(theme) {
  document.documentElement.style.colorScheme = localStorage.theme = theme;
}

history.replaceState(null, "", location.pathname + location.hash); // the cookie has taken the token's place
if (localStorage.theme) setTheme(localStorage.theme);
byId("theme").addEventListener("click", () => {
  const now = localStorage.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  setTheme(now === "dark" ? "light" : "dark");
});
byId("new").addEventListener("click", () => openEditor());
for (const id of ["search", "tag"]) byId(id).addEventListener("input", draw);
addEventListener("hashchange", draw);
addEventListener("dragend", draw);
addEventListener("keydown", (event) => {
  const shortcut = { n: () => openEditor(), "/": () => byId("search").focus() }[event.key];
  if (!shortcut || event.ctrlKey || event.metaKey || event.target.closest("input, textarea, select, dialog")) return;
  event.preventDefault();
  shortcut();
});
setInterval(load, AGEING_MS);
listen();
