import { h } from "./dom.js";
import { openTask } from "./route.js";

export const badge = (state, text = state.replace(/[-_]/g, " ")) => h("span", { class: `badge is-${state}` }, text);

// A card's colour and its word, the same in every view.
export function standing(card) {
  if (card.is_stalled) return ["failed", "stalled"];
  if (card.is_reverted) return ["held", "reverted"];
  return [card.state, card.state.replace("-", " ")];
}

export const empty = (title, ...text) => h("div", { class: "empty", key: title }, h("h2", {}, title), text);
export const button = (name, onclick, attributes = {}) => h("button", { key: name, onclick, ...attributes }, name);
export const taskLink = (id) => button(`#${id}`, () => openTask(id), { class: "link" });
export const prose = (text) => text && h("p", { class: "prose" }, text);
export const wholeProse = (text, key) => text && h("p", { class: "prose whole", key }, text);
export const money = (cost) => (cost < 0.005 ? "under $0.01" : `$${cost.toFixed(2)}`);
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export function outLink(url, text = url) {
  return /^https?:\/\//.test(url ?? "") && h("a", { href: url, target: "_blank", rel: "noreferrer" }, text);
}

export function duration(seconds) {
  if (seconds < 90) return `${Math.max(0, Math.round(seconds))}s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)}m`;
  return seconds < 172800 ? `${Math.round(seconds / 3600)}h` : `${Math.round(seconds / 86400)}d`;
}

// With its date, unless that is today's.
export function clock(moment, withDate = false) {
  const date = new Date(moment);
  const time = date.toLocaleTimeString([], { hourCycle: "h23" });
  if (!withDate && date.toDateString() === new Date().toDateString()) return time;
  return `${date.toLocaleDateString([], { month: "short", day: "numeric" })} ${time}`;
}

export function table(headers, rows) {
  const head = h(
    "tr",
    {},
    headers.map((name) => h("th", {}, name)),
  );
  const body = rows.map((row) =>
    h(
      "tr",
      {},
      row.map((cell) => h("td", {}, cell)),
    ),
  );
  return h("table", {}, h("thead", {}, head), h("tbody", {}, body));
}

export function choice(label, options, chosen, choose) {
  const entries = Object.keys(options).map((name) => h("option", { key: name, selected: name === chosen }, name));
  return h("select", { "aria-label": label, onchange: (event) => choose(event.target.value) }, entries);
}
