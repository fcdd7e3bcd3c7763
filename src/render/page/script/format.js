// Numbers as the text report words them.

const UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

/** Binary units and three significant digits. @param {number} bytes */
export function formatSize(bytes) {
  let value = bytes;
  let unit = 0;
  for (; value >= 999.5; unit++) value /= 1024;
  return `${value.toFixed(unit === 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2)} ${UNITS[unit]}`;
}

const GROUPED = new Intl.NumberFormat("en-US");

/** @param {number} number */
export function formatCount(number) {
  return GROUPED.format(number);
}

/** `1 block`, `2 blocks`. @param {number} number @param {string} noun */
export function plural(number, noun) {
  return `${formatCount(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {number} part @param {number} whole */
export function formatShare(part, whole) {
  return `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;
}

/** @param {number} microseconds */
export function formatDuration(microseconds) {
  if (microseconds < 1e3) return `${Math.round(microseconds)} µs`;
  return microseconds < 1e6 ? `${Number((microseconds / 1e3).toFixed(2))} ms` : `${Number((microseconds / 1e6).toFixed(3))} s`;
}
