// Shows the whole trace below the timeline, with the range marked on it.

import { h } from "./dom.js";
import { drawMinimap } from "./plot.js";
import { state } from "./state.js";
import { centreTimeline } from "./timeline-controls.js";
import { columnUnder, coverColumns } from "./timeline-plot.js";

/**
 * @import { Axis } from "./sampling.js"
 * @import { Column } from "./schema.js"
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
    this.element.addEventListener("pointerdown", (event) => this.drag(event));
    this.element.addEventListener("pointermove", (event) => this.drag(event));
  }

  /**
   * @param {Axis} axis It spans the whole trace.
   * @param {Column} levels They are by moment.
   */
  draw(axis, levels) {
    this.axis = axis;
    const heights = Float64Array.from(
      axis.sample(levels),
      (moment) => levels[moment],
    );
    drawMinimap(this.canvas, heights);
    const { first, last } = state.range;
    const right = Math.min(axis.width, axis.xOf(last + 1));
    coverColumns(this.range, axis.xOf(first), right);
  }

  /**
   * @param {PointerEvent} event
   */
  drag(event) {
    if (this.axis && event.buttons !== 0) {
      const x = columnUnder(event, this.element, this.axis);
      centreTimeline(this.axis.momentAt(x));
    }
  }
}
