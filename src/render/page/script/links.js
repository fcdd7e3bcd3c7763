// Keeps the URL's fragment and the browser's history in step with the page, so
// that a reload, a shared link and Back each give the picture that was there.

import { bookmarkOf } from "./bookmark.js";
import { fieldsThatDiffer, parseFragment, spellFragment } from "./fragment.js";
import { openPart } from "./parts.js";
import { onUpdate, state } from "./state.js";

/** Typing, a held key, a wheel or a drag changes these many times in a row. */
const GLIDING_FIELDS = new Set(["at", "search", "range", "band"]);
/**
 * Browsers refuse rapid changes of history. This is longer than a held key
 * takes to repeat, so such a key rewrites its entry once.
 */
const REWRITE_DELAY_MILLISECONDS = 60;

/**
 * Each thing that the user does gets one entry in the history, so that Back
 * undoes it whole. A double click is one thing. So is a glide, which changes one
 * field many times with no click between. Typing `relu` in the search box and
 * then holding → is two glides, and makes two entries.
 */
export class Links {
  /** This is the fragment of the picture that the current entry stands for. */
  fragment = "";
  /** The name of the field that the user is gliding through, or else empty. */
  gliding = "";
  /** The page is following the URL, so its changes are no step. */
  isFollowing = true;
  /** The press that began the current click has made an entry. */
  hasClickPushed = false;
  isSecondClick = false;
  /** @type {number | undefined} */
  pendingRewrite;

  async start() {
    await this.follow();
    // In a notebook the page is a frame's `srcdoc`, whose URL cannot change.
    if (location.protocol === "about:") {
      return;
    }
    // One gesture may update the state several times.
    onUpdate(() => queueMicrotask(() => this.record()));
    addEventListener("pointerdown", () => this.endGlide(), true);
    addEventListener(
      "mousedown",
      ({ detail }) => this.beginClick(detail),
      true,
    );
    addEventListener("keydown", () => this.beginClick(1), true);
    addEventListener("hashchange", () => this.follow());
  }

  async follow() {
    this.cancelRewrite();
    this.isFollowing = true;
    await openPart(parseFragment(location.hash));
    this.fragment = spellFragment(bookmarkOf(state));
    this.endGlide();
    this.beginClick(1);
    this.isFollowing = false;
  }

  record() {
    const fragment = spellFragment(bookmarkOf(state));
    if (this.isFollowing || fragment === this.fragment) {
      return;
    }
    const fields = fieldsThatDiffer(fragment, this.fragment);
    const isGlide = fields.every((field) => GLIDING_FIELDS.has(field));
    if (this.isSecondClick && this.hasClickPushed) {
      history.replaceState(null, "", fragment);
    } else if (isGlide && this.gliding === fields[0]) {
      this.cancelRewrite();
      this.pendingRewrite = window.setTimeout(
        () => this.rewrite(),
        REWRITE_DELAY_MILLISECONDS,
      );
    } else {
      if (this.pendingRewrite !== undefined) {
        this.rewrite();
      }
      history.pushState(null, "", fragment);
      this.hasClickPushed = true;
    }
    this.fragment = fragment;
    this.gliding = isGlide ? fields[0] : "";
  }

  /**
   * @param {number} clicks How many there have been in quick succession.
   */
  beginClick(clicks) {
    this.isSecondClick = clicks === 2;
    if (!this.isSecondClick) {
      this.hasClickPushed = false;
    }
  }

  endGlide() {
    this.gliding = "";
  }

  rewrite() {
    this.cancelRewrite();
    history.replaceState(null, "", this.fragment);
  }

  cancelRewrite() {
    clearTimeout(this.pendingRewrite);
    this.pendingRewrite = undefined;
  }
}
