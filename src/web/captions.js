// Draws speech and names. One that would cover another is left out, and the selected actor's go first.
import { clip } from "./format.js";
import { FONT } from "./ground.js";
import { titleOf } from "./names.js";
import { drawTalkPrompts, healthOf } from "./signs.js";

/**
 * @import { Camera } from "./camera.js"
 * @import { Picture } from "./figures.js"
 * @import { Body } from "./scene.js"
 * @typedef {CanvasRenderingContext2D} Pen
 * @typedef {{x: number, y: number, width: number, height: number}} Box
 */

const BUBBLES_MAX = 16;
const NAMED_BODIES_MAX = 200;
const BUBBLE_WIDTH = 190;
const LINE_HEIGHT = 15;

/**
 * @param {Pen} pen
 * @param {Camera} camera
 * @param {Picture} picture
 * @param {Body[]} visible
 * @param {number} radius Of a body, in pixels.
 */
export function drawCaptions(pen, camera, picture, visible, radius) {
  const { layers, selected, hovered, viewer } = picture;
  const taken = drawTalkPrompts(pen, camera, picture, visible, radius);
  /** @param {Body} body */
  const isFavoured = (body) => body.id === selected || body.id === hovered || body.id === viewer?.id;
  const favoured = visible.filter(isFavoured);
  pen.textAlign = "center";
  pen.textBaseline = "top";

  pen.font = `600 11px ${FONT}`;
  for (const body of favoured) drawName(pen, camera, body, radius + 4, "#ffffff", taken);

  if (layers.has("speech")) {
    // The earliest keep their places, so that in a crowd a bubble stays long enough to be read.
    const speakers = visible.filter((body) => body.speech && !isFavoured(body));
    speakers.sort((one, other) => (one.speech?.since ?? 0) - (other.speech?.since ?? 0));
    pen.font = `500 12px ${FONT}`;
    for (const body of [...favoured, ...speakers.slice(0, BUBBLES_MAX)]) drawSpeech(pen, camera, body, radius, taken);
  }

  if (layers.has("names") && visible.length <= NAMED_BODIES_MAX) {
    pen.font = `500 10px ${FONT}`;
    for (const body of visible) {
      if ((body.name || body.cues) && !isFavoured(body)) drawName(pen, camera, body, radius, "#e6eeea", taken);
    }
  }
}

/**
 * @param {Box[]} taken
 * @param {Box} box
 * @returns {boolean} Whether the place was free.
 */
function claim(taken, box) {
  const overlaps = (/** @type {Box} */ { x, y, width, height }) =>
    box.x < x + width && x < box.x + box.width && box.y < y + height && y < box.y + box.height;
  return !taken.some(overlaps) && taken.push(box) > 0;
}

/**
 * @param {Pen} pen
 * @param {Camera} camera
 * @param {Body} body
 * @param {number} radius
 * @param {string} colour
 * @param {Box[]} taken
 */
function drawName(pen, camera, body, radius, colour, taken) {
  const [cue] = body.cues?.keys() ?? [];
  const name = clip(body.name || cue === undefined ? titleOf(body) : "", 28);
  const text = cue === undefined ? name : `${name} ‹${clip(cue, 20)}›`.trim();
  const [x, y, width] = [camera.screenX(body), camera.screenY(body) + radius + 3, pen.measureText(text).width];
  if (!claim(taken, { x: x - width / 2 - 2, y, width: width + 4, height: 11 })) return;

  pen.lineWidth = 3;
  pen.lineJoin = "round";
  pen.strokeStyle = "#0e1613";
  pen.strokeText(text, x, y);
  pen.fillStyle = colour;
  pen.fillText(text, x, y);
}

/**
 * @param {Pen} pen
 * @param {Camera} camera
 * @param {Body} body
 * @param {number} radius
 * @param {Box[]} taken
 */
function drawSpeech(pen, camera, body, radius, taken) {
  if (!body.speech) return;
  const lines = wrap(pen, body.speech.text);
  const width = Math.min(Math.max(...lines.map((line) => pen.measureText(line).width)), BUBBLE_WIDTH) + 16;
  const height = lines.length * LINE_HEIGHT + 9;
  const [tipX, centreY] = [camera.screenX(body), camera.screenY(body)];
  const side = centreY - radius - height - 18 < 0 ? 1 : -1;
  const clearance = radius + (side < 0 && healthOf(body) !== null ? 8 : 0);
  const [tipY, edgeY] = [centreY + side * (clearance + 2), centreY + side * (clearance + 8)];
  const [x, y] = [Math.min(Math.max(tipX - width / 2, 2), camera.width - width - 2), side < 0 ? edgeY - height : edgeY];
  if (!claim(taken, { x, y, width, height })) return;

  pen.fillStyle = "#eef4f0";
  pen.beginPath();
  pen.roundRect(x, y, width, height, 7);
  pen.fill();
  pen.beginPath();
  pen.moveTo(tipX - 5, edgeY + side);
  pen.lineTo(tipX, tipY);
  pen.lineTo(tipX + 5, edgeY + side);
  pen.fill();
  pen.fillStyle = "#12201a";
  for (const [index, line] of lines.entries()) {
    pen.fillText(line, x + width / 2, y + 6 + index * LINE_HEIGHT, BUBBLE_WIDTH);
  }
}

/**
 * Breaks lines between words, and inside a run of letters that is too long to be one.
 * @param {Pen} pen
 * @param {string} text
 */
function wrap(pen, text) {
  const lines = [];
  let line = "";
  for (const word of text.replace(/\s+/g, " ").match(/ ?\S{1,16}/gu) ?? []) {
    if (line && pen.measureText(line + word).width > BUBBLE_WIDTH) {
      lines.push(line);
      line = "";
    }
    line += line ? word : word.trimStart();
  }
  return [...lines, line];
}
