// Draws what stands still: the floor, walls, objects and zones. The cost follows the screen's size, not the map's.
import { clip } from "./format.js";

/**
 * @import { Camera } from "./camera.js"
 * @import { Terrain } from "./types.js"
 * @typedef {CanvasRenderingContext2D} Pen
 */

export const FONT = "Inter, system-ui, sans-serif";

const WALL = "#".charCodeAt(0);
const WALL_COLOUR = [66, 87, 79, 255];
/** Below this many pixels for each tile, walls are sampled and not drawn one by one. */
const DRAWN_SCALE_MIN = 5;

/**
 * @param {Pen} pen
 * @param {Camera} camera
 * @param {Terrain} terrain
 * @param {Set<string>} layers
 */
export function drawGround(pen, camera, terrain, layers) {
  pen.fillStyle = "#0b100f";
  pen.fillRect(0, 0, camera.width, camera.height);
  drawFloor(pen, camera, terrain);
  if (camera.scale < DRAWN_SCALE_MIN) sampleWalls(pen, camera, terrain);
  else drawWalls(pen, camera, terrain);
  pen.font = `500 10px ${FONT}`;
  pen.textBaseline = "top";
  if (layers.has("objects")) drawObjects(pen, camera, terrain);
  if (layers.has("zones")) drawZones(pen, camera, terrain);
}

/**
 * @param {Pen} pen
 * @param {Camera} camera
 * @param {Terrain} terrain
 */
function drawFloor(pen, camera, { bounded, left, top, width, height }) {
  const view = camera.bounds();
  const area = bounded ? { left, top, right: left + width, bottom: top + height } : view;
  const [fromX, toX] = [Math.max(area.left, view.left), Math.min(area.right, view.right)];
  const [fromY, toY] = [Math.max(area.top, view.top), Math.min(area.bottom, view.bottom)];
  if (fromX >= toX || fromY >= toY) return;

  const [x, y] = [camera.screenX(fromX), camera.screenY(fromY)];
  const [across, down] = [(toX - fromX) * camera.scale, (toY - fromY) * camera.scale];
  pen.fillStyle = "#14201b";
  pen.fillRect(x, y, across, down);

  const step = 4 ** Math.max(Math.ceil(Math.log(10 / camera.scale) / Math.log(4)), 0);
  const gap = step * camera.scale;
  pen.fillStyle = "#18261f";
  for (let line = camera.screenX(Math.ceil(fromX / step) * step); line < x + across; line += gap) {
    pen.fillRect(Math.round(line), y, 1, down);
  }
  for (let line = camera.screenY(Math.ceil(fromY / step) * step); line < y + down; line += gap) {
    pen.fillRect(x, Math.round(line), across, 1);
  }
}

/**
 * @param {Pen} pen
 * @param {Camera} camera
 * @param {Terrain} terrain
 */
function drawWalls(pen, camera, { left, top, width, walls }) {
  const view = camera.bounds();
  const [first, last] = [Math.max(Math.floor(view.left - left), 0), Math.min(Math.ceil(view.right - left), width)];
  const lastRow = Math.min(Math.ceil(view.bottom - top), walls.length);
  const lip = Math.round(camera.scale * 0.22);
  const face = `rgb(${WALL_COLOUR.slice(0, 3)})`;
  for (let row = Math.max(Math.floor(view.top - top), 0); row < lastRow; row++) {
    const [tiles, below] = [walls[row] ?? "", walls[row + 1] ?? ""];
    const [y, bottom] = [Math.round(camera.screenY(top + row)), Math.round(camera.screenY(top + row + 1))];
    for (let column = first; column < last; column++) {
      if (tiles.charCodeAt(column) !== WALL) continue;
      const x = Math.round(camera.screenX(left + column));
      const across = Math.round(camera.screenX(left + column + 1)) - x;
      pen.fillStyle = face;
      pen.fillRect(x, y, across, bottom - y);
      if (below.charCodeAt(column) === WALL) continue;
      pen.fillStyle = "#2a3a34";
      pen.fillRect(x, bottom - lip, across, lip);
    }
  }
}

/**
 * Colours each pixel by the tile under it.
 * @param {Pen} pen
 * @param {Camera} camera
 * @param {Terrain} terrain
 */
function sampleWalls(pen, camera, { left, top, walls }) {
  const image = new ImageData(Math.ceil(camera.width), Math.ceil(camera.height));
  const pixels = new Uint32Array(image.data.buffer);
  const [colour = 0] = new Uint32Array(new Uint8Array(WALL_COLOUR).buffer);
  const { width, height } = image;
  const [view, step] = [camera.bounds(), 1 / camera.scale];
  for (let y = 0; y < height; y++) {
    const tiles = walls[Math.floor(view.top - top + (y + 0.5) * step)];
    if (!tiles) continue;
    for (let x = 0; x < width; x++) {
      const column = Math.floor(view.left - left + (x + 0.5) * step);
      if (column >= 0 && column < tiles.length && tiles.charCodeAt(column) === WALL) pixels[y * width + x] = colour;
    }
  }
  const sheet = new OffscreenCanvas(width, height);
  sheet.getContext("2d")?.putImageData(image, 0, 0);
  pen.drawImage(sheet, 0, 0);
}

/**
 * @param {Pen} pen
 * @param {Camera} camera
 * @param {Terrain} terrain
 */
function drawObjects(pen, camera, { objects }) {
  pen.lineWidth = 1;
  for (const object of objects) {
    const [x, y] = [Math.round(camera.screenX(object.x)), Math.round(camera.screenY(object.y))];
    const [width, height] = [Math.round(object.width * camera.scale), Math.round(object.height * camera.scale)];
    if (object.class === "zone" || x > camera.width || y > camera.height || x + width < 0 || y + height < 0) continue;

    pen.strokeStyle = "#8fd6b524";
    if (object.width === 0 && object.height === 0) {
      if (camera.scale >= 20) pen.strokeRect(x - 2.5, y - 2.5, 5, 5);
      continue;
    }
    pen.fillStyle = "#8fd6b50d";
    pen.fillRect(x, y, width, height);
    pen.strokeRect(x + 0.5, y + 0.5, width - 1, height - 1);
    const label = clip(object.name || object.class, 40);
    if (height < 11 || pen.measureText(label).width > width - 6) continue;
    pen.fillStyle = "#7f9c8f";
    pen.fillText(label, x + 4, y + Math.min(4, (height - 10) / 2));
  }
}

/**
 * @param {Pen} pen
 * @param {Camera} camera
 * @param {Terrain} terrain
 */
function drawZones(pen, camera, { zones }) {
  pen.lineWidth = 1;
  pen.strokeStyle = "#f5c04e99";
  pen.setLineDash([5, 4]);
  for (const { name, outline } of zones) {
    const [xs, ys] = [outline.map(({ x }) => camera.screenX(x)), outline.map(({ y }) => camera.screenY(y))];
    const [left, top, right, bottom] = [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
    if (left > camera.width || top > camera.height || right < 0 || bottom < 0) continue;

    pen.beginPath();
    for (const { x, y } of outline) pen.lineTo(camera.screenX(x), camera.screenY(y));
    pen.closePath();
    pen.fillStyle = "#f5c04e0d";
    pen.fill();
    pen.stroke();
    const label = clip(name, 40);
    pen.fillStyle = "#f5c04e";
    if (pen.measureText(label).width < right - left - 8) pen.fillText(label, left + 5, top + 5);
  }
  pen.setLineDash([]);
}
