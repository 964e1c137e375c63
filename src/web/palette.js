// A colour for each kind, the same on the map and in every panel.
import { el } from "./dom.js";

const COLOURS = [
  ...["#6cb6ff", "#ff9d5c", "#c9a0ff", "#ff7b8a", "#5eead4", "#f7d560", "#f59ad8", "#a3e061"],
  ...["#9aa8ff", "#e6e1d3", "#d4a373", "#4fd1f0", "#ff6b4a", "#7fe0a8", "#e07bff", "#b5c7d3"],
];

/** @type {Map<string, string>} */
const taken = new Map();

/**
 * The name picks the colour, but no two kinds share one while any is free.
 * @param {string} kind
 */
export function colourOf(kind) {
  let colour = taken.get(kind);
  if (colour === undefined) {
    const start = [...kind].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) % COLOURS.length, 0);
    const choices = [...COLOURS.slice(start), ...COLOURS.slice(0, start)];
    const used = new Set(taken.values());
    colour = choices.find((choice) => !used.has(choice)) ?? choices[0] ?? "white";
    taken.set(kind, colour);
  }
  return colour;
}

/**
 * Hands the colours out afresh in order of name, so that a world has the same ones at every visit.
 * @param {string[]} kinds
 */
export function dealColours(kinds) {
  taken.clear();
  for (const kind of kinds.toSorted()) colourOf(kind);
}

/** @param {string} kind */
export function dot(kind) {
  return el("span", { class: "dot", style: `background: ${colourOf(kind)};` });
}
