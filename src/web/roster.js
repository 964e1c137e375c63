// The list of actors, a page at a time. It is the way to those that have no body.
import { get } from "./api.js";
import { onRestart } from "./connection.js";
import { el, part, show, walkWithArrows } from "./dom.js";
import { count } from "./format.js";
import { picture } from "./map.js";
import { learn, titleOf } from "./names.js";
import { dot } from "./palette.js";
import { poll } from "./poll.js";

/** @import { Listed } from "./types.js" */

const PAGE_ACTORS = 100;

const list = part("ul", "roster-list");
const [back, forward] = [part("button", "roster-back"), part("button", "roster-next")];
/** @type {string | null} */
let kind = null;
/** @type {string[]} Where each page after the first begins, up to the one on show. */
let cursors = [];
/** @type {string | null} */
let next = null;

const refresh = poll(1000, fetchPage);

export function listedKind() {
  return kind;
}

/** @param {string | null} chosen */
export function listKind(chosen) {
  kind = chosen;
  turnTo([]);
}

/** @param {string[]} pages */
function turnTo(pages) {
  [cursors, next, list.scrollTop] = [pages, null, 0];
  refresh();
}

/** @param {Listed} actor */
function row(actor) {
  const { id, status, mailbox } = actor;
  const isSelected = id === picture.selected;
  const attributes = { type: "button", class: "link", "data-actor": id, "aria-current": String(isSelected) };
  const button = el(
    "button",
    { ...attributes, tabindex: "-1" },
    dot(actor.kind),
    el("span", "name", titleOf(actor)),
    status !== "running" && el("span", `pill ${status === "paused" ? "warn" : "bad"}`, status),
    mailbox > 0 && el("span", "pill warn", `${count(mailbox)} waiting`),
    el("span", "note", id),
  );
  return el("li", { "data-key": id }, button);
}

/** @param {AbortSignal} signal */
async function fetchPage(signal) {
  const [query, after] = [new URLSearchParams({ limit: String(PAGE_ACTORS) }), cursors.at(-1)];
  if (kind !== null) query.set("kind", kind);
  if (after !== undefined) query.set("after", after);
  /** @type {{actors: Listed[], next: string | null}} */
  const page = await get(`v1/actors?${query}`, signal);
  next = page.next;
  page.actors.forEach(learn);
  const focused = document.activeElement;
  back.disabled = after === undefined;
  forward.disabled = next === null;
  if ([back, forward].some((button) => button === focused && button.disabled)) list.focus();
  show(part("h2", "roster-title"), kind === null ? "Actors" : `Actors · ${kind}`);
  show(list, ...page.actors.map(row), page.actors.length === 0 && el("li", "empty", "None"));
}

export function startRoster() {
  back.addEventListener("click", () => turnTo(cursors.slice(0, -1)));
  forward.addEventListener("click", () => next !== null && turnTo([...cursors, next]));
  list.addEventListener("click", refresh);
  walkWithArrows(list);
  onRestart(() => listKind(null));
}
