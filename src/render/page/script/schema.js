// Describes what the tool exports for one device: a header and columns.
//
// A moment is the number of events that have happened, so event n leads to
// moment n + 1. An origin is what many allocations share, and a call is what
// many origins share. A label id is an index into the header's `labels`.
//
// The tool has already named, filtered and grouped everything, so that the
// script only sums and draws.

/**
 * @typedef {"allocated" | "active" | "requested" | "reserved"} Metric
 * @typedef {"stack" | "site" | "category" | "module" | "tensor"} By
 * @typedef {Uint32Array | Float64Array} Column
 */

/**
 * @typedef {object} Excerpt
 * @property {number} first The number of the first line.
 * @property {string[]} lines
 */

/**
 * @typedef {[text: string, role: string, line?: number, source?: Excerpt]} PackedLabel
 */

/**
 * @typedef {object} Tensor
 * @property {string | null} name
 * @property {number[]} shape
 * @property {string} dtype
 */

/**
 * @typedef {object} Oom
 * @property {number} event
 * @property {number} size
 * @property {number | null} largest_gap The largest that the request could
 *   have used. It is null if the tool did not lay the blocks out.
 * @property {number | null} owner The request's index in the header's `owners`.
 * @property {boolean} isSmall Whether it needed a segment of small blocks.
 * @property {string} site
 * @property {string} verdict
 * @property {string[]} stack
 */

/**
 * A part of a sentence.
 * @typedef {object} Span
 * @property {string} text
 * @property {boolean} isCode
 */

/**
 * @typedef {object} WordedTable
 * @property {string} caption
 * @property {string[]} headings
 * @property {number} figures How many of the first columns hold numbers.
 * @property {string[][]} rows
 * @property {string} footer
 */

/**
 * @typedef {object} Owner
 * @property {string} pool
 * @property {string} stream
 */

/**
 * @typedef {object} ModuleType
 * @property {number} label
 * @property {number | null} instances It is null unless the file tells
 *   instances apart.
 * @property {number | null} wall The microseconds that its calls span.
 * @property {string} places Where its instances lie, such as `32 × layers.*.mlp`.
 */

/**
 * @typedef {object} Fact
 * @property {string} label
 * @property {string} figure It is empty if the detail says it all.
 * @property {string} detail
 */

/**
 * @typedef {object} Notice
 * @property {"alert" | "warning" | "good"} tone
 * @property {Span[][]} paragraphs The first one leads.
 */

/**
 * What finding n would free and add is in the columns `freed.n.*` and
 * `added.n.*`, which `cure.js` reads.
 * @typedef {object} Finding
 * @property {string} saves
 * @property {string} newPeak
 * @property {Span[]} advice
 * @property {Metric} metric
 * @property {number | null} peakAfter It is null if there is no figure.
 */

/**
 * This is what the page says before any click, of the moment that it opens on.
 * @typedef {object} Opening
 * @property {Notice[]} notices
 * @property {Fact[]} facts The first is the headline.
 * @property {Fact[]} largestLines Each one's detail is the text of a label.
 * @property {Finding[]} findings
 * @property {Span[]} findingsFooter
 * @property {Span[][]} notes
 */

/**
 * @typedef {object} Header
 * @property {[name: string, length: number][]} columns
 * @property {number} events
 * @property {number} end The last moment; 0 if there is only one state.
 * @property {boolean} hasSegments
 * @property {boolean} isPeakKnown
 * @property {string | null} predictedFor The GPU that the stand-in played.
 * @property {number | null} exceededCapacity What that GPU can give, if the
 *   trace is of a run without that limit.
 * @property {number | null} savedEvent The event that a saved state follows.
 * @property {Metric} metric The metric that the page opens on.
 * @property {number} moment The moment that the page opens on.
 * @property {By} by The grouping that the page opens on.
 * @property {Record<Metric, {bytes: number, moment: number} | null>} peaks
 * @property {Opening} opening
 * @property {WordedTable[]} tables
 * @property {Oom[]} ooms The last thousand.
 * @property {[name: string, value: string][]} settings
 * @property {string[]} annotationNames
 * @property {Owner[]} owners
 * @property {string[]} addressBases The top 16 bits that addresses have.
 * @property {[allocation: number, tensor: Tensor][]} tensors
 * @property {PackedLabel[]} labels The names of the tree's rows.
 * @property {PackedLabel[]} frames The steps of whole stacks.
 * @property {[shapes: string, compileContext: string, metadata: string][]} remarks
 * @property {string[]} categories
 * @property {number[]} categoryLabels The label id of each category.
 * @property {string[]} reasons Why a category may be inferred, as clauses.
 * @property {number} cachedLabel It names reserved bytes that no block holds.
 * @property {number[]} cacheLabels They name the parts of those bytes.
 * @property {{given: string[], notes: string[]}} flags The options that the
 *   report was made with, each quoted for a shell, and sentences about them.
 * @property {{noFreeStack: string, noModule: string[]}} gaps What to say where
 *   the file does not tell. Each of `noModule` follows a size.
 * @property {ModuleType[]} modules
 * @property {number[]} instanceModules Each instance's index in `modules`.
 * @property {string[]} actions
 */

/**
 * @type {Metric[]}
 */
export const METRICS = ["allocated", "active", "requested", "reserved"];

/** Values in these columns can pass 2^32. */
const WIDE_COLUMNS = new Set([
  "sizes",
  "requests",
  "addresses",
  "segmentAddress",
  "segmentSize",
  "segmentUnit",
  "reserved",
  "time",
  "otherSize",
  "otherAddress",
]);

/**
 * @param {string} column
 * @returns {boolean} Whether its values can pass 2^32.
 */
export function isWide(column) {
  return WIDE_COLUMNS.has(column) || column.endsWith(".bytes");
}

/** These are the bits of the `segmentFlags` column. */
export const SEGMENT_FLAGS = { small: 1, expandable: 2 };

/** An address is an index into `addressBases` times this, plus an offset. */
export const ADDRESS_SPAN = 2 ** 48;
