// Draws the Segments view: each pool beside the events around the moment.

import { themeColor } from "./canvas.js";
import { choice } from "./controls.js";
import { allocationDetail } from "./detail-allocation.js";
import { h } from "./dom.js";
import { eventsAround } from "./events.js";
import { formatCount, formatSize, plural } from "./format.js";
import { PoolMap } from "./pool-map.js";
import { poolsAt } from "./pools.js";
import { state, update } from "./state.js";
import { swatch } from "./swatches.js";
import { table } from "./tables.js";

/**
 * @import { Child } from "./dom.js"
 * @import { Pool } from "./pools.js"
 */

/**
 * These match `.columns` in the style sheet, since a canvas needs its width
 * before it is laid out. A view up to `stacksAt` wide has a single column.
 */
const SIDE_COLUMN = { stacksAt: 860, narrowest: 300, share: 0.34, gap: 24 };

const SEGMENT_LEGEND = [
  { color: "rule", meaning: "free" },
  {
    color: "ink",
    meaning: "rounding; a line under the newest or chosen block",
  },
  { color: "alert", meaning: "pending free" },
];

/**
 * @param {number} viewWidth
 * @returns {Child[]}
 */
export function segmentsView(viewWidth) {
  const { device, moment, allocation } = state;
  if (!device.header.hasSegments) {
    return [
      h(
        "p",
        { class: "muted" },
        "This file does not show its segments. Record a memory snapshot with all its events to see them.",
      ),
    ];
  }
  const legend = h(
    "div",
    { class: "bar muted" },
    "Blocks have their category's colour.",
    SEGMENT_LEGEND.map(({ color, meaning }) =>
      h("span", {}, swatch(themeColor(color)), meaning),
    ),
  );
  const width = Math.floor(mainColumnWidth(viewWidth));
  const pools = poolsAt(device, moment).map((pool) => poolSection(pool, width));
  const side = h(
    "div",
    {},
    device.end > 0 && eventsSection(),
    allocation !== null && allocationDetail(allocation),
  );
  return [h("div", { class: "columns" }, h("div", {}, legend, pools), side)];
}

/**
 * @param {number} viewWidth
 * @returns {number}
 */
function mainColumnWidth(viewWidth) {
  const { stacksAt, narrowest, share, gap } = SIDE_COLUMN;
  if (viewWidth <= stacksAt) {
    return viewWidth;
  }
  return viewWidth - Math.max(narrowest, viewWidth * share) - gap;
}

/**
 * @param {Pool} pool
 * @param {number} width
 * @returns {HTMLElement}
 */
function poolSection(pool, width) {
  const { owner, isSmall, isExpandable } = pool.segments[0];
  const { pool: id, stream } = state.device.header.owners[owner];
  const noun = isExpandable ? "expandable segment" : "segment";
  const figures = [
    `${formatSize(pool.reserved)} in ${plural(pool.segments.length, noun)}`,
    `${formatSize(pool.free)} free, largest gap ${formatSize(pool.largestGap)}`,
    `${formatSize(pool.rounding)} rounding`,
  ];
  if (pool.pending > 0) {
    figures.push(`${formatSize(pool.pending)} pending free`);
  }
  const blockSize = isSmall ? "small" : "large";
  return h(
    "section",
    { class: "pool", "data-bytes": pool.reserved },
    h("h2", {}, `Pool ${id}, stream ${stream}, ${blockSize} blocks`),
    h("div", { class: "muted" }, figures.join(" · ")),
    new PoolMap(pool, width).canvas,
  );
}

/**
 * @returns {HTMLElement}
 */
function eventsSection() {
  const events = eventsAround(state.device, state.moment);
  const rows = events.map(({ moment, action, bytes, what }) => ({
    cells: [formatCount(moment - 1), formatSize(bytes), action, what],
    attributes: choice(`event ${moment}`, moment === state.moment, () =>
      update({ moment }),
    ),
  }));
  const headings = ["event", "size", "action", "what"];
  return h(
    "section",
    { id: "events" },
    h("h2", {}, "Events around this moment"),
    table({ headings, figures: 2, rows }),
  );
}
