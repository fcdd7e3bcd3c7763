// Compares, bounds and searches ordered values.

/**
 * `firstInOrder` sorts when it has this many times the items wanted. Fewer
 * would sort too often, and more would leave the cutoff stale.
 */
const CANDIDATES_PER_ITEM = 4;

/**
 * @param {number} value
 * @param {number} lowest
 * @param {number} highest
 * @returns {number}
 */
export function clamp(value, lowest, highest) {
  return Math.max(lowest, Math.min(highest, value));
}

/**
 * Orders numbers by value, and text by character code whatever the locale.
 * @param {number | string} a
 * @param {number | string} b
 * @returns {number}
 */
export function ascending(a, b) {
  if (a === b) {
    return 0;
  }
  return a < b ? -1 : 1;
}

/**
 * Finds the first index whose value is at least `value`, or else the length.
 * @param {ArrayLike<number>} sorted
 * @param {number} value
 * @returns {number}
 */
export function lowerBound(sorted, value) {
  let low = 0;
  let high = sorted.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] < value) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

/**
 * Gives the start of a stable sort without sorting everything.
 *
 * Say the smallest 2 of 9 4 7 8 6 5 9 7 8 3 are wanted. The first eight are
 * gathered and cut down to 4 5, so 5 becomes the cutoff. The next 8 is dropped
 * after one comparison, 3 is gathered, and a last cut leaves 3 4.
 * @param {Iterable<number>} items
 * @param {(item: number) => number | string} keyOf
 * @param {{count: number, descending: boolean}} wanted
 * @returns {number[]}
 */
export function firstInOrder(items, keyOf, { count, descending }) {
  const direction = descending ? -1 : 1;
  /** @type {{item: number, key: number | string}[]} */
  const candidates = [];
  const cutDown = () => {
    candidates.sort((a, b) => direction * ascending(a.key, b.key));
    candidates.splice(count);
  };
  let cutoff;
  for (const item of items) {
    const key = keyOf(item);
    if (cutoff !== undefined && direction * ascending(key, cutoff) >= 0) {
      continue;
    }
    candidates.push({ item, key });
    if (candidates.length === count * CANDIDATES_PER_ITEM) {
      cutDown();
      cutoff = candidates[count - 1].key;
    }
  }
  cutDown();
  return candidates.map(({ item }) => item);
}
