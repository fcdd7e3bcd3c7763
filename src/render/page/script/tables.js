// Builds tables and lists of facts.

import { h } from "./dom.js";

/**
 * @import { Attributes, Child } from "./dom.js"
 */

/**
 * @typedef {object} TableRow
 * @property {Child[]} cells
 * @property {Attributes} [attributes]
 */

/**
 * Makes a table whose last column takes the remaining width.
 * @param {object} content
 * @param {Child[]} content.headings
 * @param {number} content.figures How many of the first columns align right.
 * @param {TableRow[]} content.rows
 * @returns {HTMLElement}
 */
export function table({ headings, figures, rows }) {
  const classes = headings.map((_, column) => {
    if (column < figures) {
      return "figure";
    }
    return column === headings.length - 1 ? "name" : undefined;
  });
  const head = headings.map((heading, column) =>
    h("th", { class: classes[column] }, heading),
  );
  const body = rows.map(({ cells, attributes }) => {
    const elements = cells.map((cell, column) =>
      tableCell(cell, classes[column]),
    );
    return h("tr", attributes, elements);
  });
  return h(
    "table",
    { class: "wide" },
    h("thead", {}, h("tr", {}, head)),
    h("tbody", {}, body),
  );
}

/**
 * @param {Child} content
 * @param {string | undefined} className
 * @returns {HTMLElement}
 */
function tableCell(content, className) {
  // A name may be cut short, so its tooltip has all of it.
  const isName = className === "name" && typeof content === "string";
  return h("td", { class: className, title: isName && content }, content);
}

/**
 * Lists the facts that have a value.
 * @param {{label: string, value: Child | Child[]}[]} facts
 * @returns {HTMLElement}
 */
export function factList(facts) {
  const items = facts
    .filter(({ value }) => value)
    .flatMap(({ label, value }) => [h("dt", {}, label), h("dd", {}, value)]);
  return h("dl", { class: "facts" }, items);
}
