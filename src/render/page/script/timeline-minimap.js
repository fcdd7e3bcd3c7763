// Shows the whole trace below the timeline, with the range marked on it.

import { h } from "./dom.js";
import { drawMinimap } from "./plot.js";
import { state } from "./state.js";
import { centreTimeline } from "./timeline-controls.js";
import { columnUnder, coverColumns, isMainPress } from "./timeline-plot.js";

/**
 * @import { Axis } from "./sampling.js"
 */

export class Minimap {
  /**
   * @type {Axis | undefined}
   */
  axis;

  canvas = h("canvas", { "aria-hidden": "true" });
  range = h("div", { class: "range" });
  element = h(
    "div",
    { class: "plot minimap", id: "minimap" },
    this.canvas,
    this.range,
  );

  constructor() {
    this.element.addEventListener("pointerdown", (event) => this.press(event));
    this.element.addEventListener("pointermove", (event) => this.drag(event));
  }

  /**
   * @param {Axis} axis It spans the whole trace.
   */
  draw(axis) {
    this.axis = axis;
    drawMinimap(this.canvas, axis, state.device, state.metric);
    const { first, last } = state.range;
    const right = Math.min(axis.width, axis.xOf(last + 1));
    coverColumns(this.range, axis.xOf(first), right);
  }

  /**
   * @param {PointerEvent} event
   */
  press(event) {
    if (isMainPress(event)) {
      this.element.setPointerCapture(event.pointerId);
      this.drag(event);
    }
  }

  /**
   * @param {PointerEvent} event
   */
  drag(event) {
    if (this.axis && this.element.hasPointerCapture(event.pointerId)) {
      const x = columnUnder(event, this.element, this.axis);
      centreTimeline(this.axis.momentAt(x));
    }
  }
}
