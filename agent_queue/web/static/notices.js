import { byId, h, patch } from "./dom.js";

const TOAST_MS = 8000;
const [toast, outage] = [byId("toast"), byId("outage")];
let hiding;

// A modal dialog covers all that is outside it, and makes it deaf.
export function raise() {
  const top = [...document.querySelectorAll("dialog[open]")].at(-1) ?? document.body;
  for (const notice of [toast, outage]) {
    if (notice.parentNode !== top) top.append(notice);
    notice.togglePopover(notice.hasChildNodes());
  }
}

export function tell(message, { isBad = false, offer } = {}) {
  const hide = () => (patch(toast), raise());
  toast.className = isBad ? "is-failed" : "is-completed";
  const offered = offer && h("button", { onclick: () => (hide(), offer.act()) }, offer.name);
  patch(toast, h("span", {}, message), offered);
  raise();
  clearTimeout(hiding);
  hiding = setTimeout(hide, offer ? 3 * TOAST_MS : TOAST_MS);
}

export function showOutage(why) {
  patch(outage, why && `${why} What you see may be out of date.`);
  patch(byId("connection"), why ? "cut off" : "live");
  byId("connection").className = why ? "is-failed" : "is-completed";
  document.body.classList.toggle("is-cut-off", Boolean(why));
  raise();
}

for (const dialog of document.querySelectorAll("dialog")) dialog.addEventListener("close", raise);
