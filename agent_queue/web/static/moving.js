// Moving cards, by pointer or keyboard. Within Waiting that reorders. Into another column it asks for that state.

import { move, steer } from "./actions.js";
import { tell } from "./notices.js";
import { openTask } from "./route.js";

let dragged = null;
let followed = null; // a card that the keyboard has moved, and where it stood

const idOf = (element) => Number(element.dataset.key);

export const cardHandlers = (card, column) => ({
  onclick: () => openTask(card.id),
  onkeydown: (event) => onKey(event, column),
  ondragstart: (event) => ((dragged = { card, column }), event.dataTransfer.setData("text/plain", card.id)),
  ondragend: () => ((dragged = null), clearMarks()),
});

export const columnHandlers = (column) => ({
  ondragover: (event) => dragged && (event.preventDefault(), mark(event, column)),
  ondrop: (event) => dragged && (event.preventDefault(), drop(event, column)),
});

// By height alone, so that a gap between cards or the space below them will do.
function placeOf(event, column) {
  if (column !== dragged.column) return null;
  const others = [...event.currentTarget.querySelectorAll(".card")].filter((each) => idOf(each) !== dragged.card.id);
  const middle = (each) => each.getBoundingClientRect().top + each.offsetHeight / 2;
  const below = others.find((each) => event.clientY < middle(each));
  return below ? { other: below, side: "before" } : others.length > 0 && { other: others.at(-1), side: "after" };
}

function clearMarks() {
  for (const marked of document.querySelectorAll("[data-drop]")) delete marked.dataset.drop;
}

function mark(event, column) {
  const place = placeOf(event, column);
  clearMarks();
  if (place) place.other.dataset.drop = place.side;
  else if (column !== dragged.column) event.currentTarget.dataset.drop = "into";
}

function drop(event, column) {
  const [place, { card, column: from }] = [placeOf(event, column), dragged];
  dragged = null;
  clearMarks();
  if (place) reorder(card.id, place, column);
  else if (column !== from) move(card, column.status);
}

function reorder(id, { other, side }, column) {
  if (column.status === "pending") steer(id, { [side]: idOf(other) });
  else tell("Only waiting tasks have an order.", { isBad: true });
}

function onKey(event, column) {
  const card = event.currentTarget;
  const vertical = { ArrowUp: card.previousElementSibling, ArrowDown: card.nextElementSibling }[event.key];
  const sideways = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (event.key === "Enter" || event.key === " ") openTask(idOf(card));
  else if (vertical?.matches(".card") && event.shiftKey) {
    followed = { card, top: card.offsetTop };
    reorder(idOf(card), { other: vertical, side: event.key === "ArrowUp" ? "before" : "after" }, column);
  } else if (vertical) vertical.focus();
  else if (sideways) {
    const filled = [...document.querySelectorAll(".column:has(.card)")];
    filled[filled.indexOf(card.closest(".column")) + sideways]?.querySelector(".card").focus();
  } else return;
  event.preventDefault();
}

export function keepMovedCardInView() {
  if (!followed || followed.card.offsetTop === followed.top) return;
  if (followed.card === document.activeElement) followed.card.scrollIntoView({ block: "nearest" });
  followed = null;
}
