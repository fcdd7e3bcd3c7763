import assert from "node:assert/strict";
import { test } from "node:test";
import {
  parseFragment,
  spellFragment,
} from "../../../src/render/page/script/fragment.js";

test("a bookmark survives the fragment, where it names an event", () => {
  for (const [at, moment] of Object.entries({ start: 0, 0: 1, 41: 42 })) {
    const bookmark = { part: 1, view: "flame", metric: "active", moment };
    const fragment = spellFragment(bookmark);
    assert.equal(fragment, `#part=1&view=flame&metric=active&at=${at}`);
    assert.deepEqual(parseFragment(fragment), bookmark);
  }
});

test("what is not a whole number is ignored", () => {
  const { part, moment } = parseFragment("#part=-1&at=1.5");
  assert.equal(part, undefined);
  assert.equal(moment, undefined);
});
