// Strings only ever become text nodes here, so nothing that a user or an agent wrote can turn into markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

export const present = (children) => children.flat(2).filter((child) => child || child === 0);
export const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
export const byId = (id) => document.getElementById(id);
export const badge = (state) => h("span", { class: `badge is-${state}` }, state.replace(/[-_]/g, " "));
export const empty = (title, ...text) => h("div", { class: "empty" }, h("h2", {}, title), ...text);

// Replaces the content, and keeps the focus and scroll positions of elements with the same data-key.
export function redraw(parent, ...children) {
  const focused = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  const scrolled = [...parent.querySelectorAll(".scrolls")].map((old) => [old.dataset.key, old.scrollLeft, old.scrollTop]);
  const find = (key) => parent.querySelector(`[data-key="${CSS.escape(key)}"]`);
  parent.replaceChildren(...present(children));
  for (const [key, left, top] of scrolled) find(key)?.scrollTo(left, top);
  if (focused) find(focused)?.focus({ preventScroll: true });
}

export function duration(seconds) {
  if (seconds < 90) return `${Math.max(0, Math.round(seconds))}s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)}m`;
  return seconds < 172800 ? `${Math.round(seconds / 3600)}h` : `${Math.round(seconds / 86400)}d`;
}

export const money = (cost) => `$${cost.toFixed(2)}`;
export const clock = (moment) => new Date(moment).toLocaleTimeString([], { hourCycle: "h23" });

export function table(headers, rows) {
  const line = (tag, cells) => h("tr", {}, cells.map((cell) => h(tag, {}, cell)));
  return h("table", {}, h("thead", {}, line("th", headers)), h("tbody", {}, rows.map((row) => line("td", row))));
}
