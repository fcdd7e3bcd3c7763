// Reads the text of the search box, and finds it in a path of steps.
//
// A path is searched as it is written on the screen, so a hit can run across
// steps. In the path `forward › Linear › aten::linear`:
//
//     linear › ATEN            finds `Linear` and the start of `aten::linear`
//     Linear > aten            finds the same, and is easier to type
//     forward › … › aten       finds a row whose middle is left out

/** These stand between a step and the next one, as in the text report. */
export const CALLS = " › ";
export const IS_CALLED_BY = " ‹ ";
export const LEFT_OUT = "…";

/** A plain `>` or `<` needs a space before it, and `<module>` is a name. */
const ANY_ARROW = /[›‹]|\s[<>](?=\s|$)/;
const PATTERN_SYNTAX = /[\\^$.*+?()[\]{}|]/g;

/**
 * A mark is the part of one step's name that a hit covers.
 * @typedef {{start: number, end: number}} Mark
 */

export class Query {
  /**
   * @param {string} text
   */
  constructor(text) {
    const parts = text
      .split(ANY_ARROW)
      .map((part) => part.trim())
      .filter((part) => part !== "");
    /** Spaces and arrows alone ask for nothing. */
    this.isEmpty = parts.length === 0;
    this.spansSteps = parts.length > 1;
    /** Whether the text names a step before its caller. */
    this.isInverted = /‹|\s<\s/.test(text);
    this.pattern = new RegExp(parts.map(patternOfPart).join(CALLS), "gi");
  }

  /**
   * @param {string[]} names
   * @returns {boolean}
   */
  isIn(names) {
    return names.join(CALLS).search(this.pattern) >= 0;
  }

  /**
   * @param {string[]} names
   * @returns {Mark[][]} The marks in each name.
   */
  marksIn(names) {
    const hits = Array.from(names.join(CALLS).matchAll(this.pattern));
    let offset = 0;
    return names.map((name) => {
      const marks = [];
      for (const hit of hits) {
        const start = Math.max(0, hit.index - offset);
        const end = Math.min(name.length, hit.index + hit[0].length - offset);
        if (start < end) {
          marks.push({ start, end });
        }
      }
      offset += name.length + CALLS.length;
      return marks;
    });
  }

  /**
   * @param {string[]} names
   * @returns {number} How many of the names it takes to show every hit.
   */
  reachIn(names) {
    if (!this.isIn(names)) {
      return 0;
    }
    return this.marksIn(names).findLastIndex(({ length }) => length > 0) + 1;
  }
}

/**
 * @param {string} part It is the text between two arrows.
 * @returns {string}
 */
function patternOfPart(part) {
  if (part === LEFT_OUT) {
    return ".+?";
  }
  return part.replace(PATTERN_SYNTAX, "\\$&").replace(/\s+/g, "\\s+");
}
