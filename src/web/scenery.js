// A map's picture, kept as squares that a worker paints at several sizes. A frame only copies the few that it shows.
import { credentials } from "./api.js";
import { boundsAfter, Projection } from "./projection.js";

/**
 * @import { Camera } from "./camera.js"
 * @import { Bounds, Square, WorkerAnswer, WorkerRequest } from "./types.js"
 */

const SIDE = 512;
/** Squares that are kept besides those in use. Each takes 1 MiB. */
const SPARE_SQUARES_MAX = 48;
/** In CSS pixels. Squares this near to the screen are painted before they are needed. */
const LOOKAHEAD = 128;
const RETRY_MS = 2000;

/** @param {Square} square */
function keyOf({ left, top, shrink }) {
  return `${left} ${top} ${shrink}`;
}

export class Scenery {
  /** @type {Bounds | null} The picture's pixels. It is `null` while there is no picture. */
  extent = null;
  projection = new Projection();
  /** @type {string | null} */
  background = null;
  /** @type {string[]} Why each image that cannot be drawn is missing. */
  problems = [];
  /** Whether the worker is loading or painting. */
  isBusy = false;
  #isLoaded = false;
  #worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
  /** @type {Map<string, ImageBitmap>} From the least recently used to the most. */
  #squares = new Map();
  /** @type {WeakMap<ImageBitmap, ImageBitmap>} Squares at their size on the screen, while the zoom stays the same. */
  #shrunk = new WeakMap();
  #lastZoom = 0;
  #retry = 0;

  /**
   * @param {string} version
   * @param {() => void} onChange
   */
  constructor(version, onChange) {
    this.version = version;
    this.onChange = onChange;
    this.#worker.addEventListener("message", ({ data }) => this.#receive(data));
    this.#ask(null);
  }

  close() {
    clearTimeout(this.#retry);
    this.#worker.terminate();
    for (const bitmap of this.#squares.values()) bitmap.close();
  }

  /** @param {Square | null} square */
  #ask(square) {
    this.isBusy = true;
    this.#worker.postMessage(/** @satisfies {WorkerRequest} */ ({ token: credentials.token, square }));
  }

  /** @param {WorkerAnswer} answer */
  #receive(answer) {
    if (answer.type === "failed") {
      console.warn(`the map's tiles cannot be drawn yet: ${answer.cause}`);
      this.#retry = setTimeout(() => (this.#isLoaded ? this.#rest() : this.#ask(null)), RETRY_MS);
      return;
    }
    if (answer.type === "painted") this.#squares.set(keyOf(answer.square), answer.bitmap);
    if (answer.type === "loaded") {
      ({ extent: this.extent, background: this.background, problems: this.problems } = answer);
      if (this.extent) this.projection = new Projection(answer.grid);
      this.#isLoaded = true;
    }
    this.#rest();
  }

  #rest() {
    this.isBusy = false;
    this.onChange();
  }

  /**
   * The squares of one size that cover a part of the picture.
   * @param {Bounds} extent
   * @param {Bounds} part
   * @param {number} shrink
   * @returns {Square[]}
   */
  static #cover(extent, part, shrink) {
    const length = SIDE * shrink;
    const squares = [];
    const [right, bottom] = [Math.min(part.right, extent.right), Math.min(part.bottom, extent.bottom)];
    /** @type {(from: number, origin: number) => number} */
    const first = (from, origin) =>
      Math.floor(origin) + Math.max(Math.floor((from - Math.floor(origin)) / length), 0) * length;
    for (let top = first(part.top, extent.top); top < bottom; top += length) {
      for (let left = first(part.left, extent.left); left < right; left += length) {
        squares.push({ left, top, side: SIDE, shrink });
      }
    }
    return squares;
  }

  /**
   * Draws the squares that it has, and asks for one that it lacks.
   * @param {CanvasRenderingContext2D} pen
   * @param {Camera} camera
   */
  draw(pen, camera) {
    const { extent } = this;
    if (!extent) return;
    // `zoom` is device pixels for each of the picture's.
    const [zoom, origin] = [camera.magnification * devicePixelRatio, camera.screenAt(0, 0)];
    /** @param {number} margin */
    const view = (margin) =>
      boundsAfter(
        { left: -margin, top: -margin, right: camera.width + margin, bottom: camera.height + margin },
        (x, y) => ({ x: (x - origin.x) / camera.magnification, y: (y - origin.y) / camera.magnification }),
      );
    const length = Math.max(extent.right - extent.left, extent.bottom - extent.top) + 1;
    const shrinkMax = 2 ** Math.max(Math.ceil(Math.log2(length / SIDE)), 0);
    const shrink = Math.min(2 ** Math.max(Math.floor(-Math.log2(zoom)), 0), shrinkMax);

    const shown = Scenery.#cover(extent, view(0), shrink);
    /** @type {(x: number, y: number) => [number, number]} In whole pixels, so that squares meet with no seam. */
    const place = (x, y) => [
      Math.round(origin.x * devicePixelRatio) + Math.round(x * zoom),
      Math.round(origin.y * devicePixelRatio) + Math.round(y * zoom),
    ];
    const isSteady = zoom === this.#lastZoom;
    if (!isSteady) this.#shrunk = new WeakMap();
    this.#lastZoom = zoom;
    pen.save();
    pen.resetTransform();
    pen.imageSmoothingEnabled = zoom < 1;
    for (const { left, top } of shown) {
      const [[x, y], [right, bottom]] = [place(left, top), place(left + SIDE * shrink, top + SIDE * shrink)];
      // Until a square is painted, a part of a coarser one stands in for it.
      for (let coarser = shrink; coarser <= shrinkMax; coarser *= 2) {
        const [square] = Scenery.#cover(extent, { left, top, right: left + 1, bottom: top + 1 }, coarser);
        const bitmap = square && this.#squares.get(keyOf(square));
        if (!bitmap) continue;
        if (isSteady && coarser === shrink && zoom * shrink < 1 && right > x && bottom > y) {
          pen.drawImage(this.#shrink(bitmap, right - x, bottom - y), x, y);
          break;
        }
        const [fromX, fromY, side] = [
          (left - square.left) / coarser,
          (top - square.top) / coarser,
          (SIDE * shrink) / coarser,
        ];
        pen.drawImage(bitmap, fromX, fromY, side, side, x, y, right - x, bottom - y);
        break;
      }
    }
    pen.restore();
    this.#keep([
      ...Scenery.#cover(extent, extent, shrinkMax),
      ...shown,
      ...Scenery.#cover(extent, view(LOOKAHEAD), shrink),
    ]);
  }

  /**
   * Without a GPU, smooth scaling costs several times as much as a copy, so a camera that only moves does it once.
   * @param {ImageBitmap} bitmap
   * @param {number} width
   * @param {number} height
   */
  #shrink(bitmap, width, height) {
    let shrunk = this.#shrunk.get(bitmap);
    if (!shrunk) {
      const sheet = new OffscreenCanvas(width, height);
      sheet.getContext("2d")?.drawImage(bitmap, 0, 0, width, height);
      shrunk = sheet.transferToImageBitmap();
      this.#shrunk.set(bitmap, shrunk);
    }
    return shrunk;
  }

  /** @param {Square[]} wanted The most urgent first. */
  #keep(wanted) {
    const keys = new Set(wanted.map(keyOf));
    for (const key of keys) {
      const bitmap = this.#squares.get(key);
      if (bitmap && this.#squares.delete(key)) this.#squares.set(key, bitmap);
    }
    for (const [key, bitmap] of this.#squares) {
      if (this.#squares.size <= keys.size + SPARE_SQUARES_MAX) break;
      bitmap.close();
      this.#squares.delete(key);
    }
    const missing = wanted.find((square) => !this.#squares.has(keyOf(square)));
    if (missing && !this.isBusy) this.#ask(missing);
  }
}
