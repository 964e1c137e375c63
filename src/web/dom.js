// Builds the page from nodes. A string always becomes a text node, so nothing that a script says is ever markup.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Record<string, string | boolean>} attributes A string is the class. `false` leaves one out.
 * @param {Child[]} children
 */
export function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(typeof attributes === "string" ? { class: attributes } : attributes)) {
    if (value !== false) setAttribute(element, name, value === true ? "" : value);
  }
  element.append(...children.filter((child) => typeof child === "string" || child instanceof Node));
  return element;
}

/**
 * @param {HTMLElement} element
 * @param {string} name
 * @param {string} value
 */
function setAttribute(element, name, value) {
  // The content security policy refuses a style attribute, but not the same text given to the style object.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} id
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function part(tag, id) {
  const element = document.getElementById(id);
  if (element?.localName !== tag) throw new Error(`the page has no ${tag} with the id ${id}`);
  return /** @type {HTMLElementTagNameMap[Tag]} */ (element);
}

/**
 * Gives `parent` these children, changing only what differs, so that a refresh keeps the focus, the selected text and
 * the scroll position. The old nodes stay, so listeners belong on `parent`: see `onPress`.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function show(parent, ...children) {
  const focused = document.activeElement;
  const hadFocus = focused instanceof HTMLElement && parent.contains(focused);
  merge(parent, el("div", {}, ...children));
  if (!hadFocus || document.activeElement === focused) return;
  // The browser takes the focus from a node that is moved, as when rows are sorted, and from one that is removed.
  const heir = focused.isConnected ? focused : parent.closest("[tabindex]");
  if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
}

/**
 * @param {Element} parent
 * @param {Element} model
 */
function merge(parent, model) {
  const [before, after] = [identify(parent), identify(model)];
  for (const [key, node] of before) if (!after.has(key)) node.remove();
  let place = parent.firstChild;
  for (const [key, next] of after) {
    const node = before.get(key) ?? next;
    if (node === place) place = node.nextSibling;
    else parent.insertBefore(node, place);
    if (node === next) continue;

    if (node instanceof HTMLElement && next instanceof HTMLElement) {
      for (const name of node.getAttributeNames()) if (!next.hasAttribute(name)) node.removeAttribute(name);
      for (const { name, value } of next.attributes) {
        if (node.getAttribute(name) !== value) setAttribute(node, name, value);
      }
      merge(node, next);
    } else if (node.nodeValue !== next.nodeValue) node.nodeValue = next.nodeValue;
  }
}

/**
 * A child is the same as before if it has the same `data-key` or id, or else the same place among those of its tag.
 * @param {Element} parent
 */
function identify(parent) {
  /** @type {Map<string, ChildNode>} */
  const children = new Map();
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const node of parent.childNodes) {
    const name = `${node.nodeName} ${node instanceof HTMLElement ? (node.dataset.key ?? node.id) : ""}`;
    const count = counts.get(name) ?? 0;
    counts.set(name, count + 1);
    children.set(`${count} ${name}`, node);
  }
  return children;
}

/**
 * Calls `act` with the value of `data-NAME` when a control under `root` that has it is pressed.
 * @param {HTMLElement} root
 * @param {string} name
 * @param {(value: string, control: HTMLElement) => unknown} act
 */
export function onPress(root, name, act) {
  root.addEventListener("click", (event) => {
    const control = event.target instanceof Element && event.target.closest(`[data-${name}]`);
    if (control instanceof HTMLElement) act(control.dataset[name] ?? "", control);
  });
}

/**
 * Makes a long list a single Tab stop. The arrow keys, Home and End move between its controls, which have tabindex -1.
 * @param {HTMLElement} list
 */
export function walkWithArrows(list) {
  list.tabIndex = 0;
  list.addEventListener("keydown", (event) => {
    const controls = [...list.querySelectorAll("button")].filter((button) => button.tabIndex < 0);
    const now = controls.indexOf(/** @type {HTMLButtonElement} */ (event.target));
    const next = { ArrowDown: now + 1, ArrowUp: Math.max(now - 1, 0), Home: 0, End: controls.length - 1 }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    controls[next]?.focus();
  });
}

/**
 * @param {Element} button
 * @returns {boolean} Whether it is now pressed.
 */
export function toggle(button) {
  const pressed = button.getAttribute("aria-pressed") !== "true";
  button.setAttribute("aria-pressed", String(pressed));
  return pressed;
}

/** @param {Event} event */
export function isTyping(event) {
  return event.target instanceof Element && event.target.matches("input, textarea, select");
}

/**
 * @param {Child[]} headings
 * @param {Child[]} rows
 */
export function table(headings, rows) {
  return el("table", {}, el("thead", {}, el("tr", {}, ...headings)), el("tbody", {}, ...rows));
}
