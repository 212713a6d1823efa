import { redraw, resource } from "./api.js";
import { h } from "./dom.js";
import { badge, choice, clock, duration, empty } from "./parts.js";
import { openTask } from "./route.js";

const GOOD_ENDS = [null, "merge_requested", "completed", "proposed", "needs_you"];
const HOUR = 3600;
const RANGES = {
  "The latest stretch": latestStretch,
  "The last hour": (spans, now) => now - HOUR,
  "The last day": (spans, now) => now - 24 * HOUR,
  "The last week": (spans, now) => now - 7 * 24 * HOUR,
  Everything: () => 0,
};
const load = resource();
let range = "The latest stretch";

// It begins after the last pause of an hour or more.
function latestStretch(spans) {
  let [start, end] = [0, 0];
  for (const span of spans.toSorted((one, other) => one.start - other.start)) {
    if (span.start - end >= HOUR) start = span.start;
    end = Math.max(end, span.end);
  }
  return start;
}

export function render(state, cards) {
  const { value, error } = load("api/timeline", state.now);
  if (!value) return h("p", { class: "quiet" }, error ?? "Loading…");
  const titles = new Map(cards.map((card) => [card.id, card.title]));
  const all = value.spans.filter((span) => titles.has(span.id));
  if (!all.length) return empty("No work yet", h("p", {}, "Each agent's work and each merge is drawn here."));
  const from = RANGES[range](all, value.now);
  const spans = all.filter((span) => span.end >= from).map((span) => ({ ...span, start: Math.max(span.start, from) }));
  const chooser = choice("Period", RANGES, range, (chosen) => ((range = chosen), redraw()));
  if (!spans.length) return [h("p", { class: "line quiet" }, chooser), empty("No work in that time")];
  const start = Math.min(...spans.map((span) => span.start));
  const length = Math.max(...spans.map((span) => span.end)) - start || 1;
  const percent = (seconds) => `${(100 * seconds) / length}%`;
  const total = (test) => duration(spans.filter(test).reduce((sum, span) => sum + span.end - span.start, 0));

  function bar(span) {
    const title = `#${span.id} ${titles.get(span.id)}: ${clock(1000 * span.start)}, ${duration(span.end - span.start)}, ${span.outcome ?? "going on"}`;
    const style = { left: percent(span.start - start), width: percent(span.end - span.start) };
    const key = `${span.kind}-${span.id}-${span.start}`;
    const attributes = { class: `bar is-${colour(span)}`, title, style, key, onclick: () => openTask(span.id) };
    return h("button", attributes, h("span", {}, span.id));
  }

  const groups = Map.groupBy(spans, (span) => (span.kind === "merge" ? null : (span.agent ?? "operator")));
  const names = [...groups.keys()].sort(
    (one, other) => !one - !other || one.localeCompare(other, [], { numeric: true }),
  );
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((part) => h("span", {}, clock(1000 * (start + part * length), true)));
  return [
    h(
      "p",
      { class: "line quiet" },
      chooser,
      badge("in-progress", `working ${total((span) => colour(span) === "in-progress")}`),
      badge("merging", `landing ${total((span) => colour(span) === "merging")}`),
      badge("failed", `ended badly ${total((span) => colour(span) === "failed")}`),
      `over ${duration(length)}`,
    ),
    h(
      "div",
      { class: "surface scrolls", key: "timeline" },
      h(
        "div",
        { class: "timeline" },
        [h("span"), h("div", { class: "ticks quiet" }, ticks)],
        names.map((name) => [
          h("strong", {}, name ?? "Merges"),
          h(
            "div",
            {},
            tracks(groups.get(name)).map((track) => h("div", { class: "track" }, track.map(bar))),
          ),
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
