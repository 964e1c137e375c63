// What the console shows must be so: when the service is in trouble, has restarted, or has done only part of a job.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { existsSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { BINARY, find, shows, until, withConsole } from "./harness.js";

const YARD = "tests/browser/worlds/yard";
const OUTAGE = /WebSocket connection|net::ERR_|503|Failed to fetch/;

function press(page, name) {
  return page.getByRole("button", { name, exact: true }).click();
}

function isGone(locator) {
  return until(async () => (await locator.count()) === 0);
}

test("a service that has stopped answering is not shown as live", () =>
  withConsole(YARD, { expected: OUTAGE }, async ({ page, service }) => {
    service.process.kill("SIGSTOP");
    await shows(page.locator("#connection"), "Not answering");
    assert.ok(await page.locator("#pause").isDisabled());
    service.process.kill("SIGCONT");
    await shows(page.locator("#connection"), "Live");
    assert.ok(await page.locator("#pause").isEnabled());
  }));

test("a world whose tick does not end is not shown as live", () =>
  withConsole(YARD, { flags: ["--set", "limits.steps_per_tick=1000000000"] }, async ({ page, service }) => {
    await service.eval(
      "main",
      `task.delay(0.5, function() for _ = 1, 50 do actor.send(actor.spawn("puppet"), "count", math.maxinteger) end end)`,
    );
    await shows(page.locator("#connection"), "Stalled");
  }));

test("a world that a debugger has stopped says so", () =>
  withConsole(YARD, { expected: /503/ }, async ({ page, service }) => {
    const adapter = spawn(BINARY, ["debug"], { stdio: ["pipe", "pipe", "ignore"] });
    let [seq, heard] = [0, ""];
    adapter.stdout.on("data", (bytes) => {
      heard += bytes;
    });
    const ask = (command, args) => {
      const body = JSON.stringify({ seq: ++seq, type: "request", command, arguments: args });
      adapter.stdin.write(`Content-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`);
    };
    try {
      await service.eval("main", `task.every(0.1, function() actor.spawn("owl") end)`);
      ask("initialize", { adapterID: "greenroom" });
      ask("attach", { url: service.url });
      await until(() => heard.includes('"initialized"'));
      ask("configurationDone", {});
      ask("pause", { threadId: 1 });
      await shows(page.locator("#connection"), "Stopped in a debugger");
      assert.ok(await page.locator("#pause").isDisabled());
      ask("disconnect", {});
      await shows(page.locator("#connection"), "Live");
    } finally {
      adapter.kill();
    }
  }));

test("a reload says which settings it has not applied, and who is still in quarantine", () =>
  withConsole(YARD, {}, async ({ page, service }) => {
    const [notices, settings] = [page.locator("#notices"), join(service.world, "world.toml")];
    writeFileSync(settings, "[world]\ntick_rate = 5\n[limits]\nactors = 9");
    await press(page, "Reload");
    await shows(notices, "Not applied until the service restarts: [world], [limits].");
    assert.doesNotMatch(await notices.innerText(), /Reloaded/);
    await page.reload();
    await shows(notices, "[world], [limits]");

    rmSync(settings);
    await service.eval("main", `actor.spawn("owl", nil, { name = "hoot" })`);
    writeFileSync(join(service.world, "behaviours/owl.lua"), "return { reloaded = function() error('no') end }");
    for (const _ of ["which fails in the owl", "which leaves the owl as it is"]) {
      await press(page, "Reload");
      await shows(notices, /incomplete[^[]+1 actor is in quarantine/);
    }
    await service.request("POST", "/v1/actors/hoot/revive");
    await isGone(page.locator(".notice.bad"));
  }));

test("with --watch, a refusal is shown until it is mended", () =>
  withConsole(YARD, { flags: ["--watch"], expected: /422/ }, async ({ page, service }) => {
    const path = join(service.world, "behaviours/owl.lua");
    writeFileSync(path, "\nlocal = 1");
    await shows(page.locator("#notices"), "Reload failed in behaviours/owl.lua, line 2");
    await press(page, "Reload");
    await until(async () => (await service.get("/v1/reload/last")).number >= 2);
    await shows(page.locator("#notices"), "Reload failed in behaviours/owl.lua, line 2");
    writeFileSync(path, "return {}");
    await shows(page.locator("#notices"), "Reloaded.");
    assert.equal(await page.locator(".notice.bad").count(), 0);
  }));

test("Save says where the file is, asks before it replaces one, and reports a late failure", () =>
  withConsole(YARD, { flags: ["--set", "data.named_saves=1"], expected: /503/ }, async ({ page, service }) => {
    const save = async (name) => {
      await page.locator("#save").click();
      await page.locator("#save-name").fill(name);
      await page.keyboard.press("Enter");
    };
    await save("noon");
    await shows(page.locator("#notices"), "The file is ");
    const [, path] = /The file is (.+)/.exec(await page.locator("#notices").innerText());
    assert.ok(path.endsWith("/saves/noon.save") && existsSync(path), path);

    const { ino } = statSync(path);
    const [question] = await Promise.all([page.waitForEvent("dialog").then(decline), save("noon")]);
    assert.match(question, /already a save called “noon”/);
    await until(() => page.locator("#save-submit").isEnabled());
    assert.equal(statSync(path).ino, ino);
    page.once("dialog", (dialog) => dialog.accept());
    await page.keyboard.press("Enter");
    await until(() => statSync(path).ino !== ino);
    await isGone(page.locator("dialog[open]"));

    service.process.kill("SIGSTOP");
    await save("dusk");
    await page.keyboard.press("Escape");
    service.process.kill("SIGCONT");
    await shows(page.locator("#notices"), /Saving dusk failed[\s\S]+data\.named_saves/);
  }));

async function decline(dialog) {
  await dialog.dismiss();
  return dialog.message();
}

test("each actor is credited with its own failures, and errors can be cleared", () =>
  withConsole(YARD, {}, async ({ page, service }) => {
    await service.eval(
      "main",
      `for _, name in ipairs({ "pip", "tom" }) do actor.spawn("puppet", nil, { name = name }) end
      for _, name in ipairs({ "pip", "pip", "tom" }) do actor.send(name, "fail", "no rope") end`,
    );
    await page.getByRole("tab", { name: "Errors" }).click();
    await shows(page.locator(".error header"), /^2 actors[\s\S]+3 times/);
    await shows(page.locator(".culprits"), /pip 2 times\s+tom once/);
    await service.eval("main", `for _ = 1, 25 do actor.send(actor.spawn("puppet"), "fail", "no rope") end`);
    await shows(page.locator(".error"), /Over 20 actors[\s\S]+28 times[\s\S]+other actors 7 times/);

    await page.locator("#error-clear").click();
    await isGone(page.locator(".error"));
    assert.ok(await page.locator("#error-count").isHidden());
    await service.eval("main", `actor.send("tom", "fail", "no rope")`);
    await shows(page.locator(".error header"), /^tom\s+puppet · task \S+ · tick \d+$/);
  }));

test("events name actors that have no body, and do not outlast a restart", () =>
  withConsole(YARD, { expected: OUTAGE }, async ({ page, service }) => {
    const list = page.locator("#event-list");
    // The list of actors never shows this one, so its name has to be looked up.
    await page.locator("#kinds").getByRole("button", { name: "owl" }).click();
    await shows(page.locator("#roster-title"), /owl/i);
    await page.getByLabel("Filter the events").fill("pip");
    await service.eval("main", `actor.spawn("puppet", nil, { name = "pip" })`);
    await service.eval("pip", `events.queue("bell", { pitch = 1.0, count = 1 })`);
    await shows(list, /bell\s+pip\s+\{ count = 1, pitch = 1\.0 \}/);
    await page.getByLabel("Filter the events").fill("");
    await service.eval("main", `events.queue("gong") actor.stop(actor.spawn("puppet"))`);
    await shows(list, /gong\s+main/);
    await shows(list, /actor_destroyed\s+puppet 3/);
    await find(page, "pip");
    await shows(page.locator("#inspector h2"), "pip");

    await service.stop("SIGTERM");
    await service.start();
    await shows(page.locator("#inspector"), "Select an actor");
    await service.eval("main", `actor.spawn("owl", nil, { name = "hoot" })`);
    await shows(list, /actor_created\s+hoot/);
    assert.doesNotMatch(await list.innerText(), /bell|gong|pip/);
  }));

test("the prompt shows what is printed, keeps floats, and goes on with an unfinished expression", () =>
  withConsole(YARD, {}, async ({ page, service }) => {
    const [input, last] = [page.locator("#lua-code"), page.locator("#lua-output > div").last()];
    const enter = async (code) => {
      await input.fill(code);
      await input.press("Enter");
    };
    await service.eval("main", `function self.greet() print("from the script") end self.speed = 3.0`);
    await page.getByRole("tab", { name: "Lua" }).click();
    await enter(`print("typed", "é\\"\\\\\u0001") self.greet() task.wait(0.1) return 1.0, 1, { 2.0, [3.5] = 0 / 0 }`);
    await shows(last.locator(".printed"), 'typed\té"\\\u0001\nfrom the script');
    await shows(last.locator(".result"), /^1\.0, 1, \{ 2\.0, \[3\.5\] = -?nan \}$/);
    await enter(`print("first") error("second")`);
    await shows(last, /\nfirst\s+eval:1: second/);
    for (const [start, rest, result] of [
      ["20 +", "22", "42"],
      ["{ a = 1,", "}", "{ a = 1 }"],
      ["('a'):rep(", "2)", '"aa"'],
    ]) {
      await enter(start);
      await until(async () => (await input.inputValue()) === `${start}\n`);
      await page.keyboard.type(`${rest}\n`);
      await shows(last.locator(".result"), result);
    }
    await page.keyboard.type("100 +\n20 +\n3\n");
    await shows(last.locator(".result"), /^123$/);
    await enter("1 + * 2");
    await shows(last.locator(".bad"), "eval:1:");
    await find(page, "main");
    await shows(page.locator("#actor-data"), "speed = 3.0");
  }));

test("Mail shows a burst, and search finds kinds and any name in any letter case", () =>
  withConsole(YARD, {}, async ({ page, service }) => {
    await service.eval(
      "main",
      `for _, name in ipairs({ "Élodie the elder", "Élodie", "owlish" }) do actor.spawn("puppet", nil, { name = name }) end
      actor.spawn("owl") task.wait() for _ = 1, 300 do actor.send("owlish", "note") end task.wait(0.5)`,
    );
    await shows(page.locator("#kinds tr", { hasText: "puppet" }), /puppet\s+3\s+300\s/);
    await find(page, "éLODIE");
    await shows(page.locator("#inspector h2 .name"), /^Élodie$/);
    await find(page, "ELDER");
    await shows(page.locator("#inspector h2 .name"), "the elder");
    await find(page, "Owl");
    await shows(page.locator("#roster"), /owl[\s\S]+owl 5/i);
    await find(page, "pupp");
    await shows(page.locator("#roster-title"), /puppet/i);
    await page.locator("#find-text").fill("ow");
    const suggestions = () => page.locator("#find-names option").evaluateAll((all) => all.map(({ value }) => value));
    await until(async () => (await suggestions()).join() === "owl,owlish");
  }));

test("the keyboard reaches the map soon, and keeps its place in a table that is sorted", () =>
  withConsole(YARD, {}, async ({ page, service }) => {
    const focused = () => page.evaluate(() => document.activeElement.id || document.activeElement.textContent);
    await service.eval("main", `for _ = 1, 90 do actor.spawn("cat") end`);
    await shows(page.locator("#roster"), "cat 91");
    const stops = [];
    while (stops.at(-1) !== "inspector" && !stops.includes("event-list") && stops.length < 60) {
      await page.keyboard.press("Tab");
      stops.push(await focused());
    }
    assert.ok(stops.slice(0, 6).includes("map") && stops.length < 35, stops.join());

    await page.locator("#kinds").getByRole("button", { name: "Count" }).press("Enter");
    assert.equal(await focused(), "Count");
    await page.locator("#kinds").focus();
    for (const key of ["End", "ArrowUp"]) await page.keyboard.press(key);
    assert.equal(await focused(), "owl");
    await service.eval("main", `for _ = 1, 95 do actor.spawn("owl") end`);
    await shows(page.locator("#kinds tbody tr").first(), "owl");
    assert.equal(await focused(), "owl");
  }));

test("the profile's lines are in sight beside many handlers", () =>
  withConsole("scripts", {}, async ({ page }) => {
    await page.getByRole("tab", { name: "Profile" }).click();
    await until(async () => (await page.locator("#profile-handlers tr").count()) > 12);
    for (const width of [1920, 1440, 1280, 400]) {
      await page.setViewportSize({ width, height: 800 });
      const [dock, lines] = await Promise.all(["#dock", "#profile-lines"].map((id) => page.locator(id).boundingBox()));
      assert.ok(lines.height > 80 && lines.y + lines.height <= dock.y + dock.height + 1, `at a width of ${width}`);
    }
  }));
