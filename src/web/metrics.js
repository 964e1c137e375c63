// Reads the service's Prometheus text.

const SAMPLE = /^greenroom_(\w+)\{(.*)\} (\S+)$/;
const LABEL = /(\w+)="((?:\\.|[^"\\])*)"/g;

/**
 * The series of one kind or subsystem, by name without the prefix.
 * @typedef {{values: Map<string, number>, histograms: Map<string, Map<number, number>>}} Series
 */

/**
 * @param {string} text
 * @returns {Map<string, Series>} By the label `actor`.
 */
export function parseMetrics(text) {
  /** @type {Map<string, Series>} */
  const actors = new Map();
  for (const line of text.split("\n")) {
    const [, name = "", labelText = "", value] = SAMPLE.exec(line) ?? [];
    const { actor, le } = Object.fromEntries([...labelText.matchAll(LABEL)].map(([, key, text]) => [key, text]));
    if (actor === undefined) continue;

    const label = actor.replace(/\\(.)/g, (/** @type {string} */ _, /** @type {string} */ letter) =>
      letter === "n" ? "\n" : letter,
    );
    const series = actors.get(label) ?? { values: new Map(), histograms: new Map() };
    actors.set(label, series);
    if (le === undefined) series.values.set(name, Number(value));
    else {
      const buckets = series.histograms.get(name) ?? new Map();
      series.histograms.set(name, buckets.set(le === "+Inf" ? Infinity : Number(le), Number(value)));
    }
  }
  return actors;
}

/**
 * A quantile of what was observed between two scrapes, interpolated within its bucket as Prometheus does.
 * @param {number} share
 * @param {Map<number, number> | undefined} now Cumulative counts, by rising upper bound.
 * @param {Map<number, number> | undefined} before
 * @returns {number | null} Null if nothing was observed.
 */
export function quantile(share, now, before) {
  const gain = (/** @type {number} */ bound) => (now?.get(bound) ?? 0) - (before?.get(bound) ?? 0);
  const rank = share * gain(Infinity);
  if (!now || rank <= 0) return null;

  let [lower, below] = [0, 0];
  for (const upper of now.keys()) {
    if (upper === Infinity) break;
    if (gain(upper) >= rank) return lower + ((upper - lower) * (rank - below)) / (gain(upper) - below);
    [lower, below] = [upper, gain(upper)];
  }
  return lower;
}
