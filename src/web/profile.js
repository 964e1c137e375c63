// Where the scripts spend their time: by handler, and by line.
import { get, request } from "./api.js";
import { el, part, show, table } from "./dom.js";
import { compact, duration } from "./format.js";
import { coloured } from "./lua.js";
import { attempt } from "./notices.js";
import { dot } from "./palette.js";
import { poll } from "./poll.js";
import { isOpen, onOpen } from "./tabs.js";

/**
 * @import { Child } from "./dom.js"
 * @import { Profile } from "./types.js"
 */

const ROWS_MAX = 100;

const period = part("select", "profile-window");
const note = part("span", "profile-note");

/** @param {Record<string, string>} query */
function path(query = {}) {
  return `v1/profile?${new URLSearchParams(period.value ? { ...query, seconds: period.value } : query)}`;
}

/**
 * A row with a bar behind it.
 * @param {number} share
 * @param {Child[]} cells
 */
function row(share, ...cells) {
  const percent = `${(100 * (share || 0)).toFixed(1)}%`;
  return el("tr", { class: "share", style: `--share: ${percent};` }, ...cells, el("td", "number", percent));
}

/** @param {string[]} titles All but the first are over numbers. */
function headings(...titles) {
  return titles.map((title, index) => el("th", { class: index > 0 && "number" }, title));
}

/** @param {Profile["handlers"]} handlers */
function handlerTable(handlers) {
  const total = handlers.reduce((sum, { seconds }) => sum + seconds, 0);
  const rows = handlers.slice(0, ROWS_MAX).map(({ kind, handler, runs, steps, seconds }) => {
    const name = el("td", { class: "wide", title: `${kind} ${handler}` }, dot(kind), `${kind} `, handler);
    const figures = [compact(runs), compact(steps), duration(seconds)].map((text) => el("td", "number note", text));
    return row(seconds / total, name, ...figures);
  });
  return table(headings("Handler", "Runs", "Steps", "Time", "Share"), rows);
}

/** @param {Profile["lines"]} lines */
function lineTable(lines) {
  if (lines.length === 0) return el("p", "empty", "No line has run for long enough to be sampled.");
  const total = lines.reduce((sum, { samples }) => sum + samples, 0);
  const rows = lines.slice(0, ROWS_MAX).map(({ kind, at, source, samples }) => {
    const code = el("code", {}, ...coloured(source?.trim() ?? ""));
    const title = `${kind}: ${at} ${source ?? ""}`;
    return row(samples / total, el("td", { class: "wide", title }, dot(kind), el("span", "note", `${at} `), code));
  });
  return table(headings("Line", "Share"), rows);
}

/** @param {AbortSignal} signal */
async function fetchProfile(signal) {
  if (!isOpen("profile")) return;
  /** @type {Profile} */
  const { seconds, handlers, lines } = await get(path(), signal);
  const busy = handlers.reduce((sum, handler) => sum + handler.seconds, 0);
  show(note, `${duration(busy)} in Lua over ${duration(seconds)}`);
  show(part("div", "profile-handlers"), handlerTable(handlers));
  show(part("div", "profile-lines"), lineTable(lines));
}

async function download() {
  const href = URL.createObjectURL(await (await request(path({ format: "folded" }))).blob());
  el("a", { href, download: "greenroom.folded" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function startProfile() {
  const refresh = poll(1000, fetchProfile, (refusal) => show(note, refusal.message));
  onOpen("profile", refresh);
  period.addEventListener("change", () => {
    show(note, "Measuring…");
    refresh();
  });
  part("button", "profile-download").addEventListener("click", () => attempt("Download", download));
}
