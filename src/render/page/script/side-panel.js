// Builds the panel that describes what is chosen, and keeps it in sight.
//
// The last child of `.columns` stays in the window while the list beside it
// scrolls. A narrow window has no side, so there the panel lies over the half
// of the window that the user is not working in.

import { h } from "./dom.js";

/**
 * @import { Child } from "./dom.js"
 */

/**
 * @param {string} title
 * @param {() => void} onClose
 * @param {(Child | Child[])[]} children
 * @returns {HTMLElement}
 */
export function detailPanel(title, onClose, ...children) {
  const close = h(
    "button",
    { class: "close", onclick: onClose, "data-key": "Close" },
    "Close",
  );
  return h(
    "aside",
    { class: "detail", id: "detail" },
    close,
    h("h2", {}, title),
    ...children,
  );
}

/**
 * Keeps the panel of a narrow window off the place where the user clicks or
 * types, so that the second click of a double click still finds its row.
 * @param {HTMLElement} view
 */
export function keepPanelClear(view) {
  /**
   * @param {EventTarget | null} target
   * @param {(target: Element) => number} heightOf
   */
  function avoid(target, heightOf) {
    if (target instanceof Element && !target.closest(".detail")) {
      view.classList.toggle("panel-above", heightOf(target) > innerHeight / 2);
    }
  }
  view.addEventListener(
    "click",
    (event) => avoid(event.target, () => event.clientY),
    { capture: true },
  );
  view.addEventListener("keyup", (event) =>
    avoid(event.target, (target) => target.getBoundingClientRect().top),
  );
}

/**
 * Scrolls to an element of the view. If the panel lies over the window, the
 * element goes to the top and the panel to the bottom.
 * @param {Element} element
 */
export function scrollClearOfPanel(element) {
  const panel = document.getElementById("detail");
  const isOverlaid = panel && getComputedStyle(panel).position === "fixed";
  element.closest("#view")?.classList.remove("panel-above");
  element.scrollIntoView({ block: isOverlaid ? "start" : "nearest" });
}

/**
 * Draws a view again. A panel that keeps its title keeps its scroll position.
 * @param {HTMLElement} view
 * @param {() => void} draw
 */
export function keepingPanelScroll(view, draw) {
  const title = () => view.querySelector(".detail h2")?.textContent;
  const scrollers = () =>
    view.querySelectorAll(".detail, .columns > :last-child");
  const titleBefore = title();
  const positions = Array.from(scrollers(), ({ scrollTop }) => scrollTop);
  draw();
  if (title() !== titleBefore) {
    return;
  }
  for (const [index, scroller] of scrollers().entries()) {
    if (positions[index] > 0) {
      scroller.scrollTop = positions[index];
    }
  }
}
