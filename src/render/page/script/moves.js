// Moves rows of the Categories view from one category to another.
//
// A row is what one site has in one category before any move, so a site that
// makes both activations and temporaries has two rows, and each moves alone. A
// moved row stays apart from the row that its site may already have where it
// lands, so that it can be moved on, or back.

/**
 * @import { Origins } from "./origins.js"
 * @import { Column } from "./schema.js"
 */

/**
 * This is the category that the user gave each row, by the row's id.
 * @typedef {Map<number, number>} Moves
 */

/**
 * @param {Origins} origins
 * @param {number} origin
 * @returns {number} The id of the row that holds the origin.
 */
export function categoryRowOf(origins, origin) {
  const categories = origins.categoryLabels.length;
  return origins.siteOf(origin) * categories + origins.unmovedCategory[origin];
}

/**
 * @param {Origins} origins
 * @param {number} row
 * @returns {{site: number, from: number}} A label id, and the category before
 *   any move.
 */
export function splitCategoryRow(origins, row) {
  const categories = origins.categoryLabels.length;
  return { site: Math.floor(row / categories), from: row % categories };
}

/**
 * @param {Origins} origins
 * @param {Moves} moves
 * @returns {Column} The category of each origin.
 */
export function categoriesAfter(origins, moves) {
  return origins.category.map(
    (given, origin) => moves.get(categoryRowOf(origins, origin)) ?? given,
  );
}

/**
 * Moving a row back to where the report had it is no move at all.
 * @param {Origins} origins
 * @param {Moves} moves
 * @param {number} origin Any origin of the row.
 * @param {number} category
 * @returns {Moves}
 */
export function withMove(origins, moves, origin, category) {
  const row = categoryRowOf(origins, origin);
  const changed = new Map(moves);
  if (category === origins.category[origin]) {
    changed.delete(row);
  } else {
    changed.set(row, category);
  }
  return changed;
}
