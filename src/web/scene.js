// The bodies that a stream has told of. They glide from one view's position to the next.
import { world } from "./controls.js";
import { clip } from "./format.js";

/** @import { Bounds, View } from "./types.js" */

const GLIDE_MS_MIN = 50;
const GLIDE_MS_MAX = 500;
/** In tiles. A longer move between two views is drawn as a jump. */
const GLIDE_LENGTH_MAX = 8;
const SPEECH_LENGTH_MAX = 160;
const CUE_MS_MIN = 400;
const CUES_MAX = 32;
const DEPARTED_MAX = 1000;

/**
 * @typedef {object} Body
 * @property {string} id
 * @property {string} kind
 * @property {string | null} name
 * @property {number} x Where it is drawn.
 * @property {number} y
 * @property {number} toX Where the service last said that it is.
 * @property {number} toY
 * @property {number} glideMs How long it has left to get there.
 * @property {{text: string, since: number, until: number} | null} speech
 * @property {Map<string, {since: number, loopMs: number, until: number}> | null} cues
 */

export class Scene {
  /** @type {Map<string, Body>} */
  bodies = new Map();
  /** @type {Map<string, Body>} The latest to leave, which events and mail may still speak of. */
  departed = new Map();
  /** In milliseconds. It stands still while the world is paused, so that speech stays to be read. */
  clock = 0;
  #hasChanged = false;
  #viewedAt = 0;
  #advancedAt = performance.now();
  #gapMs = 100;

  clear() {
    this.bodies.clear();
    this.departed.clear();
    this.#hasChanged = true;
  }

  /** @param {View} view */
  apply(view) {
    const now = performance.now();
    if (now - this.#advancedAt > GLIDE_MS_MAX) this.advance(now);
    this.#gapMs += (Math.min(Math.max(now - this.#viewedAt, GLIDE_MS_MIN), GLIDE_MS_MAX) - this.#gapMs) / 4;
    this.#viewedAt = now;
    this.#hasChanged = true;

    for (const id of view.left) this.#remove(id);
    for (const { id, kind, name, x, y } of view.entered) {
      this.bodies.set(id, { id, kind, name, x, y, toX: x, toY: y, glideMs: 0, speech: null, cues: null });
    }
    for (const { id, x, y } of view.moved) {
      const body = this.bodies.get(id);
      if (!body) continue;
      // A little longer than the gap, so that a view that is a little late does not make it stutter.
      body.glideMs = Math.abs(x - body.toX) + Math.abs(y - body.toY) > GLIDE_LENGTH_MAX ? 1 : this.#gapMs * 1.25;
      body.toX = x;
      body.toY = y;
    }
    for (const said of view.said) {
      const [body, text] = [this.bodies.get(said.actor), clip(said.text, SPEECH_LENGTH_MAX)];
      if (body) body.speech = { text, since: this.clock, until: this.clock + 2500 + 40 * text.length };
    }
    for (const cue of view.cues) this.#startCue(cue);
  }

  /** @param {string} id */
  #remove(id) {
    const body = this.bodies.get(id);
    if (body) this.departed.set(id, body);
    this.bodies.delete(id);
    const [oldest] = this.departed.keys();
    if (oldest !== undefined && this.departed.size > DEPARTED_MAX) this.departed.delete(oldest);
  }

  /** @param {View["cues"][number]} cue */
  #startCue({ actor, name, seconds, loops }) {
    const body = this.bodies.get(actor);
    if (!body) return;
    body.cues ??= new Map();
    body.cues.delete(name);
    if (loops === 0) return;

    const lastsMs = typeof loops === "number" ? Math.max(seconds * 1000 * loops, CUE_MS_MIN) : Infinity;
    const loopMs = Math.max(seconds * 1000, CUE_MS_MIN);
    body.cues.set(name, { since: this.clock, loopMs, until: this.clock + lastsMs });
    const [oldest] = body.cues.keys();
    if (oldest !== undefined && body.cues.size > CUES_MAX) body.cues.delete(oldest);
  }

  /**
   * @param {number} now
   * @returns {boolean} Whether the picture has changed.
   */
  advance(now) {
    const elapsedMs = Math.max(now - this.#advancedAt, 0);
    this.#advancedAt = now;
    if (!world.paused) this.clock += elapsedMs;

    let hasChanged = this.#hasChanged;
    this.#hasChanged = false;
    for (const body of this.bodies.values()) {
      if (body.glideMs > 0) {
        const share = Math.min(elapsedMs / body.glideMs, 1);
        body.x += (body.toX - body.x) * share;
        body.y += (body.toY - body.y) * share;
        body.glideMs -= elapsedMs;
        hasChanged = true;
      }
      if (body.speech && body.speech.until < this.clock) {
        body.speech = null;
        hasChanged = true;
      }
      if (body.cues && !world.paused) {
        for (const [name, cue] of body.cues) if (cue.until < this.clock) body.cues.delete(name);
        if (body.cues.size === 0) body.cues = null;
        hasChanged = true;
      }
    }
    return hasChanged;
  }

  /**
   * @param {number} x
   * @param {number} y
   * @param {number} reach
   */
  nearest(x, y, reach) {
    let [best, least] = [/** @type {Body | null} */ (null), reach * reach];
    for (const body of this.bodies.values()) {
      const square = (body.x - x) ** 2 + (body.y - y) ** 2;
      if (square < least) [best, least] = [body, square];
    }
    return best;
  }

  /** @returns {Bounds | null} */
  bounds() {
    if (this.bodies.size === 0) return null;
    const bounds = { left: Infinity, top: Infinity, right: -Infinity, bottom: -Infinity };
    for (const { toX, toY } of this.bodies.values()) {
      bounds.left = Math.min(bounds.left, toX);
      bounds.top = Math.min(bounds.top, toY);
      bounds.right = Math.max(bounds.right, toX);
      bounds.bottom = Math.max(bounds.bottom, toY);
    }
    return bounds;
  }
}

/** Every body of the world, from the admin stream. */
export const everyone = new Scene();

/** @param {{id: string, kind: string, name: string | null}} actor */
export function titleOf({ id, kind, name }) {
  return name ?? `${kind} ${id}`;
}

/** @param {string} id */
export function nameOf(id) {
  const body = everyone.bodies.get(id) ?? everyone.departed.get(id);
  return body ? titleOf(body) : `actor ${id}`;
}
