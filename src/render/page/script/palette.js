// Colours. The series are Okabe and Ito's and Tol's, which stay distinct under each kind of colour blindness.

const SERIES = ["#3d8fd1", "#e07b39", "#2aa98a", "#edbf45", "#d48fb8", "#8fd3f4", "#9a8ce0", "#b5b86a", "#a9b0b9", "#c9a28a"];
/** The index of `unknown` among the categories, which is grey. */
export const UNKNOWN_CATEGORY = 8;
export const REST_COLOR = SERIES[UNKNOWN_CATEGORY];

/** @param {number} category */
export function categoryColor(category) {
  return category < SERIES.length ? SERIES[category] : seriesColor(category);
}

/** Any colour but the grey. @param {number} index */
export function seriesColor(index) {
  const position = index % (SERIES.length - 1);
  return SERIES[position < UNKNOWN_CATEGORY ? position : position + 1];
}

/** A colour of the current theme. @param {string} name */
export function themeColor(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}
