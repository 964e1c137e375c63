// Paints a square of a map's picture. It fetches only the cells under that square, so a map of any size costs the same.
import { request } from "./api.js";
import { boundsAfter, Projection } from "./projection.js";
import { FLIPPED_DIAGONALLY, newPen } from "./tileset.js";

/**
 * @import { Pen, Tilesets } from "./tileset.js"
 * @import { Bounds, Layer, Square } from "./types.js"
 * @typedef {{left: number, top: number, columns: number, rows: number, step: number}} Span Which cells are wanted.
 * @typedef {Span & {gids: Uint32Array}} Cells
 */

/** Tiles that would be smaller than this many pixels are painted as their average colours. */
const DRAWN_SIDE_MIN = 4;
/** From afar, so many columns and rows are sampled for a square. */
const SAMPLES_MAX = 256;
/** In cells. A tile that reaches further beyond its own cell may be cut off. */
const REACH_MAX = 60;
const LAYERS_IN_REQUEST_MAX = 16;

/** @param {Layer} layer */
function hasCells({ sprites, image, bounds: [, , width, height] }) {
  return sprites.length === 0 && !image && width > 0 && height > 0;
}

export class Painter {
  /** @param {Tilesets} tilesets */
  constructor(tilesets) {
    this.tilesets = tilesets;
    this.tiles = tilesets.tiles;
    this.projection = new Projection(this.tiles);
    this.layers = this.tiles.layers.filter(({ visible, opacity }) => visible && opacity > 0);
    this.cellSide = Math.min(this.tiles.tile_width, this.tiles.tile_height);
    this.reach = Math.min(tilesets.reach(), REACH_MAX * this.cellSide);
  }

  /** @returns {Bounds | null} The pixels that it may paint, if there are any. */
  extent() {
    const all = { left: Infinity, top: Infinity, right: -Infinity, bottom: -Infinity };
    /** @type {(left: number, top: number, right: number, bottom: number) => void} */
    const add = (left, top, right, bottom) => {
      [all.left, all.top] = [Math.min(all.left, left), Math.min(all.top, top)];
      [all.right, all.bottom] = [Math.max(all.right, right), Math.max(all.bottom, bottom)];
    };
    for (const layer of this.layers) {
      const [[x, y], image] = [layer.offset, this.tilesets.source(layer.image)];
      if (image) add(x, y, x + image.width, y + image.height);
      for (const [, x, y, width, height, rotation] of layer.sprites) {
        if (rotation === 0) add(x, y, x + width, y + height);
        else add(x - width - height, y - width - height, x + width + height, y + width + height);
      }
      if (!hasCells(layer)) continue;
      const [left, top, width, height] = layer.bounds;
      const grid = boundsAfter({ left, top, right: left + width, bottom: top + height }, this.projection.toPixels);
      const { reach } = this;
      add(x + grid.left - reach, y + grid.top - reach, x + grid.right + reach, y + grid.bottom + reach);
    }
    return all.left < all.right && all.top < all.bottom ? all : null;
  }

  /** @param {Square} square */
  async paint(square) {
    const [pen, isFar] = [newPen(square.side, square.side), this.cellSide / square.shrink < DRAWN_SIDE_MIN];
    for (const batch of this.#batches()) {
      const cells = await this.#fetchCells(batch.filter(hasCells), square, isFar);
      for (const layer of batch) {
        const [own, image] = [cells.get(layer), this.tilesets.source(layer.image)];
        pen.globalAlpha = Math.min(layer.opacity, 1);
        if (own && isFar) this.#paintColours(pen, square, layer, own);
        else if (own) this.#paintCells(pen, square, layer, own);
        else if (image) {
          const [{ left, top, shrink }, [x, y]] = [square, layer.offset];
          pen.drawImage(image, (x - left) / shrink, (y - top) / shrink, image.width / shrink, image.height / shrink);
        } else this.#paintSprites(pen, square, layer);
      }
    }
    return pen.canvas.transferToImageBitmap();
  }

  /** The layers in runs whose cells can be fetched together, since they have the same offset. */
  #batches() {
    /** @type {Layer[][]} */
    const batches = [];
    for (const layer of this.layers) {
      const last = batches.at(-1);
      if (last && last.length < LAYERS_IN_REQUEST_MAX && `${last[0]?.offset}` === `${layer.offset}`) last.push(layer);
      else batches.push([layer]);
    }
    return batches;
  }

  /**
   * @param {Layer[]} layers They have the same offset.
   * @param {Square} square
   * @param {boolean} isFar
   * @returns {Promise<Map<Layer, Cells>>}
   */
  async #fetchCells(layers, square, isFar) {
    if (!layers[0]) return new Map();
    const [[x, y], reach, length] = [layers[0].offset, isFar ? 0 : this.reach, square.side * square.shrink];
    const [fromX, fromY] = [square.left - x, square.top - y];
    const under = boundsAfter(
      { left: fromX - reach, top: fromY - reach, right: fromX + length + reach, bottom: fromY + length + reach },
      this.projection.toTiles,
    );
    // One more on each side, since an isometric tile's image is larger than its cell.
    const left = Math.max(Math.floor(under.left) - 1, Math.min(...layers.map(({ bounds }) => bounds[0])));
    const top = Math.max(Math.floor(under.top) - 1, Math.min(...layers.map(({ bounds }) => bounds[1])));
    const right = Math.min(Math.ceil(under.right) + 1, Math.max(...layers.map(({ bounds }) => bounds[0] + bounds[2])));
    const bottom = Math.min(
      Math.ceil(under.bottom) + 1,
      Math.max(...layers.map(({ bounds }) => bounds[1] + bounds[3])),
    );
    if (left >= right || top >= bottom) return new Map();

    const step = isFar ? Math.max(Math.round(Math.max(right - left, bottom - top) / SAMPLES_MAX), 1) : 1;
    const span = { left, top, columns: Math.ceil((right - left) / step), rows: Math.ceil((bottom - top) / step), step };
    const indices = layers.map((layer) => this.tiles.layers.indexOf(layer));
    const query = Object.entries({ ...span, layers: indices }).map(([name, value]) => `${name}=${value}`);
    const gids = new Uint32Array(await (await request(`../v1/map/cells?${query.join("&")}`)).arrayBuffer());
    const count = span.columns * span.rows;
    return new Map(layers.map((layer, at) => [layer, { ...span, gids: gids.subarray(at * count, (at + 1) * count) }]));
  }

  /**
   * @param {Pen} pen
   * @param {Square} square
   * @param {Layer} layer
   * @param {Cells} cells
   */
  #paintCells(pen, { left, top, side, shrink }, { offset }, cells) {
    const [{ tile_width, tile_height, orientation }, { columns, rows, gids }] = [this.tiles, cells];
    /** @type {(column: number, row: number) => void} */
    const paintCell = (column, row) => {
      const gid = gids[row * columns + column];
      const cutout = gid && this.tilesets.cutout(gid);
      if (!cutout) return;
      const { fits_grid, offset: shift } = cutout.tileset;
      const size = fits_grid ? { width: tile_width, height: tile_height } : cutout;
      const [width, height] = gid & FLIPPED_DIAGONALLY ? [size.height, size.width] : [size.width, size.height];
      // The tile's bottom-left corner is at that of the cell's bounding box.
      const corner = this.projection.toPixels(cells.left + column, cells.top + row);
      const x = (corner.x + this.projection.row.x + offset[0] + (shift[0] * size.width) / cutout.width - left) / shrink;
      const y = (corner.y + tile_height - height + offset[1] + (shift[1] * size.height) / cutout.height - top) / shrink;
      if (x > side || y > side || x + width / shrink < 0 || y + height / shrink < 0) return;
      this.tilesets.draw(pen, gid, x, y, width / shrink, height / shrink);
    };
    // From the top of the screen down, so that a tall tile covers those behind it.
    if (orientation === "isometric") {
      for (let sum = 0; sum < columns + rows - 1; sum++) {
        const last = Math.min(sum, columns - 1);
        for (let column = Math.max(sum - rows + 1, 0); column <= last; column++) paintCell(column, sum - column);
      }
    } else {
      for (let row = 0; row < rows; row++) for (let column = 0; column < columns; column++) paintCell(column, row);
    }
  }

  /**
   * @param {Pen} pen
   * @param {Square} square
   * @param {Layer} layer
   * @param {Cells} cells
   */
  #paintColours(pen, { left, top, shrink }, { offset }, cells) {
    const [image, sheet] = [new ImageData(cells.columns, cells.rows), newPen(cells.columns, cells.rows)];
    cells.gids.forEach((gid, at) => {
      if (gid) image.data.set(this.tilesets.colour(gid), 4 * at);
    });
    sheet.putImageData(image, 0, 0);
    const { column, row } = this.projection;
    pen.save();
    pen.scale(1 / shrink, 1 / shrink);
    pen.transform(column.x, column.y, row.x, row.y, offset[0] - left, offset[1] - top);
    pen.imageSmoothingEnabled = false;
    pen.drawImage(sheet.canvas, cells.left, cells.top, cells.columns * cells.step, cells.rows * cells.step);
    pen.restore();
  }

  /**
   * @param {Pen} pen
   * @param {Square} square
   * @param {Layer} layer
   */
  #paintSprites(pen, { left, top, side, shrink }, layer) {
    for (const [gid, atX, atY, across, down, rotation, opacity] of layer.sprites) {
      const [x, y, width, height] = [(atX - left) / shrink, (atY - top) / shrink, across / shrink, down / shrink];
      if (Math.min(x, y) < -width - height || Math.max(x, y) > side + width + height) continue;
      pen.globalAlpha = Math.min(layer.opacity * opacity, 1);
      if (rotation === 0) {
        this.tilesets.draw(pen, gid, x, y, width, height);
        continue;
      }
      pen.save();
      pen.translate(x, y);
      pen.rotate((rotation * Math.PI) / 180);
      this.tilesets.draw(pen, gid, 0, 0, width, height);
      pen.restore();
    }
  }
}
