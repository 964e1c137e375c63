// Numbers, as short text.

const grouped = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const brief = new Intl.NumberFormat("en-US", { notation: "compact", maximumFractionDigits: 1 });

/** @param {number} value */
export function count(value) {
  return grouped.format(value);
}

/** @param {number} value */
export function compact(value) {
  return value < 100_000 ? count(value) : brief.format(value);
}

/** @param {number} value */
function rounded(value) {
  return value < 9.95 ? value.toFixed(1) : count(value);
}

/** @param {number | null} seconds */
export function duration(seconds) {
  if (seconds === null) return "–";
  if (seconds < 0.0009995) return `${count(seconds * 1e6)} µs`;
  return seconds < 0.9995 ? `${rounded(seconds * 1e3)} ms` : `${rounded(seconds)} s`;
}

/** @param {number} bytes */
export function size(bytes) {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 2 ** 20 ? `${rounded(bytes / 1024)} KiB` : `${rounded(bytes / 2 ** 20)} MiB`;
}

/** @param {number} seconds */
export function clock(seconds) {
  const [hours, minutes, rest] = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  return `${hours}:${String(minutes).padStart(2, "0")}:${String(rest).padStart(2, "0")}`;
}

/**
 * @param {string} text
 * @param {number} length
 */
export function clip(text, length) {
  return text.length > length ? `${text.slice(0, length - 1).replace(/[\ud800-\udbff]$/, "")}…` : text;
}
