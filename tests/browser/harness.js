// A real greenroom on loopback, and a real Chromium to look at it.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as rest } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

export const BINARY = resolve(process.env.GREENROOM_BINARY ?? join(ROOT, "target/debug/greenroom"));
const PATIENCE_MS = 1000 * Number(process.env.GREENROOM_PATIENCE ?? 90);

function findChromium() {
  const name = process.env.CHROMIUM ?? "chromium";
  const path = ["", ...process.env.PATH.split(delimiter)].map((folder) => resolve(folder, name)).find(existsSync);
  assert.ok(path, `${name} is not on the PATH; install it, or name a browser in CHROMIUM`);
  return path;
}

/** Polls until `check` neither throws nor gives false, and gives its result. */
export async function until(check) {
  for (const deadline = Date.now() + PATIENCE_MS; ; await rest(50)) {
    try {
      const result = await check();
      assert.notEqual(result, false, `this never came true: ${check}`);
      return result;
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/** Waits until an element shows this text, or text that matches this pattern. */
export function shows(locator, wanted) {
  return until(async () => {
    const text = await locator.innerText();
    assert.ok(wanted instanceof RegExp ? wanted.test(text) : text.includes(wanted), `no ${wanted} in:\n${text}`);
  });
}

/** Serves a copy of a world, which the test may edit. */
export class Service {
  constructor(world, { flags = [], token } = {}) {
    this.home = mkdtempSync(join(tmpdir(), "greenroom-"));
    this.world = join(this.home, "world");
    cpSync(join(ROOT, world), this.world, { recursive: true });
    Object.assign(this, { flags, token });
  }

  /** After a stop, it starts again on the same port. */
  async start() {
    const listen = this.url ? new URL(this.url).host : "127.0.0.1:0";
    const env = { ...process.env, GREENROOM_SERVER__ADMIN_TOKEN: this.token };
    const options = { cwd: this.home, env, stdio: ["ignore", "ignore", "pipe"] };
    this.process = spawn(BINARY, ["serve", this.world, "--listen", listen, ...this.flags], options);
    let log = "";
    this.url = await new Promise((resolve, reject) => {
      this.process.on("error", reject).on("close", () => reject(new Error(`greenroom has ended:\n${log}`)));
      createInterface(this.process.stderr).on("line", (line) => {
        log = `${log}${line}\n`.slice(-4000);
        const [, url] = /listening on (http:\S+)/.exec(line) ?? [];
        if (url) resolve(url);
      });
    });
    await until(async () => (await fetch(`${this.url}/readyz`)).ok);
    return this;
  }

  async stop(signal = "SIGKILL") {
    if (this.process?.kill(signal)) await once(this.process, "exit");
  }

  async remove() {
    await this.stop();
    rmSync(this.home, { recursive: true, force: true });
  }

  async request(method, path, body) {
    const headers = this.token ? { Authorization: `Bearer ${this.token}` } : {};
    const response = await fetch(`${this.url}${path}`, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    assert.ok(response.ok, `${method} ${path}: ${text}`);
    return text ? JSON.parse(text) : null;
  }

  get(path) {
    return this.request("GET", path);
  }

  async eval(actor, code) {
    const path = `/v1/actors/${encodeURIComponent(actor)}/eval?timeout=60`;
    return (await this.request("POST", path, { code })).results[0];
  }
}

export function launch(...flags) {
  const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
  return chromium.launch({ executablePath: findChromium(), args: [...args, ...flags] });
}

/** Opens the console. With GREENROOM_WEB set, its modules and styles come from src/web, with no build. */
export async function visit(browser, service, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 }, ...options });
  page.setDefaultTimeout(PATIENCE_MS);
  const [complaints, addresses] = [[], []];
  page.on("pageerror", (error) => complaints.push(error.stack));
  page.on("console", (message) => message.type() === "error" && complaints.push(message.text()));
  page.on("request", (request) => addresses.push(request.url()));
  page.on("websocket", (socket) => addresses.push(socket.url()));
  if (process.env.GREENROOM_WEB) {
    await page
      .context()
      .route(`${service.url}/web/**`, (route) =>
        route.fulfill({ path: join(ROOT, "src", new URL(route.request().url()).pathname) }),
      );
  }
  await page.addInitScript(recordCanvasText);
  await page.goto(service.url);
  return { page, complaints, addresses };
}

/** Runs in the page. `window.captions` has each text of the map's latest picture, and where it was drawn. */
function recordCanvasText() {
  const pen = CanvasRenderingContext2D.prototype;
  const { clearRect, fillText } = pen;
  Object.assign(window, { captions: [], labels: new Set() });
  pen.clearRect = function (...area) {
    window.captions = [];
    clearRect.apply(this, area);
  };
  pen.fillText = function (text, x, y, ...rest) {
    if (this.canvas.id === "map") window.captions.push({ text, x, y });
    else window.labels.add(text);
    fillText.call(this, text, x, y, ...rest);
  };
}

export function captions(page) {
  return page.evaluate(() => window.captions);
}

/** Where on the map's canvas a point of the world is. */
export function onScreen(page, point) {
  return page.evaluate(async ({ x, y }) => {
    const { camera } = await import("./web/map.js");
    return camera.screenAt(x, y);
  }, point);
}

export async function colourAt(page, canvas, point) {
  const read = (canvas, { x, y }) => [...canvas.getContext("2d").getImageData(x, y, 1, 1).data.slice(0, 3)];
  return page.locator(canvas).evaluate(read, await onScreen(page, point));
}

/** Waits until the map's tiles are all painted. */
export function groundDrawn(page) {
  return until(() => page.evaluate(async () => (await import("./web/map.js")).isGroundDrawn()));
}

export async function find(page, ref) {
  await page.locator("#find-text").fill(ref);
  await page.locator("#find-text").press("Enter");
}

/**
 * Runs a test on a fresh service and page. Whatever the test does, the page must log no error but the `expected`
 * ones, and must ask nothing of another origin.
 */
export async function withConsole(world, { expected, prepare, ...options }, test) {
  const service = new Service(world, options);
  const browser = await launch();
  try {
    prepare?.(service.world);
    await service.start();
    const { page, complaints, addresses } = await visit(browser, service);
    if (!options.token) await shows(page.locator("#connection"), "Live");
    await test({ page, service, addresses });

    const { host } = new URL(service.url);
    const foreign = addresses.filter((address) => new URL(address.replace(/^blob:/, "")).host !== host);
    const unexpected = complaints.filter((complaint) => !expected?.test(complaint));
    assert.deepEqual({ foreign, unexpected }, { foreign: [], unexpected: [] });
  } finally {
    await browser.close();
    await service.remove();
  }
}
