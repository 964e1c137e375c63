// The table of kinds and subsystems, from /metrics.
import { request } from "./api.js";
import { onWelcome } from "./connection.js";
import { el, onPress, part, show, table, walkWithArrows } from "./dom.js";
import { compact, count, duration, size } from "./format.js";
import { redraw } from "./map.js";
import { parseMetrics, quantile } from "./metrics.js";
import { dealColours, dot } from "./palette.js";
import { poll } from "./poll.js";
import { listedKind, listKind } from "./roster.js";

/**
 * @import { Series } from "./metrics.js"
 * @typedef {ReturnType<typeof summarize>} Summary
 */

const WINDOW_MS = 30_000;
const SLOW_SECONDS = 0.1;

const COLUMNS = /** @type {const} */ ([
  ["name", "Kind", "Press a kind to list its actors"],
  ["actors", "Count", "Live actors"],
  ["mail", "Mail", "Messages that are waiting, or the longest queue of the last 30 s if that is more"],
  ["wait", "Wait", "From a send to its handler: the 99th percentile of the last 30 s"],
  ["run", "Run", "How long a handler or task runs at a time: the 99th percentile of the last 30 s"],
]);

const panel = part("section", "kinds");
/** @type {{at: number, actors: Map<string, Series>}[]} */
let scrapes = [];
/** @type {Summary[]} */
let summaries = [];
/** @type {(typeof COLUMNS)[number][0]} */
let order = "name";

/**
 * @param {string} label
 * @param {Series} now
 * @param {Series | undefined} before
 */
function summarize(label, { values, histograms }, before) {
  const slowest = (/** @type {string} */ name) => quantile(0.99, histograms.get(name), before?.histograms.get(name));
  const [depth, peak] = [values.get("mailbox_depth") ?? 0, values.get("mailbox_depth_peak") ?? 0];
  return {
    name: label.replace(/^script:/, ""),
    actors: values.get("actors") ?? null,
    quarantined: values.get("actors_quarantined") ?? 0,
    memory: values.get("lua_memory_bytes") ?? 0,
    depth,
    peak,
    // A burst comes and goes between two scrapes. A single message is no queue.
    mail: Math.max(depth, peak > 1 ? peak : 0),
    wait: slowest("message_wait_seconds_bucket"),
    run: slowest("handler_seconds_bucket"),
  };
}

/** @param {AbortSignal} signal */
async function scrape(signal) {
  const [actors, at] = [parseMetrics(await (await request("metrics", { signal })).text()), performance.now()];
  scrapes = [...scrapes.filter((scrape) => at - scrape.at < WINDOW_MS), { at, actors }];
  // Until the page has seen most of a window, the figures are since the service started.
  const oldest = scrapes.find((scrape) => at - scrape.at > WINDOW_MS * 0.8);
  summaries = [...actors].map(([label, series]) => summarize(label, series, oldest?.actors.get(label)));
  if (scrapes.length === 1) {
    dealColours(kindNames());
    redraw();
  }
  render();
}

/** @param {number | null} seconds */
function latency(seconds) {
  return el("td", `number ${seconds !== null && seconds >= SLOW_SECONDS ? "warn" : "note"}`, duration(seconds));
}

/** @param {Summary} summary */
function row({ name, actors, quarantined, memory, depth, peak, mail, wait, run }) {
  const pressed = String(name === listedKind());
  const label = {
    type: "button",
    class: "link",
    "data-kind": name,
    "aria-pressed": pressed,
    title: name,
    tabindex: "-1",
  };
  const title = `${size(memory)} of Lua, ${count(quarantined)} in quarantine`;
  const queue = `${count(depth)} waiting now. The longest queue of the last 30 s: ${count(peak)}`;
  return el(
    "tr",
    { "data-key": name },
    el("td", "wide", actors === null ? name : el("button", label, dot(name), name)),
    el("td", { class: `number ${quarantined ? "bad" : actors ? "" : "note"}`, title }, compact(actors ?? 1)),
    el("td", { class: `number ${depth ? "warn" : mail ? "" : "note"}`, title: queue }, compact(mail)),
    latency(wait),
    latency(run),
  );
}

function render() {
  const key = order;
  summaries.sort((one, other) => one.name.localeCompare(other.name));
  if (key !== "name") summaries.sort((one, other) => (other[key] ?? -1) - (one[key] ?? -1));
  const headings = COLUMNS.map(([column, text, title]) => {
    const [isName, button] = [column === "name", { type: "button", class: "link", "data-order": column, title }];
    const sort = column === order && (isName ? "ascending" : "descending");
    return el("th", { class: !isName && "number", "aria-sort": sort }, el("button", button, text));
  });
  const kinds = summaries.filter(({ actors }) => actors !== null).map(row);
  const subsystems = summaries.filter(({ actors }) => actors === null).map(row);
  show(panel, table(headings, [...kinds, el("tr", {}, el("th", { colspan: "5" }, "Subsystems")), ...subsystems]));
}

export function kindNames() {
  return summaries.filter(({ actors }) => actors !== null).map(({ name }) => name);
}

/** @param {string} kind */
export function showKind(kind) {
  listKind(kind);
  render();
  panel.querySelector('[aria-pressed="true"]')?.scrollIntoView({ block: "nearest" });
}

export function startKinds() {
  walkWithArrows(panel);
  onWelcome(() => {
    scrapes = [];
  });
  poll(1000, scrape);
  onPress(panel, "kind", (kind) => {
    listKind(kind === listedKind() ? null : kind);
    render();
  });
  onPress(panel, "order", (name) => {
    order = COLUMNS.find(([column]) => column === name)?.[0] ?? order;
    render();
  });
}
