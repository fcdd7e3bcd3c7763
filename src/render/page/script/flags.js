// Spells the command-line flags that put call sites in other categories.

/**
 * Gives flags for a POSIX shell: `--category 'input=site:^load a\.py:3$'`.
 * @param {{site: string, category: string}[]} moves
 * @returns {string}
 */
export function categoryFlags(moves) {
  const flags = moves.map(({ site, category }) => {
    const rule = `${category}=site:^${escapeRegex(site)}$`;
    return `--category ${shellQuote(rule)}`;
  });
  return flags.join(" ");
}

/**
 * @param {string} text
 * @returns {string}
 */
function escapeRegex(text) {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

/**
 * Nothing can be escaped inside single quotes, so a quote in the text closes
 * them, is escaped, and opens them again: `it's` becomes `'it'\''s'`.
 * @param {string} text
 * @returns {string}
 */
export function shellQuote(text) {
  return `'${text.replaceAll("'", "'\\''")}'`;
}
