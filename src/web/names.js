// What to call an actor that is known only by its id. The stream describes bodies, and the others are looked up.
import { get } from "./api.js";
import { connection, onClient, onRestart } from "./connection.js";
import { poll } from "./poll.js";
import { everyone } from "./scene.js";

/**
 * @import { Listed } from "./types.js"
 * @typedef {{id: string, kind: string, name: string | null}} Identity
 */

const KEPT_MAX = 5000;
const ASKED_MAX = 100;

/**
 * Oldest first. A title is final once the service has been asked about the actor.
 * @type {Map<string, {title: string, isFinal: boolean, connection: number}>}
 */
const titles = new Map();
/** @type {Set<string>} */
const wanted = new Set();
/** @type {(() => void)[]} */
const listeners = [];

/** @param {Identity} actor */
export function titleOf({ id, kind, name }) {
  return name ?? `${kind} ${id}`;
}

/**
 * The best title for now. If there may be a better one, it is looked up, and `onNames` tells when it has come.
 * @param {string} id
 */
export function nameOf(id) {
  const [body, known] = [everyone.bodies.get(id), titles.get(id)];
  if (body) return titleOf(body);
  if (!known?.isFinal && wanted.size < KEPT_MAX && /^\d{1,19}$/.test(id)) wanted.add(id);
  return known?.title ?? `actor ${id}`;
}

/**
 * @param {string} id
 * @param {string} title
 * @param {boolean} isFinal
 */
function keep(id, title, isFinal) {
  titles.delete(id);
  titles.set(id, { title, isFinal, connection: connection.number });
  const [oldest] = titles.keys();
  if (oldest !== undefined && titles.size > KEPT_MAX) titles.delete(oldest);
}

/** @param {Identity} actor */
export function learn(actor) {
  keep(actor.id, titleOf(actor), true);
}

/**
 * For an actor that may have ended by the time that it is looked up.
 * @param {string} id
 * @param {string} kind
 */
export function learnKind(id, kind) {
  const known = titles.get(id);
  if (!known?.isFinal || known.title === `actor ${id}`) keep(id, titleOf({ id, kind, name: null }), !!known?.isFinal);
}

/** @param {() => void} listener Called when `nameOf` may give better titles. */
export function onNames(listener) {
  listeners.push(listener);
}

/** @param {AbortSignal} signal */
async function lookUp(signal) {
  // The newest are those on show.
  const ids = [...wanted].slice(-ASKED_MAX);
  if (ids.length === 0) return;
  /** @type {{actors: Listed[]}} */
  const { actors } = await get(`v1/actors?ids=${ids.join()}`, signal);
  for (const id of ids) {
    wanted.delete(id);
    keep(id, titles.get(id)?.title ?? `actor ${id}`, true);
  }
  actors.forEach(learn);
  for (const listener of listeners) listener();
}

export function startNames() {
  poll(250, lookUp);
  onClient((client) => {
    let [hasNewcomers, isFirstView] = [false, true];
    client.on("connect", () => {
      isFirstView = true;
    });
    client.on("enter", ({ id }) => {
      wanted.delete(id);
      hasNewcomers = true;
    });
    // A body that leaves in the first view may be from before a restart.
    client.on("leave", (body) => isFirstView || learn(body));
    client.on("view", () => {
      if (hasNewcomers) for (const listener of listeners) listener();
      hasNewcomers = isFirstView = false;
    });
  });
  onRestart(() => {
    for (const [id, known] of titles) if (known.connection !== connection.number) titles.delete(id);
  });
}
