// Reads each holding's path in the tree, as the export gives it.
//
// For each grouping, an origin has a heading and a slice of its call path.
// Take the call path `main train forward mm` and the slice from 0 up to 3,
// inverted, under the heading `activation`. The path in the tree is then
// `activation forward train main`. While the block's free is pending, another
// heading goes above all that.

import { optionalId } from "./decode.js";

/**
 * @import { Origins } from "./origins.js"
 * @import { By, Column } from "./schema.js"
 */

/**
 * These choices give the tree its shape. The grouping `site` is not among
 * them, since it is `stack` inverted.
 * @typedef {object} GroupingChoices
 * @property {Exclude<By, "site">} by
 * @property {boolean} inverted
 * @property {Column} category Each origin's category, after the user's moves.
 */

/** An origin has these numbers, in this order, in each column of rows. */
const ROW_FIELDS = { heading: 0, first: 1, end: 2, inverted: 3 };
const ROW_LENGTH = Object.keys(ROW_FIELDS).length;

export class Grouping {
  /**
   * @param {Origins} origins
   * @param {GroupingChoices} choices
   */
  constructor(origins, { by, inverted, category }) {
    this.origins = origins;
    this.by = by;
    this.category = category;
    this.sliceRows = origins.rows[inverted ? "site" : by];
    this.headingRows = by === "stack" ? this.sliceRows : origins.rows[by];
  }

  /**
   * Finds one step without building the path, since views ask for few of them.
   * @param {{origin: number, isPending: boolean}} holding
   * @param {number} depth
   * @returns {number | undefined} A label id, or nothing past the path's end.
   */
  stepAt({ origin, isPending }, depth) {
    let remaining = depth;
    const pendingHeading = optionalId(this.origins.pendingHeading[origin]);
    if (isPending && pendingHeading !== undefined) {
      if (remaining === 0) {
        return pendingHeading;
      }
      remaining--;
    }
    const heading = this.headingOf(origin);
    if (heading === undefined) {
      return this.sliceStep(origin, remaining);
    }
    if (remaining === 0) {
      return heading;
    }
    return this.sliceStepWithout(heading, origin, remaining - 1);
  }

  /**
   * @param {{origin: number, isPending: boolean}} holding
   * @param {number[]} steps
   * @returns {boolean} Whether the holding's path starts with these steps.
   */
  isUnder(holding, steps) {
    return steps.every((step, depth) => this.stepAt(holding, depth) === step);
  }

  /**
   * @param {number} origin
   * @returns {number | undefined}
   */
  headingOf(origin) {
    const { origins } = this;
    const heading = optionalId(
      this.headingRows[origin * ROW_LENGTH + ROW_FIELDS.heading],
    );
    const category = this.category[origin];
    const wasMoved = category !== origins.category[origin];
    if (heading !== undefined && this.by === "category" && wasMoved) {
      return origins.categoryLabels[category];
    }
    return heading;
  }

  /**
   * @param {number} origin
   * @param {number} index
   * @returns {number | undefined}
   */
  sliceStep(origin, index) {
    const row = origin * ROW_LENGTH;
    const first = this.sliceRows[row + ROW_FIELDS.first];
    const end = this.sliceRows[row + ROW_FIELDS.end];
    if (first + index >= end) {
      return undefined;
    }
    const path = this.origins.pathOf(origin);
    const isInverted = this.sliceRows[row + ROW_FIELDS.inverted] === 1;
    return isInverted ? path[end - 1 - index] : path[first + index];
  }

  /**
   * Steps that repeat the heading are passed over: under the heading `Linear`,
   * the slice `Linear addmm` has `addmm` at index 0.
   * @param {number} heading
   * @param {number} origin
   * @param {number} index
   * @returns {number | undefined}
   */
  sliceStepWithout(heading, origin, index) {
    let wanted = index;
    let step;
    for (let at = 0; at <= wanted; at++) {
      step = this.sliceStep(origin, at);
      if (step === heading) {
        wanted++;
      }
    }
    return step;
  }
}
