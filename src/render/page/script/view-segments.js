// Draws the Segments view: each pool beside the events around the moment.

import { themeColor } from "./canvas.js";
import { button, choice } from "./controls.js";
import { allocationDetail } from "./detail-allocation.js";
import { h } from "./dom.js";
import { eventsAround } from "./events.js";
import { failureAt } from "./failure.js";
import { formatCount, formatSize, plural } from "./format.js";
import { largestPins } from "./pins.js";
import { PoolMap } from "./pool-map.js";
import { blockBeside, poolsAt } from "./pools.js";
import { failureLink, failureSection, pinsSection } from "./segment-notes.js";
import { state, update } from "./state.js";
import { swatch } from "./swatches.js";
import { table } from "./tables.js";

/**
 * @import { Child } from "./dom.js"
 * @import { MapOptions } from "./pool-map.js"
 * @import { Pool } from "./pools.js"
 */

/**
 * These match `.columns` in the style sheet, since a canvas needs its width
 * before it is laid out. A view up to `stacksAt` wide has a single column.
 */
const SIDE_COLUMN = { stacksAt: 860, narrowest: 300, share: 0.34, gap: 24 };

const SEGMENT_LEGEND = [
  { color: "ink", meaning: "free" },
  { color: "rule", meaning: "rounding" },
  { color: "alert", meaning: "pending free" },
  { color: "accent", meaning: "underlines a block that pins" },
  { color: "muted", meaning: "underlines the newest block" },
];
/** The list of pinning blocks is about as tall as a pool's map. */
const PINS_LISTED = 10;
/** This many steps of a call path reach past the operator to the user's code. */
const STEPS_IN_SIGHT = 5;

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
    { class: "bar muted map-legend" },
    "Blocks have their category's colour.",
    SEGMENT_LEGEND.map(({ color, meaning }) =>
      h("span", {}, swatch(themeColor(color)), meaning),
    ),
  );
  const pools = poolsAt(device, moment);
  const side = h(
    "div",
    {},
    allocation !== null && blockPanel(allocation, pools),
    device.end > 0 && eventsSection(),
  );
  const width = Math.floor(mainColumnWidth(viewWidth));
  const main = h("div", {}, legend, mainSections(pools, width));
  return [h("div", { class: "columns" }, main, side)];
}

/**
 * The pool of a failed request comes first, or else the largest. The pinning
 * blocks follow it, since there may be screens of other pools.
 * @param {Pool[]} pools
 * @param {number} width
 * @returns {Child[]}
 */
function mainSections(pools, width) {
  const { device, moment } = state;
  const failure = failureAt(device, moment, pools);
  const segments = pools.flatMap((pool) => pool.segments);
  const pins = largestPins(device, segments, PINS_LISTED);
  const pinning = new Set(pins.map(({ block }) => block));
  const others = pools.filter((pool) => pool !== failure?.pool);
  const ordered = failure?.pool ? [failure.pool, ...others] : others;
  const [first, ...rest] = ordered.map((pool) => {
    const gap = pool === failure?.pool ? failure.gap : undefined;
    return poolSection(pool, { width, pinning, gap, onChoice: chooseBlock });
  });
  return [
    failure ? failureSection(failure) : failureLink(),
    first,
    pinsSection(pins, chooseBlock),
    ...rest,
  ];
}

/**
 * Opens a block, and scrolls no further than its call path needs.
 * @param {number | null} allocation
 */
function chooseBlock(allocation) {
  update({ allocation });
  const steps = document.querySelector("#detail .stack")?.children ?? [];
  const last = Array.from(steps).slice(0, STEPS_IN_SIGHT).at(-1);
  last?.scrollIntoView({ block: "nearest" });
}

/**
 * Many small blocks share a pixel, so buttons step from one to the next.
 * @param {number} block
 * @param {Pool[]} pools
 * @returns {HTMLElement}
 */
function blockPanel(block, pools) {
  const panel = allocationDetail(block);
  const pool = pools.find(({ segments }) =>
    segments.some(({ blocks }) => blocks.includes(block)),
  );
  if (pool) {
    const buttons = [
      stepButton("Previous block", blockBeside(pool, block, -1)),
      stepButton("Next block", blockBeside(pool, block, 1)),
    ];
    panel
      .querySelector("h2")
      ?.before(h("div", { class: "bar block-steps" }, buttons));
  }
  return panel;
}

/**
 * @param {string} label
 * @param {number | undefined} allocation
 * @returns {HTMLElement}
 */
function stepButton(label, allocation) {
  return button(label, () => update({ allocation }), {
    disabled: allocation === undefined,
  });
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
 * @param {MapOptions} options
 * @returns {HTMLElement}
 */
function poolSection(pool, options) {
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
    new PoolMap(pool, options).element,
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
