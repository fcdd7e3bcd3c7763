// Makes the timeline's plot answer the pointer. The moment, the crosshair and
// a dragged range are elements above the canvas, so they move without a redraw.

import { bandAt, bandBytes } from "./bands.js";
import { h } from "./dom.js";
import { formatSize } from "./format.js";
import { clamp } from "./order.js";
import { PLOT_LEFT } from "./plot-axes.js";
import { bytesAtY, drawPlot } from "./plot.js";
import { fittedRange, isInRange } from "./range.js";
import { state, update } from "./state.js";
import { swatch } from "./swatches.js";
import { showWholeTrace, zoomTimeline } from "./timeline-controls.js";
import { hideTip, showTip } from "./tip.js";

/**
 * @import { Band } from "./bands.js"
 * @import { Child } from "./dom.js"
 * @import { Plot } from "./plot.js"
 * @import { Axis } from "./sampling.js"
 */

/** A hand slips a little, so a press that moves fewer pixels is a click. */
const DRAG_PIXELS = 5;
/** A wheel sends many events, so each zooms gently. */
const WHEEL_ZOOM = 1.3;
/** A narrower cover would not show both of its borders. */
const NARROWEST_COVER = 2;

/**
 * Stretches an element over the columns between two others.
 * @param {HTMLElement} element
 * @param {number} from
 * @param {number} to
 */
export function coverColumns(element, from, to) {
  element.style.left = `${PLOT_LEFT + Math.min(from, to)}px`;
  element.style.width = `${Math.max(NARROWEST_COVER, Math.abs(to - from))}px`;
}

/**
 * @param {MouseEvent} event
 * @param {HTMLElement} element
 * @param {Axis} axis
 * @returns {number} The column that is nearest to the pointer.
 */
export function columnUnder(event, element, axis) {
  const x = event.clientX - element.getBoundingClientRect().left - PLOT_LEFT;
  return clamp(Math.floor(x), 0, axis.width - 1);
}

export class TimelinePlot {
  /**
   * @type {Plot | undefined}
   */
  plot;
  /**
   * This is the column where a press began, until it ends.
   * @type {number | null}
   */
  pressedAt = null;

  canvas = h("canvas", { role: "img", "aria-label": "Memory over the trace" });
  marker = h("div", { class: "moment" });
  crosshair = h("div", { class: "crosshair", hidden: true });
  dragged = h("div", { class: "range", hidden: true });
  element = h(
    "div",
    { class: "plot", id: "timeline" },
    this.canvas,
    this.dragged,
    this.crosshair,
    this.marker,
  );

  constructor() {
    const { element } = this;
    element.addEventListener("pointerdown", (event) => this.press(event));
    element.addEventListener("pointermove", (event) => this.hover(event));
    element.addEventListener("pointerup", (event) => this.release(event));
    element.addEventListener("pointerleave", () => this.leave());
    element.addEventListener("wheel", (event) => this.wheel(event));
    element.addEventListener("dblclick", showWholeTrace);
  }

  /**
   * @param {Plot} plot
   */
  draw(plot) {
    this.plot = plot;
    drawPlot(this.canvas, plot);
    this.placeMarker();
  }

  placeMarker() {
    if (!this.plot) {
      return;
    }
    const x = this.plot.axis.middleOf(state.moment);
    this.marker.hidden = !isInRange(state.range, state.moment);
    this.marker.style.left = `${PLOT_LEFT + x}px`;
  }

  /**
   * @param {MouseEvent} event
   * @param {Plot} plot
   * @returns {{x: number, moment: number, band: Band | undefined}}
   */
  pointedAt(event, plot) {
    const x = columnUnder(event, this.element, plot.axis);
    const y = event.clientY - this.element.getBoundingClientRect().top;
    const band = bandAt(plot.bands, x, bytesAtY(plot, y));
    return { x, moment: plot.scene.samples[x], band };
  }

  /**
   * @param {PointerEvent} event
   */
  press(event) {
    if (!this.plot) {
      return;
    }
    this.pressedAt = columnUnder(event, this.element, this.plot.axis);
    this.element.setPointerCapture(event.pointerId);
  }

  /**
   * @param {PointerEvent} event
   */
  hover(event) {
    if (!this.plot) {
      return;
    }
    const { x, moment, band } = this.pointedAt(event, this.plot);
    this.crosshair.hidden = false;
    this.crosshair.style.left = `${PLOT_LEFT + x}px`;
    const from = this.pressedAt ?? x;
    this.dragged.hidden = Math.abs(x - from) < DRAG_PIXELS;
    coverColumns(this.dragged, from, x);
    showTip(event, describeColumn(x, moment, band));
  }

  /**
   * A drag zooms to its range, and a click moves the moment.
   * @param {PointerEvent} event
   */
  release(event) {
    const { pressedAt, plot } = this;
    this.pressedAt = null;
    this.dragged.hidden = true;
    if (pressedAt === null || !plot) {
      return;
    }
    const { x, moment, band } = this.pointedAt(event, plot);
    if (Math.abs(x - pressedAt) >= DRAG_PIXELS) {
      const first = plot.axis.momentAt(Math.min(pressedAt, x));
      const last = plot.axis.momentAt(Math.max(pressedAt, x) + 1);
      update({ range: fittedRange(first, last - first, state.device.end) });
    } else if (band?.allocation === undefined) {
      update({ moment });
    } else {
      update({ moment, allocation: band.allocation, view: "allocations" });
    }
  }

  leave() {
    this.crosshair.hidden = true;
    hideTip();
  }

  /**
   * The wheel alone scrolls the page. With Ctrl or Command it zooms.
   * @param {WheelEvent} event
   */
  wheel(event) {
    if (!this.plot || !(event.ctrlKey || event.metaKey)) {
      return;
    }
    event.preventDefault();
    const { axis } = this.plot;
    const factor = event.deltaY > 0 ? WHEEL_ZOOM : 1 / WHEEL_ZOOM;
    zoomTimeline(factor, axis.momentAt(columnUnder(event, this.element, axis)));
  }
}

/**
 * @param {number} x
 * @param {number} moment
 * @param {Band | undefined} band
 * @returns {(Child | Child[])[]} The lines of the tooltip.
 */
function describeColumn(x, moment, band) {
  const { device } = state;
  const metrics = [state.metric];
  if (state.metric !== "reserved" && device.header.peaks.reserved) {
    metrics.push("reserved");
  }
  const levels = metrics.map(
    (metric) => `${formatSize(device.levels(metric)[moment])} ${metric}`,
  );
  return [
    h("b", {}, device.describeMoment(moment)),
    levels.join(", "),
    band && [
      swatch(band.color),
      `${formatSize(bandBytes(band, x))} ${band.name()}`,
    ],
    h("span", { class: "muted" }, device.annotationsAt(moment).join(" › ")),
  ];
}
