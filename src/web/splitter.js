// The edge between the map and the tabs, which the pointer or the arrow keys move.
import { part } from "./dom.js";

const PERCENT_MIN = 5;
const PERCENT_MAX = 75;
const KEY_PIXELS = 40;

const splitter = part("hr", "splitter");

/** @param {number} pixels */
function resize(pixels) {
  const percent = Math.min(Math.max((100 * pixels) / innerHeight, PERCENT_MIN), PERCENT_MAX);
  document.body.style.setProperty("--dock", `${percent}vh`);
  splitter.setAttribute("aria-valuenow", percent.toFixed(0));
}

export function startSplitter() {
  splitter.addEventListener("pointerdown", (event) => splitter.setPointerCapture(event.pointerId));
  splitter.addEventListener("pointermove", (event) => {
    if (splitter.hasPointerCapture(event.pointerId)) resize(innerHeight - event.clientY);
  });
  splitter.addEventListener("keydown", (event) => {
    const change = { ArrowUp: KEY_PIXELS, ArrowDown: -KEY_PIXELS }[event.key];
    if (change) resize(part("section", "dock").offsetHeight + change);
  });
}
