// What a player is shown of the messages that its actor pushes: `dialogue`, `status` and `notice`.
import { el, part, show } from "./dom.js";
import { clip } from "./format.js";
import { inline, isTable } from "./lua.js";
import { notify } from "./notices.js";

const ITEMS_MAX = 50;

const dialogue = part("section", "dialogue");
const status = part("dl", "status");

/**
 * @param {string} name
 * @param {unknown} payload
 */
export function showMessage(name, payload) {
  if (name === "dialogue") showDialogue(payload);
  else if (name === "status") showStatus(payload);
  else if (name === "notice") notify("notice", plain(isTable(payload) ? payload.text : payload));
}

/** @param {unknown} value */
function plain(value) {
  return typeof value === "string" ? clip(value, 4000) : inline(value);
}

/** @param {unknown} page Anything but a table closes the dialogue. */
export function showDialogue(page) {
  const hadFocus = dialogue.contains(document.activeElement);
  dialogue.hidden = !isTable(page);
  const { speaker = "", text = "", choices = [] } = isTable(page) ? page : {};
  const buttons = (Array.isArray(choices) ? choices.slice(0, ITEMS_MAX) : []).map((choice, index) => {
    const number = String(index + 1);
    return el("button", { type: "button", "data-choice": number }, el("kbd", {}, number), plain(choice));
  });
  const isLast = buttons.length === 0;
  if (isLast) buttons.push(el("button", { type: "button", "data-choice": "" }, el("kbd", {}, "Esc"), "Close"));
  dialogue.classList.toggle("last", isLast);
  const list = el("ol", {}, ...buttons.map((button) => el("li", {}, button)));
  show(dialogue, el("h3", {}, plain(speaker ?? "")), el("p", {}, plain(text ?? "")), list);
  if (hadFocus && (dialogue.hidden || !dialogue.contains(document.activeElement))) part("canvas", "map").focus();
}

/** A page with no choices has ended its conversation, so no message will come to close it. */
export function closeLastPage() {
  if (dialogue.classList.contains("last")) showDialogue(null);
}

/** @param {unknown} value A list is shown as its items, and a table as counts by name. */
function summary(value) {
  if (!isTable(value)) return plain(value);
  const entries = Object.entries(value).slice(0, ITEMS_MAX);
  const items = entries.map(([key, item]) => (Array.isArray(value) ? plain(item) : `${key} × ${plain(item)}`));
  return items.join(", ") || "none";
}

/** @param {unknown} fields */
export function showStatus(fields) {
  const entries = isTable(fields) ? Object.entries(fields).slice(0, ITEMS_MAX) : [];
  status.hidden = entries.length === 0;
  show(status, ...entries.map(([name, value]) => el("div", {}, el("dt", {}, name), el("dd", {}, summary(value)))));
}
