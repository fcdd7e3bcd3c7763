// Spells a bookmark as a URL's fragment, and reads one back:
// `#part=0&view=tree&metric=allocated&at=420&node=3.17&search=relu`.

/**
 * A bookmark has the text of each field of a link. `bookmark.js` gives them
 * their meaning.
 * @typedef {Record<string, string | undefined>} Bookmark
 */

/** It is one of the few signs that a URL leaves as they are. */
const NUMBER_SEPARATOR = ".";

/**
 * @param {string} fragment It may start with `#`.
 * @returns {Bookmark}
 */
export function parseFragment(fragment) {
  return Object.fromEntries(new URLSearchParams(fragment.replace(/^#/, "")));
}

/**
 * @param {Bookmark} bookmark Its empty fields are left out.
 * @returns {string}
 */
export function spellFragment(bookmark) {
  const fields = new URLSearchParams();
  for (const [name, text] of Object.entries(bookmark)) {
    if (text) {
      fields.set(name, text);
    }
  }
  return `#${fields}`;
}

/**
 * @param {string} one
 * @param {string} other
 * @returns {string[]} The names of the fields in which two fragments differ.
 */
export function fieldsThatDiffer(one, other) {
  const [first, second] = [parseFragment(one), parseFragment(other)];
  const names = Object.keys({ ...first, ...second });
  return names.filter((name) => first[name] !== second[name]);
}

/**
 * @param {number[]} numbers
 * @returns {string}
 */
export function spellNumbers(numbers) {
  return numbers.join(NUMBER_SEPARATOR);
}

/**
 * @param {string | undefined} text
 * @param {number} limit Each number must be below it.
 * @returns {number[] | null} It is null unless every one is such a number.
 */
export function parseNumbers(text, limit) {
  const numbers = [];
  for (const digits of (text ?? "").split(NUMBER_SEPARATOR)) {
    const number = parseNumber(digits, limit);
    if (number === null) {
      return null;
    }
    numbers.push(number);
  }
  return numbers;
}

/**
 * Reports print numbers with commas, and people paste them back.
 * @param {string | undefined} text
 * @param {number} limit The number must be below it.
 * @returns {number | null}
 */
export function parseNumber(text, limit) {
  if (!text || !/^\d+(,\d{3})*$/.test(text)) {
    return null;
  }
  const number = Number(text.replaceAll(",", ""));
  return number < limit ? number : null;
}
