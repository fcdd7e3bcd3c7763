// Keeps the file, the view, the metric and the moment in the URL's fragment,
// so that a link opens on the same picture. Its `at` is what `--at` takes.

/**
 * @typedef {object} Bookmark
 * @property {number} [part]
 * @property {string} [view]
 * @property {string} [metric]
 * @property {number} [moment]
 */

/**
 * @param {string} fragment It may start with `#`.
 * @returns {Bookmark}
 */
export function parseFragment(fragment) {
  const fields = new URLSearchParams(fragment.replace(/^#/, ""));
  return {
    part: parseWholeNumber(fields.get("part")),
    view: fields.get("view") ?? undefined,
    metric: fields.get("metric") ?? undefined,
    moment: parseMoment(fields.get("at")),
  };
}

/**
 * @param {Required<Bookmark>} bookmark
 * @returns {string}
 */
export function spellFragment({ part, view, metric, moment }) {
  const at = moment === 0 ? "start" : String(moment - 1);
  return `#${new URLSearchParams({ part: String(part), view, metric, at })}`;
}

/**
 * @param {string | null} at
 * @returns {number | undefined}
 */
function parseMoment(at) {
  if (at === "start") {
    return 0;
  }
  const event = parseWholeNumber(at);
  return event === undefined ? undefined : event + 1;
}

/**
 * @param {string | null} text
 * @returns {number | undefined}
 */
function parseWholeNumber(text) {
  return /^\d+$/.test(text ?? "") ? Number(text) : undefined;
}
