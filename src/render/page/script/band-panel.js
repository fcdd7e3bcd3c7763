// Leads from the chosen band of the timeline to its code: the lines that made
// its blocks, and the call path of one of them. The view below is left as it is.

import { button, choice } from "./controls.js";
import { fill, h } from "./dom.js";
import { formatCount, formatSize, plural } from "./format.js";
import { holdingsOf, sumBy, totalOf } from "./live.js";
import { stackList } from "./stack-list.js";
import { currentTree, state, update } from "./state.js";
import { swatch } from "./swatches.js";
import { table } from "./tables.js";

/**
 * @import { Band } from "./bands.js"
 * @import { Child } from "./dom.js"
 * @import { Group, Holding } from "./live.js"
 */

/**
 * A band's blocks at the moment.
 * @typedef {object} BandContents
 * @property {Uint32Array} blocks
 * @property {boolean} isLive If not, `blocks` has at most the band's first one.
 * @property {Group<number>[]} lines They are largest first.
 */

/** The lines past this many hold little, and the tree has them all. */
const LINES_LISTED = 20;
const HINT = "Click a band for its code, drag to zoom, ← → to move";

export class BandPanel {
  /**
   * This is the line that the user chose, and the band in which they did.
   * @type {{band: Band, key: number} | undefined}
   */
  chosen;

  /** It goes above the plot, so it is in sight even when the panel is not. */
  summary = h("span", { class: "band-summary", "aria-live": "polite" });
  element = h("section", { id: "band", "aria-label": "Code of the band" });

  draw() {
    const { band } = state;
    this.element.hidden = !band;
    if (!band) {
      fill(this.summary, h("span", { class: "muted" }, HINT));
      fill(this.element);
      return;
    }
    const contents = contentsOf(band);
    const chosenKey = this.chosen?.band === band ? this.chosen.key : undefined;
    const line =
      contents.lines.find(({ key }) => key === chosenKey) ??
      contents.lines.at(0);
    const showPanel = () => this.element.scrollIntoView({ block: "nearest" });
    fill(
      this.summary,
      h("button", { onclick: showPanel, "data-key": "band" }, [
        swatch(band.color),
        summaryText(band, contents),
        h("span", { class: "muted" }, " · show the code ↓"),
      ]),
    );
    const scrolled = this.element.querySelector(".lines")?.scrollTop ?? 0;
    fill(
      this.element,
      titleBar(band, contents, line),
      line && this.lineList(band, contents, line),
      line && callPath(line),
    );
    if (chosenKey !== undefined) {
      this.element.querySelector(".lines")?.scrollTo(0, scrolled);
    }
  }

  /**
   * @param {Band} band
   * @param {BandContents} contents
   * @param {Group<number>} chosenLine
   * @returns {HTMLElement}
   */
  lineList(band, { lines }, chosenLine) {
    const rows = lines.slice(0, LINES_LISTED).map((line) => ({
      cells: [formatSize(line.bytes), formatCount(line.blocks), nameOf(line)],
      attributes: choice(`line ${line.key}`, line === chosenLine, () => {
        this.chosen = { band, key: line.key };
        this.draw();
      }),
    }));
    const rest = lines.slice(LINES_LISTED);
    if (rest.length > 0) {
      const { bytes, blocks } = totalOf(rest);
      const name = plural(rest.length, "more line");
      rows.push({
        cells: [formatSize(bytes), formatCount(blocks), name],
        attributes: { class: "muted" },
      });
    }
    const headings = ["size", "blocks", "made by"];
    return h("div", { class: "lines" }, table({ headings, figures: 2, rows }));
  }
}

/**
 * @param {Band} band
 * @returns {BandContents}
 */
function contentsOf(band) {
  const { device, metric, moment } = state;
  const { origins } = device;
  let blocks = band.blocksAt(moment);
  const isLive = blocks.length > 0;
  const first = isLive ? undefined : band.firstBlock?.();
  if (first !== undefined) {
    blocks = Uint32Array.of(first);
  }
  // A line is a site together with the last step, such as an operator.
  const lines = sumBy(
    holdingsOf(device, blocks, moment, metric),
    ({ origin }) =>
      origins.siteOf(origin) * origins.labels.length +
      origins.lastStep[origins.call[origin]],
  );
  return { blocks, isLive, lines };
}

/**
 * @param {Group<number>} line
 * @returns {string}
 */
function nameOf(line) {
  return state.device.origins.describe(line.holdings[0].origin);
}

/**
 * @param {Group<number>} line
 * @returns {Holding} Of the call paths that lead to a line, the largest.
 */
function largestHolding({ holdings }) {
  return holdings.reduce((most, next) =>
    next.bytes > most.bytes ? next : most,
  );
}

/**
 * @param {Band} band
 * @param {BandContents} contents
 * @returns {string}
 */
function summaryText(band, { lines }) {
  const name = band.name();
  if (lines.length === 0 || nameOf(lines[0]) === name) {
    return name;
  }
  if (nameOf(lines[0]).startsWith(name)) {
    return lines.length > 1 ? name : nameOf(lines[0]);
  }
  const lead = lines.length > 1 ? "most from" : "from";
  return `${name}: ${lead} ${nameOf(lines[0])}`;
}

/**
 * @param {Band} band
 * @param {BandContents} contents
 * @returns {string}
 */
function describeContents(band, { isLive, lines }) {
  const when = state.device.describeMoment(state.moment);
  if (isLive) {
    const { bytes, blocks } = totalOf(lines);
    return `It holds ${formatSize(bytes)} in ${plural(blocks, "block")} at ${when}.`;
  }
  if (band.allocation !== undefined) {
    return `It is not live at ${when}.`;
  }
  const fallback = lines.length > 0 ? " Its first block is shown." : "";
  return `It holds no block at ${when}.${fallback}`;
}

/**
 * @param {Band} band
 * @param {BandContents} contents
 * @param {Group<number> | undefined} line
 * @returns {HTMLElement}
 */
function titleBar(band, contents, line) {
  const holding = line && largestHolding(line);
  return h(
    "div",
    { class: "bar" },
    h("b", {}, swatch(band.color), band.name()),
    h(
      "span",
      {
        class: "muted",
        "data-bytes": contents.isLive && totalOf(contents.lines).bytes,
      },
      describeContents(band, contents),
    ),
    holding &&
      contents.isLive &&
      button("Find in the tree", () => findInTree(holding)),
    holding && button("Open a block", () => openBlock(holding, contents)),
    button("Hide", () => update({ band: null })),
  );
}

/**
 * @param {Group<number>} line
 * @returns {Child}
 */
function callPath(line) {
  const { origins } = state.device;
  const path = Array.from(
    origins.pathOf(largestHolding(line).origin),
    (step) => origins.labels[step],
  );
  const calls = new Set(
    line.holdings.map(({ origin }) => origins.call[origin]),
  );
  const which = calls.size > 1 ? "The largest of its call paths" : "Call path";
  return h(
    "div",
    { class: "path" },
    h("div", { class: "muted" }, `${which}, innermost first`),
    stackList(path, { withSource: true }),
  );
}

/**
 * Zooms the tree to a holding's call site, or else to the end of its path.
 * @param {Holding} holding
 */
function findInTree(holding) {
  const { grouping } = currentTree();
  const site = state.device.origins.siteOf(holding.origin);
  const steps = grouping.stepsOf(holding);
  if (steps.includes(site)) {
    steps.length = steps.lastIndexOf(site) + 1;
  }
  update({ view: "tree", search: "", root: steps, node: steps });
  showView();
}

/**
 * Opens the largest of a holding's blocks.
 * @param {Holding} holding
 * @param {BandContents} contents
 */
function openBlock({ origin }, { blocks }) {
  const { device } = state;
  const allocation = blocks
    .filter((block) => device.origin[block] === origin)
    .reduce((most, next) =>
      device.sizeOf(next) > device.sizeOf(most) ? next : most,
    );
  const view = state.view === "segments" ? "segments" : "allocations";
  update({ view, allocation });
  showView();
}

function showView() {
  document.getElementById("band")?.scrollIntoView({ block: "start" });
}
