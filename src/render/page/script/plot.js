// Draws the timeline's plot and its minimap.

import { bandAt, bandBytes } from "./bands.js";
import { prepareCanvas, themeColor } from "./canvas.js";
import { formatSize } from "./format.js";
import {
  LANE_HEIGHT,
  drawAnnotations,
  laneCount,
  layOutAnnotations,
} from "./plot-annotations.js";
import {
  PLOT_HEIGHT,
  PLOT_LEFT,
  PLOT_TOP,
  TICK_ROOM,
  drawMomentAxis,
  drawSizeAxis,
  yOfBytes,
} from "./plot-axes.js";
import { drawMarkers, drawMinimapMarkers, drawRule } from "./plot-markers.js";

/**
 * @import { Band, Scene } from "./bands.js"
 * @import { Device } from "./device.js"
 * @import { PlottedCure } from "./plot-cure.js"
 * @import { Axis } from "./sampling.js"
 * @import { Column, Metric } from "./schema.js"
 */

/**
 * @typedef {object} Plot
 * @property {Scene} scene
 * @property {Axis} axis
 * @property {Band[]} bands
 * @property {Column} ceiling The reserved bytes by column, or else the total.
 * @property {Band | null} chosen The chosen node. It is drawn over the bands,
 *   from the floor up.
 * @property {PlottedCure | null} cure The chosen finding.
 */

/** The scale ends a little above the highest level, to keep it in sight. */
const HEADROOM = 1.02;
/** Bands fade to this opacity, so that the chosen node stands out. */
const FADED = 0.3;
/** The level after a cure is heavier than the line of reserved bytes. */
const CURED_LINE_WIDTH = 1.5;
const MINIMAP_HEIGHT = 22;

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Plot} plot
 */
export function drawPlot(canvas, plot) {
  const { scene, axis, bands, ceiling, chosen, cure } = plot;
  const spans = layOutAnnotations(scene.device, axis);
  const lanes = laneCount(scene.device);
  const height = PLOT_TOP + PLOT_HEIGHT + TICK_ROOM + lanes * LANE_HEIGHT;
  const context = prepareCanvas(canvas, PLOT_LEFT + axis.width, height);
  context.translate(PLOT_LEFT, PLOT_TOP);

  const topBytes = topBytesOf(plot);
  drawSizeAxis(context, axis.width, topBytes);
  drawMomentAxis(context, axis);

  const ground = new Float64Array(axis.width);
  context.globalAlpha = chosen || cure ? FADED : 1;
  drawBands(context, bands, ground, topBytes);
  context.globalAlpha = 1;
  if (chosen) {
    drawBands(context, [chosen], ground, topBytes);
  }

  if (cure) {
    drawCure(context, cure, topBytes);
  }
  drawLevel(context, ceiling, themeColor("muted"), topBytes);

  const { exceededCapacity } = scene.device.header;
  if (exceededCapacity !== null && exceededCapacity <= topBytes) {
    drawRule(context, {
      y: yOfBytes(exceededCapacity, topBytes),
      width: axis.width,
      text: `the GPU can give ${formatSize(exceededCapacity)}`,
      color: themeColor("alert"),
      isLabelOnRight: true,
    });
  }
  drawMarkers(context, axis, scene.device, scene.metric);
  drawAnnotations(context, spans);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {PlottedCure} cure
 * @param {number} topBytes
 */
function drawCure(context, cure, topBytes) {
  const { band, floor, levels } = cure;
  drawBands(context, [band], floor, topBytes);
  if (levels) {
    context.lineWidth = CURED_LINE_WIDTH;
    drawLevel(context, levels, themeColor("ink"), topBytes);
    context.lineWidth = 1;
  }
  drawRule(context, {
    y: yOfBytes(cure.peakAfter, topBytes),
    width: floor.length,
    text: `new peak ${cure.newPeak}`,
    color: themeColor("ink"),
    isLabelOnRight: false,
  });
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Column} levels They are by column.
 * @param {string} color
 * @param {number} topBytes
 */
function drawLevel(context, levels, color, topBytes) {
  context.beginPath();
  traceSteps(context, 0, levels.length, (x) => yOfBytes(levels[x], topBytes));
  context.strokeStyle = color;
  context.stroke();
}

/**
 * @param {Plot} plot
 * @param {number} y It is in pixels from the top of the canvas.
 * @returns {number}
 */
export function bytesAtY(plot, y) {
  return topBytesOf(plot) * (1 - (y - PLOT_TOP) / PLOT_HEIGHT);
}

/**
 * @param {Plot} plot
 * @param {number} x
 * @param {number} height It is in bytes above the plot's floor.
 * @returns {Band | undefined} The band that is drawn on top there.
 */
export function drawnBandAt({ bands, chosen, cure }, x, height) {
  if (cure && bandAt([cure.band], x, height - cure.floor[x])) {
    return cure.band;
  }
  return (chosen && bandAt([chosen], x, height)) ?? bandAt(bands, x, height);
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Axis} axis It spans the whole trace.
 * @param {Device} device
 * @param {Metric} metric
 */
export function drawMinimap(canvas, axis, device, metric) {
  const byMoment = device.levels(metric);
  const levels = Float64Array.from(
    axis.sample(byMoment),
    (moment) => byMoment[moment],
  );
  const context = prepareCanvas(
    canvas,
    PLOT_LEFT + levels.length,
    MINIMAP_HEIGHT,
  );
  context.translate(PLOT_LEFT, 0);
  const highest = Math.max(1, ...levels);
  context.fillStyle = themeColor("level");
  fillSteps(
    context,
    levels.length,
    MINIMAP_HEIGHT,
    (x) => MINIMAP_HEIGHT * (1 - levels[x] / highest),
  );
  drawMinimapMarkers(context, axis, device, metric, MINIMAP_HEIGHT);
}

/**
 * @param {Plot} plot
 * @returns {number}
 */
function topBytesOf(plot) {
  return Math.max(1, plot.cure?.peakAfter ?? 0, ...plot.ceiling) * HEADROOM;
}

/**
 * Outlines each band leftwards along its floor, then rightwards along its top.
 * @param {CanvasRenderingContext2D} context
 * @param {Band[]} bands
 * @param {Column} floor By column, the bytes on which the first band lies.
 * @param {number} topBytes
 */
function drawBands(context, bands, floor, topBytes) {
  const stacked = floor.slice();
  /** @type {(x: number) => number} */
  const yOfStack = (x) => yOfBytes(stacked[x], topBytes);
  for (const band of bands) {
    context.beginPath();
    traceSteps(context, band.to, band.from, yOfStack);
    for (let x = band.from; x < band.to; x++) {
      stacked[x] += bandBytes(band, x);
    }
    traceSteps(context, band.from, band.to, yOfStack);
    context.fillStyle = band.color;
    context.fill();
  }
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {number} width
 * @param {number} floor
 * @param {(column: number) => number} yOf
 */
function fillSteps(context, width, floor, yOf) {
  context.beginPath();
  context.moveTo(0, floor);
  traceSteps(context, 0, width, yOf);
  context.lineTo(width, floor);
  context.fill();
}

/**
 * Adds a staircase to the path, with corners only where the height changes.
 *
 * Column n lies between the edges n and n + 1. From edge 0 to edge 3, the
 * heights 7 7 4 give the points (0, 7), (2, 7), (2, 4) and (3, 4). From edge 3
 * to edge 0 they give the same points in reverse.
 * @param {CanvasRenderingContext2D} context
 * @param {number} fromEdge
 * @param {number} toEdge
 * @param {(column: number) => number} yOf
 */
function traceSteps(context, fromEdge, toEdge, yOf) {
  const direction = Math.sign(toEdge - fromEdge);
  const toColumnAhead = direction > 0 ? 0 : -1;
  let y = yOf(fromEdge + toColumnAhead);
  context.lineTo(fromEdge, y);
  for (let edge = fromEdge + direction; edge !== toEdge; edge += direction) {
    const nextY = yOf(edge + toColumnAhead);
    if (nextY !== y) {
      context.lineTo(edge, y);
      context.lineTo(edge, nextY);
      y = nextY;
    }
  }
  context.lineTo(toEdge, y);
}
