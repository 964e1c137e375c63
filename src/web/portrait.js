// One actor, as the inspector shows it.
import { world } from "./controls.js";
import { el } from "./dom.js";
import { count, duration, size } from "./format.js";
import { coloured, inline, isTable } from "./lua.js";
import { nameOf, titleOf } from "./names.js";
import { dot } from "./palette.js";
import { tree } from "./tree.js";

/**
 * @import { Child } from "./dom.js"
 * @import { Timeline } from "./timeline.js"
 * @import { Actor, Frame, Letter, Local, Quarantine, Task } from "./types.js"
 */

const FRAMES_MAX = 8;
const TONES = { running: "good", paused: "warn", quarantined: "bad" };

/**
 * A button that selects an actor.
 * @param {string} id
 * @param {{text?: string, tabindex?: string}} options
 */
export function actorLink(id, { text = nameOf(id), ...attributes } = {}) {
  return el("button", { type: "button", class: "link", "data-actor": id, ...attributes }, text);
}

/**
 * @param {Actor} actor
 * @param {{hasEnded: boolean, isFollowed: boolean, opened: Set<string>, timeline: Timeline | null}} view
 */
export function portrait(actor, { hasEnded, isFollowed, opened, timeline }) {
  const { state, mail, recent, states } = actor;
  const tasks = actor.tasks.toSorted((one, other) => Number(isOwn(other)) - Number(isOwn(one)));
  const hasFields = isTable(state) && Object.keys(state).length > 0;
  const data = hasFields ? tree(state, opened) : el("code", "note", inline(state));
  return [
    el("header", {}, ...heading(actor, hasEnded), !hasEnded && actions(actor, isFollowed)),
    actor.quarantine && section("quarantine", "Quarantine", causeOf(actor.quarantine)),
    states.length > 0 && section("states", "States", states.map(activeState)),
    section("tasks", "Tasks", tasks.map(task), actor.task_count),
    section("timeline", "Timeline", [timeline?.render()]),
    section("data", "Data", [data]),
    section("mailbox", "Mailbox", mail.map(letter), actor.mailbox),
    section("recent", "Recent messages", recent.map(letter).reverse()),
  ];
}

/**
 * @param {Actor} actor
 * @param {boolean} hasEnded
 */
function heading(actor, hasEnded) {
  const { id, kind, x, y, status, memory, connected } = actor;
  const place = x === null || y === null ? "no body" : `at ${x.toFixed(1)}, ${y.toFixed(1)}`;
  const facts = [kind, `id ${id}`, place, size(memory), ...(connected ? ["a client is connected"] : [])];
  const pill = hasEnded ? el("span", "pill bad", "ended") : el("span", `pill ${TONES[status]}`, status);
  return [el("h2", {}, dot(kind), el("span", "name", titleOf(actor)), pill), el("p", "note", facts.join(" · "))];
}

/**
 * @param {Actor} actor
 * @param {boolean} isFollowed
 */
function actions({ x, status }, isFollowed) {
  /** @type {(action: string, text: string, more?: Record<string, string | boolean>) => HTMLElement} */
  const button = (action, text, more) => el("button", { type: "button", "data-action": action, ...more }, text);
  return el(
    "div",
    "actions",
    button("follow", "Follow", { "aria-pressed": String(isFollowed), disabled: x === null }),
    button("lua", "Run Lua here"),
    button("play", "Play as"),
    button("stop", "Stop"),
    status === "quarantined" && button("revive", "Revive", { class: "primary" }),
  );
}

/**
 * @param {string} id
 * @param {string} title
 * @param {Child[]} items
 * @param {number} [total] How many there are, of which the items are the first.
 */
function section(id, title, items, total) {
  const rest = (total ?? 0) - items.length;
  return el(
    "section",
    { id: `actor-${id}` },
    el("h3", {}, total ? `${title} · ${count(total)}` : title),
    ...items,
    rest > 0 ? el("p", "note", `and ${count(rest)} more`) : items.length === 0 && el("p", "note", "None"),
  );
}

/** @param {Quarantine} quarantine */
function causeOf({ tick, reason, task, error, traceback }) {
  return [
    el("p", {}, `Since tick ${count(tick)}, because ${reason}.`),
    error && el("p", "note", task ? `Its last error, in ${task}:` : "Its last error:"),
    error && el("pre", "bad", error),
    traceback.length > 0 && el("pre", "note", traceback.join("\n")),
  ];
}

/** @param {Actor["states"][number]} active */
function activeState({ name, state }) {
  const steps = state.split(" > ").flatMap((step, index, all) => {
    const isLast = index === all.length - 1;
    return isLast ? el("span", "pill good", step) : [el("span", {}, step), el("span", "note", "›")];
  });
  return el("div", "state", el("span", "note", `${name}:`), ...steps);
}

/**
 * Whether a line is the world's own, and not the engine's or the library's.
 * @param {Frame} frame
 */
function isOwn({ at }) {
  return at !== null && !at.startsWith("greenroom/");
}

/** @param {Task} task */
function task({ task: name, status, due, stack, at, source, locals }) {
  const own = stack.filter(isOwn);
  const frames = own.length > 0 || at === null ? own : [{ at, source }];
  const left = due === null ? null : Math.max(due - world.tick, 0) / world.tick_rate;
  const deadline = left !== null && el("span", "note", left > 0 ? `due in ${duration(left)}` : "due now");
  const tone = status.startsWith("waiting") ? "note" : "good";
  const rest = frames.length - FRAMES_MAX;
  // `self` has a section of its own, and `_` is what a script does not care about.
  const shown = locals.filter((local) => local.name !== "self" && local.name !== "_");
  return el(
    "article",
    "task",
    el("header", {}, el("strong", {}, name), el("span", `pill ${tone}`, status), deadline),
    el("ol", {}, ...frames.slice(0, FRAMES_MAX).map(frame), rest > 0 && el("li", "frame note", `and ${rest} more`)),
    shown.length > 0 && el("ul", { class: "locals", "aria-label": `Locals at ${at}` }, ...shown.map(local)),
  );
}

/** @param {Local} local */
function local({ name, value }) {
  return el("li", { title: value }, el("code", {}, `${name} = `, ...coloured(value)));
}

/**
 * @param {Frame} frame
 * @param {number} index The first is where the task waits, and the others are its callers.
 */
function frame({ at, source, function: description }, index) {
  const [, name] = /'(.+)'/.exec(description ?? "") ?? [];
  const code = source?.trim() ?? "";
  const place = el("code", "note", at, index === 0 && name && ` in ${name}`);
  return el("li", { class: "frame", title: index > 0 && code }, place, code && el("pre", {}, ...coloured(code)));
}

/** @param {Letter} letter */
function letter({ name, from, tick, payload }) {
  const sender = from === null ? [] : [el("span", "note", "from"), actorLink(from)];
  return el(
    "div",
    "letter",
    el("header", {}, el("code", "lua-call", name), ...sender, el("span", "note tick", `tick ${count(tick)}`)),
    payload !== null && el("code", {}, ...coloured(inline(payload, 300))),
  );
}
