// Where a point of the world, in tiles, lies in the map's picture, in pixels. An isometric grid is turned and flattened.

/** @import { Bounds, Point } from "./types.js" */

/**
 * The smallest upright rectangle around one whose corners have been moved.
 * @param {Bounds} bounds
 * @param {(x: number, y: number) => Point} move
 * @returns {Bounds}
 */
export function boundsAfter({ left, top, right, bottom }, move) {
  const corners = [move(left, top), move(right, top), move(right, bottom), move(left, bottom)];
  const [xs, ys] = [corners.map(({ x }) => x), corners.map(({ y }) => y)];
  return { left: Math.min(...xs), top: Math.min(...ys), right: Math.max(...xs), bottom: Math.max(...ys) };
}

export class Projection {
  /** With no arguments, each tile is one square pixel. */
  constructor({ orientation = "orthogonal", tile_width: width = 1, tile_height: height = 1 } = {}) {
    const isIsometric = orientation === "isometric";
    /** The pixels from one column to the next. */
    this.column = isIsometric ? { x: width / 2, y: height / 2 } : { x: width, y: 0 };
    /** The pixels from one row to the next. */
    this.row = isIsometric ? { x: -width / 2, y: height / 2 } : { x: 0, y: height };
    this.area = this.column.x * this.row.y - this.column.y * this.row.x;
    /** The side of a square that is as large as a tile. */
    this.side = Math.sqrt(this.area);
    this.isSquare = !isIsometric && width === height;
  }

  /** @type {(x: number, y: number) => Point} */
  toPixels = (x, y) => ({ x: x * this.column.x + y * this.row.x, y: x * this.column.y + y * this.row.y });

  /** @type {(x: number, y: number) => Point} */
  toTiles = (x, y) => ({
    x: (x * this.row.y - y * this.row.x) / this.area,
    y: (y * this.column.x - x * this.column.y) / this.area,
  });
}
