import { post } from "./api.js";
import { h } from "./dom.js";
import { badge, button, clock, table, taskLink } from "./parts.js";

const wrapped = (text) => text && h("div", { class: "wrapped" }, text);

export function render({ train, lanes, breakers }) {
  const landings = [...train.batch, ...train.waiting, ...train.recent_merges].map((each) => [
    badge(each.status),
    each.id && taskLink(each.id),
    wrapped(each.branch),
    each.host,
    clock(each.requested_at),
    Object.entries(each.seconds ?? {})
      .map(([step, seconds]) => `${step} ${seconds.toFixed(1)}s`)
      .join(" · "),
    each.flaky ? "passed on a rerun" : each.status !== "merged" && wrapped(each.summary),
  ]);
  const commands = lanes.map((each) => [
    badge(each.status),
    each.queue_name,
    wrapped(each.command),
    clock(each.updated_at),
  ]);
  const profiles = breakers.map((each) => [
    [
      badge(each.state),
      " ",
      each.state !== "closed" && button("Reset", () => post("api/breakers/reset", { agent: each.agent_id })),
    ],
    each.agent_id,
    each.open_until && clock(each.open_until),
    `${each.failures} of ${each.failure_threshold}`,
    each.fallback_agent,
    wrapped(each.reason),
  ]);
  return [
    section(
      "Merge train",
      ["State", "Task", "Branch", "Host", "Asked", "Time taken", ""],
      landings,
      "Nothing has been merged yet.",
    ),
    section(
      "Lanes on this machine",
      ["State", "Lane", "Command", "Since"],
      commands,
      "No command is running or waiting.",
    ),
    section(
      "Breakers",
      ["State", "Profile", "Until", "Failures", "Fallback", "Why"],
      profiles,
      "Every breaker is closed.",
    ),
  ];
}

function section(name, headers, rows, none) {
  const content = rows.length ? table(headers, rows) : h("p", { class: "quiet" }, none);
  return h("section", { class: "surface scrolls fitted", key: name }, h("h2", {}, name), content);
}
