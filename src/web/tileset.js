// A map's images, and the picture of each gid.
import { explain, Refusal, request } from "./api.js";

/**
 * @import { ImageRef, Tiles, Tileset } from "./types.js"
 * @typedef {OffscreenCanvasRenderingContext2D} Pen
 * @typedef {ImageBitmap | OffscreenCanvas} Source
 * @typedef {{source: Source, x: number, y: number, width: number, height: number, tileset: Tileset}} Cutout
 */

const FLIPPED_HORIZONTALLY = 1 << 31;
const FLIPPED_VERTICALLY = 1 << 30;
/** Swaps the axes, before the other two flips. */
export const FLIPPED_DIAGONALLY = 1 << 29;
const GID_MASK = 0x0fffffff;

const IMAGES_MAX = 4096;
const PIXELS_MAX = 2 * 8192 * 8192;
const REQUESTS_MAX = 3;
/** A tile that is drawn no larger than this is scaled and flipped once, and then only copied. */
const STAMP_SIDE_MAX = 64;
const CACHED_MAX = 10_000;

/**
 * @param {number} width
 * @param {number} height
 */
export function newPen(width, height) {
  const pen = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
  if (!pen) throw new Error("this browser cannot draw on a canvas");
  return pen;
}

/**
 * @param {string | null} text `rrggbb` or `aarrggbb`, with or without a `#`.
 * @returns {string | null} The colour for CSS, without its alpha.
 */
export function parseColour(text) {
  return text && /^#?([\da-f]{2})?[\da-f]{6}$/i.test(text) ? `#${text.slice(-6)}` : null;
}

/**
 * @template Key, Value
 * @param {Map<Key, Value>} cache
 * @param {Key} key
 * @param {() => Value} make
 */
function cached(cache, key, make) {
  let value = cache.get(key);
  if (value === undefined) {
    if (cache.size >= CACHED_MAX) cache.clear();
    value = make();
    cache.set(key, value);
  }
  return value;
}

/**
 * @param {Source} source
 * @param {string} colour
 */
function withoutColour(source, colour) {
  const pen = newPen(source.width, source.height);
  pen.drawImage(source, 0, 0);
  const [image, unwanted] = [pen.getImageData(0, 0, source.width, source.height), Number(`0x${colour.slice(1)}`)];
  const pixels = new DataView(image.data.buffer);
  for (let at = 0; at < pixels.byteLength; at += 4)
    if (pixels.getUint32(at) >>> 8 === unwanted) pixels.setUint32(at, 0);
  pen.putImageData(image, 0, 0);
  return pen.canvas.transferToImageBitmap();
}

/**
 * Draws a tile into a rectangle, flipped as its gid says.
 * @param {Pen} pen
 * @param {Cutout} cutout
 * @param {number} gid
 * @param {number[]} rectangle Its left, top, width and height.
 */
function drawFlipped(pen, cutout, gid, [x = 0, y = 0, width = 0, height = 0]) {
  pen.save();
  pen.translate(x + width / 2, y + height / 2);
  pen.scale(gid & FLIPPED_HORIZONTALLY ? -width : width, gid & FLIPPED_VERTICALLY ? -height : height);
  if (gid & FLIPPED_DIAGONALLY) pen.transform(0, 1, 1, 0, 0, 0);
  pen.imageSmoothingEnabled = width * height < cutout.width * cutout.height;
  pen.imageSmoothingQuality = "medium";
  pen.drawImage(cutout.source, cutout.x, cutout.y, cutout.width, cutout.height, -0.5, -0.5, 1, 1);
  pen.restore();
}

export class Tilesets {
  /** @type {string[]} Why each image that cannot be drawn is missing. */
  problems = [];
  /** @type {Map<string, Source>} By index and transparent colour. */
  #sources = new Map();
  /** @type {Map<number, Cutout>} The tiles that have an image or a colour of their own, by gid. */
  #singles = new Map();
  /** @type {Map<number, Cutout | null>} */
  #cutouts = new Map();
  /** @type {Map<number, OffscreenCanvas>} */
  #stamps = new Map();
  /** @type {Map<number, Uint8ClampedArray>} */
  #colours = new Map();
  #pixels = 0;

  /** @param {Tiles} tiles */
  constructor(tiles) {
    this.tiles = tiles;
  }

  /** Fetches the images. It fails only for a passing cause, such as a service that cannot be reached. */
  async load() {
    const { tilesets, layers } = this.tiles;
    const owners = [...tilesets, ...layers.filter(({ visible }) => visible)];
    /** @type {Map<string, ImageRef>} */
    const wanted = new Map();
    for (const owner of owners) {
      const images = [owner, ...("tiles" in owner ? owner.tiles : [])].flatMap(({ image }) => image ?? []);
      for (const image of images) if (image.index !== null) wanted.set(`${image.index} ${image.transparent}`, image);
      if (images.some(({ index }) => index === null)) {
        this.problems.push(`the image of "${owner.name}" is not a file in the world's folder`);
      }
    }
    if (wanted.size > IMAGES_MAX) this.problems.push(`the map has more than ${IMAGES_MAX} images`);
    const queue = [...wanted].slice(0, IMAGES_MAX).values();
    const work = async () => {
      for (const [key, image] of queue) await this.#fetch(key, image);
    };
    await Promise.all(Array.from({ length: REQUESTS_MAX }, work));
    this.problems.sort();
    for (const tileset of tilesets) this.#cutSingles(tileset);
  }

  /**
   * @param {string} key
   * @param {ImageRef} image
   */
  async #fetch(key, { index, transparent }) {
    const path = this.tiles.images[index ?? -1];
    let blob;
    try {
      blob = await (await request(`../v1/map/images/${index}`)).blob();
    } catch (error) {
      if (!(error instanceof Refusal && error.problem.code.endsWith("_image"))) throw error;
      return this.problems.push(explain(error));
    }
    const bitmap = await createImageBitmap(blob).catch(() => null);
    if (!bitmap) return this.problems.push(`${path} is damaged`);
    if (this.#pixels + bitmap.width * bitmap.height > PIXELS_MAX) {
      bitmap.close();
      return this.problems.push(`${path} takes the map's images over ${PIXELS_MAX} pixels`);
    }
    this.#pixels += bitmap.width * bitmap.height;
    const colour = parseColour(transparent);
    return this.#sources.set(key, colour ? withoutColour(bitmap, colour) : bitmap);
  }

  /** @param {Tileset} tileset */
  #cutSingles(tileset) {
    for (const { id, image, region, colour } of tileset.tiles) {
      const [source, fill] = [this.source(image), parseColour(colour)];
      if (source) {
        const [x, y, width, height] = region ?? [0, 0, source.width, source.height];
        this.#singles.set(tileset.first_gid + id, { source, x, y, width, height, tileset });
      } else if (fill) {
        const pen = Object.assign(newPen(1, 1), { fillStyle: fill });
        pen.fillRect(0, 0, 1, 1);
        const filling = { ...tileset, fits_grid: true };
        this.#singles.set(tileset.first_gid + id, {
          source: pen.canvas,
          x: 0,
          y: 0,
          width: 1,
          height: 1,
          tileset: filling,
        });
      }
    }
  }

  /** @param {ImageRef | null} image */
  source(image) {
    return image ? this.#sources.get(`${image.index} ${image.transparent}`) : undefined;
  }

  get hasImages() {
    return this.#sources.size > 0;
  }

  get hasColours() {
    return this.tiles.tilesets.some(({ tiles }) => tiles.some(({ colour }) => colour));
  }

  /** How far, in pixels, a cell's tile can reach beyond the cell in any direction. */
  reach() {
    const cell = Math.min(this.tiles.tile_width, this.tiles.tile_height);
    /** @type {(tileset: Tileset, width: number, height: number) => number} */
    const reachOf = ({ offset, fits_grid }, width, height) =>
      Math.max(fits_grid ? 0 : Math.max(width, height) - cell, 0) + Math.max(...offset.map(Math.abs));
    return [
      ...this.tiles.tilesets.map((tileset) => reachOf(tileset, tileset.tile_width, tileset.tile_height)),
      ...[...this.#singles.values()].map(({ tileset, width, height }) => reachOf(tileset, width, height)),
    ].reduce((most, reach) => Math.max(most, reach), 0);
  }

  /**
   * @param {number} gid
   * @returns {Cutout | null} Which part of which image it shows, unless that is missing.
   */
  cutout(gid) {
    const bare = gid & GID_MASK;
    return cached(this.#cutouts, bare, () => this.#singles.get(bare) ?? this.#cutFromSheet(bare));
  }

  /** @param {number} gid */
  #cutFromSheet(gid) {
    const tileset = this.tiles.tilesets.findLast(({ first_gid }) => first_gid <= gid);
    const source = this.source(tileset?.image ?? null);
    if (!tileset || !source) return null;
    const { first_gid, tile_width: width, tile_height: height, margin, spacing } = tileset;
    const columns = tileset.columns || Math.floor((source.width - margin + spacing) / (width + spacing));
    const x = margin + ((gid - first_gid) % columns) * (width + spacing);
    const y = margin + Math.floor((gid - first_gid) / columns) * (height + spacing);
    return x < source.width && y < source.height ? { source, x, y, width, height, tileset } : null;
  }

  /**
   * Draws a tile into a rectangle. Its edges are rounded to whole pixels, so that neighbours meet with no seam.
   * @param {Pen} pen
   * @param {number} gid
   * @param {number} x
   * @param {number} y
   * @param {number} width
   * @param {number} height
   */
  draw(pen, gid, x, y, width, height) {
    const [cutout, left, top] = [this.cutout(gid), Math.round(x), Math.round(y)];
    const [across, down] = [Math.round(x + width) - left, Math.round(y + height) - top];
    if (!cutout || !(across > 0 && down > 0)) return;
    if (Math.max(across, down) > STAMP_SIDE_MAX) drawFlipped(pen, cutout, gid, [left, top, across, down]);
    else pen.drawImage(this.#stamp(cutout, gid, across, down), left, top);
  }

  /**
   * @param {Cutout} cutout
   * @param {number} gid
   * @param {number} width
   * @param {number} height
   */
  #stamp(cutout, gid, width, height) {
    return cached(this.#stamps, (gid * STAMP_SIDE_MAX + width - 1) * STAMP_SIDE_MAX + height - 1, () => {
      // Cut out first, since shrinking a part of a sheet would blend its neighbours into it.
      const [whole, stamp] = [newPen(cutout.width, cutout.height), newPen(width, height)];
      whole.drawImage(cutout.source, -cutout.x, -cutout.y);
      drawFlipped(stamp, { ...cutout, source: whole.canvas, x: 0, y: 0 }, gid, [0, 0, width, height]);
      return stamp.canvas;
    });
  }

  /**
   * @param {number} gid
   * @returns {Uint8ClampedArray} The red, green, blue and alpha that a tile blends to from afar.
   */
  colour(gid) {
    return cached(this.#colours, gid & GID_MASK, () => {
      const pen = newPen(1, 1);
      this.draw(pen, gid & GID_MASK, 0, 0, 1, 1);
      const [colour, cutout] = [pen.getImageData(0, 0, 1, 1).data, this.cutout(gid)];
      // Scaled by how much of its cell it can cover, since an isometric tile's image has empty corners.
      const { orientation, tile_width, tile_height } = this.tiles;
      const cell = (tile_width * tile_height) / (orientation === "isometric" ? 2 : 1);
      const area = cutout?.tileset.fits_grid ? tile_width * tile_height : (cutout?.width ?? 0) * (cutout?.height ?? 0);
      colour[3] = ((colour[3] ?? 0) * area) / cell;
      return colour;
    });
  }
}
