import { post } from "./api.js";
import { badge, clock, h, table } from "./dom.js";
import { openPanel } from "./panel.js";

export function render({ train, lanes, breakers }) {
  const landings = [...train.batch, ...train.waiting, ...train.recent_merges].map((each) => [
    badge(each.status),
    each.id && h("button", { class: "link", "data-key": `${each.id}-${each.requested_at}`, onclick: () => openPanel(each.id) }, `#${each.id}`),
    each.branch,
    each.host,
    clock(each.requested_at),
    Object.entries(each.seconds ?? {}).map(([step, seconds]) => `${step} ${seconds.toFixed(1)}s`).join(" · "),
    each.flaky ? "passed on a rerun" : each.status !== "merged" && each.summary,
  ]);
  const commands = lanes.map((each) => [badge(each.status), each.queue_name, each.command, clock(each.updated_at)]);
  const profiles = breakers.map((each) => [
    badge(each.state),
    each.agent_id,
    `${each.failures} of ${each.failure_threshold}`,
    each.open_until && clock(each.open_until),
    each.fallback_agent,
    each.reason,
    each.state !== "closed" &&
      h("button", { "data-key": each.agent_id, onclick: () => post("api/breakers/reset", { agent: each.agent_id }) }, "Reset"),
  ]);
  return [
    section("Merge train", ["State", "Task", "Branch", "Host", "Asked", "Time taken", ""], landings, "Nothing has been merged yet."),
    section("Lanes on this machine", ["State", "Lane", "Command", "Since"], commands, "No command is running or waiting."),
    section("Breakers", ["State", "Profile", "Failures", "Until", "Fallback", "Why", ""], profiles, "Every breaker is closed."),
  ];
}

function section(name, headers, rows, none) {
  const content = rows.length ? table(headers, rows) : h("p", { class: "quiet" }, none);
  return h("section", { class: "surface scrolls fitted", "data-key": name }, h("h2", {}, name), content);
}
