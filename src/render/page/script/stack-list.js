// Lists the frames of a stack or the steps of a path.

import { checkbox } from "./controls.js";
import { h } from "./dom.js";
import { foldRepeats } from "./repeats.js";
import { refreshView } from "./state.js";

/**
 * @import { Child } from "./dom.js"
 * @import { Label } from "./origins.js"
 * @import { Excerpt } from "./schema.js"
 */

/** Line numbers are padded to this width, which nearly every file fits. */
const LINE_NUMBER_WIDTH = 5;
/** PyTorch gives this name to a native frame that has no symbol. */
export const NO_SYMBOL = "??";

let showsNative = false;

/**
 * Native frames are shown when asked for, or when there are no others.
 * @param {Label[]} frames
 * @returns {Label[]}
 */
export function shownFrames(frames) {
  const isAllNative = frames.every(({ role }) => role === "native");
  return frames.filter(({ text, role }) => {
    if (role !== "native") {
      return true;
    }
    return (showsNative || isAllNative) && text !== NO_SYMBOL;
  });
}

/**
 * @param {Label[]} frames They are outermost first.
 * @returns {Child[]}
 */
export function wholeStack(frames) {
  if (frames.length === 0) {
    return [];
  }
  const nativeCount = frames.filter(({ role }) => role === "native").length;
  const isMixed = nativeCount > 0 && nativeCount < frames.length;
  const toggle = checkbox("Native frames", showsNative, (checked) => {
    showsNative = checked;
    refreshView();
  });
  return [
    h("h2", {}, "Whole stack"),
    isMixed && toggle,
    stackList(shownFrames(frames), { withSource: false }),
  ];
}

/**
 * Lists frames innermost first, with each run that repeats shown once.
 * @param {Label[]} outermostFirst
 * @param {{withSource: boolean}} options
 * @returns {HTMLElement}
 */
export function stackList(outermostFirst, { withSource }) {
  const items = [];
  for (const { frames, times } of foldRepeats(outermostFirst.toReversed())) {
    for (const { text, role, line, source } of frames) {
      const excerpt = withSource && source && sourceExcerpt(source, line);
      items.push(h("li", { class: role }, text, excerpt));
    }
    if (times > 1) {
      const run = frames.length > 1 ? `${frames.length} frames` : "frame";
      items.push(
        h("li", { class: "muted" }, `↻ the last ${run} ${times} times in all`),
      );
    }
  }
  return h("ol", { class: "stack" }, items);
}

/**
 * @param {Excerpt} source
 * @param {number | undefined} markedLine
 * @returns {HTMLElement}
 */
function sourceExcerpt(source, markedLine) {
  const lines = source.lines.map((code, offset) => {
    const line = source.first + offset;
    const number = String(line).padStart(LINE_NUMBER_WIDTH);
    return h(
      "div",
      { class: line === markedLine && "here" },
      `${number}  ${code}`,
    );
  });
  return h("pre", { class: "source" }, lines);
}
