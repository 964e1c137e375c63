// Takes docs/console.png: the village, while the guards answer an alarm.
import { join } from "node:path";
import { captions, groundDrawn, launch, ROOT, Service, until, visit } from "./harness.js";

const settings = ["world.name=village", "settings.wolf.first_raid_seconds=8", "settings.crate.first_seconds=1000"];
const service = new Service("scripts", { flags: settings.flatMap((setting) => ["--set", setting]) });
const browser = await launch("--disable-lcd-text");
try {
  await service.start();
  const { page } = await visit(browser, service, { viewport: { width: 1600, height: 1000 } });
  await page
    .locator("#roster")
    .getByRole("button", { name: /^square_guard/ })
    .click();
  await page.getByLabel("Filter the events").fill("-zone_ -arrived");
  await page.locator("#event-filter").blur();
  await page.mouse.move(0, 0);
  await groundDrawn(page);
  await until(async () => (await captions(page)).some(({ text }) => text.startsWith("Wolf!")));
  await page.locator("#actor-tasks", { hasText: "alarm.x" }).waitFor();
  const { tick } = await service.get("/v1/world");
  await until(async () => (await service.get("/v1/world")).tick > tick + 25);
  await page.screenshot({ path: join(ROOT, "docs/console.png") });
} finally {
  await browser.close();
  await service.remove();
}
