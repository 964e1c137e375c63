// Measures the console with 10,000 walking NPCs: the time between frames, and from a click to a filled inspector.
// It does so on open ground, and then on the largest map.
import { find, groundDrawn, launch, Service, until, visit } from "./harness.js";
import { writeLargeMap } from "./large-map.js";

const FRAME_SECONDS = 8;
const CLICKS = 20;
const REDRAWS = 100;

function report(name, times) {
  times.sort((one, other) => one - other);
  const at = (share) => times[Math.ceil(share * times.length) - 1].toFixed(1);
  console.log(`${name}: median ${at(0.5)} ms, 95th percentile ${at(0.95)} ms, worst ${at(1)} ms (${times.length})`);
}

/** Runs in the page. */
async function timeFrames(seconds) {
  const times = [];
  let last = await new Promise(requestAnimationFrame);
  for (const end = last + seconds * 1000; last < end; last += times.at(-1)) {
    times.push((await new Promise(requestAnimationFrame)) - last);
  }
  return times;
}

/** Runs in the page. `window.answered` gives the time from the next click to the frame that shows a task's source. */
function timeNextClick() {
  window.answered = new Promise((resolve) => {
    const wait = async ({ timeStamp }) => {
      if (!document.querySelector("#inspector h2")) return resolve(null);
      do await new Promise(requestAnimationFrame);
      while (!document.querySelector("#actor-tasks pre"));
      resolve(performance.now() - timeStamp);
    };
    window.addEventListener("pointerup", wait, { once: true });
  });
}

/** Runs in the page. Sweeps the camera across the map, and in and out, as fast as a user could. */
async function roam(seconds) {
  const { camera, pan, zoom } = await import("./web/map.js");
  for (const start = performance.now(); performance.now() - start < seconds * 1000; ) {
    const progress = ((await new Promise(requestAnimationFrame)) - start) / 1000 / seconds;
    zoom((2 + 30 * Math.sin(Math.PI * progress) ** 2) / camera.scale);
    Object.assign(camera, { x: 100 + 600 * progress, y: 100 + 200 * progress });
    pan(0, 0);
  }
}

async function withCrowd(prepare, measure) {
  const service = new Service("tests/browser/worlds/crowd");
  const browser = await launch();
  try {
    prepare(service.world);
    await service.start();
    await until(async () => (await service.get("/v1/world")).actors > 10_000);
    const { page, complaints } = await visit(browser, service);
    await until(() => page.evaluate(async () => (await import("./web/scene.js")).everyone.bodies.size === 10_000));
    await measure(page, service);
    if (complaints.length > 0) throw new Error(complaints.join("\n"));
  } finally {
    await browser.close();
    await service.remove();
  }
}

async function onOpenGround(page, service) {
  const map = page.locator("#map");
  const [first, start] = [await service.get("/v1/world"), performance.now()];
  report("frame, all in view", await page.evaluate(timeFrames, FRAME_SECONDS));
  const ticks = (await service.get("/v1/world")).tick - first.tick;
  console.log(`ticks a second meanwhile: ${((1000 * ticks) / (performance.now() - start)).toFixed(1)}`);

  const [box, clicks] = [await map.boundingBox(), []];
  for (let click = 0; click < CLICKS; click++) {
    await map.press("Escape");
    await page.evaluate(timeNextClick);
    await page.mouse.click(box.x + box.width / 2 - 100 + 10 * click, box.y + box.height / 2);
    clicks.push(await page.evaluate(() => window.answered));
  }
  report("click to inspector", clicks.filter(Boolean));

  await map.press("f");
  report("frame, following one", await page.evaluate(timeFrames, FRAME_SECONDS));
}

/** Each view is measured with the tiles and without. */
async function onLargeMap(page, service) {
  const showCrowd = async () => {
    const [{ camera, pan }, { everyone }] = [await import("./web/map.js"), await import("./web/scene.js")];
    pan(0, 0);
    camera.fit(everyone.bounds());
  };
  const views = {
    "whole map": { begin: () => page.locator("#map").press("0") },
    "all in view": { begin: () => page.evaluate(showCrowd) },
    "following one": { begin: () => find(page, "walker5050") },
    "panning and zooming": { during: () => page.evaluate(roam, FRAME_SECONDS) },
  };
  for (const [name, { begin, during }] of Object.entries(views)) {
    for (const way of ["tiles", "no tiles"]) {
      await begin?.();
      await groundDrawn(page);
      const [times] = await Promise.all([page.evaluate(timeFrames, FRAME_SECONDS), during?.()]);
      report(`frame on a large map, ${name}, ${way}`, times);
      await page.getByRole("button", { name: "Tiles" }).click();
    }
  }
  await service.request("POST", "/v1/world/pause");
  await timeRedraws(page);
}

/** The processor time of the page's main thread depends far less than frame times do on what else is running. */
async function timeRedraws(page) {
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Performance.enable", { timeDomain: "threadTicks" });
  const busyMs = async () =>
    1000 * (await devtools.send("Performance.getMetrics")).metrics.find(({ name }) => name === "TaskDuration").value;
  const drift = async ({ scale, frames }) => {
    const { camera } = await import("./web/map.js");
    for (let frame = 0; frame < frames; frame++) {
      Object.assign(camera, { scale, x: 200 + frame / 8, y: 150 });
      await new Promise(requestAnimationFrame);
    }
  };
  for (const scale of [1.5, 6, 12, 22]) {
    for (const way of ["tiles", "no tiles"]) {
      await page.evaluate(drift, { scale, frames: 1 });
      await groundDrawn(page);
      const before = await busyMs();
      await page.evaluate(drift, { scale, frames: REDRAWS });
      const each = ((await busyMs()) - before) / REDRAWS;
      console.log(`redraw at ${scale} pixels a tile, ${way}: ${each.toFixed(1)} ms of processor time`);
      await page.getByRole("button", { name: "Tiles" }).click();
    }
  }
}

await withCrowd(() => {}, onOpenGround);
await withCrowd((world) => writeLargeMap(world, 4096), onLargeMap);
