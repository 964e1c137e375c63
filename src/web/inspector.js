// Keeps the selected actor on show, and does what its buttons say.
import { actorPath, parseJson, post, request } from "./api.js";
import { onRestart } from "./connection.js";
import { el, onPress, part, show } from "./dom.js";
import { follow, followedId, picture, reveal, showPath } from "./map.js";
import { nameOf, titleOf } from "./names.js";
import { attempt } from "./notices.js";
import { play } from "./play.js";
import { poll } from "./poll.js";
import { portrait } from "./portrait.js";
import { promptIn } from "./prompt.js";
import { Timeline } from "./timeline.js";

/** @import { Actor } from "./types.js" */

const HELP = {
  "Drag, arrows": "Pan",
  "Wheel, + −": "Zoom",
  "Click, Enter": "Inspect",
  F: "Follow the selected actor",
  "/": "Find",
};

const panel = part("aside", "inspector");
/** @type {Set<string>} */
const opened = new Set();
/** @type {Actor | null} */
let actor = null;
/** @type {Timeline | null} */
let timeline = null;
let hasEnded = false;
let trouble = "";

const refresh = poll(400, fetchActor, (refusal) => {
  hasEnded = refusal.problem.code === "no_actor";
  trouble = hasEnded ? "It has ended." : refusal.message;
  render();
});

/** @type {Record<string, (actor: Actor) => unknown>} */
const ACTIONS = {
  follow: toggleFollow,
  lua: ({ id, name }) => promptIn(name ?? id),
  play: ({ id, name }) => play(name ?? id),
  revive: ({ id }) => attempt("Revive", () => post(`${actorPath(id)}/revive`).then(refresh)),
  stop: (actor) =>
    confirm(`Stop ${titleOf(actor)}? Its data and its mail are lost.`) &&
    attempt("Stop", () => request(actorPath(actor.id), { method: "DELETE" }).then(refresh)),
};

/** @param {string | null} id */
export function select(id) {
  if (id !== picture.selected) {
    if (!picture.viewer) follow(null);
    picture.selected = id;
    picture.attention = {};
    actor = null;
    timeline = id === null ? null : new Timeline(id);
    opened.clear();
    showPath([]);
  }
  hasEnded = false;
  trouble = "";
  render();
  refresh();
}

export function toggleFollow() {
  follow(followedId() === picture.selected ? null : picture.selected);
  render();
}

/** @param {AbortSignal} signal */
async function fetchActor(signal) {
  if (picture.selected === null || hasEnded) return;
  const path = actorPath(picture.selected);
  // The timeline is asked second, so that it has the end of an actor that has just ended.
  const response = await request(path, { signal }).finally(() => timeline?.refresh(signal));
  const text = await response.text();
  /** @type {Actor} */
  const { state, mail, recent, tasks } = parseJson(text, true);
  /** @type {Actor} */
  const news = { ...parseJson(text), state, mail, recent, tasks };
  actor = news;
  trouble = "";
  const { x, y, path: points } = news;
  picture.attention = news;
  showPath(x !== null && y !== null && points?.length ? [{ x, y }, ...points] : []);
  render();
}

function render() {
  const id = picture.selected;
  const warning = trouble !== "" && el("p", "empty", trouble);
  if (id === null) {
    const help = Object.entries(HELP).flatMap(([keys, deed]) => [el("dt", {}, keys), el("dd", {}, deed)]);
    const hint =
      "Select an actor to see its data, its mail, where each of its tasks waits, and what it does from then on.";
    show(panel, el("header", {}, el("p", "note", hint)), el("section", {}, el("dl", "help", ...help)));
  } else if (actor) {
    show(panel, ...portrait(actor, { hasEnded, isFollowed: followedId() === id, opened, timeline }), warning);
  } else {
    show(panel, el("header", {}, el("h2", {}, nameOf(id))), warning);
  }
}

export function startInspector() {
  onRestart(() => select(null));
  onPress(document.body, "actor", (id) => {
    select(id);
    reveal(id);
  });
  onPress(panel, "action", (name) => actor && ACTIONS[name]?.(actor));
  onPress(panel, "branch", (branch) => {
    if (!opened.delete(branch)) opened.add(branch);
    // After the browser has toggled the branch itself.
    setTimeout(render);
  });
  render();
}
