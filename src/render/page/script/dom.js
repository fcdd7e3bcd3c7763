// Builds elements. Text only ever becomes text nodes, so no name from a snapshot can become markup.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, unknown>} [attributes] `on…` keys are listeners; `false` and `undefined` are left out.
 * @param {(Child | Child[])[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), /** @type {EventListener} */ (value));
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : String(value));
  }
  fill(element, ...children);
  return element;
}

/**
 * Replaces an element's children. If the focus was inside, it moves to the new element with the same `data-key`.
 * @param {Element} element @param {(Child | Child[])[]} children
 */
export function fill(element, ...children) {
  const key = element.contains(document.activeElement) ? document.activeElement?.getAttribute("data-key") : null;
  const fragment = document.createDocumentFragment();
  for (const child of children.flat()) if (child) fragment.append(child);
  element.replaceChildren(fragment);
  if (key) /** @type {HTMLElement | null} */ (element.querySelector(`[data-key="${CSS.escape(key)}"]`))?.focus({ preventScroll: true });
}

/**
 * A labelled menu.
 * @param {string} label @param {[value: string, text: string][]} options @param {string} chosen
 * @param {(value: string) => void} onChoice
 */
export function menu(label, options, chosen, onChoice) {
  const items = options.map(([value, text]) => h("option", { value, selected: value === chosen }, text));
  const select = h("select", { "aria-label": label, "data-key": label, onchange: () => onChoice(select.value) }, items);
  return h("label", {}, label, select);
}

/** @param {string} label @param {boolean} checked @param {(checked: boolean) => void} onToggle */
export function checkbox(label, checked, onToggle) {
  const box = h("input", { type: "checkbox", checked, "data-key": label, onchange: () => onToggle(box.checked) });
  return h("label", {}, box, label);
}

/** @param {string} label @param {() => void} onclick @param {boolean} [disabled] */
export function button(label, onclick, disabled = false) {
  return h("button", { onclick, disabled, "data-key": label }, label);
}

/** @param {string} label @param {() => string} text */
export function copyButton(label, text) {
  /** @param {string} outcome */
  const say = (outcome) => {
    element.textContent = outcome;
    setTimeout(() => (element.textContent = label), 1200);
  };
  const element = button(label, () => void navigator.clipboard.writeText(text()).then(() => say("Copied"), () => say("Not allowed")));
  return element;
}

/** Attributes that make a row act as a button. @param {string} key @param {boolean} isChosen @param {() => void} choose */
export function choice(key, isChosen, choose) {
  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => {
    const row = /** @type {HTMLElement} */ (event.currentTarget);
    const next = { ArrowDown: row.nextElementSibling, ArrowUp: row.previousElementSibling }[event.key];
    if (next instanceof HTMLElement) next.focus();
    else if (event.key === "Enter" || event.key === " ") choose();
    else return;
    event.preventDefault();
  };
  return { class: "choice", tabindex: 0, "data-key": key, "aria-current": String(isChosen), onclick: choose, onkeydown };
}

/**
 * A table whose first `figures` columns align right and whose last takes the remaining width.
 * @param {Child[]} headings @param {number} figures @param {{cells: Child[], attributes?: Record<string, unknown>}[]} rows
 */
export function table(headings, figures, rows) {
  /** @param {number} column */
  const kind = (column) => (column < figures ? "figure" : column === headings.length - 1 ? "name" : undefined);
  const head = h("tr", {}, headings.map((heading, column) => h("th", { class: kind(column) }, heading)));
  /** @param {Child} cell @param {number} column */
  const td = (cell, column) => h("td", { class: kind(column), title: kind(column) === "name" && typeof cell === "string" && cell }, cell);
  return h("table", { class: "wide" }, h("thead", {}, head), h("tbody", {}, rows.map((row) => h("tr", row.attributes, row.cells.map(td)))));
}

/** @param {[label: string, value: Child | Child[]][]} entries Those with no value are left out. */
export function factList(entries) {
  return h("dl", { class: "facts" }, entries.flatMap(([label, value]) => (value ? [h("dt", {}, label), h("dd", {}, value)] : [])));
}

/** @param {string} color */
export function swatch(color) {
  return h("span", { class: "swatch", style: `background:${color}` });
}

/** Sizes a canvas for the screen's pixels and clears it. @param {HTMLCanvasElement} canvas @param {number} width @param {number} height */
export function prepareCanvas(canvas, width, height) {
  canvas.style.height = `${height}px`;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "11px system-ui, sans-serif";
  return context;
}

const tip = h("div", { class: "tip", role: "tooltip", hidden: true });

/** Shows lines beside the pointer; none hides the tip. @param {MouseEvent} event @param {(Child | Child[])[]} lines */
export function showTip(event, lines) {
  document.body.append(tip);
  tip.hidden = lines.length === 0;
  fill(tip, lines.map((line) => h("div", {}, line)));
  const { width, height } = tip.getBoundingClientRect();
  tip.style.left = `${Math.max(4, event.clientX + 14 + width > innerWidth ? event.clientX - 14 - width : event.clientX + 14)}px`;
  tip.style.top = `${Math.max(4, Math.min(event.clientY + 14, innerHeight - height - 4))}px`;
}
