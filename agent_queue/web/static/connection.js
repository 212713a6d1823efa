// The page asks whether anything has changed, again and again. A stream would take one of the six connections that a
// browser gives all tabs together, and would not show that the server has stopped answering.

import { get, setOutage } from "./api.js";
import { showOutage } from "./notices.js";

const PULSE_MS = 700;
const PATIENCE_MS = 5000;
const AGEING_MS = 10_000;

export function follow(show) {
  let [seen, loadedAt, isStale, wake] = [null, 0, true, () => {}];
  addEventListener("stale", () => ((isStale = true), wake()));
  document.addEventListener("visibilitychange", () => wake());

  async function look() {
    if (!isStale && Date.now() - loadedAt < AGEING_MS) {
      if ((await get("api/pulse", { patience: PATIENCE_MS })).pulse === seen) return;
    }
    isStale = false;
    const state = await get("api/board", { patience: 2 * PATIENCE_MS });
    [seen, loadedAt] = [state.pulse, Date.now()];
    show(state);
  }

  (async () => {
    for (;;) {
      const why = await look().then(
        () => null,
        (error) => ((seen = null), error.message),
      );
      setOutage(why);
      showOutage(why);
      if (!isStale) await new Promise((resolve) => setTimeout((wake = resolve), PULSE_MS));
    }
  })();
}
