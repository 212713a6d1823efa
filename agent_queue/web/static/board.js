import { redraw } from "./api.js";
import { h } from "./dom.js";
import { cardHandlers, columnHandlers } from "./moving.js";
import { badge, counted, duration, empty, money, standing } from "./parts.js";

const PAGE = 60;
const COLUMNS = [
  { status: "pending", name: "Waiting", states: ["ready", "blocked", "held", "goal"], none: "Nothing is waiting." },
  { status: "in-progress", name: "In progress", states: ["in-progress"], none: "No agent is working." },
  { status: "merging", name: "Merging", states: ["merging"], none: "Nothing is being checked." },
  { status: "completed", name: "Done", states: ["completed"], none: "Nothing is done." },
  { status: "failed", name: "Failed", states: ["failed"], none: "No task is marked failed." },
  { status: "cancelled", name: "Cancelled", states: ["cancelled"] },
].map((column) => ({ ...column, shown: PAGE }));

export function render(state, cards) {
  if (!state.cards.length) return welcome();
  const isFiltered = cards.length < state.cards.length;
  return h(
    "div",
    { class: "columns scrolls", key: "columns" },
    COLUMNS.map((column) => drawColumn(column, cards, state.now, isFiltered)),
  );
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

function drawColumn(column, all, now, isFiltered) {
  const cards = all.filter((card) => column.states.includes(card.state));
  if (!cards.length && !column.none) return null;
  if (column.status === "completed") cards.sort((one, other) => other.since - one.since);
  const goals = cards.filter((card) => card.goal).length;
  const showMore = () => ((column.shown += 5 * PAGE), redraw());
  const more = cards.length > column.shown && `Show more (${cards.length - column.shown})`;
  return h(
    "section",
    { class: `column is-${column.status}`, key: column.status, "aria-label": column.name, ...columnHandlers(column) },
    h(
      "h2",
      {},
      column.name,
      h("span", { class: "count" }, cards.length - goals),
      goals > 0 && h("span", { class: "quiet" }, `and ${counted(goals, "goal")}`),
    ),
    h(
      "div",
      { class: "cards scrolls" },
      cards.slice(0, column.shown).map((card) => drawCard(card, column, now)),
      !cards.length && h("p", { class: "quiet" }, isFiltered ? "No match." : column.none),
      more && h("button", { onclick: showMore }, more),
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
  const priority = card.priority !== 5 && `${card.priority > 5 ? "↑" : "↓"} ${card.priority}`;
  return h(
    "article",
    {
      class: `card is-${standing(card)[0]}`,
      key: card.id,
      tabindex: 0,
      role: "button",
      draggable: "true",
      ...cardHandlers(card, column),
    },
    h(
      "div",
      { class: "line", key: "head" },
      h("span", { class: "quiet", key: "id" }, `#${card.id}`),
      (column.states.length > 1 || card.is_stalled) && badge(...standing(card)),
      priority && h("span", { class: "tag", key: "priority", title: "Priority" }, priority),
      h("span", { class: "quiet age", key: "age", title: "Time in this state" }, duration(now - card.since)),
    ),
    h("h3", {}, card.title),
    card.note && h("p", { class: "note", key: "note" }, card.note),
    card.tags.length > 0 &&
      h(
        "div",
        { class: "line" },
        card.tags.map((tag) => h("span", { class: "tag" }, tag)),
      ),
    facts.length > 0 && h("p", { class: "quiet" }, facts.join(" · ")),
  );
}
