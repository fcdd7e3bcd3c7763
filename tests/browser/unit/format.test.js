import assert from "node:assert/strict";
import { test } from "node:test";
import {
  formatDuration,
  formatShare,
  formatSize,
  plural,
} from "../../../src/render/page/script/format.js";

test("a size has three significant digits, even where it rounds up", () => {
  assert.equal(formatSize(0), "0 B");
  assert.equal(formatSize(999), "999 B");
  assert.equal(formatSize(1000), "0.98 KiB");
  assert.equal(formatSize(9.996 * 1024), "10.0 KiB");
  assert.equal(formatSize(99.96 * 1024), "100 KiB");
  assert.equal(formatSize(999.6 * 1024), "0.98 MiB");
  assert.equal(formatSize(1.5 * 2 ** 40), "1.50 TiB");
});

test("a share of nothing is zero", () => {
  assert.equal(formatShare(1, 3), "33.3%");
  assert.equal(formatShare(0, 0), "0.0%");
});

test("a share that lies halfway rounds to even, as in the text report", () => {
  assert.equal(formatShare(5, 16), "31.2%");
  assert.equal(formatShare(3, 16), "18.8%");
});

test("a duration takes the largest unit that it fills", () => {
  assert.equal(formatDuration(999), "999 µs");
  assert.equal(formatDuration(1500), "1.5 ms");
  assert.equal(formatDuration(2_000_000), "2 s");
});

test("only one is singular", () => {
  assert.equal(plural(0, "block"), "0 blocks");
  assert.equal(plural(1, "block"), "1 block");
  assert.equal(plural(1000, "block"), "1,000 blocks");
});
