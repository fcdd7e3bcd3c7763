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
 * 0–100 about 20 gives 10–60, where 20 is still a fifth of the way along. If
 * the moment is not in the range, the range's middle keeps its place.
 * @param {MomentRange} range
 * @param {number} factor
 * @param {number} moment
 * @param {number} end The trace's last moment.
 * @returns {MomentRange}
 */
export function zoomedRange(range, factor, moment, end) {
  const { first, last } = range;
  if (first === last) {
    return { first, last };
  }
  const length = Math.min(
    end,
    Math.max(SHORTEST_RANGE, (last - first) * factor),
  );
  const pivot = isInRange(range, moment) ? moment : (first + last) / 2;
  const along = (pivot - first) / (last - first);
  return fittedRange(pivot - length * along, length, end);
}

/**
 * @param {MomentRange} range
 * @returns {boolean} Whether it can be zoomed no closer.
 */
export function isShortest({ first, last }) {
  return last - first <= SHORTEST_RANGE;
}

/**
 * Moves a moment by some events. One that is out of sight comes to the nearest
 * edge of the range instead, so that the range stays.
 * @param {MomentRange} range
 * @param {number} moment
 * @param {number} events
 * @returns {number}
 */
export function steppedMoment(range, moment, events) {
  if (isInRange(range, moment)) {
    return moment + events;
  }
  return clamp(moment, range.first, range.last);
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
