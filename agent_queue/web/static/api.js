import { tell } from "./notices.js";

const READ_MS = 15_000;
const WRITE_MS = 90_000;
const pending = new Set();
let outage = null;

export const setOutage = (why) => (outage = why);
export const reload = () => dispatchEvent(new Event("stale"));
export const redraw = () => dispatchEvent(new Event("redraw"));

export async function get(path, { patience = READ_MS, ...options } = {}) {
  let response, answer;
  try {
    response = await fetch(path, { ...options, signal: AbortSignal.timeout(patience) });
    answer = await response.json();
  } catch {
    throw new Error("The server does not answer.");
  }
  if (response.status === 401) throw new Error("This page is signed out: open the link that agent-queue serve prints.");
  if (!response.ok) throw new Error(answer.message);
  return answer;
}

// This and `post` resolve to the answer. Otherwise they say why there is none, and resolve to null.
export const ask = (path) => get(path).catch((error) => (tell(error.message, { isBad: true }), null));

export async function post(path, body = {}) {
  const wish = JSON.stringify([path, body]);
  if (pending.has(wish)) return null;
  pending.add(wish);
  try {
    if (outage) throw new Error(`Nothing was changed. ${outage}`);
    const headers = { "Content-Type": "application/json" };
    return await get(path, { method: "POST", headers, body: JSON.stringify(body), patience: WRITE_MS });
  } catch (error) {
    tell(error.message, { isBad: true });
    return null;
  } finally {
    pending.delete(wish);
    reload();
  }
}

// For what a view needs beside the board. It gives what it has, and has the page drawn again when more arrives.
export function resource() {
  let shown = {};
  return (path, version) => {
    if (shown.path !== path) shown = { path };
    const mine = shown;
    if (!mine.isLoading && (mine.version !== version || (mine.error && !outage && Date.now() > mine.retryAt))) {
      Object.assign(mine, { version, isLoading: true });
      get(path)
        .then((value) => Object.assign(mine, { value, error: null }))
        .catch((error) => Object.assign(mine, { error: error.message, retryAt: Date.now() + 1000 }))
        .finally(() => ((mine.isLoading = false), redraw()));
    }
    return mine;
  };
}
