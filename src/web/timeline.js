// What has happened to the selected actor since it was selected. The service records it for as long as it is asked.
import { actorPath, get } from "./api.js";
import { el } from "./dom.js";
import { count } from "./format.js";

/** @import { Happening } from "./types.js" */

const KEPT_MAX = 200;
/** The service stops recording an actor that it has not been asked about for this long. */
const LAPSE_MS = 30_000;

export class Timeline {
  /** @type {(Happening & {key: number})[]} Oldest first. */
  #rows = [];
  #keys = 0;
  /** @type {number | null} */
  #after = null;
  #readAt = 0;
  #id;

  /** @param {string} id */
  constructor(id) {
    this.#id = id;
  }

  /** @param {AbortSignal} signal */
  async refresh(signal) {
    const after = this.#after;
    /** @type {{entries: Happening[], next: number, dropped: number}} */
    const { entries, next, dropped } = await get(`${actorPath(this.#id)}/timeline?after=${after ?? 0}`, signal);
    const hasBegunAgain = after !== null && next < after;
    if (hasBegunAgain || (after !== null && Date.now() - this.#readAt > LAPSE_MS)) {
      this.#add({ tick: null, kind: "gap", text: "Not recorded while the page was hidden or cut off" });
    } else if (dropped > 0 && after !== null) {
      this.#add({ tick: null, kind: "gap", text: `${count(dropped)} entries came too fast to keep` });
    }
    for (const entry of entries) this.#add(entry);
    this.#rows = this.#rows.slice(-KEPT_MAX);
    [this.#after, this.#readAt] = [hasBegunAgain ? 0 : next, Date.now()];
  }

  /** @param {Happening} happening */
  #add(happening) {
    this.#rows.push({ ...happening, key: this.#keys++ });
  }

  /** Newest first. */
  render() {
    if (this.#rows.length === 0) return el("p", "note", "Nothing has happened since it was selected.");
    const rows = this.#rows.map(({ key, tick, kind, text, at }) =>
      el(
        "li",
        { "data-key": String(key), "data-topic": kind },
        el("span", "note tick", tick === null ? "" : count(tick)),
        el("span", {}, text, at && el("span", "note", ` ${at}`)),
      ),
    );
    return el("ol", { class: "timeline scroll", tabindex: "0", "aria-label": "Newest first" }, ...rows.reverse());
  }
}
