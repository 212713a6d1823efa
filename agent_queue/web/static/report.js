import { redraw, resource } from "./api.js";
import { h } from "./dom.js";
import { badge, choice, clock, counted, empty, money, outLink, prose, taskLink } from "./parts.js";

const RANGES = { "The last run": "", "The last day": "?since=24h", "The last week": "?since=168h" };
const PAGE = 300;
const load = resource();
let range = "The last run";
let visit = { at: 0 };

export function render(state, cards) {
  // A report asks git about each task, so it is not made again at every change.
  if (visit.revision !== state.revision && Date.now() - visit.at > 5000)
    visit = { revision: state.revision, at: Date.now() };
  const { value: report, error } = load(`api/report${RANGES[range]}`, visit.revision);
  const chooser = choice("Period", RANGES, range, (chosen) => ((range = chosen), redraw()));
  if (!report) return h("div", { class: "page" }, h("p", { class: "line" }, chooser, error ?? "Loading…"));
  const shown = new Set(cards.map((card) => card.id));
  const tasks = report.tasks.filter((task) => shown.has(task.id));
  const number = (status) => report.tasks.filter((task) => task.status === status).length;
  const sums = [
    `${number("completed")} done`,
    `${report.needs_you.length} waiting for you`,
    `${number("failed")} failed`,
    `${report.not_started} not started`,
    report.cost && money(report.cost),
    report.since && `since ${clock(report.since)}`,
  ];
  return h(
    "div",
    { class: "page" },
    h("p", { class: "line" }, chooser, sums.filter(Boolean).join(" · ")),
    tasks.slice(0, PAGE).map(drawTask),
    tasks.length > PAGE && h("p", { class: "quiet" }, "agent-queue report has the rest."),
    !tasks.length && empty("No work in that time"),
  );
}

function drawTask(task) {
  const facts = [
    task.commit?.slice(0, 10),
    task.size?.files && `+${task.size.added} −${task.size.removed} in ${counted(task.size.files, "file")}`,
    task.attempts && counted(task.attempts, "failed attempt"),
    task.cost && money(task.cost),
  ];
  const links = [taskLink(task.id), outLink(task.issue, "issue"), outLink(task.pull_request, "pull request")];
  return h(
    "article",
    { class: "surface entry", key: task.id },
    h(
      "div",
      { class: "line" },
      badge(task.status),
      links,
      h("span", { class: "quiet" }, facts.filter(Boolean).join(" · ")),
    ),
    h("h2", {}, task.title),
    task.proof && h("p", { class: task.unproven ? "note is-in-progress" : "quiet" }, `Evidence: ${task.proof}.`),
    prose(task.needs?.text ?? (task.status === "failed" ? task.reason : task.result)),
    task.flags
      .filter((flag) => !task.needs?.text.includes(flag))
      .map((flag) => h("p", { class: "note is-in-progress" }, flag)),
  );
}
