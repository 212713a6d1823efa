import { h, svg } from "./dom.js";
import { badge, empty, standing } from "./parts.js";
import { openTask } from "./route.js";

const MAX_NODES = 400;
const [WIDTH, HEIGHT, GAP_X, GAP_Y] = [210, 46, 64, 14];

// It stands in for a dependency that has no card.
const stubOf = ({ name, why }) => ({ id: `${why} ${name}`, title: name, state: "failed", why });

// For each task, those that come before it: its own and its goals' dependencies, its file's holder, its children.
function predecessors(cards) {
  const byId = new Map(cards.map((card) => [card.id, card]));
  const before = new Map(cards.map((card) => [card.id, new Set(card.file_holder ? [card.file_holder] : [])]));
  for (const card of cards) {
    for (let holder = card; holder; holder = byId.get(holder.parent)) {
      for (const id of holder.depends_on) before.get(card.id).add(id);
    }
    for (const missing of card.missing ?? []) before.get(card.id).add(stubOf(missing).id);
    before.get(card.parent)?.add(card.id);
  }
  return before;
}

export function render(state, cards) {
  const before = predecessors(state.cards);
  const wanted = new Set(cards.map((card) => card.id));
  const isFiltered = cards.length < state.cards.length;
  const pairs = [...before].flatMap(([id, others]) => [...others].map((other) => [id, other]));
  const drawn = new Set([
    ...(isFiltered ? wanted : []),
    ...pairs.filter((pair) => pair.some((id) => wanted.has(id))).flat(),
  ]);
  const stubs = new Map(state.cards.flatMap((card) => card.missing ?? []).map((each) => [stubOf(each).id, stubOf(each)]));
  const tasks = state.cards.toSorted((one, other) => one.id - other.id);
  const linked = [...stubs.values(), ...tasks].filter((card) => drawn.has(card.id));
  if (!linked.length) return empty("No dependencies", h("p", {}, "Tasks that wait for one another are drawn here."));
  // Past the limit, finished tasks give way first.
  const chosen =
    linked.length > MAX_NODES ? linked.filter((card) => card.state !== "completed").slice(0, MAX_NODES) : linked;
  const places = lay(chosen, before);
  const nodes = places.filter((place) => !place.passing);
  const count = nodes.filter((node) => !node.card.why).length;
  const path = state.critical_path;
  const size = (axis, extent) => Math.max(0, ...new Set(places.map((place) => place[axis]))) + extent + 4;
  return [
    h(
      "p",
      { class: "line quiet" },
      ["ready", "blocked", "held", "in-progress", "merging", "completed", "failed"].map((name) => badge(name)),
      path.length > 1 && `The thick line is the critical path, ${path.length} tasks long.`,
      chosen.some((card) => card.file_holder) && " A dashed line is a wait for a file.",
      state.cards.length > count && ` Showing ${count} of ${state.cards.length} tasks.`,
    ),
    h(
      "div",
      { class: "surface scrolls", key: "graph" },
      svg(
        "svg",
        { width: size("x", WIDTH), height: size("y", HEIGHT) },
        places.map((place) => place.before.map((other) => drawEdge(other, place, path))),
        nodes.map((node) => drawNode(node, path, wanted)),
      ),
    ),
  ];
}

// Each task stands one column after the last that it waits for, as level with those as there is room for.
function lay(cards, before) {
  const nodes = new Map(cards.map((card) => [card.id, { card }]));
  for (const [id, node] of nodes) node.before = [...(before.get(id) ?? [])].flatMap((other) => nodes.get(other) ?? []);
  const columnOf = (node) => {
    if (node.column === undefined) {
      node.column = 0; // which also ends a cycle
      node.column = Math.max(-1, ...node.before.map(columnOf)) + 1;
    }
    return node.column;
  };
  const places = [...nodes.values()];
  places.forEach(columnOf);
  // A line that skips a column takes a thin place in it, so that it never runs behind a task.
  const reach = (from, column) => {
    if (from.column >= column) return from;
    if (!from.next)
      places.push((from.next = { card: from.card, passing: true, before: [from], column: from.column + 1 }));
    return reach(from.next, column);
  };
  for (const node of nodes.values()) node.before = node.before.map((other) => reach(other, node.column - 1));
  for (const [index, column] of Object.entries(Object.groupBy(places, columnOf))) {
    const level = (node) => node.before.reduce((sum, other) => sum + (other.y ?? 0), 0) / (node.before.length || 1);
    let free = 2;
    for (const [wanted, node] of column.map((each) => [level(each), each]).sort((one, other) => one[0] - other[0])) {
      const half = node.passing ? 0 : HEIGHT / 2;
      Object.assign(node, { x: 2 + index * (WIDTH + GAP_X), y: Math.max(free + half, wanted) });
      free = node.y + half + GAP_Y;
    }
  }
  return places;
}

// What waits for it will wait for ever, unless a person steps in.
const isDeadEnd = (card) => Boolean(card.why) || card.state === "cancelled";

function drawEdge(from, to, path) {
  const [x1, y1, x2, y2] = [from.x + WIDTH, from.y, to.x, to.y];
  const critical = path.includes(from.card.id) && path[path.indexOf(from.card.id) + 1] === to.card.id;
  const end = to.passing ? `h${WIDTH}` : "m-6 -4l6 4l-6 4";
  const d = `M${x1} ${y1}C${x1 + GAP_X / 2} ${y1} ${x2 - GAP_X / 2} ${y2} ${x2} ${y2}${end}`;
  const isForFile = !to.passing && to.card.file_holder === from.card.id;
  const classes = ["edge", critical && "critical", isForFile && "for-file", isDeadEnd(from.card) && "dead-end"];
  return svg("path", { d, class: classes.filter(Boolean).join(" ") });
}

function drawNode({ card, x, y }, path, wanted) {
  const [colour, word] = standing(card);
  const classes = [
    "node",
    `is-${colour}`,
    path.length > 1 && path.includes(card.id) && "critical",
    !card.why && !wanted.has(card.id) && "neighbour",
    isDeadEnd(card) && "dead-end",
  ];
  const label = [h("span", { class: "quiet" }, card.why ?? `#${card.id} ${word}`), h("span", {}, card.title)];
  const attributes = { class: classes.filter(Boolean).join(" "), title: card.note ?? card.title, key: card.id };
  const node = card.why
    ? h("div", attributes, label)
    : h("button", { ...attributes, onclick: () => openTask(card.id) }, label);
  return svg("foreignObject", { key: `place-${card.id}`, x, y: y - HEIGHT / 2, width: WIDTH, height: HEIGHT }, node);
}
