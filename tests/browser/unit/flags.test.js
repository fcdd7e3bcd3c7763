import assert from "node:assert/strict";
import { test } from "node:test";
import {
  categoryFlags,
  shellQuote,
} from "../../../src/render/page/script/flags.js";

test("only a quote needs care inside quotes", () => {
  assert.equal(shellQuote("it's"), String.raw`'it'\''s'`);
  assert.equal(shellQuote('$HOME "x" \\'), `'$HOME "x" \\'`);
});

test("each flag matches its site and nothing else", () => {
  const flags = categoryFlags([
    { site: "load a.py:3", category: "input" },
    { site: "[backward]", category: "gradient" },
  ]);
  assert.equal(
    flags,
    String.raw`--category 'input=site:^load a\.py:3$' --category 'gradient=site:^\[backward\]$'`,
  );
});
