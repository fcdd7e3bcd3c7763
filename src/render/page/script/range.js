// Zooms and moves the range of moments that the timeline shows.

import { clamp } from "./order.js";

/**
 * @typedef {object} MomentRange
 * @property {number} first
 * @property {number} last It is part of the range.
 */

/** A shorter range would show too little to find one's way in. */
const SHORTEST_RANGE = 8;

/**
 * Gives the nearest range that lies within the trace.
 * @param {number} first
 * @param {number} length
 * @param {number} end The trace's last moment.
 * @returns {MomentRange}
 */
export function fittedRange(first, length, end) {
  const kept = Math.min(end, Math.max(SHORTEST_RANGE, Math.round(length)));
  const start = clamp(Math.round(first), 0, end - kept);
  return { first: start, last: start + kept };
}

/**
 * Scales a range about a moment, which keeps its place on the screen: halving
 * 0–100 about 20 gives 10–60, where 20 is still a fifth of the way along.
 * @param {MomentRange} range
 * @param {number} factor
 * @param {number} moment
 * @param {number} end The trace's last moment.
 * @returns {MomentRange}
 */
export function zoomedRange({ first, last }, factor, moment, end) {
  if (first === last) {
    return { first, last };
  }
  const length = Math.min(end, (last - first) * factor);
  const along = (clamp(moment, first, last) - first) / (last - first);
  return fittedRange(moment - length * along, length, end);
}

/**
 * @param {MomentRange} range
 * @param {number} moment
 * @param {number} end The trace's last moment.
 * @returns {MomentRange}
 */
export function centredRange({ first, last }, moment, end) {
  const length = last - first;
  return fittedRange(moment - length / 2, length, end);
}

/**
 * @param {MomentRange} range
 * @param {number} moment
 * @returns {boolean}
 */
export function isInRange({ first, last }, moment) {
  return first <= moment && moment <= last;
}
