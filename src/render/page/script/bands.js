// Works out what the timeline stacks in each of its modes, bottom first.

import { blocksWhere } from "./band-blocks.js";
import { eachAllocation, seriesBand, sumSeries } from "./band-series.js";
import { allocationBands, segmentBands } from "./band-strips.js";
import { accumulate } from "./decode.js";
import { clamp, lowerBound } from "./order.js";
import {
  CACHE_COLOR,
  CATEGORY,
  REST_COLOR,
  categoryColor,
  seriesColor,
} from "./palette.js";

/**
 * @import { BlockFinder } from "./band-blocks.js"
 * @import { Device } from "./device.js"
 * @import { Grouping } from "./grouping.js"
 * @import { Column, Metric } from "./schema.js"
 */

/**
 * @typedef {"category" | "site" | "allocation" | "segment"} StackMode
 */

/**
 * @typedef {object} Scene
 * @property {Device} device
 * @property {Metric} metric
 * @property {Column} category The category of each origin.
 * @property {Uint32Array} samples The moment that each column stands for.
 */

/**
 * @typedef {object} Band
 * @property {() => string} name Few bands are ever asked for it.
 * @property {string} color
 * @property {number} from The first column.
 * @property {number} to The column after the last.
 * @property {ArrayLike<number> | number} bytes By column, or the same in all.
 * @property {BlockFinder} blocksAt
 * @property {() => number | undefined} [firstBlock] It tells what the band is
 *   for at a moment when it has no block.
 * @property {boolean} [inLegend]
 * @property {number} [allocation]
 */

/** The palette can tell about this many sites apart. */
const TOP_SITES = 8;

/** What lasts lies lowest, so that it does not ride on what comes and goes. */
const LASTING_FIRST = [
  CATEGORY.unknown,
  CATEGORY.workspace,
  CATEGORY.parameter,
  CATEGORY.optimizer,
  CATEGORY.kvCache,
  CATEGORY.input,
  CATEGORY.gradient,
  CATEGORY.communication,
  CATEGORY.autocast,
  CATEGORY.activation,
];

/**
 * @param {Scene} scene
 * @param {StackMode} mode
 * @param {number} detail How many allocations or segments get their own band.
 * @returns {Band[]}
 */
export function bandsFor(scene, mode, detail) {
  switch (mode) {
    case "category":
      return categoryBands(scene);
    case "site":
      return siteBands(scene);
    case "allocation":
      return allocationBands(scene, detail);
    case "segment":
      return segmentBands(scene, detail);
  }
}

/**
 * @param {Band} band
 * @param {number} x
 * @returns {number}
 */
export function bandBytes(band, x) {
  if (x < band.from || x >= band.to) {
    return 0;
  }
  return typeof band.bytes === "number" ? band.bytes : band.bytes[x];
}

/**
 * @param {Band[]} bands
 * @param {number} x
 * @param {number} height It is in bytes above the plot's floor.
 * @returns {Band | undefined}
 */
export function bandAt(bands, x, height) {
  if (height < 0) {
    return undefined;
  }
  let stacked = 0;
  for (const band of bands) {
    stacked += bandBytes(band, x);
    if (height < stacked) {
      return band;
    }
  }
  return undefined;
}

/**
 * Under the reserved metric a block moves to another node when its free is
 * requested, so the two parts of its lifetime are counted apart.
 * @param {Scene} scene
 * @param {Grouping} grouping
 * @param {number[]} steps
 * @returns {Column} The bytes of blocks under a node of the tree, by column.
 */
export function nodeSeries(scene, grouping, steps) {
  const { device, metric, samples } = scene;
  /** @type {(isPending: boolean) => boolean[]} */
  const originsUnder = (isPending) =>
    Array.from({ length: device.origins.count }, (_, origin) =>
      grouping.isUnder({ origin, isPending }, steps),
    );
  const underInUse = originsUnder(false);
  const underPending = metric === "reserved" ? originsUnder(true) : underInUse;
  const changes = new Float64Array(samples.length + 1);
  eachAllocation(scene, (allocation, from, to, bytes) => {
    const origin = device.origin[allocation];
    const released = lowerBound(samples, device.released[allocation]);
    const pendingFrom = clamp(released, from, to);
    if (underInUse[origin]) {
      changes[from] += bytes;
      changes[pendingFrom] -= bytes;
    }
    if (underPending[origin]) {
      changes[pendingFrom] += bytes;
      changes[to] -= bytes;
    }
  });
  return accumulate(changes);
}

/**
 * @param {Scene} scene
 * @param {Grouping} grouping
 * @param {number[]} steps
 * @returns {BlockFinder} It finds the blocks under a node of the tree.
 */
export function nodeBlocks(scene, grouping, steps) {
  const { device, metric } = scene;
  return blocksWhere(scene, (allocation, moment) => {
    const origin = device.origin[allocation];
    const isPending =
      metric === "reserved" && device.released[allocation] <= moment;
    return grouping.isUnder({ origin, isPending }, steps);
  });
}

/**
 * @param {Scene} scene
 * @returns {Band[]}
 */
function categoryBands(scene) {
  const names = scene.device.header.categories;
  const series = sumSeries(
    scene,
    names.length,
    (origin) => scene.category[origin],
  );
  const bottomFirst = new Set([...LASTING_FIRST, ...names.keys()]);
  return [...bottomFirst].flatMap((category) =>
    seriesBand(
      names[category],
      categoryColor(category),
      series[category],
      blocksWhere(
        scene,
        (block) => scene.category[scene.device.origin[block]] === category,
      ),
    ),
  );
}

/**
 * @param {Scene} scene
 * @returns {Band[]}
 */
function siteBands(scene) {
  const { origins } = scene.device;
  const sites = largestSites(scene);
  const others = sites.length;
  /** @type {(origin: number) => number} */
  const rankOf = (origin) => {
    const rank = sites.indexOf(origins.siteOf(origin));
    return rank < 0 ? others : rank;
  };
  return sumSeries(scene, sites.length + 1, rankOf).flatMap((bytes, rank) => {
    const blocksAt = blocksWhere(
      scene,
      (block) => rankOf(scene.device.origin[block]) === rank,
    );
    if (rank === others) {
      return seriesBand("other sites", REST_COLOR, bytes, blocksAt);
    }
    const { text } = origins.labels[sites[rank]];
    return seriesBand(text, seriesColor(rank), bytes, blocksAt);
  });
}

/**
 * @param {Scene} scene
 * @returns {number[]} The sites that cover most of the plot.
 */
function largestSites(scene) {
  const { origins, origin } = scene.device;
  const area = new Float64Array(origins.labels.length);
  eachAllocation(scene, (allocation, from, to, bytes) => {
    area[origins.siteOf(origin[allocation])] += bytes * (to - from);
  });
  return [...area.keys()]
    .filter((site) => area[site] > 0)
    .sort((a, b) => area[b] - area[a])
    .slice(0, TOP_SITES);
}

/**
 * @param {Scene} scene
 * @returns {Column} By column, the reserved bytes that no block holds.
 */
export function cachedBytes({ device, samples }) {
  const [reserved, active] = [
    device.levels("reserved"),
    device.levels("active"),
  ];
  return Float64Array.from(samples, (moment) =>
    Math.max(0, reserved[moment] - active[moment]),
  );
}

/**
 * @param {Scene} scene
 * @returns {Band} It tops the blocks up to the reserved bytes.
 */
export function cacheBand(scene) {
  const { header, origins } = scene.device;
  return {
    name: () => origins.labels[header.cachedLabel].text,
    color: CACHE_COLOR,
    from: 0,
    to: scene.samples.length,
    bytes: cachedBytes(scene),
    blocksAt: () => new Uint32Array(),
    inLegend: true,
  };
}
