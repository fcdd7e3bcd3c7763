// Words numbers. Sizes, counts and shares read as in the text report.

const UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
/** From here a value would round to four digits, so it takes the next unit. */
const ROUNDS_TO_THOUSAND = 999.5;
/** From here a value has three digits with no decimal. */
const ROUNDS_TO_HUNDRED = 99.95;
/** From here a value has three digits with one decimal. */
const ROUNDS_TO_TEN = 9.995;
const MICROSECONDS_PER_MILLISECOND = 1e3;
const MICROSECONDS_PER_SECOND = 1e6;
const GROUPED = new Intl.NumberFormat("en-US");

/**
 * Uses binary units and three significant digits: `1.50 KiB`.
 * @param {number} bytes
 * @returns {string}
 */
export function formatSize(bytes) {
  let value = bytes;
  let unit = 0;
  while (value >= ROUNDS_TO_THOUSAND) {
    value /= 1024;
    unit++;
  }
  let decimals = 2;
  if (unit === 0 || value >= ROUNDS_TO_HUNDRED) {
    decimals = 0;
  } else if (value >= ROUNDS_TO_TEN) {
    decimals = 1;
  }
  return `${value.toFixed(decimals)} ${UNITS[unit]}`;
}

/**
 * Groups the digits: `1,024`.
 * @param {number} number
 * @returns {string}
 */
export function formatCount(number) {
  return GROUPED.format(number);
}

/**
 * Counts a noun: `1 block`, `2 blocks`.
 * @param {number} number
 * @param {string} noun
 * @returns {string}
 */
export function plural(number, noun) {
  const ending = number === 1 ? "" : "s";
  return `${formatCount(number)} ${noun}${ending}`;
}

/**
 * @param {number} part
 * @param {number} whole
 * @returns {string}
 */
export function formatShare(part, whole) {
  let percent = whole === 0 ? 0 : (100 * part) / whole;
  // The text report rounds a tie to even, and `toFixed` rounds it up. The only
  // exact ties end in .25 and .75, and the two rules differ on the first.
  if (percent % 1 === 0.25) {
    percent = Math.floor(percent) + 0.2;
  }
  return `${percent.toFixed(1)}%`;
}

/**
 * @param {number} microseconds
 * @returns {string}
 */
export function formatDuration(microseconds) {
  if (microseconds < MICROSECONDS_PER_MILLISECOND) {
    return `${Math.round(microseconds)} µs`;
  }
  if (microseconds < MICROSECONDS_PER_SECOND) {
    const milliseconds = microseconds / MICROSECONDS_PER_MILLISECOND;
    return `${Number(milliseconds.toFixed(2))} ms`;
  }
  const seconds = microseconds / MICROSECONDS_PER_SECOND;
  return `${Number(seconds.toFixed(3))} s`;
}

/**
 * @param {number[]} shape
 * @returns {string}
 */
export function formatShape(shape) {
  return `[${shape.join(", ")}]`;
}
