// Marks the peak, each out-of-memory event and levels of note on the timeline.

import { themeColor } from "./canvas.js";
import { formatSize } from "./format.js";
import { PLOT_HEIGHT, PLOT_LEFT } from "./plot-axes.js";
import { isInRange } from "./range.js";

/**
 * @import { Device } from "./device.js"
 * @import { Axis } from "./sampling.js"
 * @import { Metric } from "./schema.js"
 */

/** A marker rises above the plot, to just below its label. */
const MARKER_TOP = -4;
const MARKER_BASELINE = -7;
const DASH_LENGTH = 3;
/** A peak this far past the start of the failure's label is clear of it. */
const OOM_LABEL_CLEARANCE = 125;
const MARKER_LABEL_GAP = 10;
const RULE_DASHES = [6, 4];
/** These are pixels within the box behind a level's label. */
const RULE_LABEL = { margin: 6, baseline: 11, height: 14 };
/** The minimap's label lies beside its line, at about half its height. */
const MINIMAP_LABEL_OFFSET = { x: 5, y: 15 };

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Axis} axis
 * @param {Device} device
 * @param {Metric} metric
 */
export function drawMarkers(context, axis, device, metric) {
  const oomLabelLeft = drawOoms(context, axis, device.oomMoments);
  const peak = device.header.peaks[metric];
  if (!peak || !isInRange(axis, peak.moment)) {
    return;
  }
  const x = axis.middleOf(peak.moment);
  context.fillStyle = themeColor("ink");
  for (let y = MARKER_TOP; y < PLOT_HEIGHT; y += 2 * DASH_LENGTH) {
    context.fillRect(x - 0.5, y, 1, DASH_LENGTH);
  }
  let limit = axis.width;
  if (oomLabelLeft !== undefined && x < oomLabelLeft + OOM_LABEL_CLEARANCE) {
    limit = Math.min(limit, oomLabelLeft - MARKER_LABEL_GAP);
  }
  drawMarkerLabel(context, `peak ${formatSize(peak.bytes)}`, x, limit);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Axis} axis It spans the whole trace.
 * @param {Device} device
 * @param {Metric} metric
 * @param {number} height
 */
export function drawMinimapMarkers(context, axis, device, metric, height) {
  context.fillStyle = themeColor("alert");
  for (const x of markedColumns(axis, device.oomMoments)) {
    context.fillRect(x - 1, 0, 2, height);
  }
  const peak = device.header.peaks[metric];
  if (!peak) {
    return;
  }
  const [x] = markedColumns(axis, [peak.moment]);
  context.fillStyle = themeColor("ink");
  context.fillRect(x - 1, 0, 2, height);
  const isOnRight = x > axis.width / 2;
  context.textAlign = isOnRight ? "right" : "left";
  const shift = isOnRight ? -MINIMAP_LABEL_OFFSET.x : MINIMAP_LABEL_OFFSET.x;
  context.fillText("peak", x + shift, MINIMAP_LABEL_OFFSET.y);
}

/**
 * @param {Axis} axis
 * @param {Iterable<number>} moments
 * @returns {number[]} The columns of those that are in the range, each once.
 */
function markedColumns(axis, moments) {
  /** @type {Set<number>} */
  const columns = new Set();
  for (const moment of moments) {
    if (isInRange(axis, moment)) {
      columns.add(Math.round(axis.middleOf(moment)));
    }
  }
  return [...columns];
}

/**
 * Draws a line for each failure, and labels the last.
 * @param {CanvasRenderingContext2D} context
 * @param {Axis} axis
 * @param {Iterable<number>} moments
 * @returns {number | undefined} Where the label starts, if there is one.
 */
function drawOoms(context, axis, moments) {
  const columns = markedColumns(axis, moments);
  context.fillStyle = themeColor("alert");
  for (const x of columns) {
    context.fillRect(x - 1, MARKER_TOP, 2, PLOT_HEIGHT - MARKER_TOP);
  }
  const last = columns.at(-1);
  if (last === undefined) {
    return undefined;
  }
  return drawMarkerLabel(context, "out of memory", last, axis.width);
}

/**
 * Centres a label on `x`, or moves it left if it would pass `limit`.
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} x
 * @param {number} limit
 * @returns {number} Where the label starts.
 */
function drawMarkerLabel(context, text, x, limit) {
  const { width } = context.measureText(text);
  const left = Math.max(-PLOT_LEFT, Math.min(x - width / 2, limit - width));
  context.fillText(text, left, MARKER_BASELINE);
  return left;
}

/**
 * Draws a dashed line across the plot, with a label at one end.
 * @param {CanvasRenderingContext2D} context
 * @param {object} rule
 * @param {number} rule.y
 * @param {number} rule.width
 * @param {string} rule.text
 * @param {string} rule.color
 * @param {boolean} rule.isLabelOnRight
 */
export function drawRule(context, { y, width, text, color, isLabelOnRight }) {
  const { margin, baseline, height } = RULE_LABEL;
  const top = Math.round(y);
  // The label sits on its line, unless the markers' labels are there.
  const labelTop = top < height ? top + 1 : top - height;
  const labelWidth = context.measureText(text).width + 2 * margin;
  const left = isLabelOnRight ? width - labelWidth : 0;
  context.save();
  context.strokeStyle = color;
  context.setLineDash(RULE_DASHES);
  context.beginPath();
  context.moveTo(0, top + 0.5);
  context.lineTo(width, top + 0.5);
  context.stroke();
  context.fillStyle = themeColor("paper");
  context.fillRect(left, labelTop, labelWidth, height);
  context.fillStyle = color;
  context.textAlign = "left";
  context.fillText(text, left + margin, labelTop + baseline);
  context.restore();
}
