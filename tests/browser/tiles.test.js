// The expected pictures are Tiled's own: see docs/internals/web-console.md.
import assert from "node:assert/strict";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { colourAt, find, groundDrawn, onScreen, ROOT, shows, until, withConsole } from "./harness.js";
import { writeLargeMap } from "./large-map.js";

const GALLERY = "tests/browser/worlds/gallery";
const SOLID_WALL = [66, 87, 79];
/** In each of red, green and blue. Tiled and Chromium round differently when they blend. */
const TOLERANCE = 3;

const withMap = (map, options, run) =>
  withConsole(GALLERY, { flags: ["--set", `world.map=maps/${map}`], ...options }, run);
const press = (page, name) => page.locator("#layers").getByRole("button", { name }).click();

/** Runs in the page. Shows the map's pixels one to one, with the pixel `corner` at the canvas's top left. */
async function lookAt(corner) {
  const { camera, pan } = await import("./web/map.js");
  Object.assign(camera, { scale: camera.projection.side, ...camera.projection.toTiles(corner.x, corner.y) });
  pan(camera.width / 2, camera.height / 2);
}

/** Runs in the page. Lists where the ground differs from a picture, which is transparent where it has no tile. */
async function differences(canvas, { bytes, tolerance }) {
  const expected = await createImageBitmap(new Blob([new Uint8Array(bytes)]));
  const { width, height } = expected;
  const pen = new OffscreenCanvas(width, height).getContext("2d");
  const drawn = canvas.getContext("2d").getImageData(0, 0, width, height).data;
  const onBackdrop = ["#14201b", "#0b100f"].map((backdrop) => {
    pen.fillStyle = backdrop;
    pen.fillRect(0, 0, width, height);
    pen.drawImage(expected, 0, 0);
    return pen.getImageData(0, 0, width, height).data;
  });
  const found = [];
  for (let at = 0; at < drawn.length; at += 4) {
    // The floor is behind the tiles, and the page beside it. Their edge is a blend of the two.
    const fits = (part) =>
      drawn[part] <= onBackdrop[0][part] + tolerance && drawn[part] >= onBackdrop[1][part] - tolerance;
    if (![at, at + 1, at + 2].every(fits)) found.push(`${(at / 4) % width},${Math.floor(at / 4 / width)}`);
  }
  return found;
}

async function compare(page, picture, corner) {
  await page.evaluate(lookAt, corner);
  await groundDrawn(page);
  const bytes = [...readFileSync(join(ROOT, GALLERY, "expected", picture))];
  return page.locator("#ground").evaluate(differences, { bytes, tolerance: TOLERANCE });
}

async function assertDrawnAs(page, picture, corner) {
  await until(async () => assert.deepEqual((await compare(page, picture, corner)).slice(0, 20), []));
}

async function showOnlyTiles(page) {
  await page.setViewportSize({ width: 1700, height: 900 });
  for (const name of ["Walls", "Objects"]) await press(page, name);
}

// Tiled widens its picture by the layers' offsets.
const ORTHOGONAL_CORNER = { x: 0, y: -7 };

test("flips, offsets, opacity, collections and tile objects are drawn as Tiled draws them, under the walls", () =>
  withMap("orthogonal.tmx", {}, async ({ page }) => {
    await showOnlyTiles(page);
    await assertDrawnAs(page, "orthogonal.png", ORTHOGONAL_CORNER);
    assert.ok(await page.locator("#map-images").isHidden());

    await press(page, "Walls");
    const covered = (await compare(page, "orthogonal.png", ORTHOGONAL_CORNER)).map((at) => at.split(",").map(Number));
    const isOnWall = ([x, y]) => x >= 159 && x <= 224 && y + ORTHOGONAL_CORNER.y >= 95;
    assert.ok(covered.length > 4 * 15 * 15 && covered.every(isOnWall), `${covered.length} pixels differ`);

    await press(page, "Tiles");
    await until(async () => assert.deepEqual(await colourAt(page, "#ground", { x: 10.5, y: 6.5 }), SOLID_WALL));
  }));

test("an isometric map is drawn as Tiled draws it, and a click finds the body on a tile", () =>
  withMap("isometric.tmx", {}, async ({ page, service }) => {
    await showOnlyTiles(page);
    await assertDrawnAs(page, "isometric.png", { x: -80, y: 0 });

    await service.eval("main", "body.teleport(5.5, 1.5)");
    assert.deepEqual(await onScreen(page, { x: 5.5, y: 1.5 }), { x: 80 + 64, y: 56 });
    await until(async () => {
      await page.locator("#map").click({ position: { x: 80 + 64, y: 56 } });
      return page.locator("#inspector h2", { hasText: "main" }).isVisible();
    });
  }));

test("an LDtk level is drawn once a script loads it, for an admin who has a token", () =>
  withMap("isometric.tmx", { token: "a-token-for-the-gallery", expected: /401/ }, async ({ page, service }) => {
    await page.goto(`${service.url}/#token=${service.token}`);
    await shows(page.locator("#connection"), "Live");
    await showOnlyTiles(page);
    await assertDrawnAs(page, "isometric.png", { x: -80, y: 0 });
    await service.eval("main", `task.spawn(world.load_map, "maps/level.ldtk") return true`);
    await assertDrawnAs(page, "level.png", { x: 0, y: 0 });
  }));

const without = (path) => ({ expected: /404/, prepare: (world) => rmSync(join(world, path), { recursive: true }) });

test("where an image is missing the walls are solid, and the other images are still drawn", () =>
  withMap("orthogonal.tmx", without("art/sheet.png"), async ({ page }) => {
    await shows(page.locator("#map-images"), "art/sheet.png cannot be read");
    await groundDrawn(page);
    const [wall, floor] = [
      { x: 10.5, y: 6.5 },
      { x: 8.5, y: 6.5 },
    ];
    assert.ok((await colourAt(page, "#ground", wall))[1] > (await colourAt(page, "#ground", floor))[1] + 30);
    assert.deepEqual(await colourAt(page, "#ground", { x: 13.7, y: 1.3 }), [0x8e, 0x44, 0xad]);
  }));

test("with no image at all, a map is a square grid of solid walls", () =>
  withMap("isometric.tmx", without("art"), async ({ page }) => {
    await shows(page.locator("#map-images"), /art\/banner.png cannot be read.*and 2 more/);
    await groundDrawn(page);
    assert.deepEqual(await colourAt(page, "#ground", { x: 3.5, y: 1.5 }), SOLID_WALL);
    assert.equal((await onScreen(page, { x: 0, y: 5 })).x, (await onScreen(page, { x: 0, y: 0 })).x);
  }));

test("a large map has its tiles' colours from afar, and its tiles close up", () =>
  withConsole(GALLERY, { prepare: (world) => writeLargeMap(world, 2048) }, async ({ page, service }) => {
    const strongest = async (x, y) => {
      const colour = await colourAt(page, "#ground", { x, y });
      return Math.max(...colour) > 100 && ["red", "green", "blue"][colour.indexOf(Math.max(...colour))];
    };
    await press(page, "Walls");
    await until(async () => (await strongest(1500, 1500)) === "blue" && (await strongest(500, 1500)) === "green");

    await service.eval("main", "body.teleport(1024, 1030)");
    await until(() => page.evaluate(async () => (await import("./web/scene.js")).everyone.bodies.size === 1));
    await find(page, "main");
    await until(
      async () => (await onScreen(page, { x: 1025, y: 0 })).x - (await onScreen(page, { x: 1024, y: 0 })).x > 20,
    );
    await groundDrawn(page);
    assert.deepEqual([await strongest(1023.8, 1030.5), await strongest(1024.2, 1030.5)], ["green", "blue"]);
  }));

test("the village has all its images", () =>
  withConsole("scripts", {}, async ({ page }) => {
    await until(async () => (await colourAt(page, "#ground", { x: 41.5, y: 42.5 }))[2] > 140);
    assert.ok(await page.locator("#map-images").isHidden());
  }));
