// Shows the sentences that the tool has worded.

import { h } from "./dom.js";

/**
 * @import { Child } from "./dom.js"
 * @import { Span } from "./schema.js"
 */

/**
 * @param {Span[]} spans
 * @returns {Child[]}
 */
export function spanned(spans) {
  return spans.map(({ text, isCode }) => (isCode ? h("code", {}, text) : text));
}
