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
   * @param {{origin: number, isPending: boolean}} holding
   * @returns {number[]} The holding's whole path in the tree.
   */
  stepsOf(holding) {
    const steps = this.headingsOf(holding);
    const heading = this.headingOf(holding.origin);
    for (let index = 0; ; index++) {
      const step = this.sliceStep(holding.origin, index);
      if (step === undefined) {
        return steps;
      }
      if (step !== heading) {
        steps.push(step);
      }
    }
  }

  /**
   * @param {{origin: number, isPending: boolean}} holding
   * @returns {number[]} The steps above the holding's slice.
   */
  headingsOf({ origin, isPending }) {
    const pending = optionalId(this.origins.pendingHeading[origin]);
    const headings = [isPending ? pending : undefined, this.headingOf(origin)];
    return headings.filter((heading) => heading !== undefined);
  }

  /**
   * @param {number} origin
   * @returns {boolean} Whether its slice runs from the inside out.
   */
  isInverted(origin) {
    return this.sliceRows[origin * ROW_LENGTH + ROW_FIELDS.inverted] === 1;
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
    return path[this.isInverted(origin) ? end - 1 - index : first + index];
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
