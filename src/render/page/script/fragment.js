// Keeps the file, the moment and the view in the URL fragment, so that a link opens on the same picture.

import { state } from "./state.js";

/** @returns {{part: number | undefined, view: string | null, metric: string | null, moment: number | undefined}} */
export function readFragment() {
  const fields = new URLSearchParams(location.hash.slice(1));
  /** @param {string} name */
  const number = (name) => (/^\d+$/.test(fields.get(name) ?? "") ? Number(fields.get(name)) : undefined);
  const event = number("at");
  const moment = fields.get("at") === "start" ? 0 : event === undefined ? undefined : event + 1;
  return { part: number("part"), view: fields.get("view"), metric: fields.get("metric"), moment };
}

let fragmentTimer = 0;

/** `at` is what `--at` takes. Browsers refuse rapid changes of history, so a held key writes once. */
export function writeFragment() {
  clearTimeout(fragmentTimer);
  fragmentTimer = setTimeout(() => {
    const at = state.moment === 0 ? "start" : String(state.moment - 1);
    history.replaceState(null, "", `#${new URLSearchParams({ part: String(state.part), view: state.view, metric: state.metric, at })}`);
  }, 60);
}
