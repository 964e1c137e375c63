// The Reload button, and what came of the last reload, whether the button, `--watch` or anything else started it.
import { get, isRefusal, post, Refusal } from "./api.js";
import { onRestart } from "./connection.js";
import { part } from "./dom.js";
import { count } from "./format.js";
import { attempt, dismiss, notify, notifyOfFailure } from "./notices.js";
import { poll } from "./poll.js";

/** @import { LastReload } from "./types.js" */

const TOPIC = "Reload";

/** @type {number | null} The last reload that the page knows of. */
let known = null;
/** What the notice says that reload has left undone. */
let shortfall = "";

/** @param {LastReload} reload */
function shortfallOf({ needs_restart: sections, in_quarantine: quarantined }) {
  const names = sections.map((section) => `[${section}]`).join(", ");
  const actors = quarantined === 1 ? "1 actor is" : `${count(quarantined)} actors are`;
  const lines = [
    names && `Not applied until the service restarts: ${names}.`,
    quarantined > 0 && `${actors} in quarantine. See Errors.`,
  ];
  return lines.filter(Boolean).join("\n");
}

/** @param {LastReload} reload */
function report(reload) {
  const { number, error, scripts_version: version } = reload;
  const [isFirstLook, isNew, earlier] = [known === null, number !== known, shortfall];
  known = number;
  // Once a reload has left nothing undone, a later quarantine is no news about that reload.
  if (number === 0 || (!isNew && earlier === "")) return;
  shortfall = error ? "" : shortfallOf(reload);
  if (error) notifyOfFailure(TOPIC, new Refusal(error));
  else if (shortfall === "") {
    if (isNew && !isFirstLook) notify(TOPIC, `Reloaded. The scripts are at ${version.slice(0, 7)}.`);
    else dismiss(TOPIC);
  } else if (isNew || shortfall !== earlier) {
    notify(TOPIC, `The reload is incomplete. The scripts are at ${version.slice(0, 7)}.`, shortfall);
  }
}

export function startReload() {
  const refresh = poll(500, async (signal) => report(await get("v1/reload/last", signal)));
  async function reload() {
    known ??= 0;
    // A refusal is reported like that of any other reload.
    await post("v1/reload").catch((error) => isRefusal(error, "bad_scripts") || Promise.reject(error));
    refresh();
  }

  part("button", "reload").addEventListener("click", () => attempt(TOPIC, reload));
  onRestart(() => {
    [known, shortfall] = [0, ""];
    dismiss(TOPIC);
  });
}
