// Taking text out of the page.

import { tell } from "./notices.js";

export async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // Over plain HTTP, as from a phone, there is no navigator.clipboard.
    if (!copyBySelecting(text)) return tell("The browser refuses to copy. Use Download.", { isBad: true });
  }
  tell("It is copied, as Markdown.");
}

function copyBySelecting(text) {
  const focused = document.activeElement;
  const field = Object.assign(document.createElement("textarea"), { value: text, readOnly: true, className: "unseen" });
  document.body.append(field);
  field.select();
  field.setSelectionRange(0, text.length); // which Safari on a phone needs
  const isCopied = document.execCommand("copy");
  field.remove();
  focused?.focus();
  return isCopied;
}

export function download(name, text) {
  const href = URL.createObjectURL(new Blob([text, "\n"], { type: "text/markdown;charset=utf-8" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
