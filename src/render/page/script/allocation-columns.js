// Defines the columns of the table of live allocations.

import { NEVER } from "./decode.js";
import { formatCount, formatShape, formatSize } from "./format.js";
import { ownerLookup } from "./segments.js";
import { state } from "./state.js";
import { categoryTag } from "./swatches.js";

/**
 * @import { Device } from "./device.js"
 * @import { Child } from "./dom.js"
 */

/**
 * @typedef {object} AllocationColumn
 * @property {string} name
 * @property {(allocation: number) => number | string} keyOf It gives the order.
 * @property {(allocation: number) => Child} [cellOf] The key is the default.
 * @property {boolean} [startsDescending]
 * @property {boolean} [isEmpty] Whether the file has nothing to put in it.
 */

/** An allocation with no shape sorts below a tensor with no elements. */
const NO_SHAPE = -1;

/**
 * @returns {AllocationColumn[]}
 */
export function allocationColumns() {
  const { device, metric, moment, category } = state;
  const { tensors, header } = device;
  const sizes = device.sizesOf(metric);
  const ownerOf = ownerLookup(device, moment);
  return [
    {
      name: "size",
      keyOf: (allocation) => sizes[device.sizeClass[allocation]],
      cellOf: (allocation) => formatSize(sizes[device.sizeClass[allocation]]),
      startsDescending: true,
    },
    {
      name: "shape",
      keyOf: (allocation) => {
        const shape = tensors.get(allocation)?.shape;
        return (
          shape?.reduce((product, length) => product * length, 1) ?? NO_SHAPE
        );
      },
      cellOf: (allocation) => {
        const shape = tensors.get(allocation)?.shape;
        return shape ? formatShape(shape) : "";
      },
      startsDescending: true,
      isEmpty: tensors.size === 0,
    },
    {
      name: "dtype",
      keyOf: (allocation) => tensors.get(allocation)?.dtype ?? "",
      isEmpty: tensors.size === 0,
    },
    {
      name: "category",
      keyOf: (allocation) =>
        header.categories[category[device.origin[allocation]]],
      cellOf: (allocation) => categoryTag(category[device.origin[allocation]]),
    },
    {
      name: "pool",
      keyOf: (allocation) => ownerOf(allocation)?.pool ?? "",
      isEmpty: !header.hasSegments,
    },
    {
      name: "stream",
      keyOf: (allocation) => ownerOf(allocation)?.stream ?? "",
      isEmpty: !header.hasSegments,
    },
    {
      name: "address",
      keyOf: (allocation) => device.place[allocation],
      cellOf: (allocation) => device.hex(device.addressOf(allocation)),
    },
    {
      name: "lifetime",
      keyOf: (allocation) =>
        Math.min(device.end + 1, device.released[allocation]) -
        device.born[allocation],
      cellOf: (allocation) => describeLifetime(device, allocation),
      startsDescending: true,
    },
    { name: "name", keyOf: nameLookup(device) },
  ];
}

/**
 * Sorting asks for every name, so each origin is described only once.
 * @param {Device} device
 * @returns {(allocation: number) => string}
 */
function nameLookup(device) {
  /** @type {string[]} */
  const descriptions = [];
  return (allocation) => {
    const origin = device.origin[allocation];
    descriptions[origin] ??= device.origins.describe(origin);
    return device.tensors.get(allocation)?.name ?? descriptions[origin];
  };
}

/**
 * @param {Device} device
 * @param {number} allocation
 * @returns {string}
 */
function describeLifetime({ born, released, end }, allocation) {
  if (end === 0) {
    return "";
  }
  return `${eventBefore(born[allocation])} – ${eventBefore(released[allocation])}`;
}

/**
 * @param {number} moment
 * @returns {string}
 */
function eventBefore(moment) {
  if (moment === 0) {
    return "before";
  }
  if (moment === NEVER) {
    return "never";
  }
  return formatCount(moment - 1);
}
