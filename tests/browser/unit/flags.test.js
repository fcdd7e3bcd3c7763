import assert from "node:assert/strict";
import { test } from "node:test";
import {
  pageFlags,
  shellQuote,
} from "../../../src/render/page/script/flags.js";
import {
  categoriesAfter,
  withMove,
} from "../../../src/render/page/script/moves.js";
import { exampleDevice } from "./example.js";

const [PARAMETER, GRADIENT] = [0, 1];
const PEAK = 7;

const device = exampleDevice({
  origins: [
    { path: "main a.py:3", category: PARAMETER },
    { path: "other a.py:3", category: PARAMETER },
    { path: "main a.py:3", category: GRADIENT },
    { path: "[backward]", category: GRADIENT },
  ],
  header: {
    metric: "allocated",
    peaks: { allocated: { moment: PEAK }, reserved: { moment: 9 } },
    flags: { given: ["--hide x"], notes: [] },
  },
});
const { origins } = device;
const atPeak = { device, moved: new Map(), metric: "allocated", moment: PEAK };

test("only a quote needs care inside quotes", () => {
  assert.equal(shellQuote("it's"), String.raw`'it'\''s'`);
  assert.equal(shellQuote('$HOME "x" \\'), `'$HOME "x" \\'`);
});

test("a move takes one site out of one category, and moving back undoes it", () => {
  const moved = withMove(origins, new Map(), 2, PARAMETER);
  assert.deepEqual([...categoriesAfter(origins, moved)], [0, 0, 0, 1]);
  assert.equal(withMove(origins, moved, 2, GRADIENT).size, 0);

  const swapped = withMove(origins, moved, 0, GRADIENT);
  assert.deepEqual([...categoriesAfter(origins, swapped)], [1, 1, 0, 1]);
});

test("each move matches its row and nothing else, and stands before the report's own flags", () => {
  let moved = withMove(origins, new Map(), 0, GRADIENT);
  moved = withMove(origins, moved, 3, PARAMETER);
  assert.equal(
    pageFlags({ ...atPeak, moved }),
    String.raw`--category 'gradient=from:parameter:site:^a\.py:3$' --category 'parameter=from:gradient:site:^\[backward\]$' --hide x`,
  );
});

test("the metric and the moment are given unless they are the default", () => {
  const flags = (change) => pageFlags({ ...atPeak, ...change });
  assert.equal(flags({}), "--hide x");
  assert.equal(flags({ moment: 0 }), "--hide x --at start");
  assert.equal(
    flags({ metric: "reserved" }),
    "--hide x --metric reserved --at 6",
  );
});
