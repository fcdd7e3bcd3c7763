// Sums live memory by type of module.

import { ascending } from "./order.js";

/**
 * @import { Device } from "./device.js"
 * @import { Holding } from "./live.js"
 */

/**
 * @typedef {object} ModuleSum
 * @property {number} label
 * @property {string} name
 * @property {number} own The bytes made with this as the innermost module.
 * @property {number} total The bytes made anywhere inside it.
 * @property {Map<number, number>} byInstance The total of each instance that
 *   holds anything.
 * @property {number | null} instances It is null unless the file tells
 *   instances apart.
 * @property {number | null} wall The microseconds that its calls span.
 * @property {string} places Where its instances lie, such as `32 × layers.*.mlp`.
 */

/**
 * Ranks by own bytes, so that containers do not outrank their layers.
 * @param {Device} device
 * @param {Holding[]} holdings
 * @returns {ModuleSum[]}
 */
export function moduleSums({ header, origins }, holdings) {
  /** @type {Map<number, ModuleSum>} */
  const sums = new Map();
  /** @type {(module: number) => ModuleSum} */
  const sumOf = (module) => {
    let sum = sums.get(module);
    if (!sum) {
      const { label, instances, wall, places } = header.modules[module];
      const name = origins.labels[label].text;
      sum = {
        label,
        name,
        own: 0,
        total: 0,
        byInstance: new Map(),
        instances,
        wall,
        places,
      };
      sums.set(module, sum);
    }
    return sum;
  };
  for (const { origin, bytes } of holdings) {
    const { own, modules, instances } = origins.modulesOf(origin);
    if (own !== undefined) {
      sumOf(own).own += bytes;
    }
    for (const module of modules) {
      sumOf(module).total += bytes;
    }
    for (const instance of instances) {
      const { byInstance } = sumOf(header.instanceModules[instance]);
      byInstance.set(instance, (byInstance.get(instance) ?? 0) + bytes);
    }
  }
  return [...sums.values()].sort(
    (a, b) => b.own - a.own || b.total - a.total || ascending(a.name, b.name),
  );
}

/**
 * Instances that hold nothing count too: of three instances, two that hold 4
 * and 8 bytes give a minimum of 0, a mean of 4 and a maximum of 8.
 * @param {Iterable<number>} held The bytes of each instance that holds any.
 * @param {number} instances
 * @returns {{min: number, mean: number, max: number}}
 */
export function spreadOf(held, instances) {
  const sorted = [...held].sort((a, b) => a - b);
  const total = sorted.reduce((sum, bytes) => sum + bytes, 0);
  return {
    min: sorted.length < instances ? 0 : sorted[0],
    mean: Math.floor(total / instances),
    max: sorted.at(-1) ?? 0,
  };
}
