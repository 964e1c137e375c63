// Measures the console with 10,000 walking NPCs: the time between frames, and from a click to a filled inspector.
import { launch, Service, until, visit } from "./harness.js";

const FRAME_SECONDS = 8;
const CLICKS = 20;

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

const service = new Service("tests/browser/worlds/crowd");
const browser = await launch();
try {
  await service.start();
  await until(async () => (await service.get("/v1/world")).actors > 10_000);
  const { page, complaints } = await visit(browser, service);
  await until(() => page.evaluate(async () => (await import("./web/scene.js")).everyone.bodies.size === 10_000));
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
  if (complaints.length > 0) throw new Error(complaints.join("\n"));
} finally {
  await browser.close();
  await service.remove();
}
