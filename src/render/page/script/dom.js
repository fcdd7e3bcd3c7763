// Builds elements. Text only ever becomes text nodes, so no name from a
// snapshot can become markup.

/**
 * A child that is `false`, empty or absent is left out.
 * @typedef {Node | string | false | null | undefined} Child
 */

/**
 * Keys that start with `on` are listeners. Values that are `false` or
 * `undefined` are left out.
 * @typedef {Record<string, unknown>} Attributes
 */

/**
 * Makes an element: `h("p", { class: "muted" }, "text")`.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {(Child | Child[])[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) {
      const listener = /** @type {EventListener} */ (value);
      element.addEventListener(name.slice("on".length), listener);
    } else if (value === true) {
      element.setAttribute(name, "");
    } else if (value !== false && value !== undefined) {
      element.setAttribute(name, String(value));
    }
  }
  appendChildren(element, children);
  return element;
}

/**
 * Replaces an element's children. If the focus was inside, it moves to the new
 * element with the same `data-key`.
 * @param {Element} element
 * @param {(Child | Child[])[]} children
 */
export function fill(element, ...children) {
  const focusedKey = focusedKeyIn(element);
  const fragment = document.createDocumentFragment();
  appendChildren(fragment, children);
  element.replaceChildren(fragment);
  if (focusedKey) {
    const successor = element.querySelector(
      `[data-key="${CSS.escape(focusedKey)}"]`,
    );
    if (successor instanceof HTMLElement) {
      successor.focus({ preventScroll: true });
    }
  }
}

/**
 * @param {ParentNode} parent
 * @param {(Child | Child[])[]} children
 */
function appendChildren(parent, children) {
  for (const child of children.flat()) {
    if (child) {
      parent.append(child);
    }
  }
}

/**
 * @param {Element} element
 * @returns {string | null}
 */
function focusedKeyIn(element) {
  const focused = document.activeElement;
  if (focused && element.contains(focused)) {
    return focused.getAttribute("data-key");
  }
  return null;
}
