// The bar: the world's clock, and pause, step and reload.
import { get, post } from "./api.js";
import { onLoss, showState } from "./connection.js";
import { el, part, show } from "./dom.js";
import { clock, count } from "./format.js";
import { attempt, notify } from "./notices.js";
import { poll } from "./poll.js";

/** @import { World } from "./types.js" */

const pause = part("button", "pause");
const step = part("button", "step");
const buttons = part("div", "controls").querySelectorAll("button");

/** @type {World} */
export const world = { name: "", tick: 0, tick_rate: 20, time: 0, paused: false, actors: 0, scripts_version: "" };

/** @param {World} news */
function update(news) {
  Object.assign(world, news);
  document.title = `${world.name} · greenroom`;
  show(part("span", "world-name"), world.name);
  showState(world.paused ? "Paused" : "Live", world.paused ? "warn" : "good");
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
}

async function reload() {
  /** @type {{scripts_version: string, quarantined: unknown[] | number}} */
  const { scripts_version: version, quarantined } = await post("v1/reload");
  const casualties = Array.isArray(quarantined) ? quarantined.length : quarantined;
  const text = `Reloaded. The scripts are at ${version.slice(0, 7)}.`;
  notify("Reload", text, casualties > 0 ? `Actors put in quarantine: ${count(casualties)}. See Errors.` : undefined);
}

export function startControls() {
  const refresh = poll(250, async (signal) => update(await get("v1/world", signal)));
  /** @param {string} action */
  async function change(action) {
    update(await post(`v1/world/${action}`));
    refresh();
  }

  pause.addEventListener("click", () => attempt("Pause", () => change(world.paused ? "resume" : "pause")));
  step.addEventListener("click", () => attempt("Step", () => change("step")));
  part("button", "reload").addEventListener("click", () => attempt("Reload", reload));
  onLoss(() => {
    refresh();
    for (const button of buttons) button.disabled = button.id !== "play";
  });
}
