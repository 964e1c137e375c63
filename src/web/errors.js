// The scripts' errors, newest first, with their tracebacks.
import { get } from "./api.js";
import { el, part, show } from "./dom.js";
import { count } from "./format.js";
import { poll } from "./poll.js";
import { actorLink } from "./portrait.js";
import { titleOf } from "./scene.js";
import { isOpen, onOpen } from "./tabs.js";

/** @import { ScriptError } from "./types.js" */

/** @param {ScriptError} error */
function entry({ actor, kind, name, task, tick, count: times, message, traceback }) {
  const facts = [kind, task && `task ${task}`, `tick ${count(tick)}`].filter(Boolean).join(" · ");
  const repeats = times > 1 && el("span", "pill bad", `${count(times)} times`);
  const culprit = actor !== null && actorLink(actor, titleOf({ id: actor, kind, name }));
  return el(
    "article",
    { class: "error", "data-key": `${kind} ${message}` },
    el("header", {}, culprit, el("span", "note", facts), repeats),
    el("pre", "bad", message),
    traceback.length > 0 && el("pre", "traceback", traceback.join("\n")),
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
  const none = errors.length === 0 && el("p", "empty", "No script has failed.");
  show(part("div", "errors"), none, ...errors.reverse().map(entry));
}

export function startErrors() {
  onOpen("errors", poll(1000, fetchErrors));
}
