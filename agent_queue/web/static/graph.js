import { badge, empty, h, svg } from "./dom.js";
import { openPanel } from "./panel.js";

const MAX_NODES = 400;
const [WIDTH, HEIGHT, GAP_X, GAP_Y] = [210, 46, 64, 14];

export function render(state, cards) {
  const parents = new Set(cards.map((card) => card.parent));
  const needed = new Set(cards.flatMap((card) => card.depends_on));
  const linked = cards.filter((card) => card.depends_on.length || card.parent || needed.has(card.id) || parents.has(card.id));
  if (!linked.length) return empty("No dependencies", h("p", {}, "Tasks that wait for one another are drawn here."));
  // Past the limit, finished tasks give way first.
  const chosen = linked.length > MAX_NODES ? linked.filter((card) => card.state !== "completed").slice(0, MAX_NODES) : linked;
  const places = lay(chosen);
  const nodes = places.filter((place) => !place.passing);
  const path = state.critical_path;
  const size = (axis, extent) => Math.max(0, ...new Set(places.map((place) => place[axis]))) + extent + 4;
  return [
    h(
      "p",
      { class: "line quiet" },
      ["ready", "blocked", "in-progress", "merging", "completed", "failed"].map(badge),
      path.length > 1 && `The thick line is the critical path, ${path.length} tasks long.`,
      cards.length > nodes.length && ` Showing ${nodes.length} of ${cards.length} tasks.`,
    ),
    h(
      "div",
      { class: "surface scrolls", "data-key": "graph" },
      svg(
        "svg",
        { width: size("x", WIDTH), height: size("y", HEIGHT) },
        places.map((place) => place.before.map((other) => drawEdge(other, place, path))),
        nodes.map((node) => drawNode(node, path)),
      ),
    ),
  ];
}

// Each task stands one column after the last that it waits for, as level with those as there is room for.
function lay(cards) {
  const nodes = new Map(cards.map((card) => [card.id, { card, before: [] }]));
  for (const node of nodes.values()) {
    const inherited = nodes.get(node.card.parent)?.card.depends_on ?? [];
    node.before.push(...[...node.card.depends_on, ...inherited].map((id) => nodes.get(id)).filter(Boolean));
    nodes.get(node.card.parent)?.before.push(node);
  }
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
    if (!from.next) places.push((from.next = { card: from.card, passing: true, before: [from], column: from.column + 1 }));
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

function drawEdge(from, to, path) {
  const [x1, y1, x2, y2] = [from.x + WIDTH, from.y, to.x, to.y];
  const critical = path.includes(from.card.id) && path[path.indexOf(from.card.id) + 1] === to.card.id;
  const end = to.passing ? `h${WIDTH}` : "m-6 -4l6 4l-6 4";
  const d = `M${x1} ${y1}C${x1 + GAP_X / 2} ${y1} ${x2 - GAP_X / 2} ${y2} ${x2} ${y2}${end}`;
  return svg("path", { d, class: critical ? "edge critical" : "edge" });
}

function drawNode({ card, x, y }, path) {
  const classes = `node is-${card.state}${path.length > 1 && path.includes(card.id) ? " critical" : ""}`;
  const label = [h("span", { class: "quiet" }, `#${card.id} ${card.state}`), h("span", {}, card.title)];
  const button = h("button", { class: classes, title: card.title, "data-key": card.id, onclick: () => openPanel(card.id) }, label);
  return svg("foreignObject", { x, y: y - HEIGHT / 2, width: WIDTH, height: HEIGHT }, button);
}
