// Draws walls: solid where the map has no picture, and as an overlay where it has one.

/**
 * @import { Camera } from "./camera.js"
 * @import { Terrain } from "./types.js"
 * @typedef {CanvasRenderingContext2D} Pen
 * @typedef {{left: number, top: number, right: number, bottom: number}} Span Indices into `walls`.
 */

const WALL = "#".charCodeAt(0);
const SOLID = [66, 87, 79, 255];
/** The overlay only shades the tiles, so that they keep their colours. It is darker where it is too small to outline. */
const SHADE = [0, 0, 24, 36];
const DISTANT_SHADE = [0, 0, 24, 120];
const OUTLINE = "#ffd9e055";
/** Below this many pixels for each tile, walls are sampled and not drawn one by one. */
const DRAWN_SCALE_MIN = 5;
const OUTLINED_SCALE_MIN = 8;

/**
 * @param {Camera} camera
 * @param {Terrain} terrain
 * @returns {Span}
 */
function inView(camera, { left, top, width, height }) {
  const view = camera.bounds();
  return {
    left: Math.max(Math.floor(view.left - left), 0),
    top: Math.max(Math.floor(view.top - top), 0),
    right: Math.min(Math.ceil(view.right - left), width),
    bottom: Math.min(Math.ceil(view.bottom - top), height),
  };
}

/**
 * @param {Pen} pen
 * @param {Camera} camera
 * @param {Terrain} terrain
 */
export function drawSolidWalls(pen, camera, terrain) {
  if (camera.scale < DRAWN_SCALE_MIN || !camera.projection.isSquare) sampleWalls(pen, camera, terrain, SOLID);
  else drawBlocks(pen, camera, terrain);
}

/**
 * @param {Pen} pen
 * @param {Camera} camera
 * @param {Terrain} terrain
 */
export function drawWallOverlay(pen, camera, terrain) {
  const isOutlined = camera.scale >= OUTLINED_SCALE_MIN;
  sampleWalls(pen, camera, terrain, isOutlined ? SHADE : DISTANT_SHADE);
  if (isOutlined) outlineWalls(pen, camera, terrain);
}

/**
 * @param {Pen} pen
 * @param {Camera} camera
 * @param {Terrain} terrain
 */
function drawBlocks(pen, camera, terrain) {
  const [span, { walls }, { scale }] = [inView(camera, terrain), terrain, camera];
  const corner = camera.screenAt(terrain.left, terrain.top);
  const lip = Math.round(scale * 0.22);
  const face = `rgb(${SOLID.slice(0, 3)})`;
  for (let row = span.top; row < span.bottom; row++) {
    const [tiles, below] = [walls[row] ?? "", walls[row + 1] ?? ""];
    const [y, bottom] = [Math.round(corner.y + row * scale), Math.round(corner.y + (row + 1) * scale)];
    for (let column = span.left; column < span.right; column++) {
      if (tiles.charCodeAt(column) !== WALL) continue;
      const x = Math.round(corner.x + column * scale);
      const across = Math.round(corner.x + (column + 1) * scale) - x;
      pen.fillStyle = face;
      pen.fillRect(x, y, across, bottom - y);
      if (below.charCodeAt(column) === WALL) continue;
      pen.fillStyle = "#2a3a34";
      pen.fillRect(x, bottom - lip, across, lip);
    }
  }
}

/**
 * Makes an image with a pixel for each tile in view, or for every few if they are tiny, and lays it over the grid.
 * @param {Pen} pen
 * @param {Camera} camera
 * @param {Terrain} terrain
 * @param {number[]} colour Its red, green, blue and alpha.
 */
function sampleWalls(pen, camera, terrain, colour) {
  const [span, step] = [inView(camera, terrain), Math.ceil(1 / camera.scale)];
  // The same tiles are sampled wherever the camera is, or they would flicker as it moves.
  const [left, top] = [span.left - (span.left % step), span.top - (span.top % step)];
  const [width, height] = [Math.ceil((span.right - left) / step), Math.ceil((span.bottom - top) / step)];
  if (width <= 0 || height <= 0) return;

  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  const [pixel = 0] = new Uint32Array(new Uint8Array(colour).buffer);
  for (let y = 0; y < height; y++) {
    const tiles = terrain.walls[top + y * step] ?? "";
    for (let x = 0; x < width; x++) if (tiles.charCodeAt(left + x * step) === WALL) pixels[y * width + x] = pixel;
  }
  const sheet = new OffscreenCanvas(width, height);
  sheet.getContext("2d")?.putImageData(image, 0, 0);
  pen.save();
  camera.transform(pen, { x: terrain.left + left, y: terrain.top + top });
  pen.imageSmoothingEnabled = false;
  pen.drawImage(sheet, 0, 0, width * step, height * step);
  pen.restore();
}

/**
 * Draws a line wherever a wall meets free ground.
 * @param {Pen} pen
 * @param {Camera} camera
 * @param {Terrain} terrain
 */
function outlineWalls(pen, camera, terrain) {
  const span = inView(camera, terrain);
  /** @type {(x: number, y: number) => boolean} */
  const isWall = (x, y) => terrain.walls[y]?.charCodeAt(x) === WALL;
  /** @type {(x: number, y: number, right: number, down: number) => void} */
  const edge = (x, y, right, down) => {
    const from = camera.screenAt(terrain.left + x, terrain.top + y);
    const to = camera.screenAt(terrain.left + x + right, terrain.top + y + down);
    pen.moveTo(Math.round(from.x) + 0.5, Math.round(from.y) + 0.5);
    pen.lineTo(Math.round(to.x) + 0.5, Math.round(to.y) + 0.5);
  };
  pen.beginPath();
  for (let y = span.top; y <= span.bottom; y++) {
    for (let x = span.left; x <= span.right; x++) {
      if (isWall(x, y) !== isWall(x - 1, y)) edge(x, y, 0, 1);
      if (isWall(x, y) !== isWall(x, y - 1)) edge(x, y, 1, 0);
    }
  }
  pen.strokeStyle = OUTLINE;
  pen.lineWidth = 1;
  pen.stroke();
}
