// Turns the state into a bookmark and back. A link may have been typed, or be
// of an older report, so whatever does not fit the device gets its default.

import { parseNumber, parseNumbers, spellNumbers } from "./fragment.js";
import { clamp } from "./order.js";
import { fittedRange } from "./range.js";
import { DEFAULT_DETAIL } from "./state.js";
import { VIEWS } from "./tabs.js";
import { MOST_DETAIL, STACK_MODES } from "./timeline-controls.js";

/**
 * @import { Device } from "./device.js"
 * @import { Bookmark } from "./fragment.js"
 * @import { Metric } from "./schema.js"
 * @import { State } from "./state.js"
 */

/** @type {State["by"][]} */
const GROUPINGS = ["stack", "category", "module", "tensor"];
/** The tree's root has no steps, and an empty field would mean no row. */
const ROOT_NODE = "all";

/**
 * @param {State} state
 * @returns {Bookmark} It leaves out what is as the page opens.
 */
export function bookmarkOf(state) {
  const { device, moment, node, range } = state;
  const isWhole = range.first === 0 && range.last === device.end;
  return {
    part: String(state.part),
    ...habitsOf(state),
    at: moment === 0 ? "start" : String(moment - 1),
    range: isWhole ? "" : spellNumbers([range.first, range.last]),
    root: spellNumbers(state.root),
    node: node ? spellNumbers(node) || ROOT_NODE : "",
    allocation: state.allocation?.toString(),
    band: state.band?.name(),
    offender: state.offender?.toString(),
    finding: state.finding?.toString(),
    moved: spellNumbers([...state.moved].flat()),
  };
}

/**
 * @param {State} state
 * @returns {Bookmark} The choices that mean the same in any file or device.
 */
export function habitsOf(state) {
  const { by, detail, inverted, stackBy } = state;
  const opening = openingGrouping(state.device);
  return {
    view: state.view,
    metric: state.metric,
    by: by === opening.by ? "" : by,
    invert: inverted === opening.inverted ? "" : String(inverted),
    expand: state.expandsAll ? "all" : "",
    search: state.search,
    stack: stackBy === "category" ? "" : stackBy,
    axis: state.byTime ? "time" : "",
    detail: detail === DEFAULT_DETAIL ? "" : String(detail),
  };
}

/**
 * @param {Device} device
 * @param {Bookmark} bookmark
 * @returns {Partial<State>}
 */
export function stateOf(device, bookmark) {
  const labels = device.origins.labels.length;
  const opening = openingGrouping(device);
  const viewNames = VIEWS.map(({ name }) => name);
  const stackModes = STACK_MODES.map(({ value }) => value);
  const metricNames = device.metrics.map(({ metric }) => metric);
  const metric = oneOf(metricNames, bookmark.metric) ?? device.header.metric;
  return {
    view: oneOf(viewNames, bookmark.view) ?? viewNames[0],
    metric,
    moment: momentOf(device, metric, bookmark.at),
    by: oneOf(GROUPINGS, bookmark.by) ?? opening.by,
    inverted: bookmark.invert ? bookmark.invert === "true" : opening.inverted,
    expandsAll: bookmark.expand === "all",
    search: bookmark.search ?? "",
    stackBy: oneOf(stackModes, bookmark.stack) ?? "category",
    byTime: bookmark.axis === "time" && device.time !== undefined,
    detail: parseNumber(bookmark.detail, MOST_DETAIL + 1) || DEFAULT_DETAIL,
    range: rangeOf(device, bookmark.range),
    root: parseNumbers(bookmark.root, labels) ?? [],
    node:
      bookmark.node === ROOT_NODE ? [] : parseNumbers(bookmark.node, labels),
    allocation: parseNumber(bookmark.allocation, device.born.length),
    linkedBand: bookmark.band ?? null,
    band: null,
    offender: parseNumber(bookmark.offender, labels),
    finding: findingOf(device, bookmark.finding),
    moved: movesOf(device, bookmark.moved),
  };
}

/**
 * @param {Device} device
 * @returns {Pick<State, "by" | "inverted">} What the command line chose.
 */
function openingGrouping({ header }) {
  if (header.by === "site") {
    return { by: "stack", inverted: true };
  }
  return { by: header.by, inverted: false };
}

/**
 * @template {string} Name
 * @param {Name[]} names
 * @param {string | undefined} text
 * @returns {Name | undefined}
 */
function oneOf(names, text) {
  return names.find((name) => name === text);
}

/**
 * Without `at`, a metric other than the command line's opens on its own peak.
 * @param {Device} device
 * @param {Metric} metric
 * @param {string | undefined} at It is what `--at` takes.
 * @returns {number}
 */
function momentOf({ end, header, oomMoments }, metric, at) {
  const peak = header.peaks[metric]?.moment ?? 0;
  const usual = metric === header.metric ? header.moment : peak;
  switch (at) {
    case "start":
      return 0;
    case "end":
      return end;
    case "peak":
      return peak;
    case "oom":
      return oomMoments.at(-1) ?? usual;
  }
  const event = parseNumber(at, Infinity);
  return event === null ? usual : clamp(event + 1, 0, end);
}

/**
 * @param {Device} device
 * @param {string | undefined} text Its first and last moment.
 * @returns {State["range"]}
 */
function rangeOf({ end }, text) {
  const [first, last] = parseNumbers(text, end + 1) ?? [];
  if (first < last) {
    return fittedRange(first, last - first, end);
  }
  return { first: 0, last: end };
}

/**
 * @param {Device} device
 * @param {string | undefined} text
 * @returns {number | null}
 */
function findingOf({ header }, text) {
  const { findings } = header.opening;
  const finding = parseNumber(text, findings.length);
  if (finding === null || findings[finding].peakAfter === null) {
    return null;
  }
  return finding;
}

/**
 * @param {Device} device
 * @param {string | undefined} text Each row's id, and then its new category.
 * @returns {State["moved"]}
 */
function movesOf({ header, origins }, text) {
  const categories = header.categories.length;
  const numbers = parseNumbers(text, origins.labels.length * categories) ?? [];
  const moves = new Map();
  for (let at = 0; at + 1 < numbers.length; at += 2) {
    if (numbers[at + 1] < categories) {
      moves.set(numbers[at], numbers[at + 1]);
    }
  }
  return moves;
}
