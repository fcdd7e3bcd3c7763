// Draws annotations as spans in lanes below the timeline.

import { themeColor } from "./canvas.js";
import { PLOT_HEIGHT, TICK_ROOM } from "./plot-axes.js";

/**
 * @import { Device } from "./device.js"
 * @import { Axis } from "./sampling.js"
 */

/**
 * @typedef {object} Span
 * @property {number} left
 * @property {number} width
 * @property {number} lane
 * @property {string} name
 */

export const LANE_HEIGHT = 14;
/** Deeper annotations are left out, so that the views stay on the screen. */
const LANES = 3;
/** A span of fewer pixels cannot be told from its neighbours. */
const NARROWEST_SPAN = 1.5;
/** Spans that overlap by less than this many pixels look as if they touch. */
const UNSEEN_OVERLAP = 0.5;
const SPAN_PADDING = 3;
const SPAN_BASELINE = 10;
/** This is a generous mean, which saves measuring every name. */
const CHARACTER_WIDTH = 6.2;
/** A name cut to fewer characters says nothing. */
const FEWEST_CHARACTERS = 5;

/**
 * Counts the lanes that the whole trace needs. The plot has that many at every
 * zoom, so that the minimap below it stays under the pointer.
 * @param {Device} device
 * @returns {number}
 */
export function laneCount(device) {
  const { first, last } = device.annotations;
  /** @type {number[]} */
  const freeFrom = [];
  for (
    let index = 0;
    index < first.length && freeFrom.length < LANES;
    index++
  ) {
    if (first[index] < last[index]) {
      const lane = freeFrom.findIndex((free) => free <= first[index]);
      freeFrom[lane < 0 ? freeFrom.length : lane] = last[index];
    }
  }
  return freeFrom.length;
}

/**
 * Puts each annotation in the first lane that is free. Of the spans 0–90, 0–40
 * and 40–90, the first takes lane 0 and the other two share lane 1.
 * @param {Device} device
 * @param {Axis} axis
 * @returns {Span[]}
 */
export function layOutAnnotations(device, axis) {
  const { name, first, last } = device.annotations;
  const freeFrom = Array(laneCount(device)).fill(-Infinity);
  const spans = [];
  for (
    let index = 0;
    index < first.length && first[index] < axis.last;
    index++
  ) {
    if (last[index] < axis.first) {
      continue;
    }
    const left = Math.max(0, axis.xOf(first[index] + 1));
    const right = Math.min(axis.width, axis.xOf(last[index] + 1));
    const lane = freeFrom.findIndex((free) => free <= left + UNSEEN_OVERLAP);
    if (right - left < NARROWEST_SPAN || lane < 0) {
      continue;
    }
    freeFrom[lane] = right;
    spans.push({
      left,
      width: right - left,
      lane,
      name: device.header.annotationNames[name[index]],
    });
  }
  return spans;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Span[]} spans
 */
export function drawAnnotations(context, spans) {
  const paper = themeColor("chosen");
  const ink = themeColor("ink");
  for (const { left, width, lane, name } of spans) {
    const y = PLOT_HEIGHT + TICK_ROOM + lane * LANE_HEIGHT;
    context.fillStyle = paper;
    context.fillRect(left, y, Math.max(1, width - 1), LANE_HEIGHT - 1);
    const room = Math.floor((width - 2 * SPAN_PADDING) / CHARACTER_WIDTH);
    if (room >= FEWEST_CHARACTERS) {
      const text = name.length > room ? `${name.slice(0, room - 1)}…` : name;
      context.fillStyle = ink;
      context.fillText(text, left + SPAN_PADDING, y + SPAN_BASELINE);
    }
  }
}
