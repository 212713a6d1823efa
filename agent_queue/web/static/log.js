// A task's logs. They are only ever added to, at either end, so that a selection in them stays.

import { ask, get } from "./api.js";
import { h, patch } from "./dom.js";
import { tell } from "./notices.js";
import { button } from "./parts.js";

// A browser lays a whole block out again when it grows, so a long log is made of many.
const BLOCK_CHARACTERS = 20_000;
// Past this much news, a log that is being followed starts afresh from its end, and says so.
const KEPT_CHARACTERS = 10_000_000;
const NOTHING = "No output on this machine.";

const size = (bytes) => (bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`);

function block(text = "", className = "") {
  return Object.assign(document.createElement("div"), { textContent: text, className });
}

export function logFollower(id) {
  let element, isLoading, offsets, logs, received;
  const pruned = block("Older logs of this task have been deleted, to make room.", "gap");

  function begin({ name, start, kept_from }) {
    if (!logs.size && !pruned.isConnected) element.replaceChildren();
    const log = { name, start, keptFrom: kept_from, notice: block("", "gap"), body: block() };
    logs.set(name, log);
    element.append(block(`== ${name}\n`, "log-name"), log.notice, log.body);
    drawNotice(log);
    return log;
  }

  function drawNotice(log) {
    const left = log.start - log.keptFrom;
    patch(
      log.notice,
      log.keptFrom > 0 && h("p", {}, `The log was full, and has dropped its first ${size(log.keptFrom)}.`),
      left > 0 &&
        h("p", { key: "late" }, `${size(left)} before this are not shown. `, button("Load earlier", () => earlier(log))),
    );
  }

  async function earlier(log) {
    const before = log.start;
    const address = `api/tasks/${id}/log?name=${encodeURIComponent(log.name)}&before=${before}`;
    const answer = await ask(address);
    if (!answer || log.start !== before) return;
    const [chunk] = answer.chunks;
    if (!chunk) return tell("That log has been deleted.", { isBad: true });
    const height = element.scrollHeight - element.scrollTop;
    if (chunk.text.endsWith("\n") || !log.body.firstChild) log.body.prepend(block(chunk.text));
    else log.body.firstChild.prepend(chunk.text);
    [log.start, log.keptFrom] = [Math.min(before, chunk.start), Math.min(before, chunk.kept_from)];
    drawNotice(log);
    element.scrollTop = element.scrollHeight - height;
  }

  function append(chunk) {
    const log = logs.get(chunk.name) ?? begin(chunk);
    const missed = chunk.start - (log.end ?? chunk.start);
    if (missed > 0) log.body.append(block(`The log was full, and dropped ${size(missed)} here.`, "gap"), block());
    const last = log.body.lastChild?.textContent;
    if (last === undefined || (last.length > BLOCK_CHARACTERS && last.endsWith("\n"))) log.body.append(block());
    log.body.lastChild.append(chunk.text);
    log.end = chunk.end;
    received += chunk.text.length;
  }

  async function follow() {
    if (!element || isLoading) return;
    isLoading = true;
    const asked = offsets;
    const news = await get(`api/tasks/${id}/log?after=${encodeURIComponent(JSON.stringify(asked))}`).catch(() => null);
    isLoading = false;
    if (!news || asked !== offsets) return;
    const isAtEnd = element.scrollTop + element.clientHeight >= element.scrollHeight - 8;
    if (news.were_pruned && !pruned.isConnected) {
      if (!logs.size) element.replaceChildren();
      element.prepend(pruned);
    }
    news.chunks.forEach(append);
    offsets = news.offsets;
    if (isAtEnd && news.chunks.length) element.scrollTop = element.scrollHeight;
    if (isAtEnd && received > KEPT_CHARACTERS) restart();
    else if (news.has_more && element.isConnected) follow();
  }

  function restart() {
    [offsets, logs, received] = [{}, new Map(), 0];
    element.textContent = NOTHING;
    follow();
  }

  function attach(node) {
    if (node === element) return;
    element = node;
    restart();
  }

  return { attach, follow };
}
