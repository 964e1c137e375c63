// Finds an actor by its name or id, and follows it. Finds a kind, and lists its actors.
import { get } from "./api.js";
import { el, isTyping, part, show } from "./dom.js";
import { select } from "./inspector.js";
import { kindNames, showKind } from "./kinds.js";
import { follow } from "./map.js";
import { attempt, notify } from "./notices.js";
import { everyone } from "./scene.js";

/** @import { Listed } from "./types.js" */

const SUGGESTIONS_MAX = 12;
/** Suggestions are fetched once the typing has paused for this long. */
const TYPING_MS = 150;

const input = part("input", "find-text");
let typing = 0;

/** @param {Record<string, string>} query */
async function actorsWith(query) {
  /** @type {{actors: Listed[]}} */
  const { actors } = await get(`v1/actors?${new URLSearchParams(query)}`);
  return actors;
}

/** @param {string} text */
function kindsLike(text) {
  return kindNames().filter((kind) => kind.toLowerCase().includes(text.toLowerCase()));
}

/**
 * The first of these wins: an id, a whole name, a whole kind, part of a name, part of a kind.
 * @param {string} text
 * @returns {Promise<{id?: string, kind?: string}>}
 */
async function lookUp(text) {
  const [byId] = /^\d{1,19}$/.test(text) ? await actorsWith({ ids: text }) : [];
  const named = byId ? [byId] : await actorsWith({ name: text });
  const kinds = kindsLike(text);
  const actor = named.find(({ name }) => name === text) ?? named[0];
  const kind = kinds.find((kind) => kind === text) ?? kinds.find((kind) => kind.length === text.length);
  if (actor) return { id: actor.id };
  if (kind) return { kind };
  const [similar] = await actorsWith({ search: text, limit: "1" });
  return similar ? { id: similar.id } : { kind: kinds[0] };
}

async function find() {
  const text = input.value.trim();
  const { id, kind } = text ? await lookUp(text) : {};
  if (!id && !kind) return notify("Find", `No actor or kind is called “${text}”.`);
  if (input.value.trim() === text) input.value = "";
  if (id) {
    select(id);
    if (everyone.bodies.has(id)) follow(id);
    part("canvas", "map").focus();
  } else if (kind) {
    showKind(kind);
    part("ul", "roster-list").focus();
  }
}

async function suggest() {
  const text = input.value.trim();
  const actors = text ? await actorsWith({ search: text, limit: String(SUGGESTIONS_MAX) }).catch(() => []) : [];
  if (input.value.trim() !== text) return;
  const kinds = kindsLike(text).slice(0, SUGGESTIONS_MAX);
  show(
    part("datalist", "find-names"),
    ...kinds.map((kind) => el("option", { value: kind }, "all of this kind")),
    ...actors.map(({ name, kind }) => el("option", { value: name ?? "" }, kind)),
  );
}

export function startFind() {
  input.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(suggest, TYPING_MS);
  });
  part("form", "find").addEventListener("submit", (event) => {
    event.preventDefault();
    attempt("Find", find);
  });
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.defaultPrevented || isTyping(event)) return;
    event.preventDefault();
    input.focus();
  });
}
