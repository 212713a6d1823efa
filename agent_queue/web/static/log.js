// A task's log. It is only ever added to, so that a selection in it stays.

import { get } from "./api.js";

const KEPT_CHUNKS = 2000;
const NOTHING = "No output on this machine.";

export function logFollower(id) {
  let element, isLoading;
  let [offsets, last] = [{}, null];

  function append({ name, text }) {
    const isAtEnd = element.scrollTop + element.clientHeight >= element.scrollHeight - 8;
    if (last === null) element.replaceChildren();
    const heading = name === last ? "" : `${last ? "\n" : ""}== ${name}\n`;
    element.append(heading + text);
    last = name;
    if (!isAtEnd) return;
    while (element.childNodes.length > KEPT_CHUNKS) element.firstChild.remove();
    element.scrollTop = element.scrollHeight;
  }

  async function follow() {
    if (!element || isLoading) return;
    isLoading = true;
    const news = await get(`api/tasks/${id}/log?after=${encodeURIComponent(JSON.stringify(offsets))}`).catch(
      () => null,
    );
    isLoading = false;
    news?.chunks.forEach(append);
    offsets = news?.offsets ?? offsets;
  }

  function attach(node) {
    if (node === element) return;
    [element, offsets, last] = [node, {}, null];
    element.textContent = NOTHING;
    follow();
  }

  return { attach, follow };
}
