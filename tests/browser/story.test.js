// The inspector's account of how an actor came to be where it is.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { find, shows, withConsole } from "./harness.js";

const YARD = "tests/browser/worlds/yard";

test("the timeline runs from the selection to the actor's end, and tasks show their locals", () =>
  withConsole(YARD, { expected: /404/ }, async ({ page, service }) => {
    const timeline = page.locator("#actor-timeline");
    await service.eval("main", `actor.send(actor.spawn("cat", nil, { name = "tom", x = 0, y = 0 }), "mouse", "early")`);
    await service.eval("tom", `self.mood:go("calm") task.wait(0.2)`);
    await find(page, "tom");
    await shows(timeline, "Nothing has happened");
    await service.eval("main", `actor.send("tom", "mouse", "<b>late")`);
    await shows(timeline, /keen[\s\S]+mouse.*<b>late/);
    await service.eval("main", `actor.send("tom", "prowl", { "<b>" })`);
    await shows(timeline.locator('[data-topic="walk"]').first(), "body.move_to returned true");
    await shows(page.locator("#actor-tasks .locals", { hasText: "prey" }), /prey = \{"<b>"\}\s+speed = 1\.0/);
    assert.doesNotMatch(await timeline.innerText(), /early/);
    assert.equal(await page.locator("b").count(), 0);

    await service.request("DELETE", "/v1/actors/tom");
    await shows(page.locator("#inspector h2"), "ended");
    assert.equal(await timeline.locator("li").first().getAttribute("data-topic"), "life");
    await find(page, "main");
    await shows(timeline, "Nothing has happened");
  }));

test("the inspector says why an actor is in quarantine, also after a restart", () =>
  withConsole(YARD, { flags: ["--data", "data"], expected: /WebSocket|ERR_|503|fetch/ }, async ({ page, service }) => {
    await service.eval("main", `actor.spawn("owl", nil, { name = "hoot" })`);
    writeFileSync(join(service.world, "behaviours/owl.lua"), "return {\nreloaded = function() error('no perch') end }");
    await service.request("POST", "/v1/reload");
    await find(page, "hoot");
    const cause = /because its reload failed[\s\S]+behaviours\/owl\.lua:2: no perch/;
    await shows(page.locator("#actor-quarantine"), cause);

    await service.stop("SIGTERM");
    await service.start();
    await shows(page.locator("#inspector"), "Select an actor");
    await find(page, "hoot");
    await shows(page.locator("#actor-quarantine"), cause);
    await page.getByRole("button", { name: "Revive" }).click();
    await page.locator("#actor-quarantine").waitFor({ state: "detached" });
  }));
