// What the timeline stacks, bottom first, in each of its modes.

import { accumulate } from "./decode.js";
import { formatSize } from "./format.js";
import { REST_COLOR, categoryColor, seriesColor } from "./palette.js";
import { eachSampled } from "./sampling.js";
import { state } from "./state.js";

/**
 * @typedef {object} Band
 * @property {() => string} name
 * @property {string} color
 * @property {number} from First column.
 * @property {number} to Past the last column.
 * @property {ArrayLike<number> | number} bytes By column, or the same in all.
 * @property {boolean} [inLegend]
 * @property {number} [allocation]
 */

const TOP_SITES = 8;

/** @param {Band} band @param {number} x */
export function bandBytes(band, x) {
  return x < band.from || x >= band.to ? 0 : typeof band.bytes === "number" ? band.bytes : band.bytes[x];
}

/** @param {Uint32Array} samples @param {(allocation: number, from: number, to: number, bytes: number) => void} visit */
function eachAllocation(samples, visit) {
  const { device, metric } = state;
  const sizes = device.sizesOf(metric);
  eachSampled(device.born, device.endsOf(metric), samples, (index, from, to) => visit(index, from, to, sizes[device.sizeClass[index]]));
}

/** Bytes per column of each series. @param {Uint32Array} samples @param {number} count @param {(allocation: number) => number} seriesOf */
export function sumSeries(samples, count, seriesOf) {
  const series = Array.from({ length: count }, () => new Float64Array(samples.length + 1));
  eachAllocation(samples, (allocation, from, to, bytes) => {
    const changes = series[seriesOf(allocation)];
    changes[from] += bytes;
    changes[to] -= bytes;
  });
  return series.map(accumulate);
}

/** @param {string} name @param {string} color @param {import("./decode.js").Column} bytes @returns {Band[]} */
function seriesBand(name, color, bytes) {
  return bytes.some(Boolean) ? [{ name: () => name, color, from: 0, to: bytes.length - 1, bytes, inLegend: true }] : [];
}

/** @param {Uint32Array} samples */
function byCategory(samples) {
  const { device, category } = state;
  const names = device.header.categories;
  const series = sumSeries(samples, names.length, (allocation) => category[device.origin[allocation]]);
  // What lasts lies at the bottom, so that it does not ride on what comes and goes.
  const order = [...new Set([8, 7, 0, 2, 5, 1, 6, 3, ...names.keys()])];
  return order.flatMap((index) => seriesBand(names[index], categoryColor(index), series[index]));
}

/** @param {Uint32Array} samples */
function bySite(samples) {
  const { device } = state;
  const area = new Float64Array(device.header.labels.length);
  eachAllocation(samples, (allocation, from, to, bytes) => (area[device.siteOf(device.origin[allocation])] += bytes * (to - from)));
  const sites = [...area.keys()].filter((site) => area[site] > 0).sort((a, b) => area[b] - area[a]).slice(0, TOP_SITES);
  const series = sumSeries(samples, sites.length + 1, (allocation) => sites.indexOf(device.siteOf(device.origin[allocation])) + 1);
  const named = sites.flatMap((site, index) => seriesBand(device.header.labels[site][0], seriesColor(index), series[index + 1]));
  return [...named, ...seriesBand("other sites", REST_COLOR, series[0])];
}

/**
 * A band for each of the `detail` largest parts, oldest at the bottom, and one for the rest.
 * @param {{index: number, from: number, to: number, bytes: number}[]} parts @param {number} detail @param {number} width
 * @param {(index: number) => Pick<Band, "name" | "allocation">} describe @param {string} restName
 */
function largestBands(parts, detail, width, describe, restName) {
  const smallest = Float64Array.from(parts, (part) => part.bytes).sort().at(-detail) ?? 0;
  let ties = detail - parts.filter((part) => part.bytes > smallest).length;
  const rest = new Float64Array(width + 1);
  /** @type {Band[]} */
  const bands = [];
  for (const { index, from, to, bytes } of parts) {
    if (bytes > smallest || (bytes === smallest && ties-- > 0)) {
      bands.push({ ...describe(index), color: seriesColor(index), from, to, bytes });
    } else {
      rest[from] += bytes;
      rest[to] -= bytes;
    }
  }
  return [...bands, ...seriesBand(restName, REST_COLOR, accumulate(rest))];
}

/** @param {string} mode @param {Uint32Array} samples @param {number} detail @returns {Band[]} */
export function bandsFor(mode, samples, detail) {
  if (mode === "category") return byCategory(samples);
  if (mode === "site") return bySite(samples);
  const { device } = state;
  /** @type {Parameters<typeof largestBands>[0]} */
  const parts = [];
  if (mode === "allocation") {
    eachAllocation(samples, (index, from, to, bytes) => parts.push({ index, from, to, bytes }));
    return largestBands(parts, detail, samples.length, (allocation) => ({ name: () => device.nameOf(allocation), allocation }), "smaller allocations");
  }
  const { born, freed, size, address } = device.segments;
  eachSampled(born, freed, samples, (index, from, to) => parts.push({ index, from, to, bytes: size[index] }));
  /** @param {number} index */
  const describe = (index) => ({ name: () => `${formatSize(size[index])} segment at ${device.hex(address[index])}` });
  return largestBands(parts, detail, samples.length, describe, "smaller segments");
}
