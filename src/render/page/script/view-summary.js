// Draws the Summary view.

import { choice } from "./controls.js";
import { h } from "./dom.js";
import { formatCount, formatShare, formatSize } from "./format.js";
import { state, sumByCategory, update } from "./state.js";
import { categoryBar, categoryTag, inferredRemarks } from "./swatches.js";
import { factList, table } from "./tables.js";

/**
 * @import { Child } from "./dom.js"
 * @import { Oom, WordedTable } from "./schema.js"
 * @import { TableRow } from "./tables.js"
 */

/** A program that retries can fail thousands of times, all much alike. */
const OOMS_LISTED = 50;

/**
 * @returns {Child[]}
 */
export function summaryView() {
  const left = h("div", {}, peaksSection(), countsSection());
  const right = h("div", {}, categoriesSection());
  return [
    h("div", { class: "halves" }, left, right),
    ...oomsSection(),
    ...state.device.header.tables.flatMap(wordedSection),
  ];
}

/**
 * @returns {Child[]}
 */
function peaksSection() {
  const { device } = state;
  const rows = device.metrics.map(({ metric, bytes, moment }) => {
    const counter =
      device.end > 0 ? `${metric} at ${device.describeMoment(moment)}` : metric;
    return {
      cells: [formatSize(bytes), formatCount(bytes), counter],
      attributes: choice(metric, false, () => update({ metric, moment })),
    };
  });
  return [
    h("h2", {}, device.header.isPeakKnown ? "Peaks" : "At the dump"),
    table({ headings: ["size", "bytes", "counter"], figures: 2, rows }),
  ];
}

/**
 * @returns {Child[]}
 */
function categoriesSection() {
  const { holdings, cached, total } = state.live;
  const parts = sumByCategory(holdings).filter(({ bytes }) => bytes > 0);
  /** @type {TableRow[]} */
  const rows = parts.map(({ key, bytes, holdings: held }) => ({
    cells: [
      formatSize(bytes),
      formatShare(bytes, total),
      h("div", {}, categoryTag(key), inferredRemarks(held)),
    ],
  }));
  if (cached > 0) {
    rows.push({
      cells: [formatSize(cached), formatShare(cached, total), "cached"],
    });
  }
  const bar = categoryBar(parts, total);
  bar.classList.add("split");
  return [
    h("h2", {}, "Categories at this moment"),
    bar,
    table({ headings: ["size", "share", "category"], figures: 2, rows }),
  ];
}

/**
 * @returns {Child[]}
 */
function countsSection() {
  const { device, live, moment } = state;
  const tensors = [
    `${formatCount(device.born.length)} in all`,
    `${formatCount(live.allocations.length)} live now`,
    `${formatCount(device.tensors.size)} in the index`,
  ];
  const facts = [
    { label: "Events", value: formatCount(device.header.events) },
    { label: "Tensors", value: tensors.join(", ") },
  ];
  if (device.header.hasSegments) {
    const inAll = formatCount(new Set(device.segments.number).size);
    const present = device.segmentsAt(moment);
    const numbers = present.map((segment) => device.segments.number[segment]);
    const now = formatCount(new Set(numbers).size);
    facts.push({ label: "Segments", value: `${inAll} in all, ${now} now` });
  }
  return [h("h2", {}, "Counts"), factList(facts)];
}

/**
 * @returns {Child[]}
 */
function oomsSection() {
  const { ooms } = state.device.header;
  if (ooms.length === 0) {
    return [];
  }
  let title = "Out of memory";
  if (ooms.length > OOMS_LISTED) {
    title += `: the last ${OOMS_LISTED}`;
  }
  const rows = ooms.slice(-OOMS_LISTED).map(oomRow);
  return [
    h("h2", {}, title),
    table({ headings: ["event", "request", "verdict"], figures: 2, rows }),
  ];
}

/**
 * @param {Oom} oom
 * @returns {TableRow}
 */
function oomRow({ event, size, verdict, stack }) {
  const moment = event + 1;
  const explanation = h(
    "div",
    { class: "prose" },
    verdict,
    h("div", { class: "muted" }, stack.join(" › ")),
  );
  return {
    cells: [formatCount(event), formatSize(size), explanation],
    attributes: choice(`oom ${event}`, state.moment === moment, () =>
      update({ moment }),
    ),
  };
}

/**
 * @param {WordedTable} worded
 * @returns {Child[]}
 */
function wordedSection({ caption, headings, figures, rows, footer }) {
  return [
    h("h2", {}, caption),
    table({ headings, figures, rows: rows.map((cells) => ({ cells })) }),
    h("p", { class: "muted" }, footer),
  ];
}
