// The timeline's controls, and what the pointer does on it. The plot is redrawn only when it changes;
// the moment and the crosshair are elements above it.

import { bandBytes, bandsFor, sumSeries } from "./bands.js";
import { button, fill, h, menu, showTip, swatch } from "./dom.js";
import { formatSize } from "./format.js";
import { themeColor } from "./palette.js";
import { PLOT_LEFT, drawMinimap, drawPlot } from "./plot.js";
import { Axis } from "./sampling.js";
import { onUpdate, state, update } from "./state.js";
import { isUnder, labelOf } from "./tree.js";

/** A press that moves less than this many pixels is a click. */
const DRAG_PIXELS = 5;
const MIN_RANGE = 8;

export class Timeline {
  mode = "category";
  byTime = false;
  /** How many allocations or segments get a band of their own. */
  detail = 1000;
  /** @type {number | null} */
  pressedAt = null;
  /** @type {{axis: Axis, whole: Axis, samples: Uint32Array, bands: import("./bands.js").Band[], bytesAt: (y: number) => number} | undefined} */
  drawn;

  controls = h("div", { class: "bar" });
  legend = h("div", { class: "bar legend" });
  canvas = h("canvas", { role: "img", "aria-label": "Memory over the trace" });
  marker = h("div", { class: "moment" });
  crosshair = h("div", { class: "crosshair", hidden: true });
  dragged = h("div", { class: "range", hidden: true });
  plot = h("div", { class: "plot", id: "timeline" }, this.canvas, this.dragged, this.crosshair, this.marker);
  overview = h("canvas", { "aria-hidden": "true" });
  window = h("div", { class: "range" });
  minimap = h("div", { class: "plot minimap", id: "minimap" }, this.overview, this.window);
  element = h("section", { "aria-label": "Timeline" }, this.controls, this.plot, this.minimap, this.legend);

  constructor() {
    onUpdate((changed) => {
      const [first, last] = state.range;
      if (changed.has("moment") && !changed.has("range") && (state.moment < first || state.moment > last)) this.centre(state.moment);
      else if (["range", "metric", "node", "moved"].some((name) => changed.has(name))) this.draw();
      else this.placeMarker();
    });
    this.plot.addEventListener("pointerdown", (event) => {
      this.pressedAt = this.xOf(event);
      this.plot.setPointerCapture(event.pointerId);
    });
    this.plot.addEventListener("pointermove", (event) => this.hover(event));
    this.plot.addEventListener("pointerup", (event) => this.release(event));
    this.plot.addEventListener("pointerleave", (event) => {
      this.crosshair.hidden = true;
      showTip(event, []);
    });
    this.plot.addEventListener("dblclick", () => this.zoom(Infinity, 0));
    this.plot.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoom(event.deltaY > 0 ? 1.3 : 1 / 1.3, this.drawn?.axis.momentAt(this.xOf(event)) ?? 0);
    });
    for (const type of /** @type {const} */ (["pointerdown", "pointermove"])) {
      this.minimap.addEventListener(type, (event) => event.buttons && this.centre(this.drawn?.whole.momentAt(this.xOf(event)) ?? 0));
    }
  }

  draw() {
    const { device, metric, range, node } = state;
    this.element.hidden = device.end === 0;
    if (this.element.hidden) return;
    if (this.mode === "segment" && !device.header.hasSegments) this.mode = "category";
    const width = Math.max(100, this.plot.clientWidth - PLOT_LEFT);
    const [axis, whole] = [range, /** @type {[number, number]} */ ([0, device.end])].map((shown) => new Axis(device, shown, this.byTime, width));
    const levels = device.levels(this.mode === "segment" ? "reserved" : metric === "reserved" ? "active" : metric);
    const samples = axis.sample(levels);
    const bands = bandsFor(this.mode, samples, this.detail);
    const outer = device.header.peaks.reserved ? device.levels("reserved") : levels;
    const ceiling = Float64Array.from(axis.sample(outer), (moment, x) => Math.max(outer[moment], levels[samples[x]]));
    const isChosen = node && device.paths.map((_, origin) => Number(isUnder(origin, node)));
    const chosen = isChosen && sumSeries(samples, 2, (allocation) => isChosen[device.origin[allocation]])[1];
    this.drawn = { axis, whole, samples, bands, bytesAt: drawPlot(this.canvas, axis, bands, ceiling, chosen) };

    drawMinimap(this.overview, Float64Array.from(whole.sample(levels), (moment) => levels[moment]));
    this.cover(this.window, whole.xOf(range[0]), Math.min(width, whole.xOf(range[1] + 1)));
    fill(
      this.legend,
      node && h("span", { id: "chosen" }, swatch(themeColor("accent")), `chosen: ${labelOf(node.at(-1))[0]}`),
      bands.filter((band) => band.inLegend).map((band) => h("span", {}, swatch(band.color), band.name())),
      device.header.peaks.reserved && h("span", { class: "muted" }, "— reserved"),
    );
    this.drawControls();
    this.placeMarker();
  }

  drawControls() {
    const { device, range } = state;
    /** @param {Partial<Timeline>} change */
    const set = (change) => Object.assign(this, change).draw();
    /** @type {[string, string][]} */
    const modes = [["category", "category"], ["site", "call site"], ["allocation", "allocation"], ["segment", "segment"]];
    const slider = h("input", { type: "range", min: 1, max: 4, step: 0.25, "data-key": "detail", value: Math.log10(this.detail) });
    slider.addEventListener("change", () => set({ detail: Math.round(10 ** slider.valueAsNumber) }));
    const isWhole = range[0] === 0 && range[1] === device.end;
    fill(
      this.controls,
      menu("Stack by", modes.slice(0, device.header.hasSegments ? 4 : 3), this.mode, (mode) => set({ mode })),
      device.time && menu("Axis", [["event", "event"], ["time", "time"]], this.byTime ? "time" : "event", (axis) => set({ byTime: axis === "time" })),
      ["allocation", "segment"].includes(this.mode) && h("label", {}, "Detail", slider, `largest ${this.detail}`),
      h("span", { class: "muted push" }, "Click or ← → to move, drag to zoom"),
      button("Zoom in", () => this.zoom(0.25, state.moment)),
      button("Zoom out", () => this.zoom(4, state.moment), isWhole),
      button("Whole trace", () => this.zoom(Infinity, 0), isWhole),
    );
  }

  placeMarker() {
    const x = this.drawn?.axis.middleOf(state.moment) ?? -1;
    this.marker.hidden = state.moment < state.range[0] || state.moment > state.range[1];
    this.marker.style.left = `${PLOT_LEFT + x}px`;
  }

  /** @param {HTMLElement} element @param {number} from @param {number} to */
  cover(element, from, to) {
    element.style.left = `${PLOT_LEFT + Math.min(from, to)}px`;
    element.style.width = `${Math.max(2, Math.abs(to - from))}px`;
  }

  /** The column under the pointer. @param {MouseEvent} event */
  xOf(event) {
    const x = Math.floor(event.clientX - this.plot.getBoundingClientRect().left - PLOT_LEFT);
    return Math.max(0, Math.min((this.drawn?.axis.width ?? 1) - 1, x));
  }

  /** @param {MouseEvent} event */
  bandUnder(event) {
    const x = this.xOf(event);
    let above = this.drawn?.bytesAt(event.clientY - this.plot.getBoundingClientRect().top) ?? -1;
    return above < 0 ? undefined : this.drawn?.bands.find((band) => (above -= bandBytes(band, x)) < 0);
  }

  /** @param {MouseEvent} event */
  hover(event) {
    const { device, metric } = state;
    const [x, band] = [this.xOf(event), this.bandUnder(event)];
    const moment = this.drawn?.samples[x] ?? 0;
    this.crosshair.hidden = false;
    this.crosshair.style.left = `${PLOT_LEFT + x}px`;
    this.dragged.hidden = this.pressedAt === null || Math.abs(x - this.pressedAt) < DRAG_PIXELS;
    this.cover(this.dragged, this.pressedAt ?? x, x);
    const metrics = [...new Set([metric, /** @type {const} */ ("reserved")])].filter((shown) => device.header.peaks[shown]);
    showTip(event, [
      h("b", {}, device.describeMoment(moment)),
      metrics.map((shown) => `${formatSize(device.levels(shown)[moment])} ${shown}`).join(", "),
      band && [swatch(band.color), `${formatSize(bandBytes(band, x))} ${band.name()}`],
      h("span", { class: "muted" }, device.annotationsAt(moment).join(" › ")),
    ]);
  }

  /** @param {MouseEvent} event */
  release(event) {
    const [from, to] = [this.pressedAt, this.xOf(event)];
    this.pressedAt = null;
    this.dragged.hidden = true;
    if (from === null || !this.drawn) return;
    const { axis, samples } = this.drawn;
    if (Math.abs(to - from) >= DRAG_PIXELS) {
      const [first, last] = [axis.momentAt(Math.min(from, to)), axis.momentAt(Math.max(from, to) + 1)];
      return this.show(first, last - first);
    }
    const allocation = this.bandUnder(event)?.allocation;
    update({ moment: samples[to], ...(allocation === undefined ? {} : { allocation, view: "allocations" }) });
  }

  /** @param {number} factor Of the range's length. @param {number} moment Stays where it is. */
  zoom(factor, moment) {
    const [first, last] = state.range;
    const length = Math.min(state.device.end, (last - first) * factor);
    this.show(moment - (length * Math.max(0, Math.min(last, moment) - first)) / (last - first), length);
  }

  /** @param {number} moment */
  centre(moment) {
    const length = state.range[1] - state.range[0];
    this.show(moment - length / 2, length);
  }

  /** @param {number} first @param {number} length */
  show(first, length) {
    const { end } = state.device;
    const kept = Math.min(end, Math.max(MIN_RANGE, Math.round(length)));
    const from = Math.max(0, Math.min(end - kept, Math.round(first)));
    update({ range: [from, from + kept] });
  }
}
