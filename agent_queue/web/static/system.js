import { resetBreaker } from "./actions.js";
import { h } from "./dom.js";
import { badge, button, clock, duration, table, taskLink } from "./parts.js";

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
    box("Breakers", breakers.map(drawBreaker), "Every breaker is closed."),
  ];
}

// A breaker forgets its count when it opens, so only a closed one has a count to show.
function breakerInWords({ state, open_until, reason, failures, failure_threshold, window_seconds }) {
  if (state === "open") return `Paused until ${clock(open_until)}: ${reason}`;
  if (state === "half-open") return `On trial since ${clock(open_until)}, after a pause for: ${reason}`;
  return `${failures} of the ${failure_threshold} failures within ${duration(window_seconds)} that would pause it`;
}

function drawBreaker(breaker) {
  const { agent_id: agent, state, fallback_agent: fallback } = breaker;
  const reset = state !== "closed" && button("Reset", () => resetBreaker(agent), { class: "age" });
  return h(
    "div",
    { class: "entry", key: agent },
    h("div", { class: "line" }, badge(state), h("strong", {}, agent), fallback && `falls back to ${fallback}`, reset),
    wrapped(breakerInWords(breaker)),
  );
}

function section(name, headers, rows, none) {
  return box(name, rows.length ? [table(headers, rows)] : [], none);
}

function box(name, parts, none) {
  const content = parts.length ? parts : h("p", { class: "quiet" }, none);
  return h("section", { class: "surface scrolls fitted", key: name }, h("h2", {}, name), content);
}
