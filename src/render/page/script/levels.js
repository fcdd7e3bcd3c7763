// Turns lifetimes into a level at each moment.

import { NEVER, accumulate } from "./decode.js";

/**
 * @import { Column } from "./schema.js"
 */

/**
 * Sums lifetimes into the bytes that are live at each moment.
 * @param {Column} born
 * @param {Column} ends
 * @param {(index: number) => number} bytesOf
 * @param {number} lastMoment
 * @returns {Column}
 */
export function levelsOf(born, ends, bytesOf, lastMoment) {
  const changes = new Float64Array(lastMoment + 1);
  for (let index = 0; index < born.length; index++) {
    const bytes = bytesOf(index);
    changes[born[index]] += bytes;
    if (ends[index] !== NEVER) {
      changes[ends[index]] -= bytes;
    }
  }
  return accumulate(changes);
}
