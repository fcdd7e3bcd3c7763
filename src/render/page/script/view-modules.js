// Draws the Modules view.

import { choice } from "./controls.js";
import { h } from "./dom.js";
import { formatCount, formatDuration, formatSize } from "./format.js";
import { sumBy } from "./live.js";
import { moduleSums, spreadOf } from "./module-sums.js";
import { state, update } from "./state.js";
import { table } from "./tables.js";

/**
 * @import { Child } from "./dom.js"
 * @import { ModuleSum } from "./module-sums.js"
 * @import { TableRow } from "./tables.js"
 */

/** Real models have far fewer types, so this only bounds an odd file. */
const MODULE_ROWS = 200;
const INSTANCE_HEADINGS = ["instances", "min", "mean", "max"];

/**
 * @returns {Child[]}
 */
export function modulesView() {
  const { device, live } = state;
  const sums = moduleSums(device, live.holdings);
  if (sums.length === 0) {
    return [
      accountOfTotal("The file shows no live allocation inside a module."),
    ];
  }
  const hasInstances = device.header.modules.some(
    ({ instances }) => instances !== null,
  );
  const inside = sums.reduce((bytes, { own }) => bytes + own, 0);
  let note = `${formatSize(inside)} belongs to the modules below.`;
  const figureHeadings = ["own", "total"];
  if (hasInstances) {
    figureHeadings.push(...INSTANCE_HEADINGS);
    if (sums.some(({ wall }) => wall !== null)) {
      figureHeadings.push("wall");
    }
  } else {
    note +=
      " Without its source, a class of yours is shown as its forward's file and first line.";
  }
  const rows = sums
    .slice(0, MODULE_ROWS)
    .map((sum) => moduleRow(sum, sums[0].own, figureHeadings.length));
  return [
    accountOfTotal(note),
    table({
      headings: [...figureHeadings, "", "module"],
      figures: figureHeadings.length,
      rows,
    }),
  ];
}

/**
 * Says why each part of the total that no module has is not in the table.
 * @param {string} ofModules The sentence about the part that they do have.
 * @returns {HTMLElement}
 */
function accountOfTotal(ofModules) {
  const { device, live } = state;
  const { origins, header } = device;
  const parts = [];
  const byReason = sumBy(live.holdings, ({ origin }) =>
    origins.whyNoModule(origin),
  );
  for (const { key: reason, bytes } of byReason) {
    if (reason !== undefined) {
      parts.push({ bytes, why: header.gaps.noModule[reason] });
    }
  }
  if (live.cached > 0) {
    parts.push({ bytes: live.cached, why: "is cached: no block holds it." });
  }
  const sentences = parts.map(({ bytes, why }) =>
    h("li", { "data-bytes": bytes }, `${formatSize(bytes)} ${why}`),
  );
  return h(
    "ul",
    { class: "muted", id: "module-account" },
    h("li", {}, ofModules),
    sentences,
  );
}

/**
 * @param {ModuleSum} sum
 * @param {number} largestOwn The bytes that would fill the meter.
 * @param {number} columns How many figures the table shows.
 * @returns {TableRow}
 */
function moduleRow(sum, largestOwn, columns) {
  const { label, name, own, total, places } = sum;
  const known = [formatSize(own), formatSize(total), ...instanceCells(sum)];
  const figures = Array.from({ length: columns }, (_, at) => known[at] ?? "");
  const percent = (100 * own) / Math.max(1, largestOwn);
  const meter = h(
    "div",
    { class: "stacked" },
    h("div", { class: "meter", style: `width:${percent}%` }),
  );
  const isChosen =
    state.by === "module" && state.node?.join() === String(label);
  return {
    cells: [...figures, meter, places ? `${name} · ${places}` : name],
    attributes: choice(`module ${label}`, isChosen, () => {
      update({ by: "module", root: [], node: isChosen ? null : [label] });
    }),
  };
}

/**
 * @param {ModuleSum} sum
 * @returns {string[]}
 */
function instanceCells({ instances, byInstance, wall }) {
  if (instances === null) {
    return [];
  }
  const { min, mean, max } = spreadOf(byInstance.values(), instances);
  return [
    formatCount(instances),
    formatSize(min),
    formatSize(mean),
    formatSize(max),
    wall === null ? "" : formatDuration(wall),
  ];
}
