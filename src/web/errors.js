// The scripts' errors, newest first, with their tracebacks.
import { get, request } from "./api.js";
import { el, part, show } from "./dom.js";
import { count } from "./format.js";
import { titleOf } from "./names.js";
import { attempt } from "./notices.js";
import { poll } from "./poll.js";
import { actorLink } from "./portrait.js";
import { isOpen, onOpen } from "./tabs.js";

/** @import { ScriptError } from "./types.js" */

/** The number of the newest error on show. Clear keeps any that the user has not seen. */
let lastShown = 0;

/** @param {number} times */
function repeats(times) {
  return times === 1 ? "once" : `${count(times)} times`;
}

/**
 * Each actor's share of an error that several have had.
 * @param {ScriptError} error
 */
function shares({ kind, count: times, actors }) {
  const rest = times - actors.reduce((sum, actor) => sum + actor.count, 0);
  const items = actors.map(({ id, name, count: own }) =>
    el("li", {}, actorLink(id, { text: titleOf({ id, kind, name }) }), el("span", "note", ` ${repeats(own)}`)),
  );
  return el("ul", "culprits", ...items, rest > 0 && el("li", "note", `other actors ${repeats(rest)}`));
}

/** @param {ScriptError} error */
function entry(error) {
  const { actor, kind, name, task, tick, count: times, actors, message, traceback } = error;
  const isShared = actors.length > 1;
  const hasMore = actors.reduce((sum, { count }) => sum + count, 0) < times;
  const culprit = isShared
    ? el("strong", {}, `${hasMore ? "Over " : ""}${actors.length} actors`)
    : actorLink(actor, { text: titleOf({ id: actor, kind, name }) });
  const facts = [kind, task && `task ${task}`, `${times > 1 ? "last at " : ""}tick ${count(tick)}`];
  const total = times > 1 && el("span", "pill bad", repeats(times));
  return el(
    "article",
    { class: "error", "data-key": `${kind} ${message}` },
    el("header", {}, culprit, el("span", "note", facts.filter(Boolean).join(" · ")), total),
    el("pre", "bad", message),
    traceback.length > 0 && el("pre", "traceback", traceback.join("\n")),
    isShared && shares(error),
  );
}

/** @param {AbortSignal} signal */
async function fetchErrors(signal) {
  /** @type {{errors: ScriptError[]}} */
  const { errors } = await get("v1/errors", signal);
  const badge = part("span", "error-count");
  badge.hidden = errors.length === 0;
  show(badge, count(errors.length));
  if (!isOpen("errors")) return;
  lastShown = errors.at(-1)?.number ?? 0;
  const none = errors.length === 0 && el("p", "empty", "No script has failed since the start, or the last Clear.");
  show(part("div", "error-list"), none, ...errors.reverse().map(entry));
}

export function startErrors() {
  const refresh = poll(1000, fetchErrors);
  onOpen("errors", refresh);
  const clear = () => request(`v1/errors?through=${lastShown}`, { method: "DELETE" }).then(refresh);
  part("button", "error-clear").addEventListener("click", () => attempt("Clear", clear));
}
