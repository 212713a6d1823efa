// The whole report, in the server's order and words. The search and the tags do not narrow it.

import { redraw, resource } from "./api.js";
import { h } from "./dom.js";
import { copy, download } from "./export.js";
import { command, drawItem } from "./inbox.js";
import { button, choice, empty, outLink, taskLink, wholeProse } from "./parts.js";

const RANGES = { "Since the last fresh start": "", "The last day": "?since=24h", "The last week": "?since=168h" };
const load = resource();
let range = Object.keys(RANGES)[0];
let drawn = {};

export function render(state) {
  const { value: report, error } = load(`api/report${RANGES[range]}`, state.pulse);
  // The same description is not patched again, which matters with thousands of tasks.
  if (drawn.report !== report) drawn = { report, content: report && drawReport(report.outline) };
  return h(
    "div",
    { class: "page report" },
    h(
      "div",
      { class: "line controls", key: "controls" },
      choice("Period", RANGES, range, (chosen) => ((range = chosen), redraw())),
      report && [
        button("Copy", () => copy(report.markdown), { class: "age" }),
        button("Download", () => download(`${report.project}-report.md`, report.markdown)),
        button("Print", () => print()),
      ],
    ),
    error && h("p", { class: "note is-failed", key: "error" }, `The report could not be brought up to date. ${error}`),
    drawn.content || (!error && h("p", { class: "quiet" }, "Loading…")),
  );
}

function drawReport({ headline, scope, sections }) {
  return [
    h("h2", { class: "headline", key: "headline" }, headline),
    scope && h("p", { class: "quiet", key: "scope" }, scope),
    sections.length > 0 ? sections.map(drawSection) : empty("No work in that time"),
  ];
}

function drawSection({ title, entries, lines }) {
  return h(
    "section",
    { key: title, "aria-label": title },
    h("h2", {}, title),
    lines.length > 0 && h("div", { class: "surface" }, bullets(lines)),
    entries.map((entry) => (entry.item ? drawItem(entry.item, details(entry), command(entry.item)) : drawTask(entry))),
  );
}

function drawTask(entry) {
  return h(
    "article",
    { class: "surface entry", key: entry.id },
    h(
      "div",
      { class: "line" },
      taskLink(entry.id),
      h("span", { class: `standing is-${entry.unproven ? "in-progress" : entry.status}` }, entry.standing),
      outLink(entry.issue, "issue"),
      outLink(entry.pull_request, "pull request"),
    ),
    h("h2", {}, entry.title),
    details(entry),
  );
}

const details = ({ summary, facts }) => [wholeProse(summary, "summary"), facts.length > 0 && bullets(facts)];

function bullets(lines) {
  const items = lines.map((line) => h("li", {}, line));
  return h("ul", {}, items);
}
