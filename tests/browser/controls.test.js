import assert from "node:assert/strict";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { captions, ROOT, shows, until, withConsole } from "./harness.js";

const YARD = "tests/browser/worlds/yard";
const OUTAGE = /WebSocket connection|net::ERR_|503/;

function press(page, name) {
  return page.getByRole("button", { name, exact: true }).click();
}

test("the world can be paused, stepped, saved and resumed", () =>
  withConsole(YARD, { expected: /400/ }, async ({ page, service }) => {
    assert.ok(await page.locator("#step").isDisabled());
    await press(page, "Pause");
    await shows(page.locator("#connection"), "Paused");
    const { tick, paused } = await service.get("/v1/world");
    assert.ok(paused);
    await press(page, "Step");
    await shows(page.locator("#figure-tick"), new RegExp(`^${(tick + 1).toLocaleString("en-US")}$`));

    await press(page, "Save");
    await page.locator("#save-name").fill("../out");
    await page.keyboard.press("Enter");
    await shows(page.locator("#save-error"), /\w/);
    await page.locator("#save-name").fill("noon");
    await page.keyboard.press("Enter");
    await shows(page.locator("#notices"), "Saved as noon.");
    assert.equal((await service.get("/v1/saves")).saves[0].name, "noon");

    await press(page, "Resume");
    await until(async () => (await service.get("/v1/world")).tick > tick + 2);
  }));

test("a refused reload names its file and line, and a good one clears that", () =>
  withConsole(YARD, { expected: /422/ }, async ({ page, service }) => {
    const path = join(service.world, "behaviours/puppet.lua");
    const source = readFileSync(path, "utf8");
    writeFileSync(path, `\n\nlocal = 1\n${source}`);
    await press(page, "Reload");
    await shows(page.locator("#notices"), "Reload failed in behaviours/puppet.lua, line 3");

    writeFileSync(path, `-- Mended.\n${source}`);
    const before = (await service.get("/v1/world")).scripts_version;
    await press(page, "Reload");
    const after = await until(async () => {
      const { scripts_version: version } = await service.get("/v1/world");
      return version !== before && version;
    });
    await shows(page.locator("#figure-scripts"), after.slice(0, 7));
    assert.equal(await page.locator(".notice.bad").count(), 0);
  }));

test("the prompt runs Lua, goes on with unfinished code, and remembers its history", () =>
  withConsole(YARD, { expected: /500/ }, async ({ page }) => {
    const [input, output] = [page.locator("#lua-code"), page.locator("#lua-output")];
    await page.getByRole("tab", { name: "Events" }).press("End");
    await page.keyboard.press("ArrowLeft");
    await input.fill("6 * 7, { a = { true } }");
    await input.press("Enter");
    await shows(output, "42, { a = { true } }");
    await input.fill("error('no luck')");
    await input.press("Enter");
    await shows(output.locator(".bad"), "eval:1: no luck");

    await input.fill("for n = 1, 3 do");
    await input.press("Enter");
    await until(async () => (await input.inputValue()) === "for n = 1, 3 do\n");
    await page.keyboard.type("self.n = n end return self.n * 111\n");
    await shows(output, "333");

    await page.reload();
    await page.getByRole("tab", { name: "Lua" }).click();
    await input.press("ArrowUp");
    assert.equal(await input.inputValue(), "for n = 1, 3 do\nself.n = n end return self.n * 111");
  }));

test("a service with a token asks for it, and it is never in an address", () =>
  withConsole(YARD, { token: "open-sesame-0123456789" }, async ({ page, service, addresses }) => {
    const offer = async (token) => {
      await page.getByLabel("Admin token", { exact: true }).fill(token);
      await page.keyboard.press("Enter");
    };
    await offer("a-wrong-guess");
    await shows(page.locator("#token-error"), "refused");
    await service.eval("main", `actor.spawn("puppet", nil, { name = "pip", x = 0, y = 0 })`);
    await offer((await service.request("POST", "/v1/sessions", { actor: "pip" })).token);
    await shows(page.locator("#token-error"), "a player's token");
    await offer(service.token);
    await shows(page.locator("#roster"), "pip");

    await page.reload();
    await shows(page.locator("#roster"), "pip");
    assert.ok(![...addresses, page.url()].some((address) => address.includes(service.token)));
    assert.doesNotMatch(await page.evaluate(() => JSON.stringify(localStorage)), /sesame/);
  }));

test("a token in the address's fragment is used, and taken out of the address", () =>
  withConsole(YARD, { token: "open-sesame-0123456789" }, async ({ page, service }) => {
    await shows(page.locator("#connection"), "Locked");
    // First in the page that is open, and then in a new one.
    for (const query of ["", "?again"]) {
      await page.evaluate(() => sessionStorage.clear());
      await page.goto(`${service.url}/${query}#token=${service.token}`);
      await shows(page.locator("#connection"), "Live");
      assert.equal(page.url(), `${service.url}/${query}`);
    }
  }));

test("the console reconnects to a restarted service, and forgets the old world", () =>
  withConsole(YARD, { expected: OUTAGE }, async ({ page, service }) => {
    const names = async () => (await captions(page)).map(({ text }) => text).join();
    await service.eval("main", `actor.spawn("puppet") actor.spawn("puppet", nil, { name = "old", x = 0, y = 0 })`);
    await until(async () => (await names()) === "old");
    await service.stop("SIGTERM");
    await shows(page.locator("#connection"), "Reconnecting");
    assert.ok(await page.locator("#pause").isDisabled());

    await service.start();
    await service.eval("main", `actor.spawn("puppet", nil, { name = "new", x = 2, y = 2 })`);
    await shows(page.locator("#connection"), "Live");
    await until(async () => (await names()) === "new");
  }));

test("the binary carries every file of the console", () =>
  withConsole(YARD, {}, async ({ service }) => {
    for (const name of readdirSync(join(ROOT, "src/web")).filter((name) => /\.(js|css|svg)$/.test(name))) {
      assert.ok((await fetch(`${service.url}/web/${name}`)).ok, `src/web/files.rs lacks ${name}`);
    }
  }));
