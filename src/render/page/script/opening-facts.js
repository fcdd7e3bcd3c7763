// Shows the peak, the lines that hold most of it, and the file's footnotes.

import { h } from "./dom.js";
import { spanned } from "./prose.js";
import { state, update } from "./state.js";
import { factList } from "./tables.js";

/**
 * @import { Child } from "./dom.js"
 * @import { Fact } from "./schema.js"
 */

/**
 * @returns {Child[]}
 */
export function openingFacts() {
  const { facts, largestLines, notes } = state.device.header.opening;
  const [{ label, figure, detail }, ...others] = facts;
  const headline = h(
    "p",
    { id: "headline" },
    `${label} `,
    h("b", {}, figure),
    " ",
    h("span", { class: "muted" }, detail),
  );
  const rows = [
    ...largestLines.map((fact) => factRow(fact, lineLink(fact.detail))),
    ...others.map((fact) => factRow(fact, fact.detail)),
  ];
  const items = notes.map((note) => h("li", {}, spanned(note)));
  return [
    headline,
    factList(rows),
    items.length > 0 && h("ul", { class: "notes" }, items),
  ];
}

/**
 * @param {Fact} fact
 * @param {Child} words
 * @returns {{label: string, value: Child}}
 */
function factRow({ label, figure, detail }, words) {
  const parts = [figure && h("b", {}, `${figure} `), words];
  return { label, value: h("div", { title: detail }, parts) };
}

/**
 * @param {string} site
 * @returns {HTMLElement}
 */
function lineLink(site) {
  return h("button", { class: "link", onclick: () => showLine(site) }, site);
}

/**
 * Only the inverted tree has all the bytes of a line in one row.
 * @param {string} site
 */
function showLine(site) {
  const { header, origins } = state.device;
  const label = origins.site.find((id) => origins.labels[id].text === site);
  update({
    metric: header.metric,
    moment: header.moment,
    view: "tree",
    by: "stack",
    inverted: true,
    search: "",
    root: [],
    node: label === undefined ? null : [label],
  });
  // From here down, a laptop has room for the plot, the row and its panel.
  document.getElementById("timeline")?.scrollIntoView({ block: "start" });
  document
    .querySelector('[role="treeitem"][aria-selected="true"]')
    ?.scrollIntoView({ block: "nearest" });
}
