// Lists what would help. Choosing a row shows its effect on the timeline.

import { choice } from "./controls.js";
import { h } from "./dom.js";
import { changeOfMetric } from "./menus.js";
import { spanned } from "./prose.js";
import { state, update } from "./state.js";
import { table } from "./tables.js";

/**
 * @import { Child } from "./dom.js"
 * @import { Finding } from "./schema.js"
 * @import { TableRow } from "./tables.js"
 */

/**
 * @returns {Child[]}
 */
export function findingsBox() {
  const { end, header } = state.device;
  const { findings, findingsFooter } = header.opening;
  if (findings.length === 0) {
    const none = "No change was found that would lower the peak by much.";
    return [end > 0 && h("p", { class: "muted" }, none)];
  }
  const hint = h("span", { class: "muted" }, "Choose one to see its effect.");
  const canChoose = findings.some(({ peakAfter }) => peakAfter !== null);
  return [
    h("p", {}, h("b", {}, "What would help"), " ", canChoose && hint),
    table({
      headings: ["saves", "new peak", "change"],
      figures: 2,
      rows: findings.map(findingRow),
    }),
    findingsFooter.length > 0 && h("p", {}, spanned(findingsFooter)),
  ];
}

/**
 * @param {Finding} finding
 * @param {number} index
 * @returns {TableRow}
 */
function findingRow({ saves, newPeak, advice, peakAfter }, index) {
  const change = h("div", { class: "prose" }, spanned(advice));
  const cells = [h("b", {}, saves), newPeak, change];
  if (peakAfter === null) {
    return { cells: [h("span", { class: "muted" }, "no figure"), "", change] };
  }
  const isChosen = state.finding === index;
  const toggle = () => chooseFinding(isChosen ? null : index);
  return { cells, attributes: choice(`finding ${index}`, isChosen, toggle) };
}

/**
 * @param {number | null} finding
 */
function chooseFinding(finding) {
  // Advice holds code, and selecting that to copy it ends in a click.
  if (getSelection()?.isCollapsed === false) {
    return;
  }
  if (finding === null) {
    update({ finding });
    return;
  }
  const { metric } = state.device.header.opening.findings[finding];
  update({ finding, node: null, ...changeOfMetric(metric) });
  document.getElementById("timeline")?.scrollIntoView({ block: "nearest" });
}
