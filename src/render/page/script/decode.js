// Reads the wire format: gzip of one line of JSON, then columns of numbers.

import { isWide } from "./schema.js";

/**
 * @import { Column, Header } from "./schema.js"
 */

/** This moment ends a lifetime that outlasts the trace. */
export const NEVER = 0xffffffff;
const NEWLINE = 10;
/** LEB128 adds this to every byte of a number but its last. */
const CONTINUES = 128;

/**
 * @param {string} base64
 * @returns {Promise<{header: Header, columns: Record<string, Column>}>}
 */
export async function unpack(base64) {
  const bytes = await gunzip(fromBase64(base64));
  let at = bytes.indexOf(NEWLINE) + 1;
  /** @type {Header} */
  const header = JSON.parse(new TextDecoder().decode(bytes.subarray(0, at)));
  /** @type {Record<string, Column>} */
  const columns = {};
  for (const [name, length] of header.columns) {
    const ColumnType = isWide(name) ? Float64Array : Uint32Array;
    columns[name] = new ColumnType(length);
    at = readNumbers(bytes, at, columns[name]);
  }
  return { header, columns };
}

/**
 * @param {string} base64
 * @returns {Uint8Array<ArrayBuffer>}
 */
function fromBase64(base64) {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) {
    bytes[at] = binary.charCodeAt(at);
  }
  return bytes;
}

/**
 * @param {Uint8Array<ArrayBuffer>} packed
 * @returns {Promise<Uint8Array>}
 */
async function gunzip(packed) {
  const stream = new Blob([packed])
    .stream()
    .pipeThrough(new DecompressionStream("gzip"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/**
 * Fills `column` with LEB128 numbers: the bytes 172 2 are 44 + 2 × 128 = 300.
 * It multiplies because JavaScript's shifts stop at 32 bits.
 * @param {Uint8Array} bytes
 * @param {number} start
 * @param {Column} column
 * @returns {number} Where the numbers end.
 */
function readNumbers(bytes, start, column) {
  let at = start;
  for (let index = 0; index < column.length; index++) {
    let value = 0;
    let scale = 1;
    while (bytes[at] >= CONTINUES) {
      value += (bytes[at] - CONTINUES) * scale;
      scale *= CONTINUES;
      at++;
    }
    column[index] = value + bytes[at] * scale;
    at++;
  }
  return at;
}

/**
 * Turns changes into levels, in place: 2 0 3 becomes 2 2 5.
 * @param {Column} column
 * @returns {Column}
 */
export function accumulate(column) {
  for (let index = 1; index < column.length; index++) {
    column[index] += column[index - 1];
  }
  return column;
}

/**
 * Turns distances into moments, in place. A distance is stored plus one, and 0
 * means never: from the starts 5 5 5, the column 1 4 0 becomes 5 8 NEVER.
 * @param {Column} distances
 * @param {Column} starts
 * @returns {Column}
 */
export function endsAfter(distances, starts) {
  for (let index = 0; index < starts.length; index++) {
    if (distances[index] === 0) {
      distances[index] = NEVER;
    } else {
      distances[index] += starts[index] - 1;
    }
  }
  return distances;
}

/**
 * Reads an optional id, which is stored plus one so that 0 means none.
 * @param {number} stored
 * @returns {number | undefined}
 */
export function optionalId(stored) {
  return stored === 0 ? undefined : stored - 1;
}

/**
 * Splits a column of lists, each stored as its length and then its items:
 * 2 7 8 0 1 9 becomes [7, 8], [] and [9].
 * @param {Column} column
 * @returns {Column[]}
 */
export function splitLists(column) {
  const lists = [];
  let at = 0;
  while (at < column.length) {
    const end = at + 1 + column[at];
    lists.push(column.subarray(at + 1, end));
    at = end;
  }
  return lists;
}
