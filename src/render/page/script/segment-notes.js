// Builds what the Segments view says beside its maps: the failed request, and
// the blocks that pin most.

import { button, choice } from "./controls.js";
import { h } from "./dom.js";
import { formatCount, formatSize } from "./format.js";
import { state, update } from "./state.js";
import { table } from "./tables.js";

/**
 * @import { Child } from "./dom.js"
 * @import { Failure } from "./failure.js"
 * @import { Pin } from "./pins.js"
 */

/**
 * Draws the request and the largest gap to one scale.
 * @param {Failure} failure
 * @returns {HTMLElement}
 */
export function failureSection(failure) {
  const { size, oom } = failure;
  const gap = oom?.largest_gap ?? null;
  /** @type {(name: string, className: string, bytes: number) => Child[]} */
  const measure = (name, className, bytes) => [
    h("span", {}, name),
    h("b", { class: "figure" }, formatSize(bytes)),
    h("div", {
      class: bytes > 0 && className,
      "data-bytes": bytes,
      style: `width:${(100 * bytes) / Math.max(1, size, gap ?? 0)}%`,
    }),
  ];
  return h(
    "section",
    { id: "failure" },
    h(
      "div",
      { class: "measures" },
      measure("Failed request", "request", size),
      gap !== null && measure("Largest gap", "gap", gap),
    ),
    oom && h("div", {}, `The request came from ${oom.site}.`),
    h("div", { class: "muted" }, whereItLooked(failure)),
  );
}

/**
 * @param {Failure} failure
 * @returns {string}
 */
function whereItLooked({ oom, pool }) {
  if (!oom || oom.largest_gap === null) {
    return "This trace fails too often for the largest gap to be measured each time. The last failures have it.";
  }
  if (!pool) {
    return "It could use none of the gaps below, since they are of another pool or stream.";
  }
  return "It could use only the gaps of its own pool and stream, which the first map shows.";
}

/**
 * @returns {Child} A way to the last failure, if the trace has one.
 */
export function failureLink() {
  const moment = state.device.oomMoments.at(-1);
  if (moment === undefined) {
    return null;
  }
  return h(
    "div",
    { class: "bar" },
    `A request failed at event ${formatCount(moment - 1)}.`,
    button("Show the segments then", () => update({ moment })),
  );
}

/**
 * @param {Pin[]} pins
 * @param {(block: number) => void} onChoice
 * @returns {HTMLElement}
 */
export function pinsSection(pins, onChoice) {
  const { device, allocation } = state;
  const title = h("h2", {}, "Blocks that pin most free memory, in all pools");
  if (pins.length === 0) {
    const remark = "No block keeps free memory from going back to the driver.";
    return h(
      "section",
      { id: "pins" },
      title,
      h("div", { class: "muted" }, remark),
    );
  }
  const rows = pins.map(({ block, bytes, others }) => ({
    cells: [
      formatSize(bytes),
      formatSize(device.sizeOf(block)),
      formatCount(others),
      device.nameOf(block),
    ],
    attributes: choice(`pin ${block}`, block === allocation, () =>
      onChoice(block),
    ),
  }));
  const headings = ["pins", "size", "other blocks", "made by"];
  return h(
    "section",
    { id: "pins" },
    title,
    h(
      "div",
      { class: "muted" },
      "A segment, or a page of an expandable one, goes back to the driver only when it is empty. Its free bytes are shared out equally among its blocks.",
    ),
    table({ headings, figures: 3, rows }),
  );
}
