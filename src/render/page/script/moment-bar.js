// Shows the total at the moment, and the ways to move it. The bar is as high at
// every moment, so that the timeline below stays where it is.

import { button } from "./controls.js";
import { fill, h } from "./dom.js";
import { formatCount, formatSize, plural } from "./format.js";
import { onUpdate, state, update } from "./state.js";

/**
 * @import { Child } from "./dom.js"
 */

export class MomentBar {
  readout = h("div", { class: "readout" });
  eventInput = h("input", {
    id: "event",
    type: "number",
    min: 0,
    "data-key": "event",
  });
  controls = h("div", { class: "bar" });
  element = h("div", { class: "moment-bar" }, this.readout, this.controls);

  constructor() {
    // Waiting for `change` would redraw the page as the field loses the focus,
    // which is in the middle of the next click.
    this.eventInput.addEventListener("input", () => this.followTyping());
    this.eventInput.addEventListener("blur", () => this.showEvent());
    onUpdate((changed) => this.follow(changed));
  }

  /**
   * @param {Set<string>} changed
   */
  follow(changed) {
    if (changed.has("device")) {
      this.eventInput.max = String(state.device.end - 1);
      this.controls.hidden = state.device.end === 0;
      fill(this.controls, h("label", {}, "Event", this.eventInput), jumps());
    }
    if (changed.has("metric") || changed.has("moment")) {
      fill(this.readout, momentReadout());
      this.readout.title = this.readout.textContent ?? "";
      if (this.typedMoment() !== state.moment) {
        this.showEvent();
      }
    }
  }

  /**
   * @returns {number} It is not a number while the field is empty.
   */
  typedMoment() {
    return Math.floor(this.eventInput.valueAsNumber) + 1;
  }

  followTyping() {
    const moment = this.typedMoment();
    if (!Number.isNaN(moment)) {
      update({ moment });
    }
  }

  showEvent() {
    this.eventInput.value = state.moment > 0 ? String(state.moment - 1) : "";
  }
}

/**
 * @returns {Child[]}
 */
function momentReadout() {
  const { device, live, metric, moment } = state;
  const where = `${metric} at ${device.describeMoment(moment)}${momentRemark()}`;
  let counts = `${formatCount(live.total)} bytes in ${plural(live.allocations.length, "block")}`;
  const annotations = device.annotationsAt(moment).join(" › ");
  if (annotations) {
    counts += ` · ${annotations}`;
  }
  return [
    h(
      "span",
      { id: "total", "data-bytes": live.total },
      formatSize(live.total),
    ),
    " ",
    h("span", { "aria-live": "polite" }, where),
    " ",
    h("span", { class: "muted" }, counts),
  ];
}

/**
 * @returns {string} What is special about the moment, if anything.
 */
function momentRemark() {
  const { device, live, metric, moment } = state;
  if (!device.header.isPeakKnown) {
    return " (not a peak)";
  }
  if (device.oomMoments.includes(moment)) {
    return ", out of memory";
  }
  // A saved state has one moment, which may or may not have been the peak.
  const peak = device.header.peaks[metric];
  const isPeak =
    device.end > 0 ? peak?.moment === moment : peak?.bytes === live.total;
  return isPeak ? ", the peak" : "";
}

/**
 * @returns {Child[]}
 */
function jumps() {
  const { end, header, oomMoments } = state.device;
  const nextOom = () =>
    oomMoments.find((oom) => oom > state.moment) ?? oomMoments[0];
  return [
    jumpButton("Start", () => 0),
    jumpButton("Peak", () => header.peaks[state.metric]?.moment ?? 0),
    oomMoments.length > 0 && jumpButton("Out of memory", nextOom),
    jumpButton("End", () => end),
  ];
}

/**
 * @param {string} label
 * @param {() => number} findMoment
 * @returns {HTMLElement}
 */
function jumpButton(label, findMoment) {
  return button(label, () => update({ moment: findMoment() }));
}
