// Holds what the user has chosen. Views read it and call `update`; they keep
// nothing that another view needs.

import { ReservedCache } from "./cache.js";
import { Grouping } from "./grouping.js";
import { liveAt, sumBy } from "./live.js";
import { categoriesAfter } from "./moves.js";
import { clamp } from "./order.js";
import { Query } from "./query.js";
import { CallTree } from "./tree.js";

/**
 * @import { Band, StackMode } from "./bands.js"
 * @import { Device } from "./device.js"
 * @import { GroupingChoices } from "./grouping.js"
 * @import { Group, Holding, Live } from "./live.js"
 * @import { Moves } from "./moves.js"
 * @import { MomentRange } from "./range.js"
 * @import { Column, Metric } from "./schema.js"
 */

/**
 * @typedef {object} State
 * @property {number} part Which of the page's files and devices is open.
 * @property {Device} device
 * @property {Metric} metric
 * @property {number} moment
 * @property {Live} live It follows from the device, metric and moment.
 * @property {string} view
 * @property {GroupingChoices["by"]} by What the top of the tree groups by.
 * @property {boolean} inverted
 * @property {boolean} expandsAll Whether every row of the tree is open.
 * @property {string} search
 * @property {number[]} root The steps to the node that the tree is zoomed to.
 * @property {number[] | null} node The steps to the chosen node.
 * @property {number | null} allocation The chosen allocation.
 * @property {number | null} finding The finding that the timeline shows.
 * @property {MomentRange} range What the timeline shows.
 * @property {StackMode} stackBy What the timeline stacks.
 * @property {boolean} byTime Whether the timeline's axis is time, not events.
 * @property {number} detail How many allocations or segments get their own band.
 * @property {string | null} linkedBand The name of the band that a link chose.
 *   Bands are made by drawing, so the timeline finds it.
 * @property {Band | null} band The band of the timeline whose code is shown.
 * @property {number | null} offender The label id of the top offender whose
 *   blocks the Allocations view is limited to.
 * @property {Moves} moved The rows that the user moved to other categories.
 * @property {Column} category Each origin's category, after those moves.
 */

/**
 * A listener gets the names of the fields that were set.
 * @typedef {(changed: Set<string>) => void} Listener
 */

/** This many bands draw quickly, and smaller ones are thinner than a pixel. */
export const DEFAULT_DETAIL = 1000;
/** A band means nothing once one of these fields has another value. */
const BAND_FIELDS = /** @type {const} */ ([
  "device",
  "metric",
  "stackBy",
  "moved",
  "finding",
]);

/** The other fields are set when the first device opens. */
export const state = /** @type {State} */ ({
  view: "tree",
  inverted: false,
  expandsAll: false,
  search: "",
  stackBy: "category",
  byTime: false,
  detail: DEFAULT_DETAIL,
  band: null,
});

/**
 * @type {Listener[]}
 */
const listeners = [];

/**
 * @param {Listener} listener
 */
export function onUpdate(listener) {
  listeners.push(listener);
}

/**
 * @param {Partial<State>} change
 */
export function update(change) {
  if (
    BAND_FIELDS.some((name) => name in change && change[name] !== state[name])
  ) {
    state.band = null;
  }
  Object.assign(state, change);
  const { device } = state;
  const changed = new Set(Object.keys(change));
  if (isFindingOutdated()) {
    state.finding = null;
    changed.add("finding");
  }
  if (changed.has("device") || changed.has("metric") || changed.has("moment")) {
    state.moment = clamp(state.moment, 0, device.end);
    state.live = liveAt(device, state.moment, state.metric);
  }
  if (changed.has("moved")) {
    state.category = categoriesAfter(device.origins, state.moved);
  }
  for (const listener of listeners) {
    listener(changed);
  }
}

/**
 * The timeline marks one thing at a time, and a finding is of one metric.
 * @returns {boolean}
 */
function isFindingOutdated() {
  const { device, finding, metric, node } = state;
  if (finding === null) {
    return false;
  }
  const { findings } = device.header.opening;
  return node !== null || findings[finding].metric !== metric;
}

/**
 * Draws the view again, after a change to something that only it keeps.
 */
export function refreshView() {
  update({});
}

/**
 * @returns {CallTree}
 */
export function currentTree() {
  const { device, live, moment } = state;
  return new CallTree({
    holdings: live.holdings,
    grouping: new Grouping(device.origins, state),
    labels: device.origins.labels,
    cache: new ReservedCache(device, moment, live.cached),
  });
}

/**
 * @typedef {object} Search
 * @property {string} text It is in lower case, with no spaces around it.
 * @property {(origin: number) => boolean} matches
 */

/**
 * @returns {Search | null}
 */
export function currentSearch() {
  const query = new Query(state.search);
  if (query.isEmpty) {
    return null;
  }
  const text = state.search.trim().toLowerCase();
  return { text, matches: state.device.origins.matcher(query) };
}

/**
 * @param {Holding[]} holdings
 * @returns {Group<number>[]} The categories that hold anything, largest first.
 */
export function sumByCategory(holdings) {
  return sumBy(holdings, ({ origin }) => state.category[origin]);
}
