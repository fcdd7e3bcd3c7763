// Copies text wherever the page is shown. The Clipboard API is missing over
// plain http and is refused in a frame, but the older command works in both.

import { h } from "./dom.js";

/**
 * If the browser refuses to copy, the text is shown for the user to copy.
 * @param {string} text
 * @returns {Promise<boolean>} Whether the text was copied.
 */
export async function copyText(text) {
  if ((await copyByApi(text)) || copyByCommand(text)) {
    return true;
  }
  showToCopy(text);
  return false;
}

/**
 * @param {string} text
 * @returns {Promise<boolean>}
 */
async function copyByApi(text) {
  // In a frame the attempt would only put an error on the console.
  if (!navigator.clipboard || window.top !== window) {
    return false;
  }
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    return false;
  }
}

/**
 * @param {string} text
 * @returns {boolean}
 */
function copyByCommand(text) {
  const focused = document.activeElement;
  const box = h("textarea", { class: "unseen", readonly: true }, text);
  document.body.append(box);
  box.focus({ preventScroll: true });
  box.select();
  try {
    return document.execCommand("copy");
  } catch {
    return false;
  } finally {
    box.remove();
    if (focused instanceof HTMLElement) {
      focused.focus({ preventScroll: true });
    }
  }
}

/**
 * @param {string} text
 */
function showToCopy(text) {
  const box = h(
    "textarea",
    { readonly: true, wrap: "off", "aria-label": "Text to copy" },
    text,
  );
  const dialog = h(
    "dialog",
    { class: "to-copy" },
    h("p", {}, "The browser does not let this page copy. Press Ctrl+C or ⌘C."),
    box,
    h("button", { onclick: () => dialog.close() }, "Close"),
  );
  dialog.addEventListener("close", () => dialog.remove());
  // The page's own keys, such as Escape, must not act behind the dialog.
  dialog.addEventListener("keydown", (event) => event.stopPropagation());
  document.body.append(dialog);
  dialog.showModal();
  box.select();
}
