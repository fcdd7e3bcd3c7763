// Shows the tooltip that follows the pointer.

import { fill, h } from "./dom.js";

/**
 * @import { Child } from "./dom.js"
 */

/** The tip keeps this many pixels away, so the pointer hides none of it. */
const TIP_OFFSET = 14;
/** The tip keeps this many pixels inside the window. */
const TIP_MARGIN = 4;

const tip = h("div", { class: "tip", role: "tooltip", hidden: true });

/**
 * @param {MouseEvent} event
 * @param {(Child | Child[])[]} lines
 */
export function showTip(event, lines) {
  document.body.append(tip);
  tip.hidden = false;
  fill(
    tip,
    lines.map((line) => h("div", {}, line)),
  );
  const { width, height } = tip.getBoundingClientRect();
  let x = event.clientX + TIP_OFFSET;
  if (x + width > innerWidth) {
    x = event.clientX - TIP_OFFSET - width;
  }
  const y = Math.min(
    event.clientY + TIP_OFFSET,
    innerHeight - height - TIP_MARGIN,
  );
  tip.style.left = `${Math.max(TIP_MARGIN, x)}px`;
  tip.style.top = `${Math.max(TIP_MARGIN, y)}px`;
}

export function hideTip() {
  tip.hidden = true;
}
