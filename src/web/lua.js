// Values written as Lua, and Lua in colour.
import { WholeFloat } from "./api.js";
import { el } from "./dom.js";
import { clip } from "./format.js";

const KEYWORDS = new Set(
  "and break do else elseif end for function goto if in local not or repeat return then until while".split(" "),
);
const CONSTANTS = new Set(["true", "false", "nil"]);
const TOKEN = /(--.*|"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?|\d[\w.]*|[A-Za-z_]\w*)/;
const COLOURED_LENGTH_MAX = 20_000;

/**
 * @param {unknown} value
 * @returns {value is Record<string, unknown>}
 */
export function isTable(value) {
  return typeof value === "object" && value !== null && !(value instanceof WholeFloat);
}

/** @param {string} key */
export function keyText(key) {
  return /^[A-Za-z_]\w*$/.test(key) ? key : `[${JSON.stringify(key)}]`;
}

/**
 * A value on one line, cut short at `length`. No more of it is read than fits.
 * @param {unknown} value
 * @param {number} length
 * @param {boolean} isExact Otherwise a fraction is rounded to six digits.
 * @returns {string}
 */
export function inline(value, length = 200, isExact = false) {
  if (typeof value === "number" && !isExact && !Number.isInteger(value) && Math.abs(value) < 1e5) {
    const rounded = Number(value.toPrecision(6));
    return Number.isInteger(rounded) ? rounded.toFixed(1) : String(rounded);
  }
  if (typeof value === "string") return JSON.stringify(clip(value, Math.max(length, 2)));
  if (!isTable(value)) return String(value ?? "nil");

  let text = "";
  for (const key in value) {
    if (text) text += ", ";
    if (text.length >= length) return `{ ${text}… }`;
    if (!Array.isArray(value)) text += `${keyText(clip(key, 80))} = `;
    text += inline(value[key], length - text.length - 2, isExact);
  }
  return text ? `{ ${text} }` : "{}";
}

/**
 * The text as a Lua string.
 * @param {string} text
 */
export function quoted(text) {
  // Lua reads JSON's escapes, except that its `\u` needs braces.
  const withBraces = (/** @type {string} */ match, /** @type {string?} */ code) => (code ? `\\u{${code}}` : match);
  return JSON.stringify(text).replace(/\\\\|\\u(....)/g, withBraces);
}

/**
 * @param {string} source
 * @returns {(HTMLElement | string)[]}
 */
export function coloured(source) {
  if (source.length > COLOURED_LENGTH_MAX) return [source];
  const pieces = source.split(TOKEN);
  return pieces.flatMap((piece, index) => {
    const role = index % 2 === 1 && roleOf(piece, pieces[index + 1] ?? "");
    return role ? el("span", `lua-${role}`, piece) : piece || [];
  });
}

/**
 * @param {string} token
 * @param {string} after
 */
function roleOf(token, after) {
  if (token.startsWith("--")) return "comment";
  if (/^["']/.test(token)) return "string";
  if (/^\d/.test(token) || CONSTANTS.has(token)) return "number";
  if (KEYWORDS.has(token)) return "keyword";
  return after.startsWith("(") && "call";
}
