// The Lua prompt.
import { actorPath, explain, post, Refusal, request } from "./api.js";
import { el, part } from "./dom.js";
import { coloured, quoted } from "./lua.js";
import { recall, remember } from "./stored.js";
import { openTab } from "./tabs.js";

const HISTORY_MAX = 100;
const ENTRIES_MAX = 200;
const WAIT_SECONDS = 60;
const ROWS_MAX = 6;
/** An entry that has had no answer for this long is taken to be running, and not to be unfinished. */
const PARSE_MS = 2000;

const actor = part("input", "lua-actor");
const input = part("textarea", "lua-code");
const output = part("div", "lua-output");

const stored = recall("localStorage", "history");
let history = Array.isArray(stored) ? stored.map(String) : [];
/** Which entry of the history is in the input. One past the last is the draft. */
let place = history.length;
let draft = "";
/** @type {string[]} What was entered while the entry before it may still turn out to be unfinished. */
const entered = [];
let isSending = false;
/** @type {string | undefined} The text of prompt.lua, once it has been fetched. */
let wrapper;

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

/**
 * @param {string} ref
 * @param {string} code
 */
async function evaluate(ref, code) {
  wrapper ??= await (await request("web/prompt.lua")).text();
  const body = { code: `(function(...) ${wrapper} end)(self, ${quoted(code)}, true)` };
  /** @type {{results: [string, number, string | false, number, boolean?]}} */
  const { results } = await post(`${actorPath(ref)}/eval?timeout=${WAIT_SECONDS}`, body);
  const [text, lineCount, error, printedCount, isUnfinished] = results;
  const lines = lineCount > 0 ? text.split("\n") : [];
  return { printed: lines.slice(0, printedCount), values: lines.slice(printedCount).join("\n"), error, isUnfinished };
}

/** @param {string} code */
async function run(code) {
  const ref = actor.value.trim() || "main";
  const result = el("pre", "note", "…");
  const entry = el("div", {}, el("pre", {}, el("span", "good", `${ref}> `), ...coloured(code)), result);
  output.append(entry);
  if (output.childElementCount > ENTRIES_MAX) output.firstElementChild?.remove();
  output.scrollTop = output.scrollHeight;
  record(code);

  try {
    const { printed, values, error, isUnfinished } = await evaluate(ref, code);
    if (isUnfinished) {
      // Enter has only begun a new line, on which the user may already be typing.
      entry.remove();
      history = history.filter((earlier) => earlier !== code);
      place = history.length;
      remember("localStorage", "history", history);
      if (entered.length > 0) entered[0] = `${code}\n${entered[0]}`;
      else write(`${code}\n${input.value}`);
    }
    if (printed.length > 0) result.before(el("pre", "printed", `${printed.join("\n")}\n`));
    if (error) result.replaceWith(el("pre", "result bad", error));
    else if (values) result.replaceWith(el("pre", "result", ...coloured(values)));
    else result.replaceWith(printed.length > 0 ? "" : el("pre", "result note", "no result"));
  } catch (error) {
    const message = (error instanceof Refusal && error.problem.code === "failed" && error.problem.detail) || "";
    result.replaceWith(el("pre", "result bad", message || explain(error)));
  }
  output.scrollTop = output.scrollHeight;
}

async function enter() {
  if (input.value.trim()) entered.push(input.value.trimEnd());
  write("");
  if (isSending) return;
  isSending = true;
  for (let code = entered.shift(); code !== undefined; code = entered.shift()) {
    await Promise.race([run(code), new Promise((resolve) => setTimeout(resolve, PARSE_MS))]);
  }
  isSending = false;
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
    if (event.key === "Enter") enter();
    else if (event.key === "ArrowUp" && !before.includes("\n")) browse(-1);
    else if (event.key === "ArrowDown" && !after.includes("\n")) browse(1);
    else return;
    event.preventDefault();
  });
}
