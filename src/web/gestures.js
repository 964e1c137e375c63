// The pointer and the keyboard on the map.
import { part } from "./dom.js";
import { select, toggleFollow } from "./inspector.js";
import { camera, fit, pan, picture, redraw, zoom } from "./map.js";
import { isPlaying, playClick } from "./play.js";

/** @import { Point } from "./types.js" */

const DRAG_PIXELS_MIN = 4;
const PICK_PIXELS = 10;
const PAN_PIXELS = 60;
const ZOOM_STEP = 1.4;

const canvas = part("canvas", "map");
const readout = part("output", "pointer");

/** @type {Record<string, () => void>} */
const KEYS = {
  ArrowLeft: () => pan(-PAN_PIXELS, 0),
  ArrowRight: () => pan(PAN_PIXELS, 0),
  ArrowUp: () => pan(0, -PAN_PIXELS),
  ArrowDown: () => pan(0, PAN_PIXELS),
  "+": () => zoom(ZOOM_STEP),
  "=": () => zoom(ZOOM_STEP),
  "-": () => zoom(1 / ZOOM_STEP),
  0: fit,
  f: toggleFollow,
  Enter: () => select(picture.scene.nearest(camera.x, camera.y, Infinity)?.id ?? null),
  Escape: () => select(null),
};

/** @type {Map<number, Point>} Where each pointer that is down was last. */
const pointers = new Map();
let isDragging = false;

/** @param {MouseEvent} event */
function bodyAt({ offsetX, offsetY }) {
  const { x, y } = camera.worldAt(offsetX, offsetY);
  return picture.scene.nearest(x, y, Math.max(PICK_PIXELS / camera.scale, 0.5));
}

/** @param {string | null} id */
function hover(id) {
  if (picture.hovered !== id) redraw();
  picture.hovered = id;
  canvas.classList.toggle("pointing", id !== null);
}

/** @param {PointerEvent} event */
function move(event) {
  const [before, now] = [pointers.get(event.pointerId), { x: event.offsetX, y: event.offsetY }];
  if (!before) {
    const { x, y } = camera.worldAt(now.x, now.y);
    readout.value = `${x.toFixed(1)}, ${y.toFixed(1)}`;
    return hover(bodyAt(event)?.id ?? null);
  }
  isDragging ||= Math.hypot(now.x - before.x, now.y - before.y) >= DRAG_PIXELS_MIN;
  if (!isDragging) return;

  pointers.set(event.pointerId, now);
  const other = [...pointers.values()].find((point) => point !== now);
  if (!other) return pan(before.x - now.x, before.y - now.y);
  const span = (/** @type {Point} */ { x, y }) => Math.max(Math.hypot(x - other.x, y - other.y), 1);
  zoom(span(now) / span(before), other.x, other.y);
}

/** @param {PointerEvent} event */
function release(event) {
  if (!pointers.delete(event.pointerId) || isDragging) return;
  if (isPlaying() && !event.shiftKey) playClick(camera.worldAt(event.offsetX, event.offsetY));
  else select(bodyAt(event)?.id ?? null);
}

/** @param {WheelEvent} event */
function wheel(event) {
  event.preventDefault();
  const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
  // A pinch on a touchpad comes as small turns of the wheel, with Ctrl.
  zoom(Math.exp(-pixels * (event.ctrlKey ? 0.01 : 0.002)), event.offsetX, event.offsetY);
}

export function startGestures() {
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, { x: event.offsetX, y: event.offsetY });
    isDragging = pointers.size > 1;
  });
  canvas.addEventListener("pointermove", move);
  canvas.addEventListener("pointerup", release);
  canvas.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
  canvas.addEventListener("pointerleave", () => {
    readout.value = "";
    hover(null);
  });
  canvas.addEventListener("wheel", wheel, { passive: false });
  canvas.addEventListener("keydown", (event) => {
    const act = KEYS[event.key] ?? KEYS[event.key.toLowerCase()];
    if (!act || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
  });
  part("button", "zoom-in").addEventListener("click", () => zoom(ZOOM_STEP));
  part("button", "zoom-out").addEventListener("click", () => zoom(1 / ZOOM_STEP));
  part("button", "zoom-fit").addEventListener("click", fit);
}
