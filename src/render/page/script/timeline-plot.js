// Makes the timeline's plot answer the pointer. The moment, the crosshair and
// a dragged range are elements above the canvas, so they move without a redraw.

import { bandBytes } from "./bands.js";
import { h } from "./dom.js";
import { formatSize } from "./format.js";
import { clamp } from "./order.js";
import { PLOT_LEFT } from "./plot-axes.js";
import { bytesAtY, drawPlot, drawnBandAt } from "./plot.js";
import { fittedRange, isInRange } from "./range.js";
import { state, update } from "./state.js";
import { swatch } from "./swatches.js";
import { zoomTimeline } from "./timeline-controls.js";
import { hideTip, showTip } from "./tip.js";

/**
 * @import { Band } from "./bands.js"
 * @import { Child } from "./dom.js"
 * @import { Plot } from "./plot.js"
 * @import { Axis } from "./sampling.js"
 * @import { State } from "./state.js"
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

/**
 * @param {PointerEvent} event
 * @returns {boolean} It is false for a right click, which on a Mac is also a
 *   click with Ctrl.
 */
export function isMainPress(event) {
  return event.button === 0 && !event.ctrlKey;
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
  /** The browser sends a click even after a drag, which is none. */
  wasClicked = false;
  /**
   * This is what the last click replaced. A double click puts it back.
   * @type {Partial<State>}
   */
  beforeClick = {};

  canvas = h("canvas", { role: "img", "aria-label": "Memory over the trace" });
  marker = h("div", { class: "moment" });
  crosshair = h("div", { class: "crosshair", hidden: true });
  dragged = h("div", { class: "range", hidden: true });
  element = h(
    "div",
    {
      class: "plot",
      id: "timeline",
      tabindex: 0,
      role: "group",
      "aria-label": "Plot. The up and down arrows choose a band.",
    },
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
    element.addEventListener("pointercancel", () => this.endPress());
    element.addEventListener("contextmenu", () => this.endPress());
    element.addEventListener("click", (event) => this.click(event));
    element.addEventListener("dblclick", () => this.doubleClick());
    element.addEventListener("keydown", (event) => this.stepBand(event));
  }

  /**
   * @param {Plot} plot
   */
  draw(plot) {
    this.plot = plot;
    // The tip named what lay under the pointer in the last picture.
    this.leave();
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
    const { left, top } = this.element.getBoundingClientRect();
    const isOnLabels = event.clientX < left + PLOT_LEFT;
    // The pointer is on a pixel, whose colour is that of its middle.
    const height = bytesAtY(
      plot,
      Math.floor(event.clientY) + 0.5 - Math.round(top),
    );
    const band = isOnLabels ? undefined : drawnBandAt(plot, x, height);
    return { x, moment: plot.scene.samples[x], band };
  }

  /**
   * @param {PointerEvent} event
   */
  press(event) {
    this.wasClicked = false;
    if (!this.plot || !isMainPress(event)) {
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

  endPress() {
    this.pressedAt = null;
    this.dragged.hidden = true;
  }

  /**
   * A drag zooms to its range.
   * @param {PointerEvent} event
   */
  release(event) {
    const { pressedAt, plot } = this;
    this.endPress();
    if (pressedAt === null || !plot) {
      return;
    }
    const x = columnUnder(event, this.element, plot.axis);
    this.wasClicked = Math.abs(x - pressedAt) < DRAG_PIXELS;
    if (!this.wasClicked) {
      const first = plot.axis.momentAt(Math.min(pressedAt, x));
      const last = plot.axis.momentAt(Math.max(pressedAt, x) + 1);
      this.beforeClick = {};
      update({ range: fittedRange(first, last - first, state.device.end) });
    }
  }

  /**
   * A click moves the moment and chooses the band. It acts at once, since
   * waiting to see whether a second click follows would make each one lag.
   * @param {MouseEvent} event
   */
  click(event) {
    if (!this.plot || !this.wasClicked || event.detail > 1) {
      return;
    }
    const { moment, allocation, band } = state;
    this.beforeClick = { moment, allocation, band };
    const pointed = this.pointedAt(event, this.plot);
    update({ moment: pointed.moment, ...bandChoice(pointed.band) });
  }

  doubleClick() {
    const range = { first: 0, last: state.device.end };
    update({ ...this.beforeClick, range });
  }

  /**
   * The up and down arrows choose among the bands above the moment's marker.
   * @param {KeyboardEvent} event
   */
  stepBand(event) {
    const { plot } = this;
    if (!plot || (event.key !== "ArrowUp" && event.key !== "ArrowDown")) {
      return;
    }
    event.preventDefault();
    const { axis, scene } = plot;
    const x = clamp(Math.floor(axis.middleOf(state.moment)), 0, axis.width - 1);
    const bands = plot.bands.filter((band) => bandBytes(band, x) > 0);
    const step = event.key === "ArrowUp" ? 1 : -1;
    const index = bands.findIndex((band) => isSameBand(band, state.band));
    const band = bands[clamp(index + step, 0, bands.length - 1)];
    update({ moment: scene.samples[x], ...bandChoice(band) });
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
 * @param {Band | undefined} band
 * @returns {Partial<State>} A band of one allocation chooses that as well.
 */
function bandChoice(band) {
  if (band?.allocation === undefined) {
    return { band: band ?? null };
  }
  return { band, allocation: band.allocation };
}

/**
 * Each picture has new bands, so the chosen one may be from an earlier one.
 * @param {Band} band
 * @param {Band | null} chosen
 * @returns {boolean}
 */
function isSameBand(band, chosen) {
  return (
    band.allocation === chosen?.allocation && band.name() === chosen?.name()
  );
}

/**
 * @param {number} x
 * @param {number} moment
 * @param {Band | undefined} band
 * @returns {(Child | Child[])[]} The lines of the tooltip.
 */
function describeColumn(x, moment, band) {
  const { device, finding } = state;
  const metrics = [state.metric];
  if (state.metric !== "reserved" && device.header.peaks.reserved) {
    metrics.push("reserved");
  }
  const levels = metrics.map(
    (metric) => `${formatSize(device.levels(metric)[moment])} ${metric}`,
  );
  const cured = finding === null ? null : device.cures.of(finding).levels;
  return [
    h("b", {}, device.describeMoment(moment)),
    levels.join(", "),
    cured && `${formatSize(cured[moment])} after the change`,
    band && [
      swatch(band.color),
      `${formatSize(bandBytes(band, x))} ${band.name()}`,
    ],
    h("span", { class: "muted" }, device.annotationsAt(moment).join(" › ")),
  ];
}
