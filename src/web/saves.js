// The dialog that makes a named save.
import { explain, get, isRefusal, post } from "./api.js";
import { world } from "./controls.js";
import { el, part, show, table } from "./dom.js";
import { size } from "./format.js";
import { dismiss, notify } from "./notices.js";

/** @typedef {{name: string, path: string, bytes: number, modified: number}} Save */

const LISTED_MAX = 50;
/** Long enough to copy the path. */
const NOTICE_MS = 20_000;

const dialog = part("dialog", "save-dialog");
const input = part("input", "save-name");
const submit = part("button", "save-submit");
/** Counts the times that the dialog was opened, so that a slow save does not disturb a later dialog. */
let visit = 0;

/** @param {unknown} error */
function complain(error) {
  show(part("p", "save-error"), explain(error));
}

/** @param {number} seconds Since 1970. */
function timeOf(seconds) {
  return new Date(seconds * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}

/** @param {Save} save */
function row({ name, path, bytes, modified }) {
  const when = timeOf(modified);
  return el("tr", { title: path }, el("td", "wide", name), el("td", "number", size(bytes)), el("td", "number", when));
}

async function listSaves() {
  /** @type {{saves: Save[]}} */
  const { saves } = await get("v1/saves");
  return saves;
}

async function open() {
  complain("");
  input.value = "";
  submit.disabled = false;
  dialog.showModal();
  const latest = (await listSaves()).sort((one, other) => other.modified - one.modified).slice(0, LISTED_MAX);
  const headings = [el("th", {}, "Latest saves"), el("th", "number", "Size"), el("th", "number", "Written")];
  show(part("div", "save-list"), latest.length > 0 && table(headings, latest.map(row)));
}

/**
 * Asks the user before a save is replaced.
 * @param {string} name
 */
async function mayWrite(name) {
  const alike = (await listSaves()).filter((save) => save.name.toLowerCase() === name.toLowerCase());
  const earlier = alike.find((save) => save.name === name) ?? alike[0];
  if (!earlier) return true;
  const question = earlier.name === name ? "Replace it?" : "A disk that ignores letter case would replace it. Go on?";
  return confirm(`There is already a save called “${earlier.name}”, from ${timeOf(earlier.modified)}. ${question}`);
}

async function save() {
  // The page chooses the default name, so that it can ask about that one too.
  const [name, ownVisit] = [input.value.trim() || `tick-${world.tick}`, visit];
  const isStillOpen = () => dialog.open && visit === ownVisit;
  submit.disabled = true;
  complain("");
  dismiss(`Save ${name}`);
  try {
    if (!(await mayWrite(name))) return;
    await post("v1/saves", { name });
    if (isStillOpen()) dialog.close();
    const path = (await listSaves().catch(() => [])).find((save) => save.name === name)?.path;
    notify("Save", `Saved as ${name}.${path ? ` The file is ${path}` : ""}`, undefined, NOTICE_MS);
  } catch (error) {
    const cause = isRefusal(error, "timeout") ? "it is taking long, and may still be written" : explain(error);
    if (isStillOpen()) complain(cause);
    else notify(`Save ${name}`, `Saving ${name} failed`, cause);
  } finally {
    if (isStillOpen()) {
      submit.disabled = false;
      input.focus();
    }
  }
}

export function startSaves() {
  part("button", "save").addEventListener("click", () => {
    visit++;
    open().catch(complain);
  });
  part("button", "save-cancel").addEventListener("click", () => dialog.close());
  part("form", "save-form").addEventListener("submit", (event) => {
    event.preventDefault();
    save();
  });
}
