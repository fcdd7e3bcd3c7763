// Puts the timeline together, and redraws it only when its picture changes.

import { BandPanel } from "./band-panel.js";
import {
  bandsFor,
  cacheBand,
  cachedBytes,
  nodeBlocks,
  nodeSeries,
} from "./bands.js";
import { themeColor } from "./canvas.js";
import { fill, h } from "./dom.js";
import { PLOT_LEFT } from "./plot-axes.js";
import { plottedCure } from "./plot-cure.js";
import { isInRange } from "./range.js";
import { Axis } from "./sampling.js";
import { currentTree, onUpdate, state, update } from "./state.js";
import { swatch } from "./swatches.js";
import {
  centreTimeline,
  stackMode,
  timelineMenus,
  zoomButtons,
} from "./timeline-controls.js";
import { Minimap } from "./timeline-minimap.js";
import { TimelinePlot } from "./timeline-plot.js";

/**
 * @import { Band, Scene } from "./bands.js"
 * @import { Child } from "./dom.js"
 * @import { Plot } from "./plot.js"
 * @import { Column, Metric } from "./schema.js"
 */

/** The picture depends on these fields of the state. */
const PLOTTED_FIELDS = [
  "range",
  "metric",
  "node",
  "finding",
  "moved",
  "stackBy",
  "byTime",
  "detail",
];
/** The panel of the chosen band depends on these. */
const PANEL_FIELDS = [
  "band",
  "finding",
  "moment",
  "metric",
  "stackBy",
  "moved",
];
/** The plot keeps this many columns even in a window with no room for it. */
const FEWEST_COLUMNS = 100;

export class Timeline {
  menus = h("div", { class: "bar" });
  zoom = h("div", { class: "bar" });
  bandPanel = new BandPanel();
  plot = new TimelinePlot();
  minimap = new Minimap();
  legend = h("div", { class: "bar legend" });
  element = h(
    "section",
    { "aria-label": "Timeline" },
    h(
      "div",
      { class: "bar timeline-controls" },
      this.menus,
      this.bandPanel.summary,
      this.zoom,
    ),
    this.plot.element,
    this.minimap.element,
    this.legend,
    this.bandPanel.element,
  );

  constructor() {
    onUpdate((changed) => this.follow(changed));
  }

  /**
   * @param {Set<string>} changed
   */
  follow(changed) {
    if (PANEL_FIELDS.some((field) => changed.has(field))) {
      this.bandPanel.draw();
    }
    const onlyMomentMoved = changed.has("moment") && !changed.has("range");
    if (onlyMomentMoved && !isInRange(state.range, state.moment)) {
      centreTimeline(state.moment);
    } else if (PLOTTED_FIELDS.some((field) => changed.has(field))) {
      this.draw();
    } else {
      this.plot.placeMarker();
    }
    if (changed.has("linkedBand") && state.linkedBand !== null) {
      this.chooseBandNamed(state.linkedBand);
    }
  }

  /**
   * Bands of single allocations share names, so the chosen one tells them apart.
   * @param {string} name
   */
  chooseBandNamed(name) {
    const { bands = [], chosen, cure } = this.plot.plot ?? {};
    const band = [...bands, chosen, cure?.band].find(
      (each) =>
        each?.name() === name &&
        (each.allocation === undefined || each.allocation === state.allocation),
    );
    update({ band: band ?? null });
  }

  draw() {
    const { device, byTime } = state;
    this.element.hidden = device.end === 0;
    if (this.element.hidden) {
      return;
    }
    const width = Math.max(
      FEWEST_COLUMNS,
      this.plot.element.clientWidth - PLOT_LEFT,
    );
    const levels = device.levels(this.stackedMetric());
    const plot = this.makePlot(levels, width);
    this.plot.draw(plot);

    const whole = { first: 0, last: device.end };
    this.minimap.draw(new Axis(device, whole, byTime, width));
    fill(this.legend, legendEntries(plot));
    fill(this.menus, timelineMenus());
    fill(this.zoom, zoomButtons());
  }

  /**
   * @returns {Metric} The counter that the bands add up to.
   */
  stackedMetric() {
    if (stackMode() === "segment") {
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
    const { device, metric, category, range, byTime, detail, finding } = state;
    const axis = new Axis(device, range, byTime, width);
    const samples = axis.sample(levels);
    const scene = { device, metric, category, samples };
    const outer = device.header.peaks.reserved
      ? device.levels("reserved")
      : levels;
    const ceiling = Float64Array.from(axis.sample(outer), (moment, x) =>
      Math.max(outer[moment], levels[samples[x]]),
    );
    const bands = bandsFor(scene, stackMode(), detail);
    if (metric === "reserved" && stackMode() !== "segment") {
      bands.push(cacheBand(scene));
    }
    return {
      scene,
      axis,
      bands,
      ceiling,
      chosen: chosenBand(scene),
      cure: finding === null ? null : plottedCure(scene, axis, finding),
    };
  }
}

/**
 * @param {Scene} scene
 * @returns {Band | null} The band of the row that is chosen in the tree.
 */
function chosenBand(scene) {
  const { node } = state;
  if (!node) {
    return null;
  }
  const tree = currentTree();
  const { text } = tree.labelAt(node);
  const bytes = nodeSeries(scene, tree.grouping, node);
  if (holdsWholeCache(node)) {
    const cached = cachedBytes(scene);
    cached.forEach((unused, x) => {
      bytes[x] += unused;
    });
  }
  return {
    name: () => text,
    color: themeColor("accent"),
    from: 0,
    to: scene.samples.length,
    bytes,
    blocksAt: nodeBlocks(scene, tree.grouping, node),
  };
}

/**
 * @param {number[]} node
 * @returns {boolean}
 */
function holdsWholeCache(node) {
  const { device, metric } = state;
  const isCacheRow = node.length === 1 && node[0] === device.header.cachedLabel;
  return metric === "reserved" && (node.length === 0 || isCacheRow);
}

/**
 * The chosen row's entry always has its room, so that choosing a row never
 * wraps the legend and moves the list from under the pointer.
 * @param {Plot} plot
 * @returns {Child[]}
 */
function legendEntries({ bands, chosen, cure }) {
  const entries = bands
    .filter(({ inLegend }) => inLegend)
    .map((band) => h("span", {}, swatch(band.color), band.name()));
  if (state.device.header.peaks.reserved) {
    entries.push(h("span", { class: "muted" }, "— reserved"));
  }
  const chosenEntry =
    chosen &&
    h(
      "span",
      { id: "chosen" },
      swatch(chosen.color),
      `chosen: ${chosen.name()}`,
    );
  const cureEntry =
    cure &&
    h(
      "span",
      { id: "cure" },
      swatch(cure.band.color),
      cure.band.name(),
      cure.levels && " · ━ the level after it",
    );
  const entry = chosenEntry ?? cureEntry;
  return [...entries, h("span", { class: "chosen-entry" }, entry)];
}
