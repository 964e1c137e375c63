// The event log, newest first. Matches are kept apart from the rest, so a rare one outlasts a flood of others.
import { connection, onClient, onRestart } from "./connection.js";
import { el, part, show, toggle, walkWithArrows } from "./dom.js";
import { count } from "./format.js";
import { coloured, inline, isTable } from "./lua.js";
import { learnKind, nameOf, onNames } from "./names.js";
import { actorLink } from "./portrait.js";
import { isOpen, onOpen } from "./tabs.js";

/** @typedef {import("./client/api.js").WorldEvent & {connection: number}} WorldEvent */

const KEPT_MAX = 5000;
const ROWS_MAX = 200;
/** In a flood, only the newest are drawn at each turn. */
const NEW_ROWS_MAX = 25;
const REDRAW_MS = 250;

const list = part("ol", "event-list");
const filter = part("input", "event-filter");
/** @type {WorldEvent[]} */
let kept = [];
/** @type {WorldEvent[]} Matches that have no row yet. */
let fresh = [];
/** @type {string[]} */
let words = [];
/** @type {Map<string, string>} The name under which the filter has seen each actor whose own name was not known. */
const filteredNames = new Map();
let isHeld = false;
let [seen, dropped] = [0, 0];

/**
 * The engine's events have no sender, and name their actor in the payload.
 * @param {WorldEvent} event
 */
function partsOf({ sender, payload }) {
  if (!isTable(payload) || !/^\d+$/.test(String(payload.actor ?? ""))) return { subject: sender, payload };
  const { actor, ...rest } = payload;
  const id = String(actor);
  return sender === null || sender === id ? { subject: id, payload: rest } : { subject: sender, payload };
}

/** @param {WorldEvent} event */
function matches(event) {
  if (words.length === 0) return true;
  const { subject, payload } = partsOf(event);
  const name = subject === null ? "" : nameOf(subject);
  if (subject !== null && name.endsWith(` ${subject}`) && filteredNames.size < KEPT_MAX)
    filteredNames.set(subject, name);
  const text = `${event.name} ${name} ${inline(payload, 2000)}`.toLowerCase();
  return words.every((word) => (/^-./.test(word) ? !text.includes(word.slice(1)) : text.includes(word)));
}

/** @param {WorldEvent} event */
function row(event) {
  const { subject, payload } = partsOf(event);
  const text = payload === null ? "" : inline(payload, 400);
  return el(
    "li",
    {},
    el("span", "tick", String(event.tick)),
    el("span", { class: "event", title: event.name }, event.name),
    el("span", "sender", subject !== null && actorLink(subject, { tabindex: "-1" })),
    el("code", { title: text }, ...coloured(text)),
  );
}

function addRows() {
  list.prepend(...fresh.splice(0).map(row).reverse());
  while (list.childElementCount > ROWS_MAX) list.lastElementChild?.remove();
}

/** An event can come before its actor's name is known. */
function rename() {
  for (const link of list.querySelectorAll("button")) show(link, nameOf(link.dataset.actor ?? ""));
  if (words.length === 0 || isHeld) return;
  const isRenamed = (/** @type {[string, string]} */ [id, name]) => nameOf(id) !== name;
  if ([...filteredNames].some(isRenamed)) refilter();
}

function redraw() {
  if (!isOpen("events") || document.hidden) return;
  const loss = dropped > 0 ? `, and ${count(dropped)} too many to send` : "";
  show(part("span", "event-note"), `${count(seen)} seen${loss}`);
  if (isHeld) return;
  if (fresh.length >= ROWS_MAX) {
    // The rows on show would not join up with the new ones.
    list.replaceChildren();
    fresh = fresh.slice(-NEW_ROWS_MAX);
  }
  addRows();
}

function refilter() {
  words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
  filteredNames.clear();
  fresh = kept.filter(matches).slice(-ROWS_MAX);
  list.replaceChildren();
  addRows();
}

export function startEvents() {
  onClient((client) => {
    client.on("events", (news, missed) => {
      const events = news.map((event) => ({ ...event, connection: connection.number }));
      for (const { name, payload } of events) {
        const isOfLife = name === "actor_created" || name === "actor_destroyed";
        if (isOfLife && isTable(payload)) learnKind(String(payload.actor), String(payload.kind));
      }
      seen += events.length;
      dropped += missed;
      kept = kept.concat(events).slice(-KEPT_MAX);
      fresh = fresh.concat(events.filter(matches)).slice(-ROWS_MAX);
    });
  });
  onNames(rename);
  onRestart(() => {
    kept = kept.filter((event) => event.connection === connection.number);
    [seen, dropped] = [kept.length, 0];
    refilter();
  });
  walkWithArrows(list);
  setInterval(redraw, REDRAW_MS);
  onOpen("events", () => !isHeld && fresh.length >= ROWS_MAX && refilter());
  filter.addEventListener("input", refilter);
  const hold = part("button", "event-hold");
  hold.addEventListener("click", () => {
    isHeld = toggle(hold);
    if (!isHeld) refilter();
  });
  part("button", "event-clear").addEventListener("click", () => {
    [kept, seen, dropped] = [[], 0, 0];
    refilter();
  });
}
