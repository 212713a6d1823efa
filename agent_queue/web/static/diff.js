// A change, file by file. With `remarks`, a Map from "path:line" to text, its lines can be remarked on.

import { redraw, resource } from "./api.js";
import { h } from "./dom.js";
import { counted } from "./parts.js";

const OPEN_AT_FIRST = 5;
const KINDS = { "+": "added", "-": "removed" };

export function diffViewer() {
  const listing = resource();
  const files = new Map();

  function drawFile(file, index, source, version, remarks) {
    const path = `${source}&path=${encodeURIComponent(file.path)}`;
    if (!files.has(path)) files.set(path, { load: resource(), isOpen: index < OPEN_AT_FIRST });
    const own = files.get(path);
    const ontoggle = (event) => ((own.isOpen = event.target.open), redraw());
    const { value, error } = own.isOpen ? own.load(path, version) : {};
    const size = file.added === null ? "binary" : `+${file.added} −${file.removed}`;
    return h(
      "details",
      { key: file.path, open: own.isOpen, ontoggle },
      h("summary", {}, file.path, " ", h("span", { class: "quiet" }, size)),
      error && h("p", { class: "note is-failed" }, error),
      value &&
        h(
          "div",
          { class: "patch" },
          numbered(value.text).map((line) => drawLine(line, file.path, remarks)),
        ),
      value?.is_cut &&
        h("p", { class: "note is-failed" }, "The rest is too long to show. See it with agent-queue diff."),
    );
  }

  // A new `version` is loaded behind the old one. A new `source` clears it at once.
  function draw(source, version, remarks) {
    const { value, error } = listing(source, version);
    draw.isShown = Boolean(value);
    if (!value) return h("p", { class: "quiet" }, error ?? "Loading…");
    const hint = remarks && value.files.length > 0 ? ". Press a line's number to remark on it." : "";
    return h(
      "div",
      { class: "diff" },
      h("p", { class: "quiet" }, `${counted(value.files.length, "file")} changed${hint}`),
      value.files.map((file, index) => drawFile(file, index, source, version, remarks)),
    );
  }
  return draw;
}

function numbered(patch) {
  let [before, after] = [null, null];
  return patch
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
