// The dialog that makes a named save.
import { explain, get, post } from "./api.js";
import { el, part, show, table } from "./dom.js";
import { size } from "./format.js";
import { notify } from "./notices.js";

/** @typedef {{name: string, bytes: number, modified: number}} Save */

const LISTED_MAX = 50;

const dialog = part("dialog", "save-dialog");
const input = part("input", "save-name");
const submit = part("button", "save-submit");

/** @param {unknown} error */
function complain(error) {
  show(part("p", "save-error"), explain(error));
}

/** @param {Save} save */
function row({ name, bytes, modified }) {
  const when = new Date(modified * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  return el("tr", {}, el("td", "wide", name), el("td", "number", size(bytes)), el("td", "number", when));
}

async function open() {
  complain("");
  input.value = "";
  dialog.showModal();
  /** @type {{saves: Save[]}} */
  const { saves } = await get("v1/saves");
  const latest = saves.sort((one, other) => other.modified - one.modified).slice(0, LISTED_MAX);
  const headings = [el("th", {}, "Latest saves"), el("th", "number", "Size"), el("th", "number", "Written")];
  show(part("div", "save-list"), latest.length > 0 && table(headings, latest.map(row)));
}

async function save() {
  submit.disabled = true;
  try {
    /** @type {{name: string}} */
    const { name } = await post("v1/saves", { name: input.value.trim() || undefined });
    dialog.close();
    notify("Save", `Saved as ${name}.`);
  } finally {
    submit.disabled = false;
  }
}

export function startSaves() {
  part("button", "save").addEventListener("click", () => open().catch(complain));
  part("button", "save-cancel").addEventListener("click", () => dialog.close());
  part("form", "save-form").addEventListener("submit", (event) => {
    event.preventDefault();
    save().catch(complain);
  });
}
