// Draws what stands still: the floor, tiles, walls, objects and zones. The cost follows the screen's size, not the map's.
import { clip } from "./format.js";
import { boundsAfter } from "./projection.js";
import { drawSolidWalls, drawWallOverlay } from "./walls.js";

/**
 * @import { Camera } from "./camera.js"
 * @import { Scenery } from "./scenery.js"
 * @import { Bounds, Point, Terrain } from "./types.js"
 * @typedef {CanvasRenderingContext2D} Pen
 */

export const FONT = "Inter, system-ui, sans-serif";

const FLOOR = "#14201b";
/** How objects look on the bare floor, and over tiles. */
const ON_FLOOR = { edge: "#8fd6b524", fill: "#8fd6b50d", text: "#7f9c8f" };
const ON_TILES = { edge: "#ffffff28", fill: null, text: "#f4f1e4" };

/**
 * @param {Pen} pen
 * @param {Camera} camera
 * @param {Terrain} terrain
 * @param {Scenery | null} scenery The map's picture, if it has one to show.
 * @param {Set<string>} layers
 */
export function drawGround(pen, camera, terrain, scenery, layers) {
  pen.fillStyle = "#0b100f";
  pen.fillRect(0, 0, camera.width, camera.height);
  if (scenery?.problems.length === 0) drawFloor(pen, camera, terrain, scenery.background ?? FLOOR);
  else {
    // This shows through wherever an image is missing.
    const area = drawFloor(pen, camera, terrain, FLOOR);
    if (area) drawGrid(pen, camera, area);
    if (layers.has("walls")) drawSolidWalls(pen, camera, terrain);
  }
  scenery?.draw(pen, camera);
  if (scenery && layers.has("walls")) drawWallOverlay(pen, camera, terrain);
  pen.font = `500 10px ${FONT}`;
  pen.textBaseline = "top";
  if (layers.has("objects")) drawObjects(pen, camera, terrain, scenery ? ON_TILES : ON_FLOOR);
  if (layers.has("zones")) drawZones(pen, camera, terrain);
}

/**
 * @param {Bounds} bounds
 * @returns {Point[]}
 */
function cornersOf({ left, top, right, bottom }) {
  return [
    { x: left, y: top },
    { x: right, y: top },
    { x: right, y: bottom },
    { x: left, y: bottom },
  ];
}

/**
 * Starts a path along points of the world, through the centres of pixels so that its line is sharp.
 * @param {Pen} pen
 * @param {Camera} camera
 * @param {Point[]} points
 */
function trace(pen, camera, points, nudge = 0.5) {
  pen.beginPath();
  for (const point of points) {
    pen.lineTo(Math.round(camera.screenX(point)) + nudge, Math.round(camera.screenY(point)) + nudge);
  }
}

/**
 * @param {Camera} camera
 * @param {Bounds} box In pixels.
 */
function isOffScreen(camera, { left, top, right, bottom }) {
  return left > camera.width || top > camera.height || right < 0 || bottom < 0;
}

/**
 * @param {Pen} pen
 * @param {Camera} camera
 * @param {Terrain} terrain
 * @param {string} colour
 * @returns {Bounds | null} The part of the floor that is in view.
 */
function drawFloor(pen, camera, { bounded, left, top, width, height }, colour) {
  const area = camera.bounds();
  if (bounded) {
    [area.left, area.right] = [Math.max(area.left, left), Math.min(area.right, left + width)];
    [area.top, area.bottom] = [Math.max(area.top, top), Math.min(area.bottom, top + height)];
  }
  if (area.left >= area.right || area.top >= area.bottom) return null;
  trace(pen, camera, cornersOf(area), 0);
  pen.fillStyle = colour;
  pen.fill();
  return area;
}

/**
 * @param {Pen} pen
 * @param {Camera} camera
 * @param {Bounds} area
 */
function drawGrid(pen, camera, { left, top, right, bottom }) {
  const step = 4 ** Math.max(Math.ceil(Math.log(10 / camera.scale) / Math.log(4)), 0);
  /** @type {(from: Point, to: Point) => void} */
  const line = (from, to) => {
    const [x, y] = [Math.round(from.x), Math.round(from.y)];
    if (from.x === to.x || from.y === to.y) return pen.fillRect(x, y, to.x - from.x || 1, to.y - from.y || 1);
    pen.moveTo(from.x, from.y);
    pen.lineTo(to.x, to.y);
  };
  pen.fillStyle = pen.strokeStyle = "#18261f";
  pen.lineWidth = 1;
  pen.beginPath();
  const { screenAt } = camera;
  for (let x = Math.ceil(left / step) * step; x < right; x += step) line(screenAt(x, top), screenAt(x, bottom));
  for (let y = Math.ceil(top / step) * step; y < bottom; y += step) line(screenAt(left, y), screenAt(right, y));
  pen.stroke();
}

/**
 * Writes in the top-left corner of a box, or in its middle if the grid is turned and that corner is outside the shape.
 * @param {Pen} pen
 * @param {Camera} camera
 * @param {string} text
 * @param {Bounds} box In pixels.
 * @param {string} colour
 */
function drawLabel(pen, camera, text, { left, top, right, bottom }, colour) {
  if (bottom - top < 11) return;
  const label = clip(text, 40);
  const room = right - left - pen.measureText(label).width;
  if (room < 6) return;
  const [isTurned, middle] = [camera.projection.row.x !== 0, (bottom - top - 10) / 2];
  const [x, y] = [
    Math.round(left + (isTurned ? room / 2 : 4)),
    Math.round(top + (isTurned ? middle : Math.min(4, middle))),
  ];
  pen.fillStyle = "#0b100f80";
  pen.fillRect(x - 2, y - 1, right - left - room + 4, 12);
  pen.fillStyle = colour;
  pen.fillText(label, x, y);
}

/**
 * @param {Pen} pen
 * @param {Camera} camera
 * @param {Terrain} terrain
 * @param {{edge: string, fill: string | null, text: string}} look
 */
function drawObjects(pen, camera, { objects }, look) {
  const view = camera.bounds();
  pen.lineWidth = 1;
  pen.strokeStyle = look.edge;
  for (const { x, y, width, height, name, class: objectClass, shape, points } of objects) {
    if (objectClass === "zone" || x > view.right || y > view.bottom) continue;
    if (x + width < view.left || y + height < view.top) continue;
    if (width === 0 && height === 0) {
      const at = camera.screenAt(x, y);
      if (camera.scale >= 20) pen.strokeRect(Math.round(at.x) - 2.5, Math.round(at.y) - 2.5, 5, 5);
      continue;
    }
    const bounds = { left: x, top: y, right: x + width, bottom: y + height };
    trace(pen, camera, points ?? cornersOf(bounds));
    if (shape !== "polyline") pen.closePath();
    if (look.fill && shape !== "polyline") {
      pen.fillStyle = look.fill;
      pen.fill();
    }
    pen.stroke();
    drawLabel(pen, camera, name || objectClass, boundsAfter(bounds, camera.screenAt), look.text);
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
    const [xs, ys] = [outline.map((point) => camera.screenX(point)), outline.map((point) => camera.screenY(point))];
    const box = { left: Math.min(...xs), top: Math.min(...ys), right: Math.max(...xs), bottom: Math.max(...ys) };
    if (isOffScreen(camera, box)) continue;

    trace(pen, camera, outline);
    pen.closePath();
    pen.fillStyle = "#f5c04e0d";
    pen.fill();
    pen.stroke();
    drawLabel(pen, camera, name, box, "#f5c04e");
  }
  pen.setLineDash([]);
}
