// A Lua table as a tree. Only the branches that are open are built, so a large one costs little.
import { el } from "./dom.js";
import { count } from "./format.js";
import { coloured, inline, isTable, keyText } from "./lua.js";

const FIELDS_MAX = 200;

/**
 * @param {Record<string, unknown>} value
 * @param {Set<string>} opened The paths of the open branches, which each summary has as `data-branch`.
 * @param {string} path
 * @returns {HTMLElement}
 */
export function tree(value, opened, path = "") {
  const keys = Object.keys(value);
  const fields = keys.slice(0, FIELDS_MAX).map((key) => {
    const [field, name] = [value[key], Array.isArray(value) ? `[${Number(key) + 1}]` : keyText(key)];
    if (!isTable(field) || Object.keys(field).length === 0) {
      return el("li", { "data-key": key }, el("code", {}, `${name} = `, ...coloured(inline(field, 2000, true))));
    }
    const branch = `${path}.${name}`;
    const open = opened.has(branch);
    const preview = !open && el("span", "note", ` = ${inline(field, 60)}`);
    const summary = el("summary", { "data-branch": branch }, name, preview);
    return el("li", { "data-key": key }, el("details", { open }, summary, open && tree(field, opened, branch)));
  });
  const rest = keys.length - fields.length;
  return el("ul", "tree", ...fields, rest > 0 && el("li", "note", `and ${count(rest)} more`));
}
