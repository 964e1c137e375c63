// Play mode: a real session on a stream of its own. The map shows only what that session is sent.
import { post } from "./api.js";
import { el, isTyping, onPress, part, show } from "./dom.js";
import { closeLastPage, showDialogue, showMessage, showStatus } from "./hud.js";
import { bindingOf, heldPayload, keyOf, payloadOf } from "./keys.js";
import { coloured, inline } from "./lua.js";
import { follow, picture, redraw } from "./map.js";
import { attempt, notify } from "./notices.js";
import { everyone, Scene } from "./scene.js";
import { Stream } from "./stream.js";
import { openTab } from "./tabs.js";

/**
 * @import { Binding } from "./keys.js"
 * @import { Point, StreamFrame } from "./types.js"
 */

const SESSION_SECONDS = 3600;
const LOG_ROWS_MAX = 100;

/** @type {Record<string, string>} */
const ENDINGS = {
  expired: "The session has expired.",
  replaced: "Another client has taken this actor over.",
  no_actor: "The actor has ended.",
  unauthorized: "The service no longer knows this session.",
};

const button = part("button", "play");
const actorInput = part("input", "session-actor");
const canvas = part("canvas", "map");
const log = part("ol", "session-log");

const scene = new Scene();
/** @type {Map<string, Binding>} The held keys that are down. */
const down = new Map();
/** @type {Stream | null} */
let stream = null;
let calls = 0;

export function isPlaying() {
  return stream !== null;
}

/** @param {string} ref */
export function play(ref) {
  actorInput.value = ref;
  openTab("session");
  return attempt("Play", async () => {
    const radius = part("input", "session-radius").valueAsNumber || undefined;
    /** @type {{token: string}} */
    const { token } = await post("v1/sessions", { actor: ref, view_radius: radius, seconds: SESSION_SECONDS });
    stop();
    stream = new Stream(token, receive, closed);
    show(button, "Stop playing");
    canvas.focus();
  });
}

function stop() {
  releaseAll();
  stream?.close();
  stream = null;
  Object.assign(picture, { scene: everyone, viewer: null });
  follow(null);
  redraw();
  showDialogue(null);
  showStatus(null);
  show(button, "Play");
}

/**
 * @param {string} reason
 * @param {boolean} isFinal
 */
function closed(reason, isFinal) {
  down.clear();
  note("×", "closed", reason || null);
  if (!isFinal) return;
  stop();
  notify("Play", "Play has ended", ENDINGS[reason] ?? reason);
}

/** @param {StreamFrame} frame */
function receive(frame) {
  if (frame.type === "welcome") {
    scene.clear();
    showDialogue(null);
    Object.assign(picture, { scene, viewer: { id: frame.actor, radius: frame.view_radius } });
    follow(frame.actor);
  } else if (frame.type === "view") {
    scene.apply(frame);
  } else if (frame.type === "message") {
    note("←", frame.name, frame.payload);
    showMessage(frame.name, frame.payload);
  } else if ((frame.type === "reply" || frame.type === "error") && frame.error) {
    // A long walk outlasts its call, and goes on all the same.
    if (frame.error.code === "timeout") return;
    note("←", frame.error.code, frame.error.message);
    notify("Play", `Refused: ${frame.error.message}`);
  }
}

/**
 * @param {string} arrow
 * @param {string} name
 * @param {unknown} payload
 */
function note(arrow, name, payload) {
  const text = payload === null ? "" : inline(payload, 400);
  const code = el("code", { title: text }, ...coloured(text));
  log.prepend(el("li", {}, el("span", "note", arrow), el("span", "lua-call", name), code));
  if (log.childElementCount > LOG_ROWS_MAX) log.lastElementChild?.remove();
}

/**
 * It is a call, and not a send, so that a missing or failing handler is reported.
 * @param {string} name
 * @param {() => unknown} makePayload
 */
function send(name, makePayload) {
  closeLastPage();
  try {
    const payload = makePayload();
    if (stream?.send({ type: "call", id: ++calls, name, payload })) note("→", name, payload);
  } catch (error) {
    notify("Play", `The payload for ${name} is not JSON`, String(error));
  }
}

/** @param {Point} point */
export function playClick({ x, y }) {
  const binding = bindingOf("Click");
  if (binding) send(binding.message, () => payloadOf(binding, { x: Number(x.toFixed(2)), y: Number(y.toFixed(2)) }));
  follow(picture.viewer?.id ?? null);
}

/** @param {KeyboardEvent} event */
function press(event) {
  if (!stream || isTyping(event) || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = keyOf(event);
  const binding = bindingOf(key);
  const pressesButton = event.target instanceof HTMLButtonElement && ["Space", "Enter"].includes(key);
  if (!binding || pressesButton || key === "Tab") return;
  event.preventDefault();
  if (event.repeat) return;

  if (binding.held) down.set(key, binding);
  const values = { key: Number(key) };
  send(binding.message, () => (binding.held ? heldPayload(binding, down.values()) : payloadOf(binding, values)));
  follow(picture.viewer?.id ?? null);
}

/** @param {string} key */
function release(key) {
  const binding = down.get(key);
  down.delete(key);
  if (binding) send(binding.message, () => heldPayload(binding, down.values()));
}

function releaseAll() {
  for (const key of [...down.keys()]) release(key);
}

export function startPlay() {
  button.addEventListener("click", () => (stream ? stop() : play(actorInput.value.trim() || "player")));
  // Before the map's own keys, which leave alone an event that is taken here.
  part("main", "stage").addEventListener("keydown", press, { capture: true });
  window.addEventListener("keyup", (event) => release(keyOf(event)));
  window.addEventListener("blur", releaseAll);
  onPress(part("section", "dialogue"), "choice", (choice) => {
    if (choice) send("choose", () => ({ choice: Number(choice) }));
    else closeLastPage();
  });
}
