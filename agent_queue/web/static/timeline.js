import { get } from "./api.js";
import { clock, duration, empty, h } from "./dom.js";
import { openPanel } from "./panel.js";

const GOOD_ENDS = [null, "merge_requested", "completed"];

export async function render(state, cards) {
  const titles = new Map(cards.map((card) => [card.id, card.title]));
  const spans = (await get("api/timeline")).spans.filter((span) => titles.has(span.id));
  if (!spans.length) return empty("No work yet", h("p", {}, "Each agent's work and each merge is drawn here."));
  const start = Math.min(...spans.map((span) => span.start));
  const length = Math.max(...spans.map((span) => span.end)) - start || 1;
  const percent = (seconds) => `${(100 * seconds) / length}%`;
  const total = (test) => duration(spans.filter(test).reduce((sum, span) => sum + span.end - span.start, 0));

  function bar(span) {
    const title = `#${span.id} ${titles.get(span.id)}: ${duration(span.end - span.start)}, ${span.outcome ?? "going on"}`;
    const style = { left: percent(span.start - start), width: percent(span.end - span.start) };
    const key = `${span.kind}-${span.id}-${span.start}`;
    const attributes = { class: `bar is-${colour(span)}`, title, style, "data-key": key, onclick: () => openPanel(span.id) };
    return h("button", attributes, h("span", {}, span.id));
  }

  const groups = Map.groupBy(spans, (span) => (span.kind === "merge" ? null : (span.agent ?? "operator")));
  const names = [...groups.keys()].sort((one, other) => (!one) - (!other) || one.localeCompare(other, [], { numeric: true }));
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((part) => h("span", {}, clock(1000 * (start + part * length))));
  const key = (state, text) => h("span", { class: `badge is-${state}` }, text);
  return [
    h(
      "p",
      { class: "line quiet" },
      key("in-progress", `working ${total((span) => colour(span) === "in-progress")}`),
      key("merging", `landing ${total((span) => colour(span) === "merging")}`),
      key("failed", `ended badly ${total((span) => colour(span) === "failed")}`),
      `over ${duration(length)}`,
    ),
    h(
      "div",
      { class: "surface scrolls", "data-key": "timeline" },
      h(
        "div",
        { class: "timeline" },
        [h("span"), h("div", { class: "ticks quiet" }, ticks)],
        names.map((name) => [
          h("strong", {}, name ?? "Merges"),
          h("div", {}, tracks(groups.get(name)).map((track) => h("div", { class: "track" }, track.map(bar)))),
        ]),
      ),
    ),
  ];
}

function colour(span) {
  if (!GOOD_ENDS.includes(span.outcome)) return "failed";
  return span.kind === "merge" ? "merging" : "in-progress";
}

// Stretches that overlap in time go on tracks of their own.
function tracks(spans) {
  const found = [];
  for (const span of spans.toSorted((one, other) => one.start - other.start)) {
    const track = found.find((each) => each.at(-1).end <= span.start);
    if (track) track.push(span);
    else found.push([span]);
  }
  return found;
}
