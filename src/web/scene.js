// What is drawn of the bodies that a client sees: where each is in this frame, what it says, and its cues.
import { world } from "./controls.js";
import { clip } from "./format.js";

/**
 * @import { AdminClient, Body as LiveBody, Cue, PlayerClient } from "./client/api.js"
 * @import { Bounds } from "./types.js"
 */

const SPEECH_LENGTH_MAX = 160;
const CUE_MS_MIN = 400;
const CUES_MAX = 32;

/**
 * @typedef {object} Body
 * @property {string} id
 * @property {string} kind
 * @property {string | null} name
 * @property {number} x Where it is drawn.
 * @property {number} y
 * @property {number} facing
 * @property {LiveBody} live What the service last said of it.
 * @property {{text: string, since: number, until: number} | null} speech
 * @property {Map<string, {since: number, loopMs: number, until: number}> | null} cues
 */

export class Scene {
  /** @type {Map<string, Body>} */
  bodies = new Map();
  /** In milliseconds. It stands still while the world is paused, so that speech stays to be read. */
  clock = 0;
  #hasChanged = false;
  #advancedAt = performance.now();

  /** @param {Pick<AdminClient | PlayerClient, "on">} client From now on, the scene has this client's bodies. */
  mirror(client) {
    this.bodies.clear();
    this.#hasChanged = true;
    const on = /** @type {AdminClient["on"]} */ (client.on.bind(client));
    on("enter", (live) => {
      const { id, kind, name, x, y, facing } = live;
      this.bodies.set(id, { id, kind, name, x, y, facing, live, speech: null, cues: null });
      for (const cue of live.cues.values()) this.#startCue(id, cue);
    });
    on("leave", ({ id }) => this.bodies.delete(id));
    on("say", (actor, words) => {
      const [body, text] = [this.bodies.get(actor), clip(words, SPEECH_LENGTH_MAX)];
      if (body) body.speech = { text, since: this.clock, until: this.clock + 2500 + 40 * text.length };
    });
    on("cue", (actor, cue) => this.#startCue(actor, cue));
    on("view", () => {
      // A hidden tab draws no frames, and its speech and cues must run out all the same.
      if (performance.now() - this.#advancedAt > 500) this.advance(performance.now());
      this.#hasChanged = true;
    });
  }

  /**
   * @param {string} actor
   * @param {Cue} cue
   */
  #startCue(actor, { name, seconds, loops }) {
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
      const { live } = body;
      if (body.x !== live.x || body.y !== live.y || body.facing !== live.facing) {
        live.pose(now, body);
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
    for (const { live } of this.bodies.values()) {
      bounds.left = Math.min(bounds.left, live.x);
      bounds.top = Math.min(bounds.top, live.y);
      bounds.right = Math.max(bounds.right, live.x);
      bounds.bottom = Math.max(bounds.bottom, live.y);
    }
    return bounds;
  }
}

/** Every body of the world, from the admin stream. */
export const everyone = new Scene();
