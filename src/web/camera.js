// Which part of the world the canvas shows. The screen is measured in CSS pixels, and the world in tiles.

/** @import { Bounds } from "./types.js" */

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

  /** @param {number} x */
  screenX(x) {
    return (x - this.x) * this.scale + this.width / 2;
  }

  /** @param {number} y */
  screenY(y) {
    return (y - this.y) * this.scale + this.height / 2;
  }

  /**
   * @param {number} screenX
   * @param {number} screenY
   */
  worldAt(screenX, screenY) {
    return {
      x: this.x + (screenX - this.width / 2) / this.scale,
      y: this.y + (screenY - this.height / 2) / this.scale,
    };
  }

  /** @returns {Bounds} */
  bounds() {
    const [start, end] = [this.worldAt(0, 0), this.worldAt(this.width, this.height)];
    return { left: start.x, top: start.y, right: end.x, bottom: end.y };
  }

  /**
   * @param {number} right In pixels.
   * @param {number} down
   */
  pan(right, down) {
    this.x += right / this.scale;
    this.y += down / this.scale;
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
  fit({ left, top, right, bottom }) {
    this.x = (left + right) / 2;
    this.y = (top + bottom) / 2;
    const scale = Math.min((this.width - 2 * MARGIN) / (right - left), (this.height - 2 * MARGIN) / (bottom - top));
    this.scale = Math.min(Math.max(scale, SCALE_MIN), FITTED_SCALE_MAX);
  }

  /** It differs whenever the picture would. */
  key() {
    return `${this.x} ${this.y} ${this.scale} ${this.width} ${this.height}`;
  }
}
