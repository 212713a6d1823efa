import { steer } from "./api.js";
import { badge, duration, empty, h, money } from "./dom.js";
import { openPanel } from "./panel.js";

const PAGE = 60;
const COLUMNS = [
  { status: "pending", name: "Waiting", states: ["ready", "blocked", "held", "goal"], none: "Nothing is waiting." },
  { status: "in-progress", name: "In progress", states: ["in-progress"], none: "No agent is working." },
  { status: "merging", name: "Merging", states: ["merging"], none: "Nothing is being checked." },
  { status: "completed", name: "Done", states: ["completed"], none: "Nothing has landed yet." },
  { status: "failed", name: "Failed", states: ["failed", "cancelled"], none: "Nothing has failed." },
].map((column) => ({ ...column, shown: PAGE }));

let dragged = null;
export const isDragging = () => dragged !== null;

export function render(state, cards, redraw) {
  if (!state.cards.length) return welcome();
  const columns = COLUMNS.map((column) => drawColumn(column, cards, state.now, redraw));
  return h("div", { class: "columns scrolls", "data-key": "columns", onkeydown: onKey }, columns);
}

function welcome() {
  return empty(
    "No tasks yet",
    h("p", {}, "Choose New task, or write a list in tasks.md:"),
    h("pre", {}, "- [ ] Add a login page (id: login)\n- [ ] Add a logout button (after: login)"),
    h("p", {}, "Then start the agents. This page follows along."),
    h("pre", {}, "agent-queue run tasks.md"),
  );
}

function drawColumn(column, all, now, redraw) {
  const cards = all.filter((card) => column.states.includes(card.state));
  if (column.status === "completed") cards.sort((one, other) => other.since - one.since);
  const showMore = () => ((column.shown += 5 * PAGE), redraw());
  const more = cards.length > column.shown && `Show more (${cards.length - column.shown})`;
  return h(
    "section",
    {
      class: `column is-${column.status}`,
      "aria-label": column.name,
      ondragover: (event) => dragged && (event.preventDefault(), markDrop(event, column)),
      ondrop: (event) => drop(event, column),
    },
    h("h2", {}, column.name, h("span", { class: "count" }, cards.length)),
    h(
      "div",
      { class: "cards scrolls", "data-key": column.status },
      cards.slice(0, column.shown).map((card) => drawCard(card, column, now)),
      !cards.length && h("p", { class: "quiet" }, column.none),
      more && h("button", { onclick: showMore, "data-key": `more-${column.status}` }, more),
    ),
  );
}

function drawCard(card, column, now) {
  const facts = [
    card.agent && (card.host && !card.agent.endsWith(`@${card.host}`) ? `${card.agent} on ${card.host}` : card.agent),
    !card.agent && card.assigned_to && `for ${card.assigned_to}`,
    card.attempts && `${card.attempts} failed ${card.attempts === 1 ? "try" : "tries"}`,
    card.cost && money(card.cost),
  ].filter(Boolean);
  return h(
    "article",
    {
      class: `card is-${card.state}`,
      tabindex: 0,
      role: "button",
      draggable: "true",
      "data-key": card.id,
      onclick: () => openPanel(card.id),
      ondragstart: (event) => ((dragged = { card, column }), event.dataTransfer.setData("text/plain", card.id)),
      ondragend: () => ((dragged = null), clearMarks()),
    },
    h(
      "div",
      { class: "line" },
      h("span", { class: "quiet" }, `#${card.id}`),
      column.states.length > 1 && badge(card.state),
      card.priority !== 5 && h("span", { class: "tag", title: "Priority" }, `${card.priority > 5 ? "↑" : "↓"} ${card.priority}`),
      h("span", { class: "quiet age" }, duration(now - card.since)),
    ),
    h("h3", {}, card.title),
    card.note && h("p", { class: "note" }, card.note),
    card.tags.length > 0 && h("div", { class: "line" }, card.tags.map((tag) => h("span", { class: "tag" }, tag))),
    facts.length > 0 && h("p", { class: "quiet" }, facts.join(" · ")),
  );
}

// Within a column a drop reorders. Into another, it asks for that state, and the server says if it may not.
function placeOf(event, column) {
  const other = column === dragged.column && event.target.closest(".card");
  if (!other || Number(other.dataset.key) === dragged.card.id) return null;
  const box = other.getBoundingClientRect();
  return { other, side: event.clientY < box.top + box.height / 2 ? "before" : "after" };
}

function clearMarks() {
  for (const marked of document.querySelectorAll("[data-drop]")) delete marked.dataset.drop;
}

function markDrop(event, column) {
  const place = placeOf(event, column);
  clearMarks();
  if (place) place.other.dataset.drop = place.side;
  else if (column !== dragged.column) event.currentTarget.dataset.drop = "into";
}

function drop(event, column) {
  if (!dragged) return;
  event.preventDefault();
  const place = placeOf(event, column);
  if (place) steer(dragged.card.id, { [place.side]: Number(place.other.dataset.key) });
  else if (column !== dragged.column) steer(dragged.card.id, { status: column.status });
}

function onKey(event) {
  const card = event.target.closest(".card");
  if (!card) return;
  const id = Number(card.dataset.key);
  const vertical = { ArrowUp: card.previousElementSibling, ArrowDown: card.nextElementSibling }[event.key];
  const sideways = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (event.key === "Enter" || event.key === " ") openPanel(id);
  else if (vertical?.matches(".card") && event.shiftKey) {
    steer(id, { [event.key === "ArrowUp" ? "before" : "after"]: Number(vertical.dataset.key) });
  } else if (vertical) vertical.focus();
  else if (sideways) {
    const filled = [...document.querySelectorAll(".column:has(.card)")];
    filled[filled.indexOf(card.closest(".column")) + sideways]?.querySelector(".card").focus();
  } else return;
  event.preventDefault();
}
