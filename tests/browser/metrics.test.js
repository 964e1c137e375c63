import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

// src/web has no package.json to tell Node that its files are modules.
const source = readFileSync(new URL("../../src/web/metrics.js", import.meta.url), "utf8");
const { parseMetrics, quantile } = await import(`data:text/javascript,${encodeURIComponent(source)}`);

function histogram(...counts) {
  const lines = ["0.1", "0.5", "+Inf"].map((le, at) => `greenroom_wait_bucket{actor="a",le="${le}"} ${counts[at]}`);
  return parseMetrics(lines.join("\n")).get("a").histograms.get("wait_bucket");
}

test("a label may hold quotes, braces and backslashes", () => {
  const actors = parseMetrics('# TYPE x gauge\ngreenroom_actors{actor="a\\"} \\\\b"} 3\ngreenroom_ticks_total 9\n');
  assert.deepEqual([...actors.keys()], ['a"} \\b']);
  assert.equal(actors.get('a"} \\b').values.get("actors"), 3);
});

test("a quantile covers only what came between two scrapes", () => {
  assert.equal(quantile(0.5, histogram(10, 10, 10), undefined), 0.05);
  assert.equal(quantile(0.75, histogram(10, 14, 14), histogram(10, 10, 10)).toFixed(6), "0.400000");
  assert.equal(quantile(0.99, histogram(10, 10, 12), histogram(10, 10, 10)), 0.5);
  assert.equal(quantile(0.99, histogram(10, 10, 10), histogram(10, 10, 10)), null);
});
