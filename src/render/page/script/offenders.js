// Ranks named tensors, and all other memory by its site.

import { sumBy } from "./live.js";
import { ascending } from "./order.js";

/**
 * @import { Holding } from "./live.js"
 * @import { Origins } from "./origins.js"
 */

/**
 * Ranks by size, then by name.
 * @param {Origins} origins
 * @param {Holding[]} holdings
 * @returns {{label: number, name: string, bytes: number, blocks: number}[]}
 */
export function rankOffenders(origins, holdings) {
  const groups = sumBy(holdings, ({ origin }) => origins.offender[origin]);
  const offenders = groups.map(({ key, bytes, blocks }) => ({
    label: key,
    name: origins.labels[key].text,
    bytes,
    blocks,
  }));
  return offenders.sort(
    (a, b) => b.bytes - a.bytes || ascending(a.name, b.name),
  );
}
