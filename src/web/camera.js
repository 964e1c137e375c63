// Which part of the world the canvas shows. The screen is measured in CSS pixels, and the world in tiles.
import { boundsAfter, Projection } from "./projection.js";

/** @import { Bounds, Point } from "./types.js" */

const SCALE_MIN = 0.0001;
const SCALE_MAX = 160;
const FITTED_SCALE_MAX = 40;
const MARGIN = 10;

export class Camera {
  x = 0;
  y = 0;
  /** Pixels for each tile. */
  scale = 24;
  width = 1;
  height = 1;
  projection = new Projection();

  /** Pixels of the screen for each pixel of the map's picture. */
  get magnification() {
    return this.scale / this.projection.side;
  }

  /** @param {Point} point */
  screenX({ x, y }) {
    const { column, row } = this.projection;
    return ((x - this.x) * column.x + (y - this.y) * row.x) * this.magnification + this.width / 2;
  }

  /** @param {Point} point */
  screenY({ x, y }) {
    const { column, row } = this.projection;
    return ((x - this.x) * column.y + (y - this.y) * row.y) * this.magnification + this.height / 2;
  }

  /** @type {(x: number, y: number) => Point} */
  screenAt = (x, y) => ({ x: this.screenX({ x, y }), y: this.screenY({ x, y }) });

  /** @type {(screenX: number, screenY: number) => Point} */
  worldAt = (screenX, screenY) => {
    const { x, y } = this.projection.toTiles(screenX - this.width / 2, screenY - this.height / 2);
    return { x: this.x + x / this.magnification, y: this.y + y / this.magnification };
  };

  /**
   * Whether a point is on the screen, or within a margin of it.
   * @param {Point} point
   */
  sees(point, marginPixels = 0) {
    const [x, y] = [this.screenX(point), this.screenY(point)];
    return x > -marginPixels && x < this.width + marginPixels && y > -marginPixels && y < this.height + marginPixels;
  }

  /** The tiles that the screen shows, and on an isometric map some more. */
  bounds() {
    return boundsAfter({ left: 0, top: 0, right: this.width, bottom: this.height }, this.worldAt);
  }

  /**
   * Makes a pen measure in tiles.
   * @param {CanvasRenderingContext2D} pen
   * @param {Point} origin The point of the world that becomes the pen's (0, 0).
   */
  transform(pen, origin) {
    const [{ column, row }, by] = [this.projection, this.magnification];
    pen.transform(column.x * by, column.y * by, row.x * by, row.y * by, this.screenX(origin), this.screenY(origin));
  }

  /**
   * @param {number} right In pixels.
   * @param {number} down
   */
  pan(right, down) {
    Object.assign(this, this.worldAt(this.width / 2 + right, this.height / 2 + down));
  }

  /**
   * Zooms, keeping a point of the screen over the same place.
   * @param {number} factor
   */
  zoom(factor, screenX = this.width / 2, screenY = this.height / 2) {
    const before = this.worldAt(screenX, screenY);
    this.scale = Math.min(Math.max(this.scale * factor, SCALE_MIN), SCALE_MAX);
    const after = this.worldAt(screenX, screenY);
    this.x += before.x - after.x;
    this.y += before.y - after.y;
  }

  /** @param {Bounds} bounds */
  fit(bounds) {
    this.x = (bounds.left + bounds.right) / 2;
    this.y = (bounds.top + bounds.bottom) / 2;
    const { left, top, right, bottom } = boundsAfter(bounds, this.projection.toPixels);
    const by = Math.min((this.width - 2 * MARGIN) / (right - left), (this.height - 2 * MARGIN) / (bottom - top));
    this.scale = Math.min(Math.max(by * this.projection.side, SCALE_MIN), FITTED_SCALE_MAX);
  }

  /** It differs whenever the picture would. */
  key() {
    return `${this.x} ${this.y} ${this.scale} ${this.width} ${this.height}`;
  }
}
