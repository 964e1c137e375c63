// Finds an actor by its name or id, and follows it.
import { actorPath, get, isRefusal } from "./api.js";
import { el, isTyping, part, show } from "./dom.js";
import { select } from "./inspector.js";
import { follow } from "./map.js";
import { attempt, notify } from "./notices.js";
import { everyone } from "./scene.js";

/** @import { Actor } from "./types.js" */

const SUGGESTIONS_MAX = 12;

const input = part("input", "find-text");

/** @param {string} text */
function bodiesLike(text) {
  const wanted = text.toLowerCase();
  return [...everyone.bodies.values()].filter(({ name }) => name?.toLowerCase().includes(wanted));
}

/**
 * An exact name or id wins, with or without a body. Failing that, part of a body's name will do.
 * @param {string} text
 */
async function lookUp(text) {
  const similar = bodiesLike(text);
  const exact = everyone.bodies.get(text) ?? similar.find(({ name }) => name === text);
  if (exact) return exact.id;
  try {
    /** @type {Actor} */
    const actor = await get(actorPath(text));
    return actor.id ?? similar[0]?.id;
  } catch (error) {
    if (["no_actor", "bad_name", "no_route"].some((code) => isRefusal(error, code))) return similar[0]?.id;
    throw error;
  }
}

async function find() {
  const text = input.value.trim();
  const id = text && (await lookUp(text));
  if (!id) return notify("Find", `No actor is called “${text}”.`);
  input.value = "";
  select(id);
  if (everyone.bodies.has(id)) follow(id);
  part("canvas", "map").focus();
}

export function startFind() {
  input.addEventListener("input", () => {
    const bodies = bodiesLike(input.value.trim()).slice(0, SUGGESTIONS_MAX);
    show(part("datalist", "find-names"), ...bodies.map(({ name, kind }) => el("option", { value: name ?? "" }, kind)));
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
