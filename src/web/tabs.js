// The tabs under the map.
import { part } from "./dom.js";

const NAMES = /** @type {const} */ (["events", "errors", "profile", "lua", "session"]);

/** @typedef {(typeof NAMES)[number]} Tab */

/** @type {Map<Tab, () => void>} */
const openers = new Map();

/** @param {Tab} chosen */
export function openTab(chosen) {
  for (const name of NAMES) {
    const tab = part("button", `tab-${name}`);
    tab.setAttribute("aria-selected", String(name === chosen));
    tab.tabIndex = name === chosen ? 0 : -1;
    part("div", name).hidden = name !== chosen;
  }
  openers.get(chosen)?.();
}

/**
 * @param {Tab} name
 * @param {() => void} listener
 */
export function onOpen(name, listener) {
  openers.set(name, listener);
}

/** @param {Tab} name */
export function isOpen(name) {
  return !part("div", name).hidden;
}

export function startTabs() {
  for (const [index, name] of NAMES.entries()) {
    const tab = part("button", `tab-${name}`);
    tab.addEventListener("click", () => openTab(name));
    tab.addEventListener("keydown", (event) => {
      const place = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: -1 }[event.key];
      const next = place === undefined ? undefined : NAMES.at(place % NAMES.length);
      if (!next) return;
      event.preventDefault();
      openTab(next);
      part("button", `tab-${next}`).focus();
    });
  }
  openTab("events");
}
