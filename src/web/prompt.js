// The Lua prompt.
import { actorPath, explain, post, Refusal } from "./api.js";
import { el, part } from "./dom.js";
import { clip } from "./format.js";
import { coloured, pretty } from "./lua.js";
import { recall, remember } from "./stored.js";
import { openTab } from "./tabs.js";

const HISTORY_MAX = 100;
const ENTRIES_MAX = 200;
const RESULT_LENGTH_MAX = 100_000;
const ROWS_MAX = 6;

const actor = part("input", "lua-actor");
const input = part("textarea", "lua-code");
const output = part("div", "lua-output");

const stored = recall("localStorage", "history");
let history = Array.isArray(stored) ? stored.map(String) : [];
/** Which entry of the history is in the input. One past the last is the draft. */
let place = history.length;
let draft = "";

/** @param {string} ref */
export function promptIn(ref) {
  actor.value = ref;
  openTab("lua");
  input.focus();
}

/** @param {string} code */
function write(code) {
  if (input.value !== code) input.value = code;
  input.rows = Math.min(code.split("\n").length, ROWS_MAX);
}

/** @param {string} code */
function record(code) {
  history = [...history.filter((earlier) => earlier !== code), code].slice(-HISTORY_MAX);
  place = history.length;
  remember("localStorage", "history", history);
}

async function run() {
  const [code, ref] = [input.value.trimEnd(), actor.value.trim() || "main"];
  if (!code) return;
  const result = el("pre", "note", "…");
  const entry = el("div", {}, el("pre", {}, el("span", "good", `${ref}> `), ...coloured(code)), result);
  output.append(entry);
  if (output.childElementCount > ENTRIES_MAX) output.firstElementChild?.remove();
  output.scrollTop = output.scrollHeight;
  write("");
  record(code);

  try {
    /** @type {{results: unknown[]}} */
    const { results } = await post(`${actorPath(ref)}/eval`, { code });
    const text = clip(results.map((value) => pretty(value)).join(", "), RESULT_LENGTH_MAX);
    result.replaceWith(text ? el("pre", "result", ...coloured(text)) : el("pre", "result note", "no result"));
  } catch (error) {
    const message = (error instanceof Refusal && error.problem.code === "failed" && error.problem.detail) || "";
    if (/^eval:\d+: .* near <eof>$/.test(message) && input.value === "") {
      // The code is not finished, so Enter has only begun a new line.
      entry.remove();
      history = history.filter((earlier) => earlier !== code);
      place = history.length;
      write(`${code}\n`);
    } else result.replaceWith(el("pre", "result bad", message || explain(error)));
  }
  output.scrollTop = output.scrollHeight;
}

/** @param {-1 | 1} direction */
function browse(direction) {
  if (place === history.length) draft = input.value;
  place = Math.min(Math.max(place + direction, 0), history.length);
  write(history[place] ?? draft);
}

export function startPrompt() {
  input.addEventListener("input", () => write(input.value));
  input.addEventListener("keydown", (event) => {
    if (event.isComposing || event.shiftKey) return;
    const [before, after] = [input.value.slice(0, input.selectionStart), input.value.slice(input.selectionEnd)];
    if (event.key === "Enter") run();
    else if (event.key === "ArrowUp" && !before.includes("\n")) browse(-1);
    else if (event.key === "ArrowDown" && !after.includes("\n")) browse(1);
    else return;
    event.preventDefault();
  });
}
