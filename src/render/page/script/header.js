// Shows what is above the timeline: the menus, the opening, and the moment.

import { fill, h } from "./dom.js";
import { partMenus } from "./menus.js";
import { MomentBar } from "./moment-bar.js";
import { findingsBox } from "./opening-findings.js";
import { noticeBoxes } from "./opening-notices.js";
import { openingFacts } from "./opening-facts.js";
import { onUpdate } from "./state.js";

/**
 * @returns {HTMLElement}
 */
export function createHeader() {
  const menus = h("div", { class: "bar" });
  const facts = h("div", { id: "facts" });
  const alerts = h("div", { id: "alerts" });
  const findings = h("div", { id: "findings" });
  onUpdate((changed) => {
    if (changed.has("metric")) {
      fill(menus, partMenus());
    }
    if (changed.has("device")) {
      fill(facts, openingFacts());
      fill(alerts, noticeBoxes());
    }
    if (changed.has("finding")) {
      fill(findings, findingsBox());
    }
  });
  const opening = h(
    "div",
    { class: "opening" },
    facts,
    h("div", {}, alerts, findings),
  );
  return h("header", {}, menus, opening, new MomentBar().element);
}
