// Handles the keys that work anywhere on the page.

import { steppedMoment } from "./range.js";
import { state, update } from "./state.js";
import { zoomTimeline } from "./timeline-controls.js";

/** With Shift, this many presses of an arrow cross the timeline. */
const STRIDES_PER_RANGE = 100;
/** A key repeats easily, so it zooms less than a button. */
const KEY_ZOOM = 2;

/**
 * A field needs every key. A menu or a slider needs all but these two.
 * @param {KeyboardEvent} event
 * @returns {boolean}
 */
function isTyping({ target, key }) {
  if (!(target instanceof Element) || target.matches('[type="checkbox"]')) {
    return false;
  }
  if (target.matches('select, [type="range"]')) {
    return key !== "Escape" && key !== "/";
  }
  return target.matches("input, textarea");
}

/**
 * @param {KeyboardEvent} event
 * @param {HTMLElement} searchBox
 */
export function handleKey(event, searchBox) {
  if (isTyping(event) || event.altKey || event.ctrlKey || event.metaKey) {
    return;
  }
  const { device, metric, moment, range } = state;
  let stride = 1;
  if (event.shiftKey) {
    stride = Math.ceil((range.last - range.first) / STRIDES_PER_RANGE);
  }
  switch (event.key) {
    case "ArrowLeft":
      update({ moment: steppedMoment(range, moment, -stride) });
      break;
    case "ArrowRight":
      update({ moment: steppedMoment(range, moment, stride) });
      break;
    case "p":
      update({ moment: device.header.peaks[metric]?.moment ?? 0 });
      break;
    case "+":
    case "=":
      zoomTimeline(1 / KEY_ZOOM, moment);
      break;
    case "-":
      zoomTimeline(KEY_ZOOM, moment);
      break;
    case "/":
      searchBox.focus();
      break;
    case "Escape":
      update({
        root: [],
        node: null,
        allocation: null,
        band: null,
        offender: null,
        finding: null,
      });
      break;
    default:
      return;
  }
  event.preventDefault();
}
