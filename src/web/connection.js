// The admin stream, and the token for it. The stream is the first to ask, so no route is polled until it is let in.
import { credentials, get, parseJson, Refusal } from "./api.js";
import { AdminClient } from "./client/index.js";
import { part } from "./dom.js";
import { recall, remember } from "./stored.js";

/** @import { World } from "./types.js" */

const GREETING_RETRY_MS = 500;

const dialog = part("dialog", "token-dialog");
const input = part("input", "token");
const pill = part("span", "connection");

/** @type {((client: AdminClient) => void)[]} */
const listeners = [];
/** @type {(() => void)[]} */
const mourners = [];

/** @type {(() => void)[]} */
const greeters = [];
/** @type {(() => void)[]} */
const restartListeners = [];
/** @type {string | null} The service's process, as of the last welcome. */
let process = null;

/** `number` counts the stream's connections. */
export const connection = { isLive: false, number: 0 };

/** The folder of this page, so that the console also works under a proxy's prefix. */
export const SERVICE = new URL(".", location.href);

/** @param {(client: AdminClient) => void} listener Called with each new client: there is one for each token. */
export function onClient(listener) {
  listeners.push(listener);
}

/** @param {() => void} listener Called at each connection. The service may be another by then. */
export function onWelcome(listener) {
  greeters.push(listener);
}

/** @param {() => void} listener Called before the welcome, if the service is not the process that it was. */
export function onRestart(listener) {
  restartListeners.push(listener);
}

/** @param {() => void} listener */
export function onLoss(listener) {
  mourners.push(listener);
}

/**
 * @param {string} text
 * @param {"good" | "warn" | "bad"} tone
 */
export function showState(text, tone) {
  if (pill.textContent !== text) pill.textContent = text;
  pill.className = `pill ${tone}`;
  document.body.classList.toggle("stale", tone === "bad");
}

/**
 * @param {string | null} token
 * @param {boolean} wasTyped
 */
function open(token, wasTyped) {
  let wasWelcome = false;
  credentials.token = token;
  const client = new AdminClient({ url: SERVICE, token: token ?? undefined, parseJson: parseFrame });
  client.on("connect", ({ role }) => {
    if (role !== "admin") {
      client.close();
      return askForToken("That is a player's token. The console needs the admin's.");
    }
    wasWelcome = true;
    greet(client, ++connection.number);
    remember("sessionStorage", "token", token);
  });
  client.on("disconnect", ({ code }) => {
    mourn();
    showTrouble(code === "disconnected" ? "" : code);
  });
  client.on("close", (error) => {
    if (!error) return;
    mourn();
    remember("sessionStorage", "token", null);
    // A token that was once good may be refused because the service now has none.
    if (token !== null && (wasWelcome || !wasTyped)) open(null, false);
    else askForToken(wasTyped ? "The service refused that token." : "");
  });
  for (const listener of listeners) listener(client);
}

/** @param {string} text */
function parseFrame(text) {
  return parseJson(text, text.startsWith('{"type":"events"'));
}

/**
 * After a restart an id may be another actor's, so no panel refreshes until it is known whether there was one.
 * @param {AdminClient} client
 * @param {number} number The connection's.
 */
async function greet(client, number) {
  const world = await get("v1/world").catch(() => null);
  if (!client.connected || number !== connection.number) return;
  if (!world) return void setTimeout(greet, GREETING_RETRY_MS, client, number);
  const earlier = process;
  process = /** @type {World} */ (world).process;
  if (earlier !== null && earlier !== process) for (const listener of restartListeners) listener();
  connection.isLive = true;
  for (const listener of greeters) listener();
}

function mourn() {
  connection.isLive = false;
  for (const listener of mourners) listener();
}

/**
 * A browser does not tell why a WebSocket was refused, so a route is asked.
 * @param {string} reason
 */
async function showTrouble(reason) {
  showState(reason ? `Reconnecting (${reason})` : "Reconnecting", "bad");
  if (reason) return;
  const error = await get("v1/world").catch((error) => error);
  if (error instanceof Refusal && !connection.isLive) showState(`Reconnecting (${error.message})`, "bad");
}

/** @param {string} complaint */
function askForToken(complaint) {
  showState("Locked", "warn");
  part("p", "token-error").textContent = complaint;
  dialog.showModal();
}

/** A service that has made its own token logs an address that ends in `#token=...`. It must not stay on show. */
function takeTokenFromAddress() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return null;
  history.replaceState(null, "", location.pathname + location.search);
  remember("sessionStorage", "token", token);
  return token;
}

export function connect() {
  dialog.addEventListener("cancel", (event) => event.preventDefault());
  dialog.addEventListener("close", () => {
    const token = input.value.trim();
    input.value = "";
    open(token || null, token !== "");
  });
  // Following the address of a restarted service changes only the fragment, which does not load the page again.
  addEventListener("hashchange", () => takeTokenFromAddress() && location.reload());
  const token = takeTokenFromAddress() ?? recall("sessionStorage", "token");
  open(typeof token === "string" ? token : null, false);
}
