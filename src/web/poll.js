// Keeps a panel fresh, with one request at a time, and none while the tab is hidden or the service is away.
import { Refusal } from "./api.js";
import { connection, onWelcome } from "./connection.js";

/**
 * @param {number} restMs From the end of one refresh to the start of the next.
 * @param {(signal: AbortSignal) => Promise<unknown>} refresh
 * @param {(refusal: Refusal) => void} [onRefusal] Without it, the panel keeps what it has until the next turn.
 * @returns {() => void} Drops the request that is under way, so that its answer is never shown, and refreshes now.
 */
export function poll(restMs, refresh, onRefusal) {
  let timer = 0;
  let current = new AbortController();

  async function run() {
    clearTimeout(timer);
    current.abort();
    if (!connection.isLive || document.hidden) return;

    current = new AbortController();
    const { signal } = current;
    try {
      await refresh(signal);
    } catch (error) {
      if (signal.aborted) return;
      if (error instanceof Refusal) onRefusal?.(error);
      // The bar reports a service that cannot be reached.
      else if (connection.isLive && !(error instanceof DOMException)) reportError(error);
    }
    if (!signal.aborted) timer = setTimeout(run, restMs);
  }

  onWelcome(run);
  document.addEventListener("visibilitychange", run);
  return run;
}
