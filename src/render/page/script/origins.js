// Looks up what the allocations of one origin have in common.

import { optionalId, splitLists } from "./decode.js";

/**
 * @import { Query } from "./query.js"
 * @import { By, Column, Excerpt, Header, PackedLabel } from "./schema.js"
 */

/**
 * @typedef {object} Label
 * @property {string} text
 * @property {string} role
 * @property {number} [line]
 * @property {Excerpt} [source] The code around `line`.
 */

/**
 * @param {PackedLabel} packed
 * @returns {Label}
 */
function unpackLabel([text, role, line, source]) {
  return { text, role, line, source };
}

export class Origins {
  /**
   * @param {Header} header
   * @param {Record<string, Column>} columns
   */
  constructor(header, columns) {
    this.labels = header.labels.map(unpackLabel);
    this.frames = header.frames.map(unpackLabel);
    this.remarks = header.remarks;
    this.count = columns.call.length;
    this.categoryLabels = header.categoryLabels;

    // These are indexed by origin.
    this.call = columns.call;
    this.category = columns.category;
    /** This is the category before the moves of `--category`. */
    this.unmovedCategory = columns.unmovedCategory;
    this.evidence = columns.evidence;
    this.remark = columns.remark;
    this.offender = columns.offender;
    this.pendingHeading = columns.pendingHeading;
    /**
     * Each origin has four numbers in each of these; `Grouping` reads them.
     * @type {Record<By, Column>}
     */
    this.rows = {
      stack: columns["rows.stack"],
      site: columns["rows.site"],
      category: columns["rows.category"],
      module: columns["rows.module"],
      tensor: columns["rows.tensor"],
    };

    // These are indexed by call.
    this.paths = splitLists(columns.paths);
    this.stacks = splitLists(columns.stacks);
    this.site = columns.site;
    this.lastStep = columns.lastStep;
    this.ownModule = columns.ownModule;
    this.noModule = columns.noModule;
    this.enclosingModules = splitLists(columns.enclosingModules);
    this.enclosingInstances = splitLists(columns.enclosingInstances);
  }

  /**
   * Gives the call path after `--focus` and `--hide`, outermost step first.
   * @param {number} origin
   * @returns {Column} Label ids.
   */
  pathOf(origin) {
    return this.paths[this.call[origin]];
  }

  /**
   * Gives every frame, outermost first.
   * @param {number} origin
   * @returns {Label[]}
   */
  stackOf(origin) {
    const stack = this.stacks[this.call[origin]];
    return Array.from(stack, (frame) => this.frames[frame]);
  }

  /**
   * @param {number} origin
   * @returns {boolean} Whether the file has any frame for it.
   */
  hasStack(origin) {
    return this.stacks[this.call[origin]].length > 0;
  }

  /**
   * Gives the innermost frame of the user's code, before any filter.
   * @param {number} origin
   * @returns {number} A label id.
   */
  siteOf(origin) {
    return this.site[this.call[origin]];
  }

  /**
   * Gives the innermost module and all that enclose an origin, each once. They
   * index the header's `modules`, and instances its `instanceModules`.
   * @param {number} origin
   * @returns {{own: number | undefined, modules: Column, instances: Column}}
   */
  modulesOf(origin) {
    const call = this.call[origin];
    return {
      own: optionalId(this.ownModule[call]),
      modules: this.enclosingModules[call],
      instances: this.enclosingInstances[call],
    };
  }

  /**
   * Tells why an origin counts under no module, if it does.
   * @param {number} origin
   * @returns {number | undefined} An index into the header's `gaps.noModule`.
   */
  whyNoModule(origin) {
    return optionalId(this.noModule[this.call[origin]]);
  }

  /**
   * @param {number} origin
   * @returns {{shapes: string, compileContext: string, metadata: string}}
   */
  remarksOf(origin) {
    const [shapes, compileContext, metadata] =
      this.remarks[this.remark[origin]];
    return { shapes, compileContext, metadata };
  }

  /**
   * Tells why an origin's category is inferred, if it is.
   * @param {number} origin
   * @returns {number | undefined} An index into the header's `reasons`.
   */
  reasonOf(origin) {
    return optionalId(this.evidence[origin]);
  }

  /**
   * Names the site and the last step: `forward model.py:29 › aten::softmax`.
   * @param {number} origin
   * @returns {string}
   */
  describe(origin) {
    const site = this.siteOf(origin);
    const lastStep = this.lastStep[this.call[origin]];
    if (site === lastStep) {
      return this.labels[site].text;
    }
    return `${this.labels[site].text} › ${this.labels[lastStep].text}`;
  }

  /**
   * @param {Query} query
   * @returns {(origin: number) => boolean} Tells whether the query is in an
   *   origin's call path, or in its description, whose steps `--hide` may have
   *   dropped from the path.
   */
  matcher(query) {
    const { labels } = this;
    if (!query.spansSteps) {
      const isHit = labels.map(({ text }) => query.isIn([text]));
      return (origin) =>
        isHit[this.siteOf(origin)] ||
        isHit[this.lastStep[this.call[origin]]] ||
        this.pathOf(origin).some((step) => isHit[step]);
    }
    return (origin) => {
      const names = Array.from(
        this.pathOf(origin),
        (step) => labels[step].text,
      );
      if (query.isInverted) {
        names.reverse();
      }
      return query.isIn(names) || query.isIn([this.describe(origin)]);
    };
  }
}
