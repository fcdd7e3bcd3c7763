// Builds menus, checkboxes, buttons and rows that can be chosen.

import { copyText } from "./clipboard.js";
import { h } from "./dom.js";

/**
 * @import { Attributes } from "./dom.js"
 */

/** A button shows its outcome just long enough to be read. */
const OUTCOME_MILLISECONDS = 1200;

/**
 * @template {string} Value
 * @param {string} label
 * @param {{value: Value, text: string}[]} options
 * @param {string} chosen
 * @param {(value: Value) => void} onChoice
 * @returns {HTMLElement}
 */
export function menu(label, options, chosen, onChoice) {
  const items = options.map(({ value, text }) =>
    h("option", { value, selected: value === chosen }, text),
  );
  const select = h("select", { "aria-label": label, "data-key": label }, items);
  select.addEventListener("change", () => {
    onChoice(options[select.selectedIndex].value);
  });
  return h("label", {}, label, select);
}

/**
 * @param {string} label
 * @param {boolean} checked
 * @param {(checked: boolean) => void} onToggle
 * @returns {HTMLElement}
 */
export function checkbox(label, checked, onToggle) {
  const box = h("input", { type: "checkbox", checked, "data-key": label });
  box.addEventListener("change", () => onToggle(box.checked));
  return h("label", {}, box, label);
}

/**
 * @param {string} label
 * @param {() => void} onclick
 * @param {{disabled?: boolean}} [options]
 * @returns {HTMLElement}
 */
export function button(label, onclick, { disabled = false } = {}) {
  return h("button", { onclick, disabled, "data-key": label }, label);
}

/**
 * @param {string} label
 * @param {() => string} makeText
 * @returns {HTMLElement}
 */
export function copyButton(label, makeText) {
  const element = button(label, async () => {
    if (!(await copyText(makeText()))) {
      return;
    }
    // The button keeps its width, so that nothing beside it moves.
    element.style.minWidth = `${element.getBoundingClientRect().width}px`;
    element.textContent = "Copied";
    setTimeout(() => {
      element.textContent = label;
    }, OUTCOME_MILLISECONDS);
  });
  return element;
}

/**
 * Gives the attributes that make a row act as a button.
 * @param {string} key
 * @param {boolean} isChosen
 * @param {() => void} choose
 * @returns {Attributes}
 */
export function choice(key, isChosen, choose) {
  return {
    class: "choice",
    tabindex: 0,
    "data-key": key,
    "aria-current": String(isChosen),
    onclick: choose,
    onkeydown: rowKeys({ onEnter: choose, onSpace: choose }),
  };
}

/**
 * Makes a row's key listener. The up and down arrows move to its neighbours.
 * @param {{onEnter: () => void, onSpace: () => void}} actions
 * @returns {(event: KeyboardEvent) => void}
 */
export function rowKeys({ onEnter, onSpace }) {
  return (event) => {
    const row = /** @type {HTMLElement} */ (event.currentTarget);
    const { nextElementSibling: below, previousElementSibling: above } = row;
    if (event.key === "ArrowDown" && below instanceof HTMLElement) {
      below.focus();
    } else if (event.key === "ArrowUp" && above instanceof HTMLElement) {
      above.focus();
    } else if (event.key === "Enter") {
      onEnter();
    } else if (event.key === " ") {
      onSpace();
    } else {
      return;
    }
    event.preventDefault();
  };
}
