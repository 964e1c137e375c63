// Short messages over the map. A failure stays until it is dismissed, or until the same action is tried again.
import { explain, Refusal } from "./api.js";
import { el, part } from "./dom.js";

const SHOWN_MS = 4000;

/** @type {Map<string, HTMLElement>} */
const shown = new Map();

/**
 * @param {string} topic A notice replaces the last one of its topic.
 * @param {string} text
 * @param {string} [cause] It makes the notice a failure.
 * @param {number} [shownMs] How long a notice stays that is no failure.
 */
export function notify(topic, text, cause, shownMs = SHOWN_MS) {
  const close = el("button", { type: "button", class: "quiet", "aria-label": "Dismiss" }, "×");
  const notice =
    cause === undefined
      ? el("div", "notice", el("span", {}, text), close)
      : el("div", { class: "notice bad", role: "alert" }, el("strong", {}, text), close, el("pre", {}, cause));
  close.addEventListener("click", () => notice.remove());
  if (cause === undefined) setTimeout(() => notice.remove(), shownMs);
  shown.get(topic)?.remove();
  shown.set(topic, notice);
  part("div", "notices").append(notice);
}

/** @param {string} topic */
export function dismiss(topic) {
  shown.get(topic)?.remove();
}

/**
 * @param {string} title Such as "Reload". It is also the topic.
 * @param {unknown} error
 */
export function notifyOfFailure(title, error) {
  const { file, line } = error instanceof Refusal ? error.problem : {};
  const place = file ? ` in ${file}${line ? `, line ${line}` : ""}` : "";
  notify(title, `${title} failed${place}`, explain(error));
}

/**
 * Does what the user has asked for, and tells them if it fails.
 * @param {string} title
 * @param {() => Promise<unknown>} action
 */
export async function attempt(title, action) {
  dismiss(title);
  try {
    await action();
  } catch (error) {
    notifyOfFailure(title, error);
  }
}
