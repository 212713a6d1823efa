// A change, file by file. With `remarks`, a Map from "path:line" to text, its lines can be remarked on.

import { redraw, resource } from "./api.js";
import { h, patch } from "./dom.js";
import { button, counted } from "./parts.js";

const OPEN_AT_FIRST = 5;
const FLAGGED_OPEN_AT_FIRST = 20;
// A page that is given many thousands of rows at once stops answering.
const FILES_AT_ONCE = 200;
const LINES_AT_ONCE = 500;
const KINDS = { "+": "added", "-": "removed" };
const drawnFrom = new WeakMap();

// It gives a function that draws the change. Its `isShown` says whether all that is unfolded at first has loaded.
export function diffViewer() {
  const listing = resource();
  let shown = {};

  function stateOf(file, isOpen) {
    if (!shown.files.has(file.path)) {
      shown.files.set(file.path, { load: resource(), isOpen, mustLoad: isOpen, lines: LINES_AT_ONCE });
    }
    return shown.files.get(file.path);
  }

  // A new `version` is loaded behind the old one. A new `source` clears it at once.
  // The files for which the gate stopped the change come first, and unfolded.
  function draw(source, version, remarks) {
    if (shown.source !== source) shown = { source, files: new Map(), count: FILES_AT_ONCE };
    const { value, error } = listing(source, version);
    draw.isShown = Boolean(value) && !error;
    const failure = error && h("p", { class: "note is-failed", key: "failure" }, error);
    if (!value) return failure || h("p", { class: "quiet" }, "Loading…");

    const paths = new Set(value.flagged);
    const isFlagged = (file) => paths.has(file.path) || paths.has(file.renamed_from);
    const files = value.files.toSorted((one, other) => isFlagged(other) - isFlagged(one));
    const drawn = files.slice(0, shown.count).map((file, index) => {
      const own = stateOf(file, index < (isFlagged(file) ? FLAGGED_OPEN_AT_FIRST : OPEN_AT_FIRST));
      const address = `${source}&path=${encodeURIComponent(file.path)}`;
      const loaded = own.isOpen || own.mustLoad ? own.load(address, version) : {};
      if (own.mustLoad && (!loaded.value || loaded.error)) draw.isShown = false;
      return drawFile(file, isFlagged(file), own, loaded, remarks);
    });
    const hint = remarks && files.length > 0 ? ". Press a line's number to remark on it." : "";
    return h(
      "div",
      { class: "diff" },
      h("p", { class: "quiet" }, `${counted(files.length, "file")} changed${hint}`),
      failure,
      drawn,
      more(files.length - shown.count, "file", () => (shown.count += FILES_AT_ONCE)),
    );
  }
  return draw;
}

function more(left, noun, extend) {
  const onclick = () => (extend(), redraw());
  return left > 0 && button(`Show more (${counted(left, noun)} left)`, onclick, { key: "more", class: "more" });
}

function drawFile(file, isFlagged, own, { value, error }, remarks) {
  const ontoggle = (event) => {
    if (own.isOpen === event.target.open) return;
    own.isOpen = event.target.open;
    redraw();
  };
  const name = file.renamed_from ? `${file.renamed_from} → ${file.path}` : file.path;
  const size = file.added === null ? "binary" : `+${file.added} −${file.removed}`;
  return h(
    "details",
    { key: file.path, open: own.isOpen, ontoggle },
    h(
      "summary",
      {},
      `${name} `,
      h("span", { class: "quiet" }, file.renamed_from ? `renamed, ${size} ` : `${size} `),
      isFlagged && h("span", { class: "badge is-held" }, "flagged"),
    ),
    error && h("p", { class: "note is-failed", key: "failure" }, error),
    value && h("div", { class: "patch", own: (node) => drawPatch(node, value.text, file.path, own, remarks) }),
    value?.is_cut && h("p", { class: "note is-failed" }, "The rest is too long to show. See it with agent-queue diff."),
  );
}

// The rows are left alone unless something that they are drawn from has changed.
function drawPatch(node, text, path, own, remarks) {
  const inputs = [text, own, own.lines, remarks, JSON.stringify([...(remarks ?? [])])];
  if (drawnFrom.get(node)?.every((input, index) => input === inputs[index])) return;
  drawnFrom.set(node, inputs);
  const lines = numbered(text);
  patch(
    node,
    lines.slice(0, own.lines).map((line) => drawLine(line, path, remarks)),
    more(lines.length - own.lines, "line", () => (own.lines += 4 * LINES_AT_ONCE)),
  );
}

function numbered(whole) {
  let [before, after] = [null, null];
  return whole
    .replace(/\n$/, "")
    .split("\n")
    .flatMap((text) => {
      const hunk = text.match(/^@@ -(\d+)\S* \+(\d+)/);
      if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[2])];
      if (before === null) return /^(diff |index |--- |\+\+\+ )/.test(text) ? [] : [{ text }];
      if (hunk || !"+- ".includes(text[0] ?? "x")) return [{ text }];
      if (text[0] === "-") return [{ text, number: before, place: `${before++} (removed)` }];
      if (text[0] === " ") before++;
      return [{ text, number: after, place: after++ }];
    });
}

function drawLine({ text, number, place }, path, remarks) {
  if (!number) return h("div", { class: "row quiet" }, h("span"), h("code", {}, text));
  const key = `${path}:${place}`;
  const begin = (event) => {
    const row = event.target.parentNode;
    remarks.set(key, remarks.get(key) ?? "");
    redraw();
    row.nextElementSibling.focus();
  };
  const label = `Remark on ${key}`;
  const oninput = (event) => remarks.set(key, event.target.value);
  return [
    h(
      "div",
      { key, class: `row ${KINDS[text[0]] ?? ""}` },
      remarks ? h("button", { "aria-label": label, onclick: begin }, number) : h("span", {}, number),
      h("code", {}, text),
    ),
    remarks?.has(key) &&
      h("textarea", { key, "aria-label": label, placeholder: label, value: remarks.get(key), oninput }),
  ];
}
