// Puts the timeline together, and redraws it only when its picture changes.

import { bandsFor, nodeSeries } from "./bands.js";
import { themeColor } from "./canvas.js";
import { fill, h } from "./dom.js";
import { PLOT_LEFT } from "./plot-axes.js";
import { isInRange } from "./range.js";
import { Axis } from "./sampling.js";
import { currentTree, onUpdate, state } from "./state.js";
import { swatch } from "./swatches.js";
import { centreTimeline, timelineControls } from "./timeline-controls.js";
import { Minimap } from "./timeline-minimap.js";
import { TimelinePlot } from "./timeline-plot.js";

/**
 * @import { Band } from "./bands.js"
 * @import { Child } from "./dom.js"
 * @import { Plot } from "./plot.js"
 * @import { Column, Metric } from "./schema.js"
 * @import { TimelineOptions } from "./timeline-controls.js"
 */

/** The picture depends on these fields of the state. */
const PLOTTED_FIELDS = ["range", "metric", "node", "moved"];
/** The plot keeps this many columns even in a window with no room for it. */
const FEWEST_COLUMNS = 100;
/** This many bands draw quickly, and smaller ones are thinner than a pixel. */
const DEFAULT_DETAIL = 1000;

export class Timeline {
  /**
   * @type {TimelineOptions}
   */
  options = { mode: "category", byTime: false, detail: DEFAULT_DETAIL };

  controls = h("div", { class: "bar" });
  plot = new TimelinePlot();
  minimap = new Minimap();
  legend = h("div", { class: "bar legend" });
  element = h(
    "section",
    { "aria-label": "Timeline" },
    this.controls,
    this.plot.element,
    this.minimap.element,
    this.legend,
  );

  constructor() {
    onUpdate((changed) => this.follow(changed));
  }

  /**
   * @param {Set<string>} changed
   */
  follow(changed) {
    const onlyMomentMoved = changed.has("moment") && !changed.has("range");
    if (onlyMomentMoved && !isInRange(state.range, state.moment)) {
      centreTimeline(state.moment);
    } else if (PLOTTED_FIELDS.some((field) => changed.has(field))) {
      this.draw();
    } else {
      this.plot.placeMarker();
    }
  }

  draw() {
    const { device } = state;
    const { options } = this;
    this.element.hidden = device.end === 0;
    if (this.element.hidden) {
      return;
    }
    if (options.mode === "segment" && !device.header.hasSegments) {
      options.mode = "category";
    }
    const width = Math.max(
      FEWEST_COLUMNS,
      this.plot.element.clientWidth - PLOT_LEFT,
    );
    const levels = device.levels(this.stackedMetric());
    const plot = this.makePlot(levels, width);
    this.plot.draw(plot);

    const whole = { first: 0, last: device.end };
    this.minimap.draw(new Axis(device, whole, options.byTime, width), levels);
    fill(this.legend, legendEntries(plot.bands));
    const controls = timelineControls(options, (change) => {
      Object.assign(options, change);
      this.draw();
    });
    fill(this.controls, controls);
  }

  /**
   * @returns {Metric} The counter that the bands add up to.
   */
  stackedMetric() {
    if (this.options.mode === "segment") {
      return "reserved";
    }
    return state.metric === "reserved" ? "active" : state.metric;
  }

  /**
   * @param {Column} levels What the bands add up to at each moment.
   * @param {number} width
   * @returns {Plot}
   */
  makePlot(levels, width) {
    const { device, metric, category, range, node } = state;
    const { mode, byTime, detail } = this.options;
    const axis = new Axis(device, range, byTime, width);
    const samples = axis.sample(levels);
    const scene = { device, metric, category, samples };
    const outer = device.header.peaks.reserved
      ? device.levels("reserved")
      : levels;
    const ceiling = Float64Array.from(axis.sample(outer), (moment, x) =>
      Math.max(outer[moment], levels[samples[x]]),
    );
    return {
      scene,
      axis,
      bands: bandsFor(scene, mode, detail),
      ceiling,
      chosen: node && nodeSeries(scene, currentTree().grouping, node),
    };
  }
}

/**
 * @param {Band[]} bands
 * @returns {Child[]}
 */
function legendEntries(bands) {
  const { device, node } = state;
  const entries = [];
  if (node) {
    const { text } = currentTree().labelAt(node);
    entries.push(
      h(
        "span",
        { id: "chosen" },
        swatch(themeColor("accent")),
        `chosen: ${text}`,
      ),
    );
  }
  for (const band of bands) {
    if (band.inLegend) {
      entries.push(h("span", {}, swatch(band.color), band.name()));
    }
  }
  if (device.header.peaks.reserved) {
    entries.push(h("span", { class: "muted" }, "— reserved"));
  }
  return entries;
}
