// The bar: the world's clock, whether the service answers, and pause and step.
import { get, post } from "./api.js";
import { connection, onLoss, showState } from "./connection.js";
import { el, part, show } from "./dom.js";
import { clock, count } from "./format.js";
import { attempt } from "./notices.js";
import { poll } from "./poll.js";

/** @import { World } from "./types.js" */

const BEAT_MS = 500;
const SILENT_BEATS_MAX = 5;
/** @type {Record<string, string>} By the world's `trouble`. */
const TROUBLES = { stalled: "Stalled", storage: "Paused: cannot write the journal", stopping: "Stopping" };

const pause = part("button", "pause");
const step = part("button", "step");
const buttons = part("div", "controls").querySelectorAll("button");
let silentBeats = 0;

/** @type {World} */
export const world = {
  name: "",
  tick: 0,
  tick_rate: 20,
  time: 0,
  paused: false,
  at_breakpoint: false,
  actors: 0,
  scripts_version: "",
  process: "",
  trouble: null,
};

/** @param {World} news */
function update(news) {
  if (!connection.isLive) return;
  silentBeats = 0;
  Object.assign(world, news);
  document.title = `${world.name} · greenroom`;
  show(part("span", "world-name"), world.name);
  if (world.at_breakpoint) showState("Stopped in a debugger", "warn");
  else if (world.trouble) showState(TROUBLES[world.trouble] ?? world.trouble, "bad");
  else showState(world.paused ? "Paused" : "Live", world.paused ? "warn" : "good");
  const figures = {
    Tick: count(world.tick),
    Time: clock(world.time),
    Actors: count(world.actors),
    Scripts: world.scripts_version.slice(0, 7),
  };
  const figure = (/** @type {[string, string]} */ [name, value]) =>
    el("div", {}, el("dt", {}, name), el("dd", { id: `figure-${name.toLowerCase()}` }, value));
  show(part("dl", "figures"), ...Object.entries(figures).map(figure));
  show(pause, world.paused ? "Resume" : "Pause");
  for (const button of buttons) button.disabled = button === step && !world.paused;
  if (world.at_breakpoint) disableButtons();
}

function disableButtons() {
  for (const button of buttons) button.disabled = button.id !== "play";
}

/** @param {Error} refusal As from a proxy, or from a process that no longer leads its world. */
function showRefusal({ message }) {
  silentBeats = 0;
  showState(`Unavailable (${message})`, "bad");
  disableButtons();
}

/** It counts beats and not time, so that a page that was busy or asleep does not blame the service. */
function beat() {
  silentBeats = connection.isLive && !document.hidden ? silentBeats + 1 : 0;
  if (silentBeats <= SILENT_BEATS_MAX) return;
  showState("Not answering", "bad");
  disableButtons();
}

export function startControls() {
  const refresh = poll(250, async (signal) => update(await get("v1/world", signal)), showRefusal);
  /** @param {string} action */
  async function change(action) {
    update(await post(`v1/world/${action}`));
    refresh();
  }

  pause.addEventListener("click", () => attempt("Pause", () => change(world.paused ? "resume" : "pause")));
  step.addEventListener("click", () => attempt("Step", () => change("step")));
  setInterval(beat, BEAT_MS);
  onLoss(() => {
    refresh();
    disableButtons();
  });
}
