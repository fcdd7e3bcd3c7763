// Reads the format that columns.rs writes.

/** @typedef {Uint32Array | Float64Array} Column */

/** Columns whose values can pass 2^32. */
const WIDE_COLUMNS = new Set(["sizes", "requests", "addresses", "segmentAddress", "segmentSize", "reserved", "time", "otherSize", "otherAddress"]);

/**
 * @param {string} base64
 * @returns {Promise<{header: any, columns: Record<string, Column>}>}
 */
export async function unpack(base64) {
  const binary = atob(base64);
  const packed = new Uint8Array(binary.length);
  for (let at = 0; at < packed.length; at++) packed[at] = binary.charCodeAt(at);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  let at = bytes.indexOf(10) + 1;
  const header = JSON.parse(new TextDecoder().decode(bytes.subarray(0, at)));
  /** @type {Record<string, Column>} */
  const columns = {};
  for (const [name, length] of header.columns) {
    columns[name] = WIDE_COLUMNS.has(name) ? new Float64Array(length) : new Uint32Array(length);
    at = readNumbers(bytes, at, columns[name]);
  }
  return { header, columns };
}

/** Fills `column` with LEB128 numbers and returns where they end. @param {Uint8Array} bytes @param {number} at @param {Column} column */
function readNumbers(bytes, at, column) {
  for (let index = 0; index < column.length; index++) {
    let value = 0;
    let scale = 1;
    for (; bytes[at] > 127; scale *= 128) value += (bytes[at++] - 128) * scale;
    column[index] = value + bytes[at++] * scale;
  }
  return at;
}

/** Turns steps into values, in place. @param {Column} column */
export function accumulate(column) {
  for (let index = 1; index < column.length; index++) column[index] += column[index - 1];
  return column;
}

/** Splits a column of lists, each stored as its length and then its items. @param {Column} column */
export function splitLists(column) {
  const lists = [];
  for (let at = 0; at < column.length; at += column[at] + 1) lists.push(column.subarray(at + 1, at + 1 + column[at]));
  return lists;
}

/** The first index whose value is at least `value`. @param {ArrayLike<number>} sorted @param {number} value */
export function lowerBound(sorted, value) {
  let low = 0;
  for (let high = sorted.length; low < high; ) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}
