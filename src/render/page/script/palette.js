// Chooses colours. They are Okabe and Ito's and Tol's, which stay distinct
// under each kind of colour blindness.

/** These are the built-in categories, as the export numbers them. */
export const CATEGORY = {
  parameter: 0,
  gradient: 1,
  optimizer: 2,
  activation: 3,
  temporary: 4,
  input: 5,
  communication: 6,
  workspace: 7,
  unknown: 8,
  autocast: 9,
  kvCache: 10,
};

const SERIES = [
  "#3d8fd1",
  "#e07b39",
  "#2aa98a",
  "#edbf45",
  "#d48fb8",
  "#8fd3f4",
  "#9a8ce0",
  "#b5b86a",
  "#a9b0b9",
  "#c9a28a",
  "#cc6677",
  "#5fb85a",
];
/** This is the grey. */
export const REST_COLOR = SERIES[CATEGORY.unknown];
/** The cache holds nothing, so it is a faint grey in either theme. */
export const CACHE_COLOR = "#8884";
const BRIGHT_SERIES = SERIES.filter((color) => color !== REST_COLOR);

/**
 * @param {number} category
 * @returns {string}
 */
export function categoryColor(category) {
  return SERIES[category] ?? seriesColor(category);
}

/**
 * @param {number} index
 * @returns {string} Any colour but the grey.
 */
export function seriesColor(index) {
  return BRIGHT_SERIES[index % BRIGHT_SERIES.length];
}
