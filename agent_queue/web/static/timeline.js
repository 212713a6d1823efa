import { redraw, resource } from "./api.js";
import { h } from "./dom.js";
import { badge, choice, clock, duration, empty } from "./parts.js";
import { openTask } from "./route.js";

const HOUR = 3600;
const PHONE = matchMedia("(width < 700px)");
// In pixels, as in views.css: a digit of a label, and what the page needs beside the tracks.
const [DIGIT, BESIDE_ON_PHONE, BESIDE] = [7, 100, 260];
const RANGES = {
  "The latest stretch": latestStretch,
  "The last hour": (spans, now) => now - HOUR,
  "The last day": (spans, now) => now - 24 * HOUR,
  "The last week": (spans, now) => now - 7 * 24 * HOUR,
  Everything: () => 0,
};
const load = resource();
let range = Object.keys(RANGES)[0];

// A night of waiting would squeeze the work into a sliver, so the scale goes by the rest, if there is any.
function busy(spans) {
  const found = spans.filter((span) => !span.is_waiting);
  return found.length ? found : spans;
}

// It begins after the last pause of an hour or more.
function latestStretch(spans) {
  let [start, end] = [0, 0];
  for (const span of busy(spans).toSorted((one, other) => one.start - other.start)) {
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
  const cut = value.is_cut && "Older work is left out.";
  if (!all.length) return empty("No work to show", h("p", {}, cut || "Each agent's work and each merge is drawn here."));
  const from = RANGES[range](all, value.now);
  const spans = all.filter((span) => span.end >= from).map((span) => ({ ...span, start: Math.max(span.start, from) }));
  const chooser = choice("Period", RANGES, range, (chosen) => ((range = chosen), redraw()));
  if (!spans.length) return [h("p", { class: "line quiet" }, chooser), empty("No work in that time")];
  const start = Math.min(...busy(spans).map((span) => span.start));
  const lastMove = Math.max(...busy(spans).map((span) => span.end), ...spans.map((span) => span.start));
  const length = lastMove - start || 1;
  const pixels = innerWidth - (PHONE.matches ? BESIDE_ON_PHONE : BESIDE);
  const place = (time) => Math.min(1, Math.max(0, (time - start) / length));
  const labelOf = (span) => `#${span.id}`;
  const roomFor = (span) => DIGIT * (labelOf(span).length + 1) + 2;
  const extent = (span) => [place(span.start), Math.max(place(span.end), place(span.start) + roomFor(span) / pixels)];

  // The button is never narrower than its label. The coloured part inside it is as long as the time was.
  function bar(span) {
    const [name, took] = [titles.get(span.id), duration(span.end - span.start)];
    const title = `#${span.id} ${name}: ${clock(1000 * span.start)}, ${span.counts_as} for ${took}, ${span.words}`;
    const style = { left: `${100 * place(span.start)}%`, width: `${100 * (place(span.end) - place(span.start))}%` };
    const key = `${span.kind}-${span.id}-${span.start}`;
    const hasRoom = (place(span.end) - place(span.start)) * pixels > 3 * roomFor(span);
    const label = hasRoom ? `${labelOf(span)} ${name} · ${took}, ${span.words}` : labelOf(span);
    const attributes = { class: `bar is-${span.colour}`, title, "aria-label": title, style, key };
    const text = h("span", { style: { minWidth: `${roomFor(span)}px` } }, label);
    return h("button", { ...attributes, onclick: () => openTask(span.id) }, text);
  }

  const lanes = [...Map.groupBy(spans, (span) => span.lane)].sort(
    ([one, [first]], [other, [second]]) => !first.agent - !second.agent || one.localeCompare(other, [], { numeric: true }),
  );
  const totals = [...Map.groupBy(spans, (span) => span.counts_as)].map(([name, group]) =>
    badge(group[0].colour, `${name} ${duration(group.reduce((sum, span) => sum + span.end - span.start, 0))}`),
  );
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((part) => h("span", {}, clock(1000 * (start + part * length), true)));
  const reachesBack = value.spans.every((span) => span.start >= from);
  return [
    h("p", { class: "line quiet" }, chooser, totals, `over ${duration(length)}`, reachesBack && h("span", {}, cut)),
    h(
      "div",
      { class: "surface scrolls", key: "timeline" },
      h(
        "div",
        { class: "timeline" },
        [h("span"), h("div", { class: "ticks quiet" }, ticks)],
        lanes.map(([name, group]) => [
          h("strong", { key: name }, name),
          h(
            "div",
            { key: name, role: "group", "aria-label": name },
            tracks(group, extent).map((track) => h("div", { class: "track" }, track.map(bar))),
          ),
        ]),
      ),
    ),
  ];
}

// Stretches that overlap, or whose labels would, go on tracks of their own.
function tracks(spans, extent) {
  const found = [];
  for (const span of spans.toSorted((one, other) => one.start - other.start)) {
    const track = found.find((each) => extent(each.at(-1))[1] <= extent(span)[0]);
    if (track) track.push(span);
    else found.push([span]);
  }
  return found;
}

addEventListener("resize", redraw);
